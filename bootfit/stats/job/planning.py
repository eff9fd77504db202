"""A job, ready for any of its steps: its quantities, what they need drawn, and the stages that draw it."""

import math
from dataclasses import dataclass

from bootfit.contract.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.quantities import list_quantities
from bootfit.stats.job.replicates import jackknife_work, replicates_work
from bootfit.stats.job.stages import Plan, Stage
from bootfit.stats.kernels.streams import stream_key
from bootfit.stats.listing import Listing
from bootfit.stats.names import REPLICATES
from bootfit.stats.resampling.wild import choose_wild_weights
from bootfit.stats.resampling.work import Work
from bootfit.stats.sections.comparison import Comparing
from bootfit.stats.sections.section import Section
from bootfit.stats.sections.selection import Selecting
from bootfit.stats.sections.validation import Validating
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import PlannedTest
from bootfit.stats.testing.planning import plan_tests, uses_wild_weights

_SHORTEST_CHUNK, _LONGEST_CHUNK = 1.2e7, 1e8
"""In nanoseconds. A short stage is cut into quarters, so that it too can use several cores."""
_CHUNK_CELLS = 2**19


@dataclass(frozen=True)
class Prepared:
    fitted: FittedJob

    @cached
    def listing(self) -> Listing:
        return list_quantities(self.fitted)

    @property
    def study(self) -> Study:
        """That of a lone formula."""
        return self.listing.studies[""]

    @cached
    def tests(self) -> list[PlannedTest]:
        return plan_tests(self.listing)

    @cached
    def intervals(self) -> IntervalPlan:
        return IntervalPlan(self.listing, [(test.method, test.hypothesis.quantities) for test in self.tests])

    @cached
    def sections(self) -> list[Section]:
        fitted, sections = self.fitted, list[Section]()
        if fitted.spec.kind == "selection":
            sections.append(Selecting(self.study))
        if fitted.spec.kind == "validation":
            sections.append(Validating(self.study, fitted.holdout))
        if fitted.smaller:
            sections.append(Comparing(self.intervals, fitted.smaller, self.tests[-1]))
        return sections

    @cached
    def works(self) -> dict[str, Work]:
        """Tests by one method share its stream."""
        seed = self.fitted.spec.seed or 0
        works = [
            replicates_work(self.intervals, self.tests),
            *([jackknife_work(self.listing)] if self.listing.functions else []),
            *self.intervals.works(),
            *(
                test.draws.work(test.stage, stream_key(seed, test.method))
                for test in self.tests
                if test.draws
            ),
            *(work for section in self.sections for work in section.works()),
        ]
        return {work.name: work for work in works}

    @cached
    def spec(self) -> Spec:
        """With the defaults that the data chose."""
        spec, resampling = self.listing.spec, self.fitted.resampling
        chosen = dict(resampling.scheme.chosen)
        if spec.tests:
            chosen["tests"] = [test.test for test in self.tests[: len(spec.tests)]]
        wild = uses_wild_weights(spec, [test.method for test in self.tests])
        chosen["wild_weights"] = choose_wild_weights(resampling.fit, spec) if wild else None
        return spec.model_copy(update=chosen)

    def close(self, *, at_once: bool = False) -> None:
        """End the processes of its functions: `at_once`, or as each finishes its calls."""
        if self.fitted.runner:
            self.fitted.runner.close(at_once=at_once)

    @property
    def nbytes(self) -> int:
        return self.fitted.nbytes

    @property
    def most_replicates(self) -> int:
        limits = self.fitted.limits
        return max(1, min(limits.max_replicates, limits.max_replicate_cells // self.works[REPLICATES].width))

    def plan(self, done: int, replicates: int) -> Plan:
        """The draws that take the job from `done` replicates to `replicates`."""
        return Plan(self.spec, tuple(_stage(work, done, replicates) for work in self.works.values()))


def _stage(work: Work, done: int, replicates: int) -> Stage:
    start, stop = work.count(done) if done else 0, work.count(replicates)
    nanoseconds = min(max((stop - start) * work.cost / 4, _SHORTEST_CHUNK), _LONGEST_CHUNK)
    blocks = math.ceil(min(nanoseconds / work.cost, _CHUNK_CELLS / work.width) / work.block)
    return Stage(work.name, start, stop, blocks * work.block)
