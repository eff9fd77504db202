"""A job's statistics and functions, on all its rows or on each of its groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bootfit.arrays import Bools
from bootfit.contract.results import Note
from bootfit.errors import FitError, near_or_all
from bootfit.formula import Expression
from bootfit.formula.deparse import deparse
from bootfit.formula.effects import Setting, group_suffix
from bootfit.formula.ranges import UNBOUNDED
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.recomputed import Recomputed
from bootfit.stats.statistics.measures import MEASURES
from bootfit.stats.statistics.own import OwnFunction
from bootfit.stats.statistics.statistic import Input
from bootfit.stats.statistics.summaries import SharedSums, summary
from bootfit.stats.statistics.totals import Totals


class OfRows:
    def __init__(self, job: FittedJob, totals: Totals, recomputed: Recomputed) -> None:
        self.job, self._totals, self._recomputed = job, totals, recomputed
        self._groups = job.groups or [({}, np.ones(len(job.rows.frame.rows), bool))]
        self.functions: list[OwnFunction] = []
        self.inputs: dict[str, Input] = {}
        """By name, and then group."""
        self._rows: dict[str, list[tuple[str, Setting]]] = {name: [] for name in job.spec.functions}
        for group, within in self._groups:
            for text in job.questions.statistics:
                self.inputs[text + group_suffix(group)] = self._statistic(text, group, within)
            for name in job.spec.functions:
                self._add_function(name, group, within)

    def rows_of_function(self, name: str) -> list[tuple[str, Setting, Expression]]:
        """By key, and then by group."""
        rows = self._rows[name]
        places = {label: place for place, label in enumerate(dict.fromkeys(label for label, _ in rows))}
        return [
            (label, group, self._named(label, group))
            for label, group in sorted(rows, key=lambda row: places[row[0]])
        ]

    def in_each_group(self, expression: Expression) -> list[tuple[Setting, Expression]]:
        """Only once, if it is the same in all of them."""
        questions = self.job.questions
        names = [
            name
            for name in expression.names
            if questions.is_of_rows(name) and not questions.is_a_groups_row(name)
        ]
        if not names:
            return [({}, expression)]
        found = [(group, {name: self._named(name, group) for name in names}) for group, _ in self._groups]
        return [(group, expression.substituted(parts) if group else expression) for group, parts in found]

    def notes(self) -> Iterator[Note]:
        job = self.job
        if not job.groups:
            return
        left = job.rows.eligible & ~np.any([rows for _, rows in job.groups], axis=0)
        if count := round(left.sum() if job.rows.frame.copies is None else job.rows.frame.copies @ left):
            message = f"The derived quantities leave out {count:,} rows in which {job.spec.by} is missing."
            yield Note(code="rows_in_no_group", message=message)

    def _named(self, name: str, group: Setting) -> Expression:
        if (grouped := name + group_suffix(group)) not in self.inputs:
            labels = dict.fromkeys(label for label, _ in self._rows[name.partition("$")[0]])
            raise FitError(
                f"The function gives no {grouped!r:.120}.", hint=near_or_all(name, labels, "values")
            )
        return Expression.named(grouped, self.job.limits)

    def _statistic(self, text: str, group: Setting, within: Bools) -> Input:
        job, statistic = self.job, self.job.questions.statistics[text]
        picked = replace(job.rows.picked[text], rows=job.rows.picked[text].rows & within)
        statistic.refuse_unfollowed(picked, group_suffix(group))
        weights, owner = (picked.pooled.weights, text) if picked.pooled else (job.rows.frame.weights, None)
        sums = SharedSums(self._totals, picked, list(map(deparse, statistic.arguments)), weights, owner)
        if not (job.recipe.varying and self._recomputed.changes(statistic) and picked.rows.any()):
            return summary(statistic.measure, statistic.kind, sums, statistic.at)
        keeps_range = self._recomputed.keeps_range(statistic, picked.columns[0][picked.rows])
        bounds = MEASURES[statistic.measure].bounds(sums.range if keeps_range else UNBOUNDED, statistic.at)
        return Input(self._recomputed.statistic(text, statistic, within), kind=statistic.kind, range=bounds)

    def _add_function(self, name: str, group: Setting, within: Bools) -> None:
        job = self.job
        assert job.runner
        function = OwnFunction(
            name,
            job.runner,
            job.resampling,
            job.rows.frame,
            within & job.rows.eligible,
            self._recomputed.weights,
            job.spec.seed or 0,
        )
        self.functions.append(function)
        job.limits.enforce(
            "max_questions", len(function.keys), f"{name} returns {len(function.keys):,} numbers."
        )
        for index, key in enumerate(function.keys):
            label = f"{name}${key}" if key else name
            self.inputs[label + group_suffix(group)] = Input(function, index, label)
            self._rows[name].append((label, group))
