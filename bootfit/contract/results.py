"""What a job answers. A number that does not exist is null: JSON never holds NaN."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from bootfit import errors
from bootfit.contract.spec import Alternative, EffectScale, IntervalName, PropensityTarget, TestMethod
from bootfit.errors import BootfitError, FormulaError, SheetsError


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
    sheets: list[str] | None = Field(
        default=None, description="Those to choose from, if a workbook has several."
    )

    @classmethod
    def of(cls, error: BootfitError) -> Self:
        text, position = (error.text, error.position) if isinstance(error, FormulaError) else (None, None)
        sheets = error.sheets if isinstance(error, SheetsError) else None
        kind = f"urn:bootfit:problem:{error.code}"
        return cls(
            type=kind,
            title=error.title,
            status=error.status,
            detail=str(error),
            text=text,
            position=position,
            sheets=sheets,
        )

    def marked(self) -> str:
        """The name or sign at `position`."""
        found = re.match(r"`[^`]*`?|[\w.]+|.", (self.text or "")[self.position or 0 :])
        return found[0] if found else ""

    def error(self) -> BootfitError:
        """The error that this was made of, for a client to raise."""
        if self.position is not None:
            return FormulaError(self.detail, text=self.text or "", position=self.position)
        if self.sheets:
            return SheetsError(self.detail, sheets=self.sheets)
        by_code = (
            errors.SpecError,
            errors.TableError,
            errors.FitError,
            errors.SeparationError,
            errors.FunctionError,
        )
        by_status = (
            errors.LimitError,
            errors.BusyError,
            errors.NotFoundError,
            errors.ConflictError,
            errors.GoneError,
            errors.SourceError,
        )
        kinds: dict[int | str, type[BootfitError]] = {401: errors.AccessError, 403: errors.AccessError}
        kinds |= {f"urn:bootfit:problem:{kind.code}": kind for kind in by_code} | {
            kind.status: kind for kind in by_status
        }
        other = errors.UnavailableError if self.status > 500 else BootfitError
        error = (kinds.get(self.type) or kinds.get(self.status, other))(self.detail)
        error.status = self.status
        return error


class Note(Answer):
    code: str
    message: str
    term: str | None = None
    terms: list[str] | None = Field(
        default=None, description="All the rows that it concerns, if there are several. `term` is the first."
    )

    @property
    def rows(self) -> list[str]:
        """Empty if it concerns the whole job."""
        return self.terms or ([self.term] if self.term else [])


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
    type: Literal["HC3", "CR1", "jackknife"]
    std_error: Number


class Ratio(Bounds):
    estimate: Number


class Simultaneous(Bounds):
    """The interval that holds together with the rest of its family's, and the step-down p-value."""

    p_value: Number
    family: int | None = None
    """Rows with the same number, from 1, hold together."""


class Term(Answer):
    term: str
    estimate: Number
    sd: Number
    sd_type: Literal["interquartile"] | None = None
    """Given if a few far replicates would make the plain SD noise. `sd` is then their IQR / 1.349."""
    bias: Number
    usable: int
    intervals: dict[IntervalName, Interval]
    recommended: IntervalName
    reason: str
    """Why that interval is recommended."""
    p_value: Number
    """Against `against`, by the recommended interval."""
    against: Number = 0.0
    p_value_is_bound: bool = False
    """No draw was as extreme, so more replicates could give a smaller p-value."""
    effective_df: Number
    sign_share: Number
    """The share of replicates that have the estimate's sign."""
    robust: Robust
    classical: Classical
    odds_ratio: Ratio | None = None
    rate_ratio: Ratio | None = None
    hazard_ratio: Ratio | None = None
    simultaneous: Simultaneous | None = None


class DerivedRow(Term):
    by: dict[str, float | bool | str] | None = None


class FunctionRun(Answer):
    """Which code gave a derived quantity."""

    function: str
    version: str | None
    failures: int
    """The resamples in which it gave no value."""


class EffectRow(Term):
    of: str
    scale: EffectScale
    contrast: str
    """The values compared, as in `b - a`; the one value of a mean; or `slope`."""
    by: dict[str, float | bool | str] | None
    at: dict[str, float | bool | str] | None
    level: str | None = None
    """For an ordinal model, the response's level whose probability it is of."""
    time: Number = None


class Prediction(Term):
    prediction_interval: Bounds
    row: int | None = None
    """Its place in `predict`, from 1."""
    model: str | None = None
    level: str | None = None
    time: Number = None
    """If there is one, the prediction is the chance of surviving past it."""


class TestResult(Answer):
    hypothesis: str | list[str]
    alternative: Alternative
    method: TestMethod
    statistic: Number
    p_value: Number
    p_value_is_bound: bool = False
    draws: int
    exact: bool

    @property
    def hypotheses(self) -> list[str]:
        return [self.hypothesis] if isinstance(self.hypothesis, str) else self.hypothesis


class FitStatistics(Answer):
    r_squared: Number = None
    adj_r_squared: Number = None
    sigma: Number = None
    statistic: Number
    p_value: Number
    log_lik: Number
    aic: Number
    bic: Number
    df_residual: int
    deviance: Number = None
    null_deviance: Number = None
    theta: Number = None
    """A negative binomial model's. Null too where it is infinite, as the counts are not overdispersed."""
    quantile: Number = None
    check_loss: Number = None
    pseudo_r_squared: Number = None
    """A quantile model's: the share of the intercept's check loss that the terms remove."""
    events: Number = None
    groups: int | None = None


class InfluentialRow(Answer):
    row: int
    leverage: Number
    cooks_distance: Number


class Shift(Answer):
    """How far a coefficient moves from the smaller model to the larger."""

    term: str
    smaller: Number
    larger: Number
    estimate: Number
    sd: Number
    intervals: dict[IntervalName, Interval]
    recommended: IntervalName


class Comparison(Answer):
    statistic: Number
    df: int
    p_value: Number
    resampled_p_value: Number
    p_value_is_bound: bool = False
    """Of the resampled one."""
    method: TestMethod
    shifts: list[Shift]


class Candidate(Answer):
    terms: list[str]
    r_squared: Number
    adj_r_squared: Number
    sigma: Number
    aic: Number
    bic: Number
    chosen_share: float


class Selection(Answer):
    searched: int
    models: list[Candidate]
    best_by_size: list[Candidate]
    inclusion: dict[str, float]


class LinearScore(Answer):
    rmse: Number
    r_squared: Number
    calibration_slope: Number = None
    """That of the response on the linear predictor. Under 1, the predictions are too extreme."""


class LogisticScore(Answer):
    auc: Number
    brier: Number
    calibration_slope: Number = None


class DevianceScore(Answer):
    deviance: Number
    """The mean, by weight."""
    rmse: Number
    calibration_slope: Number = None


Score = LinearScore | LogisticScore | DevianceScore


class CalibrationBin(Answer):
    """Means over some rows with like cross-validated predictions."""

    predicted: Number
    observed: Number


class Validation(Answer):
    apparent: Score
    optimism_corrected: Score
    cross_validated: Score
    leave_one_out: Score
    holdout: Score | None
    intervals: dict[str, Bounds] | None = None
    """For each optimism-corrected score."""
    calibration: list[CalibrationBin] | None = None

    def scores(self) -> dict[str, Score]:
        return {name: score for name, score in self if isinstance(score, Score)}


class Rows(Answer):
    used: int
    dropped: int


class Vocabulary(Answer):
    """The words in which tables, plots and reports speak of a model. The defaults are the linear model's."""

    model: str = "linear"
    fitted_by: str = "least squares"
    mean: str | None = None
    """What a fitted value is, where it is not in the response's own terms."""
    linear_predictor: str | None = None
    """What the terms add up to, where that is not the response."""
    residual: str | None = None
    """The kind of residual, where it is not the plain one."""
    residual_advice: str = "A curve on the left suggests a missing term, and a fan an uneven spread."
    ratio: str | None = None
    """What the exponential of a coefficient is, if not what its field is named."""
    comparison: str = "F"
    """The classical statistic against a smaller model."""


class Learnt(Answer):
    """What a variable took from the table. Another table may give its quantities another meaning."""

    variable: str
    baseline: str | None
    numbers: list[Number]
    """Its centre and scale, knots, breaks or polynomials."""
    quantities: list[str]


class FirstStageRow(Answer):
    term: str
    statistic: Number
    """The instruments' robust F in its regression."""


class ModelSummary(Answer):
    rows: Rows
    fit: FitStatistics
    vif: dict[str, Number]
    influence: list[InfluentialRow]
    vocabulary: Vocabulary
    absorbed: dict[str, int] | None
    first_stage: list[FirstStageRow] | None = None


class BalanceRow(Answer):
    """The treated rows' mean less the others', over the root of the arms' mean variance before weighting."""

    term: str
    before: Number
    after: Number


class Arm(Answer):
    rows: int
    effective_size: Number
    """How many rows of equal weight would tell a mean as well."""
    scores: list[float]
    """The share of the arm in each of some equal bins of the propensity, from 0 to 1."""


class Balance(Answer):
    treatment: str
    target: PropensityTarget
    terms: list[BalanceRow]
    treated: Arm
    control: Arm


class Staggering(Answer):
    """What the rows of `adoption` are of."""

    treatment: str
    unit: str
    time: str
    cohorts: int
    """How many different times the treatment starts at."""
    earlier_periods: TestResult | None = None
    """That all their effects are 0."""


RowSection = Literal["adoption", "standardized", "terms", "components", "effects", "derived", "predictions"]


class Shown(Answer):
    """A row that `show` picks."""

    section: RowSection
    term: str
    label: str | None = None
    """It has no model's name."""


class Result(Answer):
    rows: Rows
    replicates: int
    terms: list[Term]
    fit: FitStatistics | None
    """With `vif` and `influence`, that of a lone formula."""
    vif: dict[str, Number]
    influence: list[InfluentialRow]
    notes: list[Note]
    version: str
    """Of the bootfit that computed it."""
    units: int | None = None
    """The rows or clusters that were resampled; with two-way clusters, the fewer."""
    learnt: list[Learnt] | None = None
    vocabulary: Vocabulary = Vocabulary()
    absorbed: dict[str, int] | None = None
    """The number of levels of each factor after the `|`."""
    first_stage: list[FirstStageRow] | None = None
    models: dict[str, ModelSummary] | None = None
    adoption: list[Term] | None = None
    """For staggered treatment: the average effect on the treated, by time since the start, and before it."""
    staggering: dict[str, Staggering] | None = None
    """By the name that its rows start with: `adoption`, or `m$adoption` for a model m."""
    balance: Balance | None = None
    components: list[Term] | None = None
    """A mixed model's SDs and correlations."""
    standardized: list[Term] | None = None
    """For a response in `scale()`: the coefficients with every SD learnt again in each resample."""
    effects: list[EffectRow] | None = None
    derived: list[DerivedRow] | None = None
    functions: dict[str, FunctionRun] | None = None
    predictions: list[Prediction] | None = None
    shown: list[Shown] | None = None
    tests: list[TestResult] | None = None
    comparison: Comparison | None = None
    selection: Selection | None = None
    validation: Validation | None = None

    def section(self, name: RowSection) -> Sequence[Term]:
        return getattr(self, name) or ()

    def chosen_section(self, name: str | None) -> RowSection:
        """By default the terms or, with no formula, the derived quantities."""
        present: list[RowSection] = [each for each in get_args(RowSection) if self.section(each)]
        for each in present:
            if each == (name or ("terms" if self.terms else "derived")):
                return each
        raise errors.NotFoundError(f"This result has no {name!r:.80}.", hint=f"It has {', '.join(present)}.")

    def quantities(self) -> list[Term]:
        """The rows of every section."""
        return [row for name in get_args(RowSection) for row in self.section(name)]


class Covariance(Answer):
    """The covariance matrix of the replicates, with a row and a column for each term."""

    terms: list[str]
    matrix: list[list[Number]]


class Resample(Answer):
    """A replicate is the fit of `response` on the design's `rows` (dataset rows, from 1) with `weights`."""

    rows: list[int]
    weights: list[float]
    response: list[Number]
    """Empty unless the job has a lone formula."""
    multipliers: list[float]
    """What the scheme drew for each row. `weights` are these times the spec's own."""
    responses: dict[str, list[Number]] | None = None
    """With `models`, each one's. It is null on a row that the model does not use."""


class ColumnSummary(Answer):
    """A date's figures are dates, but for `sd`, which is in days. `levels` counts the commonest labels."""

    name: str
    type: Literal["number", "boolean", "date", "text"]
    missing: int
    distinct: int
    problem: str | None
    mean: Number | str = None
    sd: Number = None
    min: Number | str = None
    q1: Number | str = None
    median: Number | str = None
    q3: Number | str = None
    max: Number | str = None
    levels: dict[str, int] | None = None


class Correlations(Answer):
    columns: list[str]
    matrix: list[list[Number]]


class Description(Answer):
    rows: int
    columns: list[ColumnSummary]
    correlations: Correlations
    notes: list[Note]
