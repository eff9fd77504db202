"""A block of resamples, with what has been computed on them so far."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.refitter import Refits
from bootfit.stats.variance.parts import ModelPart

Computed = TypeVar("Computed")


@dataclass(frozen=True)
class Resamples:
    streams: Words
    refits: Mapping[ModelPart, Refits]
    """Each starts with the model's coefficients."""
    _done: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, compute: Callable[["Resamples"], Computed]) -> Computed:
        """For work that several quantities share."""
        if compute not in self._done:
            self._done[compute] = compute(self)
        return cast(Computed, self._done[compute])
