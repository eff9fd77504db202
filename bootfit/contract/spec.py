"""What a user asks for. One model gives the validation, the schema and the command line's flags."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PositiveInt,
    StrictBool,
    StrictFloat,
    StrictStr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from bootfit.contract.request import Request
from bootfit.errors import SpecError

MAX_SEED = 2**53 - 1

DEFAULT_REPLICATES, DEFAULT_SEARCHES, DEFAULT_CALLS = 10_000, 1000, 2000
DEFAULT_QUANTILE, _MOST_QUANTILES = 0.5, 100

_GROUPED, _PERCENT = re.compile(r"\s*[1-9]\d{0,2}([,\s]\d{3})+\s*"), re.compile(r"\s*(\d+\.?\d*)\s*%\s*")
_SURV = re.compile(r"\s*(survival::)?Surv\s*\(")
_PLAIN_NAME = re.compile(r"[^\W\d_][\w.]{0,99}")

ModelName = Literal[
    "linear", "logistic", "probit", "poisson", "negative_binomial", "gamma", "quantile", "cox", "ordinal"
]
WITH_BASELINE: tuple[ModelName, ...] = ("cox", "ordinal")
"""These have a baseline hazard, or thresholds, in place of an intercept."""
SchemeName = Literal[
    "pairs",
    "multinomial",
    "buckets",
    "rescaled",
    "bayesian",
    "residual",
    "wild",
    "block",
    "sieve",
    "supplied",
]
Gaps = Literal["missing", "ignore"]
WildWeights = Literal["rademacher", "mammen", "webb"]
BlockType = Literal["stationary", "moving", "circular"]
IntervalName = Literal[
    "percentile",
    "basic",
    "normal",
    "bca",
    "studentized",
    "calibrated",
    "inverted",
    "jackknife",
    "envelope",
    "profile",
    "saddlepoint",
    "grid",
    "order",
    "anderson_rubin",
    "conditional",
    "dithered",
    "stretched",
    "t",
    "placebo",
]
TestMethod = Literal[
    "wild",
    "permutation",
    "jackknife",
    "studentized",
    "envelope",
    "profile",
    "saddlepoint",
    "score",
    "grid",
    "percentile",
    "order",
    "anderson_rubin",
    "conditional",
    "dithered",
    "stretched",
    "t",
    "placebo",
]
PropensityTarget = Literal["all", "treated", "overlap"]
EffectScale = Literal["difference", "ratio", "lift", "odds_ratio", "mean", "rmst"]
Cell = StrictBool | StrictFloat | StrictStr
Alternative = Literal["two-sided", "less", "greater"]


class ReadOptions(Request):
    """How to read a file, where the file alone does not tell."""

    missing: list[str] | None = Field(None, description="The spellings of a missing value, in place of NA.")
    delimiter: str | None = Field(None, description="The character between cells, or 'tab' or 'space'.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str | None = Field(None, description="The text's encoding, such as utf-8 or cp1252.")
    sheet: str | None = Field(None, description="The workbook's sheet, by name or by number from 1.")
    dates: Literal["dmy", "mdy"] | None = Field(None, description="The order of a date such as 03/04/2020.")
    text: list[str] | None = Field(None, description="Columns to keep as labels, whatever they look like.")
    skip: int | None = Field(None, ge=0, le=100, description="Rows below the header that hold no data.")


class PlotOptions(Request):
    x: str | None = Field(None, description="For `lines`: the column along the axis.")
    by: str | None = Field(None, description="For `lines`: the factor, as the formula spells it.")
    model: str | None = Field(
        None, description="For a plot of the rows: which of `models`. By default the first."
    )
    narrow: bool = Field(False, description="Laid out for a phone's width.")
    page: int = Field(1, ge=1, description="For plots by term, which show 40 at a time.")
    details: bool = Field(False, description="For plots by term: also the rows that were not asked for.")


class Test(Request):
    hypothesis: str | list[str] = Field(description="Such as `area = 100`. A list is tested jointly.")
    alternative: Alternative = "two-sided"
    method: TestMethod | None = Field(None, description="By default, chosen for the design.")

    @property
    def hypotheses(self) -> list[str]:
        return [self.hypothesis] if isinstance(self.hypothesis, str) else self.hypothesis

    @model_validator(mode="before")
    @classmethod
    def _may_be_the_hypothesis_alone(cls, value: Any) -> Any:
        return {"hypothesis": value} if isinstance(value, str | list) else value


class Effect(Request):
    """An average over the rows, on the response's scale, of what the model predicts as one column is set."""

    of: str = Field(description="A column of the model: its levels are contrasted, or its slope is taken.")
    values: list[Cell] | None = Field(
        None, min_length=1, description="Values of it to contrast, the reference first."
    )
    scale: EffectScale = Field(
        "difference", description="`lift` is the change over the reference's size; `mean`, the averages."
    )
    contrast: Literal["reference", "pairwise"] = Field(
        "reference", description="Which values are contrasted."
    )
    by: str | None = Field(None, description="A column: one row for each of its groups.")
    at: dict[str, Annotated[list[Cell], Field(min_length=1)]] | None = Field(
        None, description="Values to set other columns to, with one row for each setting."
    )
    among: str | None = Field(None, description="A condition on the rows to average over.")
    name: str | None = Field(
        None, min_length=1, description="What `derived` and `tests` call it, if it is one row."
    )
    model: str | None = Field(None, description="Which of `models` it is of.")
    time: float | None = Field(
        None, gt=0, description="For a Cox model: when survival is compared, or where `scale: rmst` ends."
    )
    level: Cell | None = Field(None, description="For an ordinal model: the response's one level to show.")

    @model_validator(mode="before")
    @classmethod
    def _may_be_the_column_alone(cls, value: Any) -> Any:
        return {"of": value} if isinstance(value, str) else value

    @field_validator("at", mode="before")
    @classmethod
    def _may_have_single_values(cls, at: Any) -> Any:
        if not isinstance(at, dict):
            return at
        return {name: values if isinstance(values, list) else [values] for name, values in at.items()}


def _are_quantiles(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        found = validate(value)
    except ValidationError:
        raise ValueError("it must be a number between 0 and 1, or a list of them") from None
    shares = found if isinstance(found, list) else [] if found is None else [found]
    for share in shares:
        _check_share(share)
    if found == [] or len(shares) > _MOST_QUANTILES or len(set(shares)) < len(shares):
        raise ValueError(f"a list must have from 1 to {_MOST_QUANTILES} quantiles, with none given twice")
    return found


def _check_share(share: float) -> None:
    if not 0 < share < 1:
        way_out = f"; for {share:g}% write {share / 100:g}" if 1 < share < 100 else ""
        raise ValueError(f"it must lie between 0 and 1{way_out}")


Quantiles = Annotated[float | list[float] | None, WrapValidator(_are_quantiles)]


def _with_implied_model(fields: Any) -> Any:
    formula = fields.get("formula") if isinstance(fields, dict) else None
    if isinstance(formula, str) and _SURV.match(formula) and fields.get("model") in (None, "linear"):
        return fields | {"model": "cox"}
    return fields


class ModelSpec(Request):
    """One of several models. What it leaves out, it takes from the spec."""

    formula: str
    model: ModelName | None = None
    quantile: Quantiles = None
    subset: str | None = None
    weights: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_the_formula_alone(cls, value: Any) -> Any:
        return _with_implied_model({"formula": value} if isinstance(value, str) else value)


class Propensity(Request):
    """A logistic model of who is treated. Its weights make the two arms alike."""

    formula: str = Field(description="Such as `treated ~ age + sex`.")
    target: PropensityTarget = Field("all", description="Whom the weighted arms stand for.")

    @model_validator(mode="before")
    @classmethod
    def _may_be_the_formula_alone(cls, value: Any) -> Any:
        return {"formula": value} if isinstance(value, str) else value


class ReplicateWeights(Request):
    """Columns that a survey publishes in place of its strata and clusters. Each holds whole weights."""

    columns: str | Annotated[list[str], Field(min_length=2)] = Field(
        description="Their names, or a pattern in which * matches digits."
    )
    type: Literal["bootstrap", "jk1", "brr", "fay", "sdr"] | None = Field(
        None, description="How the survey made them."
    )
    rho: float | None = Field(None, ge=0, lt=1, description="Fay's coefficient.")
    scale: float | None = Field(
        None, gt=0, description="What the sum of squared deviations is multiplied by, in place of the type's."
    )
    df: float | None = Field(None, ge=1, description="By default, the weights' rank less 1.")

    @property
    def are_resamples(self) -> bool:
        """Whether they spread as the estimate would, so that their percentiles mean something."""
        return self.type == "bootstrap" and self.scale is None

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if self.type is None and self.scale is None:
            hint = "The survey's guide gives it: bootstrap, jk1, brr, fay (with rho) or sdr."
            raise SpecError("replicate_weights needs a type, or a scale.", hint=hint)
        if (self.rho is not None) != (self.type == "fay" and self.scale is None):
            raise SpecError("rho goes with type: fay and no scale.", hint="Give both, or drop rho.")
        return self


class FunctionCall(Request):
    """A function that the operator has named. A caller never sends code."""

    function: str = Field(description="Its name, as `GET /v1/functions` lists it.")
    arguments: dict[str, Cell] | None = Field(None, description="Values for the arguments that it lists.")
    version: str | None = Field(None, description="The operator's. It is stored, and must match if given.")

    def __str__(self) -> str:
        given = ", ".join(f"{name} = {value!r}" for name, value in (self.arguments or {}).items())
        return f"{self.function}({given})"


def _is_text_or_call(value: Any) -> Any:
    if isinstance(value, dict):
        return FunctionCall.parse(value)
    if callable(value):
        raise ValueError('a server runs only the functions that it names, as in {"function": "auc_gap"}')
    if not isinstance(value, str | FunctionCall):
        raise ValueError('it must be an expression, or a function such as {"function": "auc_gap"}')
    return value


_OR_TEXT = GetPydanticSchema(
    get_pydantic_json_schema=lambda core, schema_of: {"anyOf": [schema_of(core), {"type": "string"}]}
)
_OR_TEXTS = GetPydanticSchema(
    get_pydantic_json_schema=lambda core, schema_of: {
        "anyOf": [schema_of(core), {"type": "string"}, {"type": "array", "items": {"type": "string"}}]
    }
)


class Spec(Request):
    """One analysis."""

    dataset: str | None = Field(None, description="A dataset's id, or its name for the newest version.")
    formula: str | None = Field(
        None, description="The model, in R's syntax. Statistics in `derived` need none."
    )
    models: dict[str, Annotated[ModelSpec, _OR_TEXT]] | None = Field(
        None,
        min_length=1,
        description="In place of `formula`: several by name, fitted on the same resamples.",
    )
    columns: dict[str, str] | None = Field(
        None, description="New columns by name, computed again in each resample, such as fitted(m)."
    )
    subset: str | None = Field(None, description="A condition that the rows must meet.")
    baselines: dict[str, str] | None = Field(
        None, description="For a factor of the formula, the level that the others are compared with."
    )
    weights: str | None = Field(
        None, description="Sampling or precision weights: a column, or an expression."
    )
    propensity: Annotated[Propensity, _OR_TEXT] | None = Field(
        None, description="A formula for who is treated. Its weights are fitted again in each resample."
    )
    calibrate: dict[str, float | dict[str, float]] | None = Field(
        None,
        min_length=1,
        description="The population's totals, by column or by its levels. (Intercept) is its size.",
    )
    population: str | None = Field(
        None, description="A column: how many clusters, or rows, the row's stratum has in the population."
    )
    replicate_weights: ReplicateWeights | None = Field(
        None, description='A survey\'s own replicates, such as {"columns": "repwt*", "type": "sdr"}.'
    )
    counts: str | None = Field(None, description="A column that says how often each row occurs.")
    units: Literal["rows", "trials"] | None = Field(
        None, description="What is resampled for a cbind(events, others) response; `rows` by default."
    )
    cluster: str | list[str] | None = Field(
        None,
        description="A column whose groups are resampled whole; a^b for pairs; or two, for two-way clusters.",
    )
    strata: str | None = Field(None, description="A column whose groups are each resampled alone.")
    order_by: str | None = Field(None, description="A column that puts the rows in time order.")
    panel: str | None = Field(
        None, description="A column whose groups are each a series. It is the default cluster."
    )
    gaps: Gaps | None = Field(
        None, description="Whether a lag across a gap in time is missing. By default, chosen from the times."
    )
    bias_correction: Literal["moments", "half_panel", "leave_one_out", "none"] | None = Field(
        None,
        description="For a lagged response with unit effects, `moments` by default. "
        "`leave_one_out` is for many instruments. "
        "`none` accepts any estimate that is refused as biased.",
    )
    kind: Literal["bootstrap", "validation", "selection"] = Field(
        "bootstrap", description="What the job does."
    )
    model: ModelName = Field("linear", description="The kind of regression.")
    quantile: Quantiles = Field(
        None,
        description="For the quantile model: 0.5 by default. A list makes models named q10, q50 and so on.",
    )
    scheme: SchemeName | None = Field(None, description="How a replicate is drawn.")
    wild_weights: WildWeights | None = Field(None, description="For the wild scheme, test and interval.")
    block_type: BlockType | None = Field(None, description="For the block scheme.")
    block_length: float | None = Field(None, ge=1, description="In rows. By default, chosen from the data.")
    replicates: PositiveInt | Literal["auto"] = Field(
        DEFAULT_REPLICATES, description="How many to draw, or 'auto' for as many as the intervals need."
    )
    seed: int | None = Field(None, ge=0, le=MAX_SEED, description="Drawn and stored when absent.")
    level: float = Field(0.95, description="The intervals' level, between 0 and 1.")
    intervals: list[IntervalName] | None = Field(
        None, min_length=1, description="The intervals to give; the first is then the recommended one."
    )
    derived: dict[str, Annotated[str | FunctionCall, BeforeValidator(_is_text_or_call)]] | None = Field(
        None, description="Named expressions in coefficients and statistics such as median(x), or functions."
    )
    by: str | None = Field(None, description="A column: the derived quantities are given for each group.")
    effects: list[Annotated[Effect, _OR_TEXT]] | None = Field(
        None, description="Columns whose average effects are wanted, on the response's scale."
    )
    simultaneous: StrictBool | list[str] | None = Field(
        None, description="Intervals that hold together: `true`, or one family of quantities or terms."
    )
    show: list[str] | dict[str, str] | None = Field(
        None, min_length=1, description="The rows to print and plot, in order: names, or names with labels."
    )
    predict: list[dict[str, Cell | None]] | None = Field(None, description="New rows to predict for.")
    tests: list[Annotated[Test, _OR_TEXTS]] | None = Field(
        None, description="Hypotheses on quantities or terms. An inner list is tested jointly."
    )
    compare: str | None = Field(
        None, description="A smaller formula, to test against this one on the same rows."
    )
    criterion: Literal["aic", "bic", "adj_r_squared", "sigma"] | None = Field(
        None, description="What a selection ranks models by; aic by default."
    )
    hierarchy: bool | None = Field(
        None, description="Whether a selection keeps an interaction's main effects, as it does by default."
    )
    holdout: str | None = Field(None, description="For a validation, a condition on the rows to hold out.")

    @property
    def title(self) -> str:
        """What it estimates, in a line."""
        if self.models:
            return "; ".join(f"{name}: {each.formula}" for name, each in self.models.items())
        return self.formula or "; ".join(f"{name} = {text}" for name, text in (self.derived or {}).items())

    @property
    def functions(self) -> dict[str, FunctionCall]:
        return {name: call for name, call in (self.derived or {}).items() if isinstance(call, FunctionCall)}

    @property
    def clusters(self) -> list[str]:
        return [self.cluster] if isinstance(self.cluster, str) else self.cluster or []

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights or self.propensity or self.calibrate)

    @property
    def is_two_way(self) -> bool:
        return len(self.clusters) == 2

    @property
    def has_lone_model(self) -> bool:
        return self.formula is not None and not isinstance(self.quantile, list)

    @property
    def takes_quantile(self) -> bool:
        return self.model == "quantile"

    def by_model(self) -> dict[str, Self]:
        """A spec of one formula and at most one quantile for each model. A lone model has no name."""
        return dict(pair for name, own in self.by_formula().items() for pair in own._by_quantile(name))

    def _by_quantile(self, name: str) -> list[tuple[str, Self]]:
        quantile = (self.quantile or DEFAULT_QUANTILE) if self.takes_quantile else None
        if not isinstance(quantile, list):
            return [(name, self.model_copy(update={"quantile": quantile}))]
        prefix = f"{name}." if name else ""
        return [
            (f"{prefix}q{Decimal(repr(each)).scaleb(2):f}", self.model_copy(update={"quantile": each}))
            for each in quantile
        ]

    def with_effects_by_quantile(self) -> Self:
        """An effect that names no model is asked of each of a lone formula's quantiles."""
        if self.formula is None or self.has_lone_model or not self.effects:
            return self
        effects = [
            effect.model_copy(update={"model": name})
            for effect in self.effects
            for name in ([effect.model] if effect.model or effect.name else self.by_model())
        ]
        return self.model_copy(update={"effects": effects})

    def by_formula(self) -> dict[str, Self]:
        if not self.models:
            return {"": self} if self.formula is not None else {}
        own = {name: each.model_dump(exclude_none=True) for name, each in self.models.items()}
        for fields in (fields for fields in own.values() if "weights" in fields):
            fields.update(propensity=None, calibrate=None)
        return {name: self.model_copy(update=fields | {"models": None}) for name, fields in own.items()}

    @property
    def test_draws(self) -> int:
        """How many draws a test makes under its null."""
        return DEFAULT_REPLICATES if self.replicates == "auto" else self.replicates

    @model_validator(mode="before")
    @classmethod
    def _has_defaults_that_follow(cls, fields: Any) -> Any:
        """Surv() implies its model, and costly replicates are fewer."""
        if not isinstance(fields, dict):
            return fields
        fields = _with_implied_model(fields)
        if fields.get("kind") == "selection":
            return {"replicates": DEFAULT_SEARCHES} | fields
        derived = fields.get("derived")
        if isinstance(derived, dict) and not all(isinstance(value, str) for value in derived.values()):
            return {"replicates": DEFAULT_CALLS} | fields
        return fields

    @model_validator(mode="after")
    def _has_something_to_estimate(self) -> Self:
        if self.models and self.formula is not None:
            raise SpecError("A job has a formula or models, but not both.", hint="Make it one of the models.")
        if self.formula is None and not (self.models or self.derived):
            raise SpecError(
                "The field 'formula' is required.", hint="Or give models, or statistics in derived."
            )
        for name in (name for name in self.models or () if not _PLAIN_NAME.fullmatch(name)):
            hint = "Start with a letter, and go on with letters, digits, _ or a dot."
            raise SpecError(f"A model cannot be named {name!r:.80}.", hint=hint)
        for name in self.functions:
            if name in self.by_model() or not _PLAIN_NAME.fullmatch(name):
                hint = (
                    "Start with a letter, go on with letters, digits, _ or a dot, and avoid a model's name."
                )
                raise SpecError(f"A function cannot be named {name!r:.80}.", hint=hint)
        return self

    @model_validator(mode="after")
    def _uses_its_quantiles(self) -> Self:
        specs = self.by_formula()
        own = {name: each.quantile for name, each in (self.models or {}).items() if each.quantile}
        inherited = any(each.takes_quantile for name, each in specs.items() if name not in own)
        if (self.quantile and not inherited) or not all(specs[name].takes_quantile for name in own):
            hint = "Give it to a formula with model: quantile, or drop it."
            raise SpecError("quantile is given, but no quantile model would use it.", hint=hint)
        if len(self.by_model()) < sum(len(each._by_quantile(name)) for name, each in specs.items()):
            raise SpecError("A model has the name that another's quantile gets.", hint="Rename it.")
        return self

    @field_validator("replicates", mode="wrap")
    @classmethod
    def _is_a_count_or_auto(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError("it must be a whole number from 1, or 'auto'") from None

    @field_validator("replicates", "seed", "level", "block_length", mode="before")
    @classmethod
    def _may_be_as_printed(cls, value: Any, field: ValidationInfo) -> Any:
        if isinstance(value, bool):
            raise ValueError("it must be a number")
        if not isinstance(value, str):
            return value
        if field.field_name == "level":
            return float(Decimal(percent[1]).scaleb(-2)) if (percent := _PERCENT.fullmatch(value)) else value
        return re.sub(r"[,\s]", "", value) if _GROUPED.fullmatch(value) else value

    @field_validator("calibrate", mode="before")
    @classmethod
    def _may_have_numbers_as_levels(cls, totals: Any) -> Any:
        if not isinstance(totals, dict):
            return totals
        return {
            name: {
                str(level).removesuffix(".0") if isinstance(level, float) else str(level): count
                for level, count in total.items()
            }
            if isinstance(total, dict)
            else total
            for name, total in totals.items()
        }

    @field_validator("cluster")
    @classmethod
    def _has_one_or_two_ways(cls, cluster: str | list[str] | None) -> str | list[str] | None:
        if isinstance(cluster, list) and len(cluster) not in (1, 2):
            raise ValueError("it must name one column, or two for two-way clusters")
        return cluster[0] if isinstance(cluster, list) and len(cluster) == 1 else cluster

    @field_validator("level")
    @classmethod
    def _is_a_share(cls, level: float) -> float:
        _check_share(level)
        return level


def qualified(model: str, name: str) -> str:
    """What the result and expressions call a model's term."""
    return f"{model}${name}" if model else name
