"""What a job answers. A number that does not exist is null: JSON never holds NaN."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from bootfit.errors import BootfitError, FormulaError
from bootfit.spec import Alternative, IntervalName, TestMethod


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


Number = Annotated[float | None, AfterValidator(_finite_or_none)]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Problem(Answer):
    """An error as RFC 9457 gives it. A mistake in a formula adds its `text` and its `position` there."""

    type: str
    title: str
    status: int
    detail: str
    text: str | None = None
    position: int | None = None

    @classmethod
    def of(cls, error: BootfitError) -> Self:
        text, position = (error.text, error.position) if isinstance(error, FormulaError) else (None, None)
        kind = f"urn:bootfit:problem:{error.code}"
        return cls(
            type=kind, title=error.title, status=error.status, detail=str(error), text=text, position=position
        )


class Note(Answer):
    code: str
    message: str
    term: str | None = None


class Bounds(Answer):
    lower: Number
    upper: Number


class Interval(Bounds):
    mc_error: tuple[Number, Number]


class Classical(Answer):
    std_error: Number
    statistic: Number
    p_value: Number
    lower: Number
    upper: Number


class Robust(Answer):
    type: Literal["HC3", "CR1"]
    std_error: Number


class Term(Answer):
    term: str
    estimate: Number
    sd: Number
    bias: Number
    usable: int
    intervals: dict[IntervalName, Interval]
    recommended: IntervalName
    reason: str
    """Why that interval is recommended."""
    p_value: Number
    """Against zero, by the recommended interval."""
    effective_df: Number
    robust: Robust
    classical: Classical


class Prediction(Term):
    prediction_interval: Bounds


class TestResult(Answer):
    hypothesis: str | list[str]
    alternative: Alternative
    method: TestMethod
    statistic: Number
    p_value: Number
    draws: int
    exact: bool


class FitStatistics(Answer):
    r_squared: Number
    adj_r_squared: Number
    sigma: Number
    statistic: Number
    p_value: Number
    log_lik: Number
    aic: Number
    bic: Number
    df_residual: int


class Rows(Answer):
    used: int
    dropped: int


class Result(Answer):
    rows: Rows
    replicates: int
    terms: list[Term]
    fit: FitStatistics
    notes: list[Note]
    derived: list[Term] | None = None
    predictions: list[Prediction] | None = None
    tests: list[TestResult] | None = None


class Covariance(Answer):
    """The covariance matrix of the replicates, with a row and a column for each term."""

    terms: list[str]
    matrix: list[list[Number]]


class Resample(Answer):
    """A replicate is the fit of `response` on the design's `rows` (dataset rows, from 1) with `weights`."""

    rows: list[int]
    weights: list[float]
    response: list[float]
