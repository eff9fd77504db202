"""What a job's plots need, in a size that does not grow with its rows or replicates."""

import base64
import io
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, PlainValidator

from bootfit.contract.results import Answer, RowSection


def _packed(values: NDArray[Any]) -> str:
    buffer = io.BytesIO()
    np.save(buffer, values, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def _unpacked(values: Any) -> Any:
    return np.load(io.BytesIO(base64.b64decode(values))) if isinstance(values, str) else np.asarray(values)


Array = Annotated[NDArray[Any], PlainValidator(_unpacked), PlainSerializer(_packed)]


class Histogram(Answer):
    """Equal bins from `low` to `high`."""

    low: float
    high: float
    counts: list[int]


class Variable(Answer):
    """On the sampled rows. With `levels`, the values are codes into them."""

    name: str
    values: Array
    levels: list[str] = []  # noqa: RUF012
    is_date: bool = False


class Line(Answer):
    """The rows of `curve` are x, the fitted value, and the band's two edges."""

    level: int
    curve: Array


class Lines(Answer):
    x: str
    by: Variable | None
    held: dict[str, str]
    """The value at which each other predictor is held."""
    adjusted: Array | None = None
    """With an offset, the sampled rows' responses as they would be at the one that is held."""
    lines: list[Line]


class LevelSet(Answer):
    """A term's coefficient at each level of a factor, by its place. None for a reference."""

    title: str
    factor: str
    columns: list[tuple[str, int | None]]


class SurvivalCurve(Answer):
    """The rows of `steps` are a time, and from then on the survival and the band's two edges."""

    label: str
    rows: int
    events: int
    steps: Array


class SurvivalPanel(Answer):
    title: str
    curves: list[SurvivalCurve]
    groups: int
    """With any that are too many to draw."""
    resamples: int
    weighted: bool
    of_model: bool


_NONE = np.empty(0)


class FitSketch(Answer):
    """Of one model's rows. It is empty where there is no model."""

    rows: Array = Field(default_factory=_NONE.copy)
    """The sampled rows' numbers in the file."""
    of_excerpt: bool = False
    """Whether it was made from only some rows of a very long table."""
    response: Variable = Field(default_factory=lambda: Variable(name="", values=_NONE))
    fitted: Array = Field(default_factory=_NONE.copy)
    residuals: Array = Field(default_factory=_NONE.copy)
    weighted: bool = False
    """Whether the residuals and the partials are on the scale of the weights."""
    quantiles: Array = Field(default_factory=_NONE.copy)
    """Normal scores, and the standardised residuals of all the rows at them."""
    bins: Array = Field(default_factory=_NONE.copy)
    """The mean fitted value and response, over all the rows, in bins of the fitted value."""
    predictors: list[Variable] = Field(default_factory=list)
    partials: dict[int, Array] = Field(default_factory=dict)
    """By a coefficient's place, what the other columns leave unexplained of its column."""
    lines: list[Lines] = Field(default_factory=list)
    levels: list[LevelSet] = Field(default_factory=list)


class Sketch(FitSketch):
    """Its own rows are those of a lone formula."""

    histograms: list[Histogram | None]
    """For the rows of each of `PLOTTED` in turn."""
    units: list[str | None] = Field(default_factory=list)
    """For the same rows. Those with one unit can share an axis."""
    models: dict[str, FitSketch] = Field(default_factory=dict)
    across_quantiles: list[dict[str, float]] = Field(default_factory=list)
    """Each set of models that differ only in their quantile, with that quantile."""
    survival: list[SurvivalPanel] = Field(default_factory=list)


PLOTTED: tuple[RowSection, ...] = ("terms", "derived", "effects", "standardized", "adoption", "components")
