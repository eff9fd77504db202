"""Labels that are one level, or may be, though they are spelt differently."""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.contract.results import Note
from bootfit.errors import TableError
from bootfit.tables.cells import Cells, Typed, flags

_PLAIN = {point: point - 0xFEE0 for point in range(0xFF01, 0xFF5F)} | dict.fromkeys(
    (0xA0, 0x202F, 0x3000), 32
)


def normalise(cells: Cells) -> Cells:
    """Join spellings that look the same: composed and separate accents, full-width forms, kinds of space."""
    broken = flags(pc.match_substring(cells.spellings, "\0"))
    if broken.any():
        raise TableError(
            f"The column {cells.name!r} holds a NUL character within {cells.first(broken)}.",
            hint="The file may be damaged: export it again.",
        )
    wide = pc.invert(pc.string_is_ascii(cells.spellings))
    if not flags(wide).any():
        return cells
    plain = [
        unicodedata.normalize("NFC", each).translate(_PLAIN)
        for each in cells.spellings.filter(wide).to_pylist()
    ]
    coded = pc.replace_with_mask(cells.spellings, wide, pa.array(plain, pa.string())).dictionary_encode()
    return Cells(cells.name, coded.dictionary, np.asarray(coded.indices)[cells.codes])


def bare(label: str) -> str:
    """Without the slips of typing: a closing stop or comma, and doubled spaces."""
    return " ".join(label.rstrip(".,;").split())


def merge_spellings(name: str, column: Typed) -> Typed:
    """The lower, UPPER and Title spellings of a word, with or without slips, become the most frequent."""
    labels, codes = column.values.dictionary, column.values.indices
    counts = np.bincount(np.asarray(codes.drop_null()), minlength=len(labels))
    target = np.arange(len(labels))
    merged, clash, spellings = [], None, {}
    keys = pc.replace_substring_regex(pc.utf8_rtrim(pc.utf8_lower(labels), ".,;"), r"\s+", " ")
    for group in _alike(labels, keys):
        if _are_one_word(list(map(bare, group.values()))):
            kept = max(group, key=lambda at: (counts[at], -len(group[at]), group[at]))
            target[list(group)] = kept
            spellings[group[kept]] = {label: int(counts[at]) for at, label in group.items()}
            merged.append(
                f"{' and '.join(repr(group[at]) for at in group if at != kept):.80} as {group[kept]!r:.80}"
            )
        elif clash is None:
            clash = next(
                (pair for pair in combinations(group.values(), 2) if pair[0].lower() == pair[1].lower()), None
            )
    if not merged:
        return replace(column, case_clash=clash)
    coded = labels.take(target).dictionary_encode()
    message = f"In {name!r}, spellings of one word are one level: {'; '.join(merged[:5])}."
    return replace(
        column.written(merged=spellings),
        values=pa.DictionaryArray.from_arrays(coded.indices.take(codes), coded.dictionary),
        case_clash=clash,
        notes=(*column.notes, Note(code="spellings_merged", message=message)),
    )


def _alike(labels: pa.Array, keys: pa.Array) -> Iterator[dict[int, str]]:
    """The groups of labels that share a key, each by position."""
    if keys.equals(labels):
        return
    codes = np.asarray(keys.dictionary_encode().indices)
    shared = np.flatnonzero(np.bincount(codes)[codes] > 1)
    groups: dict[int, dict[int, str]] = {}
    for at, label in zip(shared.tolist(), labels.take(shared).to_pylist(), strict=True):
        groups.setdefault(codes[at], {})[at] = label
    yield from groups.values()


def _are_one_word(spellings: list[str]) -> bool:
    word = spellings[0].lower()
    is_word = word == "no" or (sum(map(str.isalpha, word)) >= 3 and not any(map(str.isdigit, word)))
    return is_word and all(
        each in (each.lower(), each.upper(), each.title(), each.capitalize()) for each in spellings
    )
