"""A job, ready for any of its steps: its study, what that needs drawn, and the stages that draw it."""

import math
from dataclasses import dataclass
from typing import Self

from bootfit.arrays import Bools
from bootfit.errors import FitError
from bootfit.formula import Design, build, condition
from bootfit.settings import Limits
from bootfit.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.estimands.quantities import Quantities
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.job.combinations import scheme_for
from bootfit.stats.job.replicates import replicates_work
from bootfit.stats.job.stages import Plan, Stage
from bootfit.stats.models.fitting import build_design, fit_design
from bootfit.stats.models.small_groups import SmallGroups
from bootfit.stats.names import REPLICATES
from bootfit.stats.resampling.wild import choose_wild_weights
from bootfit.stats.resampling.work import Work
from bootfit.stats.sections.comparison import Comparing
from bootfit.stats.sections.section import Section
from bootfit.stats.sections.selection import Selecting
from bootfit.stats.sections.validation import Validating
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import PlannedTest
from bootfit.stats.testing.nested import Nested
from bootfit.stats.testing.planning import plan_tests, uses_wild_weights
from bootfit.tables import Table

_SHORTEST_CHUNK, _LONGEST_CHUNK = 1.2e7, 1e8
"""In nanoseconds. A short stage is cut into quarters, so that it too can use several cores."""
_CHUNK_CELLS = 2**19


@dataclass(frozen=True)
class Prepared:
    study: Study
    smaller: Nested | None
    holdout: Bools | None

    @classmethod
    def of(cls, spec: Spec, table: Table, limits: Limits) -> Self:
        design = build_design(spec, table, limits)
        fit, smaller = fit_design(spec, design), None
        if spec.compare:
            within = build(spec.model_copy(update={"formula": spec.compare}), table, limits, like=design)
            smaller = Nested.within(fit, within, fit_design(spec, within))
        holdout = _held_out(spec.holdout, design, table, limits) if spec.holdout else None
        groups = SmallGroups.of(design, fit)
        quantities = Quantities.of(
            spec, design, fit, (smaller.contrasts, smaller.values) if smaller else None, limits
        )
        spec = spec.model_copy(update={"scheme": scheme_for(spec, groups)})
        return cls(Study(spec, limits, design, fit, quantities, groups), smaller, holdout)

    @cached
    def tests(self) -> list[PlannedTest]:
        return plan_tests(self.study)

    @cached
    def intervals(self) -> IntervalPlan:
        return IntervalPlan(self.study, [(each.method, each.hypothesis.indices) for each in self.tests])

    @cached
    def sections(self) -> list[Section]:
        sections: list[Section] = []
        if self.study.spec.kind == "selection":
            sections.append(Selecting(self.study))
        if self.study.spec.kind == "validation":
            sections.append(Validating(self.study, self.holdout))
        if self.smaller:
            sections.append(Comparing(self.intervals, self.smaller, self.tests[-1]))
        return sections

    @cached
    def works(self) -> dict[str, Work]:
        """Tests by one method share its stream."""
        study = self.study
        works = [
            replicates_work(study, self.intervals.needs_pivots, self.tests),
            *self.intervals.works(),
            *(each.draws.work(each.stage, study.key(each.method)) for each in self.tests if each.draws),
            *(work for section in self.sections for work in section.works()),
        ]
        return {work.name: work for work in works}

    @cached
    def spec(self) -> Spec:
        """With the defaults that the data chose."""
        spec, chosen = self.study.spec, dict(self.study.scheme.chosen)
        if spec.tests:
            chosen["tests"] = [each.test for each in self.tests[: len(spec.tests)]]
        wild = uses_wild_weights(spec, [each.method for each in self.tests])
        chosen["wild_weights"] = choose_wild_weights(self.study.fit, spec) if wild else None
        return spec.model_copy(update=chosen)

    @property
    def nbytes(self) -> int:
        return self.study.design.nbytes + 4 * self.study.fit.sample.x.nbytes + 16 * 2**20

    @property
    def most_replicates(self) -> int:
        limits = self.study.limits
        return max(1, min(limits.max_replicates, limits.max_replicate_cells // self.works[REPLICATES].width))

    def plan(self, done: int, replicates: int) -> Plan:
        """The draws that take the job from `done` replicates to `replicates`."""
        return Plan(self.spec, tuple(_stage(work, done, replicates) for work in self.works.values()))


def _stage(work: Work, done: int, replicates: int) -> Stage:
    start, stop = work.count(done) if done else 0, work.count(replicates)
    nanoseconds = min(max((stop - start) * work.cost / 4, _SHORTEST_CHUNK), _LONGEST_CHUNK)
    blocks = math.ceil(min(nanoseconds / work.cost, _CHUNK_CELLS / work.width) / work.block)
    return Stage(work.name, start, stop, blocks * work.block)


def _held_out(text: str, design: Design, table: Table, limits: Limits) -> Bools:
    holdout = condition(text, table, limits)[design.rows]
    if holdout.all() or not holdout.any():
        cause = f"{'Every' if holdout.any() else 'No'} row that is used meets the holdout condition."
        raise FitError(cause, hint="It must leave some rows to fit, and some to score.")
    return holdout
