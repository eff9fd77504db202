"""What a job's plots need, in a size that does not grow with its rows or replicates."""

import base64
import io
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from bootfit.results import Answer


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
    lines: list[Line]


class Sketch(Answer):
    histograms: list[Histogram | None]
    """For the terms, and then the derived quantities."""
    rows: Array
    """The sampled rows' numbers in the file."""
    response: Variable
    fitted: Array
    residuals: Array
    weighted: bool
    """Whether the residuals and the partials are on the scale of the weights."""
    quantiles: Array
    """Normal scores, and the standardised residuals of all the rows at them."""
    bins: Array
    """The mean fitted value and response, over all the rows, in bins of the fitted value."""
    predictors: list[Variable]
    partials: dict[int, Array]
    """By a coefficient's place, what the other columns leave unexplained of its column."""
    lines: list[Lines]
