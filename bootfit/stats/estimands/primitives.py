"""What a quantity beyond one model's coefficients is made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula.ranges import UNBOUNDED, Range
from bootfit.stats.estimands.resamples import Resamples
from bootfit.stats.variance.parts import ModelPart, Part

if TYPE_CHECKING:
    from bootfit.stats.estimands.quantiles import SampleQuantile


@dataclass(frozen=True, eq=False)
class Parameter:
    """A number that each resample gives directly: a coefficient, a sum, an average or a quantile."""

    estimate: float
    replicates: Callable[[Resamples], Floats]
    influence: Callable[[], dict[Part, Floats]]
    """Its vector for each source of its noise."""


@dataclass(frozen=True, eq=False)
class Primitive:
    """What a name in an expression stands for."""

    kind: str
    """What it measures. Two of a kind are equal if their groups or treatments make no difference."""
    parameters: Sequence[Parameter]
    compute: Callable[..., Floats] = np.asarray
    """From each parameter's values."""
    range: Range = UNBOUNDED
    of_model: bool = False
    """It is a coefficient or an average prediction, so the model gives it a classical error."""
    averaged: bool = False
    has_influence: bool = True
    """False if it comes from a model that is not smooth."""
    bends: bool = False
    """It is itself far from linear in the rows, so that the jackknife alone may miss its noise."""
    quantile: "SampleQuantile | None" = None
    squared_terms: int = 0
    """For an R², how many terms' squared effects it adds up."""


def coefficient(part: ModelPart, column: int) -> Parameter:
    return Parameter(
        float(part.fit.coefficients[column]) if column in part.fit.kept else np.nan,
        lambda resamples: resamples.refits[part].values[:, column],
        lambda: {part: part.fit.transform[column]},
    )
