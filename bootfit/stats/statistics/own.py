"""A function of one's own, as a statistic like any other."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.errors import FunctionError, SpecError
from bootfit.formula.frame import Frame
from bootfit.functions.calls import Answer, Call, Failure, Raised
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.statistics.statistic import Block, Statistic, block_for

if TYPE_CHECKING:
    from bootfit.functions.runner import Runner

MOST_FAILED = 0.1
_BLOCK = 32
_HOPELESS = 5
"""If a block starts with this many crashes or hangs, the rest are not waited for."""
_SMALL_STRATA = 20
"""Drawing n of n shrinks a stratum's variance by 1/n."""
_TAKE_WEIGHTS = "Give it a parameter named weights."


class OwnFunction(Statistic):
    smooth, is_opaque = False, True

    def __init__(
        self,
        name: str,
        runner: "Runner",
        resampling: SharedResampling,
        frame: Frame,
        within: Bools,
        job_weights: Callable[[Block], Floats | None],
        seed: int,
    ) -> None:
        """It gets those of the job's rows that are `within`."""
        self.name, self.runner, self.resampling, self.frame = name, runner, resampling, frame
        self._within, self._job_weights, self._seed = within, job_weights, seed
        self._rows = np.flatnonzero(within)
        self._takes_weights = "weights" in runner.parameters[name]
        self.largest_block = min(_BLOCK, block_for(len(within)))
        self.has_noisy_jackknife = "rng" in runner.parameters[name]
        if not self._takes_weights:
            self._refuse_what_copies_cannot_show()
            self.has_noisy_jackknife |= bool(resampling.sampling.strata)
        weights = np.ones(len(self._rows)) if frame.weights is None else frame.weights[self._rows]
        whole = Call(frame.rows[self._rows], None, weights if self._takes_weights else None, [seed])
        (answer,) = runner.call(name, [whole])
        if not isinstance(answer, dict):
            raise FunctionError(f"The function {name} failed on the data.", hint=runner.explain(name, answer))
        self.keys = list(answer)
        self.estimates = [value if np.isfinite(value) else np.nan for value in answer.values()]

    @property
    def cost(self) -> float:
        """It is unknown, so each block is made a chunk."""
        return 1e8 / _BLOCK

    def replicates(self, block: Block) -> Floats:
        found = np.full((len(block.streams), len(self.keys)), np.nan)
        for values, answer in zip(found, block.once(self.calls), strict=True):
            if isinstance(answer, dict):
                values[:] = [answer[key] for key in self.keys]
        return np.where(np.isfinite(found), found, np.nan)

    def failures(self, block: Block) -> Floats:
        """Each replicate's `Failure`, or 0."""
        codes = (
            Failure.RAISED if isinstance(answer, Raised) else answer for answer in block.once(self.calls)
        )
        return np.array([code if isinstance(code, Failure) else 0 for code in codes], float)

    def calls(self, block: Block) -> list[Answer]:
        pending = self.runner.call(self.name, list(self._resamples(block)))
        answers = list(islice(pending, _HOPELESS))
        if len(answers) == _HOPELESS and all(isinstance(answer, Failure) for answer in answers):
            cause = f"The function {self.name} failed in {_HOPELESS} resamples running."
            raise FunctionError(cause, hint=self.explain(answers[0]))
        return [
            Failure.OTHER_KEYS if isinstance(answer, dict) and answer.keys() != set(self.keys) else answer
            for answer in (*answers, *pending)
        ]

    def explain(self, answer: Answer) -> str:
        return "" if isinstance(answer, dict) else self.runner.explain(self.name, answer)

    def keep_jackknife(self, values: Floats) -> None:
        """Its values without each group of units, if the workers have found them."""
        self._without_groups = values

    def without_groups(self, index: int) -> Floats:
        """A few calls that fail are taken to change nothing."""
        changes = super().without_groups(index)
        return np.nan_to_num(changes) if np.isnan(changes).mean() <= MOST_FAILED else changes

    def _resamples(self, block: Block) -> Iterator[Call]:
        seeds, rows = ([self._seed, *stream] for stream in block.streams.tolist()), self.frame.rows
        if self._takes_weights:
            drawn, weights = block.weights(self._rows), self._job_weights(block)
            for multiplied, seed in zip(
                drawn if weights is None else drawn * weights[..., self._rows], seeds, strict=True
            ):
                yield Call(rows[self._rows], None, multiplied, seed)
            return
        sampling = block.scheme.sampling
        for units, seed in zip(block.scheme.copies(block.streams), seeds, strict=True):
            places, copies = sampling.rows_of(units)
            if len(self._rows) < len(rows):
                places, copies = places[kept := self._within[places]], copies[kept]
            yield Call(rows[places], copies if sampling.clustered and len(places) else None, None, seed)

    def _refuse_what_copies_cannot_show(self) -> None:
        scheme, sampling = self.resampling.scheme, self.resampling.sampling
        is_whole = isinstance(scheme, Weights) and scheme.is_whole
        shrinks = isinstance(scheme, Weights) and Capability.WHOLE_COPIES in scheme.offers
        strata = len(sampling.stratum_sizes)
        refused = {
            "weights": self.frame.weights is not None,
            "two-way clusters": bool(sampling.groupings),
            "a scheme whose weights are not whole numbers": not is_whole,
            f"strata of under {_SMALL_STRATA}": shrinks
            and strata > 1
            and sampling.count < _SMALL_STRATA * strata,
        }
        for what in (what for what, applies in refused.items() if applies):
            cause = f"The function {self.name} gets copies of rows, which cannot stand for {what}."
            raise SpecError(cause, hint=_TAKE_WEIGHTS)
