"""Numbers as people write them: with thousands marks, decimal commas, currencies and per cent signs."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Bools, Floats
from bootfit.tables.cells import flags, matches, to_floats

_UNIT = r"(?:(?:US|[ACR])?\p{Sc}|%|USD|EUR|GBP|CHF)"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WRITTEN = {
    ".": r"(?:(?:\d+|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+))(?:\.\d*)?|\.\d+)" + _EXPONENT,
    ",": r"(?:(?:\d+|[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ ']\d{3})+))(?:,\d+)?|,\d+)" + _EXPONENT,
}
_INFINITY = r"(?i:inf|infinity)"
_SHAPES = [
    (r"[−–]", "-"),
    (r"[\xa0\x{2009}\x{202f}]", " "),
    ("’", "'"),
    ("∞", "inf"),
]
_SIGNS = [(r"^\(([^-+]*)\)$", r"-\1"), (r"^([^-+]*[.,][^-+]*|[^-+]*\d)-$", r"-\1")]
EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


@dataclass(frozen=True)
class Numerals:
    """Spellings with their sign in front and their unit set apart."""

    bare: pa.Array
    units: pa.Array
    valid: dict[str, Bools]
    """For each decimal mark, the spellings that are numbers with it."""

    @classmethod
    def of(cls, spellings: pa.Array) -> "Numerals":
        text = spellings
        if not flags(pc.string_is_ascii(text)).all():
            text = _replace(text, _SHAPES)
        units = pa.nulls(len(text), pa.string())
        if flags(pc.match_substring_regex(text, _UNIT)).any():
            units = pc.struct_field(pc.extract_regex(text, f"(?P<unit>{_UNIT})"), "unit")
            text = pc.replace_substring_regex(
                text, rf"^([-+(]?){_UNIT} ?| ?{_UNIT}(\)?)$", r"\1\2", max_replacements=1
            )
        if flags(pc.or_(pc.starts_with(text, "("), pc.ends_with(text, "-"))).any():
            text = _replace(text, _SIGNS)
        valid = {mark: matches(text, f"[-+]?(?:{form}|{_INFINITY})") for mark, form in _WRITTEN.items()}
        return cls(text, units, valid)

    def values(self, mark: str) -> Floats:
        text = self.bare
        for thousands in " '" + ("," if mark == "." else "."):
            text = pc.replace_substring(text, thousands, "")
        return to_floats(pc.replace_substring(text, ",", ".") if mark == "," else text, self.valid[mark])

    def only(self, mark: str) -> Bools:
        """The spellings that are numbers with this decimal mark and not with the other."""
        return self.valid[mark] & ~self.valid["," if mark == "." else "."]

    def either_way(self, mark: str) -> Bools:
        """Spellings like 1,200, whose value depends on the decimal mark."""
        return matches(self.bare, EITHER_WAY) & flags(pc.match_substring(self.bare, mark))


def _replace(text: pa.Array, rules: list[tuple[str, str]]) -> pa.Array:
    for pattern, replacement in rules:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def marks_shown(columns: Iterable[pa.Array]) -> frozenset[str]:
    """The decimal marks that columns of numbers leave in no doubt."""
    shown = set()
    for cells in columns:
        if matches(cells, r"[-+$€£ ]*[\d.,]*[ %€]*|NA").mean() > 0.9:
            numerals = Numerals.of(cells)
            shown |= {mark for mark in ".," if numerals.only(mark).any()}
    return frozenset(shown)
