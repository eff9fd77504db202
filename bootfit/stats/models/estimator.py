"""What a kind of model is: how it is fitted, what it offers the other methods, and its words."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import cast, get_args

from bootfit.arrays import Bools
from bootfit.contract.results import Vocabulary
from bootfit.contract.spec import ModelName, Spec
from bootfit.formula import Design
from bootfit.formula.parse import has_instruments
from bootfit.stats.capabilities import Capabilities
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.links import Link
from bootfit.stats.models.sample import Sample


class FewerRows(Exception):
    """A fit found rows that say nothing of the terms. The job starts again on `design`, which lacks them."""

    def __init__(self, design: Design) -> None:
        self.design = design


@dataclass(frozen=True)
class Estimator:
    fit: Callable[[Sample, Design, Spec], Fit]
    """The design names the rows and terms in a refusal."""
    link: Link
    offers: Capabilities
    vocabulary: Vocabulary
    empty_groups: Callable[[Design], Bools] | None = None
    """Finds the rows of absorbed groups whose effects are infinite, which are left out before the fit."""
    instrumented: "Estimator | None" = None
    """What takes its place when the formula has instruments."""


MODELS: tuple[ModelName, ...] = get_args(ModelName)


def estimator_named(name: ModelName) -> Estimator:
    """A model's name in the spec is also the name of its file."""
    return cast(Estimator, import_module(f"bootfit.stats.models.{name}").ESTIMATOR)


def estimator_for(spec: Spec) -> Estimator:
    """That of a spec with one formula, which may ask for the model's instrumented form."""
    estimator = estimator_named(spec.model)
    if estimator.instrumented and has_instruments(spec.formula or ""):
        return estimator.instrumented
    return estimator
