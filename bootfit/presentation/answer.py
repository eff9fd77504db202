"""Which rows of a result were asked for, in what order and under what names."""

from collections.abc import Iterator
from dataclasses import dataclass

from bootfit.contract.results import Ratio, Result, RowSection, Term
from bootfit.contract.spec import Spec

RATIOS = {"odds_ratio": "odds ratio", "rate_ratio": "rate ratio", "hazard_ratio": "hazard ratio"}
_ORDER: tuple[RowSection, ...] = (
    "adoption",
    "effects",
    "derived",
    "predictions",
    "standardized",
    "terms",
    "components",
)


@dataclass(frozen=True)
class Row:
    section: RowSection
    term: Term
    label: str
    """The label from `show`, or else the row's own name. It has no model's name."""
    model: str | None
    """Which of several models it is of."""
    ratio_name: str | None
    """What `ratio` is, such as "odds ratio"."""

    @property
    def name(self) -> str:
        """What tells it from the rows of other models too."""
        if self.model is None:
            return self.label
        is_own = self.term.term == f"{self.model}${self.label}"
        return self.term.term if is_own else f"{self.model}: {self.label}"

    @property
    def ratio(self) -> Ratio | None:
        return self.term.odds_ratio or self.term.rate_ratio or self.term.hazard_ratio

    @property
    def family(self) -> int | None:
        """Rows with the same number have intervals that hold together."""
        return (self.term.simultaneous.family or 0) if self.term.simultaneous else None


def asked(result: Result, spec: Spec) -> list[Row]:
    """What `show` picks. Without it, all but the coefficients that only serve another quantity."""
    if result.shown:
        terms = {(section, term.term): term for section in _ORDER for term in result.section(section)}
        return [
            _row(result, pick.section, terms[pick.section, pick.term], pick.label) for pick in result.shown
        ]
    rows = list(_every(result))
    served = {row.model for row in rows if row.section in ("adoption", "standardized")}
    all_serve = bool(result.effects or result.derived or result.predictions)
    return [
        row
        for row in rows
        if row.section != "terms"
        or not (all_serve or row.model in served)
        or (isinstance(spec.simultaneous, list) and row.family is not None)
    ]


def others(result: Result, spec: Spec) -> list[Row]:
    """The rows that are one step away."""
    shown = {(row.section, row.term.term) for row in asked(result, spec)}
    return [row for row in _every(result) if (row.section, row.term.term) not in shown]


def model_of(row: Term, result: Result) -> str | None:
    name, dollar, _ = row.term.partition("$")
    return name if dollar and name in (result.models or ()) else None


def by_time_since(result: Result, prefix: str) -> dict[int, Term]:
    """The rows of one staggered treatment in order of time, with the earlier periods below 0."""
    start = f"{prefix}$since::"
    rows = (row for row in result.section("adoption") if row.term.startswith(start))
    return dict(sorted((int(row.term.removeprefix(start)), row) for row in rows))


def _every(result: Result) -> Iterator[Row]:
    for section in _ORDER:
        terms = list(_adoption_in_order(result)) if section == "adoption" else result.section(section)
        yield from (_row(result, section, term) for term in terms)


def _adoption_in_order(result: Result) -> Iterator[Term]:
    for prefix in result.staggering or ():
        yield from (row for row in result.section("adoption") if row.term == f"{prefix}$average")
        yield from by_time_since(result, prefix).values()


def _period(name: str) -> str:
    _, since, time = name.partition("$since::")
    if not since:
        return "average effect"
    if int(time) == 0:
        return "at the start"
    return f"{abs(int(time))} {'after' if int(time) > 0 else 'before'} the start"


def _row(result: Result, section: RowSection, term: Term, label: str | None = None) -> Row:
    model = model_of(term, result)
    own = term.term.removeprefix(f"{model}$") if model else term.term
    if section == "adoption":
        own = _period(own)
    ratio_name = next((name for field, name in RATIOS.items() if getattr(term, field)), None)
    if term.rate_ratio:
        ratio_name = (result.models or {}).get(model or "", result).vocabulary.ratio or ratio_name
    return Row(section, term, label or own, model, ratio_name)
