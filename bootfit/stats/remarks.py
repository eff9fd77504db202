"""What is said of single rows, gathered so that each thing is said once."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bootfit.contract.results import Note

_MOST_NAMED, _MOST_OF_A_TERM = 6, 3
_ONE_OR_SEVERAL = re.compile(r"\[(.*?)\|(.*?)]")


@dataclass(frozen=True)
class Remark:
    code: str
    row: str
    template: str
    """It has {rows}, and may have {figure}, the details and [singular|plural]. It holds no user's text."""
    figure: float | None = None
    details: Mapping[str, str] = field(default_factory=dict)


def as_notes(remarks: Iterable[Remark], terms: Mapping[str, str] | None = None) -> list[Note]:
    """Those that differ only in their row and figure become one note. `terms` has each coefficient's term."""
    alike: dict[tuple[str, ...], list[Remark]] = {}
    for remark in remarks:
        alike.setdefault((remark.code, remark.template, *remark.details.values()), []).append(remark)
    return [_note(group, terms or {}) for group in alike.values()]


def _note(remarks: Sequence[Remark], terms: Mapping[str, str]) -> Note:
    first, rows = remarks[0], [remark.row for remark in remarks]
    several = len(rows) > 1
    template = _ONE_OR_SEVERAL.sub(r"\2" if several else r"\1", first.template)
    figure = _span([remark.figure for remark in remarks if remark.figure is not None])
    message = template.format(rows=listed(rows, terms), figure=figure, **first.details)
    return Note(code=first.code, message=message, term=rows[0], terms=rows if several else None)


def _span(figures: Sequence[float]) -> str:
    ends = (min(figures), max(figures)) if figures else ()
    return " to ".join(dict.fromkeys(f"{end:,.0f}" if end >= 100 else f"{end:.3g}" for end in ends))


def listed(rows: Sequence[str], terms: Mapping[str, str] | None = None) -> str:
    """Many coefficients of one term are counted, as are the rows after the first few."""
    terms = terms or {}
    sizes = Counter(terms[row] for row in rows if row in terms)
    counted = {
        row: f"{sizes[terms[row]]:,} coefficients of {terms[row]}"
        for row in rows
        if row in terms and sizes[terms[row]] > _MOST_OF_A_TERM
    }
    counts = Counter(counted.get(row, row) for row in rows)
    names = list(counts)
    if len(names) > _MOST_NAMED + 1:
        names[_MOST_NAMED:] = [f"{sum(counts[name] for name in names[_MOST_NAMED:]):,} more"]
    if len(names) == 1:
        return names[0]
    if any(", " in name for name in names):
        return f"{'; '.join(names[:-1])}; and {names[-1]}"
    return f"{', '.join(names[:-1])} and {names[-1]}"
