"""The order of a factor's levels: R's, in an English locale.

R collates with ICU: base letters first, then accents, then case (Unicode Technical Standard 10).
"""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

_MARKS = "\t\n\r _-‐‒–—,;:!¡?¿.·'‘’‚‹›\"“”„«»()[]{}§¶@*/\\&#%‰†‡•`´¨^¯°©®+±÷×<=>¬|¦~−≤≥¤¢$£¥€"
_MARK_RANK = {mark: rank for rank, mark in enumerate(_MARKS)}
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335"
_ACCENT_RANK = {accent: rank for rank, accent in enumerate(_ACCENTS, start=1)}
# Letters that Unicode does not decompose, but that collate as a plain letter with an accent.
_VARIANTS = str.maketrans(
    {"ß": "s\u036fs", "æ": "a\u036fe", "Æ": "A\u036fE", "œ": "o\u036fe", "Œ": "O\u036fE"}
    | {"ø": "o\u0338", "Ø": "O\u0338", "ł": "l\u0335", "Ł": "L\u0335", "đ": "d\u0335", "Đ": "D\u0335"}
    | {"ð": "d\u036f", "Ð": "D\u036f"}
)
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


def sort_levels(labels: Iterable[str]) -> list[str]:
    """Labels that are all numbers sort by value."""
    labels = list(labels)
    if all(_NUMBER.fullmatch(label) for label in labels):
        return sorted(labels, key=lambda label: (Decimal(label), label))
    return sorted(labels, key=_key)


class _Weights(dict[int, str]):
    """One level of comparison, as a table for `str.translate` that fills itself."""

    def __init__(self, level: int) -> None:
        self.level = level

    def __missing__(self, point: int) -> str:
        self[point] = _weights(chr(point))[self.level]
        return self[point]


def _weights(character: str) -> tuple[str, str, str]:
    if unicodedata.combining(character):
        return "", chr(1 + _ACCENT_RANK.get(character, ord(character) % 0xD000)), ""
    if character in _MARK_RANK:
        return "\1\1" + chr(1 + _MARK_RANK[character]), "\1", "\1"
    group = "\3" if character.isalnum() else "\2"
    return group + character.lower()[0], "\1", "\2" if character.isupper() else "\1"


_LEVELS = [_Weights(level) for level in range(3)]


def _key(label: str) -> str:
    plain = label if label.isascii() else unicodedata.normalize("NFKD", label).translate(_VARIANTS)
    return "\0".join([*(plain.translate(weights) for weights in _LEVELS), label])
