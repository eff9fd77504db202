"""What a kind of model is: how it is fitted, what it offers the other methods, and its words."""

from collections.abc import Callable
from dataclasses import dataclass

from bootfit.arrays import Bools
from bootfit.formula import Design
from bootfit.results import Vocabulary
from bootfit.spec import Spec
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
