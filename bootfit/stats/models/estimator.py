"""What a kind of model is: how it is fitted, what it offers the other methods, and its words."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import cast, get_args

from bootfit.arrays import Bools
from bootfit.contract.results import Note, Vocabulary
from bootfit.contract.spec import ModelName, Spec
from bootfit.formula import Design
from bootfit.formula.parse import Form, forms_in
from bootfit.stats.capabilities import Capabilities
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.links import Link
from bootfit.stats.models.outcomes import Outcome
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
    variants: Mapping[Form, "Estimator"] = field(default_factory=dict)
    """What takes its place when the formula has more than plain terms."""
    outcomes: Callable[[Fit, Design, float | None, bool], Sequence[Outcome]] | None = None
    """What it predicts, if that is not the link's mean. It takes a time, and whether to integrate up to
    it.
    """
    notes: Callable[[Fit, Design], Iterable[Note]] = lambda _fit, _design: ()
    """Those that only this kind of model can give."""


MODELS: tuple[ModelName, ...] = get_args(ModelName)


def estimator_named(name: ModelName) -> Estimator:
    """A model's name in the spec is also the name of its file."""
    return cast(Estimator, import_module(f"bootfit.stats.models.{name}").ESTIMATOR)


def estimator_for(spec: Spec) -> Estimator:
    """That of a spec with one formula."""
    estimator, forms = estimator_named(spec.model), forms_in(spec.formula or "")
    return next((variant for form, variant in estimator.variants.items() if form in forms), estimator)
