"""The words and numbers that every view of a result shares."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bootfit.contract.resources import Anytime, Dataset, Estimate
from bootfit.contract.results import (
    Bounds,
    FitStatistics,
    ModelSummary,
    Prediction,
    Result,
    TestResult,
)
from bootfit.contract.spec import PropensityTarget, ReplicateWeights, Spec
from bootfit.presentation.answer import RATIOS, model_of
from bootfit.presentation.digits import MISSING, significant

PLOT_TITLES = {
    "adoption": "The effect by time since the start",
    "inclusion": "How often each term is chosen",
    "calibration": "Calibration",
    "intervals": "Estimates and intervals",
    "survival": "Survival curves",
    "balance": "Balance before and after weighting",
    "overlap": "Overlap of the propensities",
    "quantiles": "Coefficients across the quantiles",
    "distributions": "Bootstrap distributions",
    "levels": "A term's levels",
    "lines": "Fitted lines",
    "residuals": "Residuals",
    "predicted": "Fitted against actual",
    "added-variable": "Each term's own effect",
    "pairs": "The variables in pairs",
}
TARGETS: dict[PropensityTarget, str] = {
    "all": "all the rows",
    "treated": "the treated",
    "overlap": "the rows where the arms overlap",
}
_REPLICATIONS = {
    "bootstrap": "bootstrap",
    "jk1": "jackknife",
    "brr": "balanced repeated replication",
    "fay": "Fay's method",
    "sdr": "successive differences",
}
_CONDITIONED_ON = {"Cox": "Strata", "conditional logistic": "Sets"}
_SMALLEST_P = 1e-16
_MOST_LISTED = 6


@dataclass(frozen=True)
class Sheet:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)
    """The columns that hold words rather than numbers."""


def plot_title(name: str, model: str | None) -> str:
    return f"{PLOT_TITLES[name]}: {model}" if model else PLOT_TITLES[name]


def plain(text: str) -> str:
    """A control character in a user's name is shown, not obeyed."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; after an apostrophe it is text."""
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def number(value: float | str | None, digits: int = 5) -> str:
    if value is None or isinstance(value, str):
        return value or MISSING
    return significant(value, digits)


def p_value(value: float | None, is_bound: bool = False) -> str:
    """Never 0: what the draws or the arithmetic cannot resolve is shown as a bound."""
    if value is not None and value < _SMALLEST_P:
        return f"< {_SMALLEST_P:g}"
    return "≤ " * is_bound + number(value, 2)


def stated_p(test: TestResult) -> str:
    shown = p_value(test.p_value, test.p_value_is_bound)
    return f"p {shown}" if shown.startswith(("<", "≤")) else f"p = {shown}"


def cell(value: float | bool | str | None) -> str:
    """A value of the user's own, in full."""
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else MISSING if value is None else str(value)


def new_row(row: Mapping[str, float | bool | str | None]) -> str:
    return ", ".join(f"{name} = {cell(value)}" for name, value in row.items())


def predicted(result: Result, spec: Spec) -> Iterator[tuple[Prediction, str]]:
    """Each prediction with its new row. In an older result they have no numbers, and come in turn."""
    rows = spec.predict or ()
    for place, each in enumerate(result.predictions or ()):
        yield each, new_row(rows[each.row - 1 if each.row else place % len(rows)])


def with_level(row: str, prediction: Prediction) -> str:
    return row if prediction.level is None else f"{row}; level {prediction.level}"


def predicted_scale(row: Prediction, result: Result) -> str:
    model = (result.models or {}).get(model_of(row, result) or "", result)
    return "survival" if row.time is not None else model.vocabulary.mean or "mean"


def ratio_name(field: str, result: Result) -> str:
    """A model may have its own name for a ratio of means."""
    return (field == "rate_ratio" and result.vocabulary.ratio) or RATIOS[field]


def share(value: float) -> str:
    return f"{100 * value:.4g}%"


def span(bounds: Bounds | Estimate | Anytime, digits: int = 5) -> str:
    if bounds.lower is None and bounds.upper is None:
        return MISSING
    return f"{number(bounds.lower, digits)} to {number(bounds.upper, digits)}"


def source(dataset: Dataset | None) -> str:
    """A dataset as its user knows it."""
    if dataset is None:
        return "a deleted dataset"
    return f"{dataset.name}, version {dataset.version}" if dataset.name else dataset.filename or dataset.id


def reading(dataset: Dataset) -> str:
    """How a dataset was read."""
    options = dataset.options.model_dump(exclude_none=True, exclude={"encoding"}) if dataset.options else {}
    parts = [
        f"{name}: {', '.join(value) if isinstance(value, list) else value}" for name, value in options.items()
    ]
    parts += [f"encoding: {dataset.encoding}"] if dataset.encoding else []
    return f"Read with {'; '.join(parts)}." if parts else ""


def replication(weights: ReplicateWeights) -> str:
    """Which columns they are, and how they were made."""
    columns = weights.columns
    if isinstance(columns, list):
        columns = ", ".join(columns if len(columns) <= 3 else [*columns[:2], "…", columns[-1]])
    figures = {"rho": weights.rho, "scale": weights.scale, "df": weights.df}
    how = [_REPLICATIONS[weights.type]] if weights.type else []
    how += [f"{name} = {cell(value)}" for name, value in figures.items() if value is not None]
    return f"{columns}; {', '.join(how)}"


def adds_mean_residuals(result: Result) -> bool:
    """Whether an effect is that of the propensity's own treatment, on the response's mean."""
    treatment = result.balance and result.balance.treatment.strip("`")
    of_means = (row for row in result.effects or () if row.level is None and row.time is None)
    return any(row.of.strip("`") == treatment for row in of_means)


def absorbed_as(model: Result | ModelSummary) -> str:
    """What the model calls the factors in `absorbed`."""
    return _CONDITIONED_ON.get(model.vocabulary.model, "Absorbed")


def absorbed(result: Result | ModelSummary) -> str:
    factors = (result.absorbed or {}).items()
    return ", ".join(f"{name} ({levels:,} level{'s' * (levels > 1)})" for name, levels in factors)


def figures(fit: FitStatistics, spec: Spec) -> str:
    named: dict[str, float | None] = {"Events": fit.events, "Groups": fit.groups}
    named |= {"Quantile": fit.quantile, "check loss": fit.check_loss, "pseudo-R²": fit.pseudo_r_squared}
    named |= {"R²": fit.r_squared, "σ": fit.sigma, "Deviance": fit.deviance, "θ": fit.theta, "AIC": fit.aic}
    if spec.is_weighted:  # both change with the weights' scale, which is arbitrary
        del named["Deviance"], named["AIC"]
    return ", ".join(f"{name} {number(value, 4)}" for name, value in named.items() if value is not None)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str]) -> str:
    """The first few, and how many more."""
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1:,} more"]
    comma = "; " if any("," in name for name in names[:-1]) else ", "
    return " and ".join(filter(None, (comma.join(names[:-1]), *names[-1:])))
