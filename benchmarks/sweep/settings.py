"""The pairs to try. They come from the product's own tables, and the product says which it accepts."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

from benchmarks import simulation
from benchmarks.sweep.tables import COLUMNS, CROSSED, FAY, STAGGERED, TWO_WAY, simulate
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
_NAMES = {CROSSED: "crossed", TWO_WAY: "two-way", STAGGERED: "adoption"}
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
        if "population" in fields and fields.keys() & {"cluster", "panel"}:
            fields["weights"] = "inverse_share"  # which shows that the clusters are whole
        y = "cbind(y * trials, trials - y * trials)" if "units" in fields else "y"
        fields = ({"model": "logistic"} if "units" in fields else {}) | fields
        asked: dict[str, Any] = {
            "derived": {"sum": f"{x} + z", "ratio": f"{x} / z"},
            "predict": [{x: 1, "z": 0}],
            "compare": f"{y} ~ {x}{effects}",
        }
        kind, fields["formula"] = fields.pop(ASKS, None), f"{y} ~ {x} + z{effects}"
        interacted = f"{y} ~ {x} * z{effects}"
        if instrument := x.replace("x", fields.pop(INSTRUMENTS)) if INSTRUMENTS in fields else None:
            fields["formula"] = f"y ~ z{effects} | {x} ~ {instrument}"
            interacted = f"y ~ z{effects} | {x} + {x}:z ~ {instrument} + {instrument}:z"
        if kind == "statistics":
            # Counted rows are coarse, and a quantile of few values has no normal spread to compare with.
            quantile = {} if "counts" in fields else {"median": "median(z)"}
            ratio = "mean(abs(z)[x > 0]) / mean(abs(z)[x <= 0])"
            return fields | {"derived": {"correlation": "cor(x, z)", "ratio": ratio, **quantile}}
        if kind == "columns":
            models = {"m": {"formula": f"z ~ {x}{effects}", "model": "linear"}, "y": fields.pop("formula")}
            columns = {"capped": "pmin(abs(z), quantile(abs(z), 0.9))"}
            derived = {"cap": "mean(capped)", "left": "sd(residuals(m))", "auc": "auc(z > 0, x)"}
            return fields | {"models": models, "columns": columns, "derived": derived}
        if kind == "effects":
            return fields | {
                "formula": interacted,
                "effects": [x, {"of": "z", "values": [0, 1]}],
            }
        if kind == "models":
            models = {"m": {"formula": f"z ~ {x}{effects}", "model": "linear"}, "y": fields.pop("formula")}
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
        *(("model", each) for each in MODELS),
        *(("scheme", each) for each in SCHEMES),
        *((ASKS, each) for each in KINDS),
        *((role, COLUMNS[role]) for role in dict.fromkeys((*ROLES, ABSORBED, *_WEIGHTINGS))),
        (ABSORBED, STAGGERED),
        (ABSORBED, CROSSED),
        ("cluster", TWO_WAY),
        (INSTRUMENTS, "v"),
        ("units", "trials"),
    ]


@cache
def cases() -> list[Case]:
    pairs = (Case(pair) for pair in combinations(all_settings(), 2) if pair[0][0] != pair[1][0])
    return [case for case in pairs if _is_worth_trying(case) and case.checked()]


def _is_worth_trying(case: Case) -> bool:
    """Only least squares gives the rows of `adoption`."""
    settings = dict(case.settings)
    is_least_squares = settings.get("model", "linear") == "linear" and not {INSTRUMENTS, "units"} & set(
        settings
    )
    return case.settings != _IN_STEPS and (is_least_squares or settings.get(ABSORBED) != STAGGERED)
