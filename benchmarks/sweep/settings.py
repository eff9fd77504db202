"""The pairs to try. They come from the product's own tables, and the product says which it accepts."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

from benchmarks import simulation
from benchmarks.sweep.tables import (
    COLUMNS,
    CONDITIONAL,
    CROSSED,
    FAY,
    LEFT_OUT,
    MIXED,
    STAGGERED,
    TWO_WAY,
    simulate,
)
from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError
from bootfit.formula.model import ROLES
from bootfit.stats.job import steps
from bootfit.stats.models.estimator import MODELS
from bootfit.stats.resampling.scheme import SCHEMES
from bootfit.tables import Profile

ABSORBED, ASKS, INSTRUMENTS = "absorbed", "asks", "instruments"
KINDS = ("statistics", "effects", "models", "columns")
"""Of quantity beyond one model's coefficients. Each may change the default scheme, so it is a setting."""
QUESTIONS = ("derived", "predict", "compare")
"""The fields that ask for a kind of quantity. A job asks for all that go with its pair."""
_NAMES = {CROSSED: "crossed", TWO_WAY: "two-way", STAGGERED: "adoption", LEFT_OUT: "leave_one_out"}
_BY_FORMULA = {MIXED: ("linear", " + (1 | g)"), CONDITIONAL: ("logistic", " | g")}
"""The spec's model for each, and how its formula ends."""
_WEIGHTINGS: dict[str, dict[str, Any]] = {
    "propensity": {"propensity": "treated ~ z"},
    "calibrate": {"calibrate": {"(Intercept)": 30_000, "u": 18_000}},
    "population": {},
    "replicate_weights": {
        "weights": "w",
        "replicate_weights": {"columns": "rep*", "type": "fay", "rho": FAY},
    },
}
"""The fields of each, where its column alone does not say enough."""
_IN_STEPS = (("model", "quantile"), ("counts", COLUMNS["counts"]))
"""Counted rows are so coarse that every sample has the same median. The coverage study has such designs."""


@dataclass(frozen=True)
class Case:
    settings: tuple[tuple[str, str], ...]
    """Each is a field and its value."""

    @property
    def name(self) -> str:
        return " + ".join(
            value if field in ("model", "scheme", ASKS) else _NAMES.get(value, field)
            for field, value in self.settings
        )

    @property
    def slope(self) -> str:
        return "lag(x)" if "panel" in dict(self.settings) else "x"

    def fields(self, questions: tuple[str, ...] = ()) -> dict[str, Any]:
        fields: dict[str, Any] = dict(self.settings)
        effects, x = f" | {fields.pop(ABSORBED)}" if ABSORBED in fields else "", self.slope
        effects = f" + d{effects}" if STAGGERED in effects else effects
        for field, _ in self.settings:
            fields |= _WEIGHTINGS.get(field, {})
        model = fields.get("model")
        if model in _BY_FORMULA:
            fields["model"], effects = _BY_FORMULA[model]
        if fields.get(INSTRUMENTS) == LEFT_OUT:
            fields |= {INSTRUMENTS: "v", "bias_correction": "leave_one_out"}
        if "population" in fields and (model in _BY_FORMULA or fields.keys() & {"cluster", "panel"}):
            fields["weights"] = "inverse_share"  # which shows that the clusters are whole
        y = "cbind(y * trials, trials - y * trials)" if "units" in fields else "y"
        y = "Surv(pmin(y, 21), y <= 21)" if model == "cox" else y
        fields = ({"model": "logistic"} if "units" in fields else {}) | fields
        asked: dict[str, Any] = {
            "derived": {"sum": f"{x} + z", "ratio": f"{x} / z"},
            "predict": [{x: 1, "z": 0}],
            "compare": f"{y} ~ {x}{effects}",
        }
        kind, fields["formula"] = fields.pop(ASKS, None), f"{y} ~ {x} + z{effects}"
        interacted = f"{y} ~ {x} * z{effects}"
        if instrument := x.replace("x", fields.pop(INSTRUMENTS)) if INSTRUMENTS in fields else None:
            fields["formula"] = f"{y} ~ z{effects} | {x} ~ {instrument}"
            interacted = f"{y} ~ z{effects} | {x} + {x}:z ~ {instrument} + {instrument}:z"
        if kind == "statistics":
            # Counted rows are coarse, and a quantile of few values has no normal spread to compare with.
            quantile = {} if "counts" in fields else {"median": "median(z)"}
            ratio = "mean(abs(z)[x > 0]) / mean(abs(z)[x <= 0])"
            return fields | {"derived": {"correlation": "cor(x, z)", "ratio": ratio, **quantile}}
        mediator = {"formula": f"z ~ {x}{'' if model in _BY_FORMULA else effects}", "model": "linear"}
        if kind == "columns":
            models = {"m": mediator, "y": fields.pop("formula")}
            columns = {"capped": "pmin(abs(z), quantile(abs(z), 0.9))"}
            derived = {"cap": "mean(capped)", "left": "sd(residuals(m))", "auc": "auc(z > 0, x)"}
            return fields | {"models": models, "columns": columns, "derived": derived}
        if kind == "effects":
            slope, contrast = {"of": x}, {"of": "z", "values": [0, 1]}
            if model == "cox":
                slope, contrast = slope | {"time": 10}, contrast | {"time": 10, "scale": "rmst"}
            return fields | {"formula": interacted, "effects": [slope, contrast]}
        if kind == "models":
            models = {"m": mediator, "y": fields.pop("formula")}
            return fields | {"models": models, "derived": {"indirect": f"m${x} * y$z"}}
        return fields | {name: asked[name] for name in questions}

    def drawing(self, replicates: int, **fields: Any) -> dict[str, Any]:
        """These fields, unless the table has the replicates."""
        return {} if "replicate_weights" in dict(self.settings) else {"replicates": replicates, **fields}

    def term(self, name: str) -> str:
        """As the result spells it."""
        return f"y${name}" if dict(self.settings).get(ASKS) in ("models", "columns") else name

    def checked(self, questions: tuple[str, ...] = ()) -> Spec | None:
        """None if the product refuses it."""
        try:
            return steps.check(Spec.parse(self.fields(questions)), _profile(self), simulation.SETTINGS)
        except BootfitError:
            return None


@cache
def _profile(case: Case) -> Profile:
    return simulation.as_table(simulate(dict(case.settings), simulation.generator(case.name, 0))).profile


def all_settings() -> list[tuple[str, str]]:
    """A new model or scheme joins by being in the spec. A new role fails here until it has a column."""
    return [
        *(("model", each) for each in (*MODELS, *_BY_FORMULA)),
        *(("scheme", each) for each in SCHEMES),
        *((ASKS, each) for each in KINDS),
        *((role, COLUMNS[role]) for role in dict.fromkeys((*ROLES, ABSORBED, *_WEIGHTINGS))),
        (ABSORBED, STAGGERED),
        (ABSORBED, CROSSED),
        ("cluster", TWO_WAY),
        (INSTRUMENTS, "v"),
        (INSTRUMENTS, LEFT_OUT),
        ("units", "trials"),
    ]


@cache
def cases() -> list[Case]:
    pairs = (Case(pair) for pair in combinations(all_settings(), 2) if pair[0][0] != pair[1][0])
    return [case for case in pairs if _is_worth_trying(case) and case.checked()]


def _is_worth_trying(case: Case) -> bool:
    """Only least squares gives the rows of `adoption`, and a formula has one kind of groups."""
    settings = dict(case.settings)
    if settings.get("model") in _BY_FORMULA and ABSORBED in settings:
        return False
    # A Cox model's strata are the pairs of the crossed levels, and few of those have two rows.
    if (settings.get("model"), settings.get(ABSORBED)) == ("cox", CROSSED):
        return False
    is_least_squares = settings.get("model", "linear") == "linear" and not {INSTRUMENTS, "units"} & set(
        settings
    )
    return case.settings != _IN_STEPS and (is_least_squares or settings.get(ABSORBED) != STAGGERED)
