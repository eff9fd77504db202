"""Average contrasts, slopes and adjusted means, as R's marginaleffects defines them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np

from bootfit.contract.results import Note
from bootfit.contract.spec import EffectScale, qualified
from bootfit.errors import FitError
from bootfit.formula import Expression
from bootfit.formula.effects import Setting, cell_label, group_suffix, several_rows
from bootfit.formula.parse import parse_expression
from bootfit.formula.ranges import NOT_NEGATIVE, UNBOUNDED, range_of_mean
from bootfit.settings import Limits
from bootfit.stats.cached import cached
from bootfit.stats.models.outcomes import Outcome
from bootfit.stats.statistics.averages import Averages, Change, Scenario
from bootfit.stats.statistics.statistic import Input

_SCALES: dict[EffectScale, tuple[str, str, float | None]] = {
    "difference": ("b - a", "{b} - {a}", 0.0),
    "ratio": ("b / a", "{b} / {a}", 1.0),
    "lift": ("b / a - 1", "{b} / {a} - 1", 0.0),
    "odds_ratio": ("b / (1 - b) / (a / (1 - a))", "odds {b} / {a}", 1.0),
    "mean": ("b", "{b}", None),
    "rmst": ("b - a", "{b} - {a}", 0.0),
}
"""Each one's formula in the averages at the reference a and another value b, its label, and its null."""
_BELOW_0 = {
    "lift": "It is the change over that average's size, so a rise is positive.",
    "ratio": "So a rise makes it less than 1. scale: lift has the sign of the change.",
}


@dataclass(frozen=True, eq=False)
class EffectContrast:
    """One row of an effect."""

    name: str
    expression: Expression
    number: int
    """Of the spec's effect, from 1."""
    against: float | None
    labels: Mapping[str, object]
    """The fields that an `EffectRow` adds."""


class Effects:
    """The rows of one of the spec's effects, and the averages that they are made from."""

    def __init__(
        self,
        number: int,
        model: str,
        averages: Averages,
        additive: bool,
        limits: Limits,
        outcome: Outcome | None = None,
    ) -> None:
        self.outcome = outcome
        self.number, self.model, self.averages, self.limits = number, model, averages, limits
        self.grid, self.effect = averages.grid, averages.grid.request.effect
        self.inputs: dict[str, Input] = {}
        self.notes = dict.fromkeys(self.grid.notes())
        self._linear = additive and self.effect.scale == "difference"
        """The effect is then the average of a change in the linear predictor."""
        self._refuse_what_cannot_be_found()

    def rows(self) -> list[EffectContrast]:
        """By group, then setting, then contrast."""
        found = [
            (setting, *contrast)
            for setting in self.grid.request.settings
            for contrast in self._contrasts(setting)
        ]
        return [
            self._row(by, setting, contrast, expressions[group])
            for group, by in enumerate(self.grid.labels)
            for setting, contrast, expressions in found
        ]

    def _row(self, by: Setting, setting: Setting, contrast: str, expression: Expression) -> EffectContrast:
        of, scale = self.grid.request.of, self.effect.scale
        where = group_suffix(by)
        where += "".join(f", at {name} = {cell_label(cell)}" for name, cell in setting.items())
        if self.effect.among is not None:
            where += f", among {self.effect.among.strip()}"
        level, time = (self.outcome.level, self.outcome.time) if self.outcome else (None, None)
        if level is not None:
            where += f", level {level}"
        if time is not None:
            where += f", {'restricted mean to' if scale == 'rmst' else 'survival at'} {time:g}"
        name = self.effect.name or qualified(self.model, f"{of}: {contrast}{where}")
        labels = {"of": of, "scale": scale, "contrast": contrast, "by": by or None, "at": setting or None}
        return EffectContrast(
            name, expression, self.number, _SCALES[scale][2], {**labels, "level": level, "time": time}
        )

    @cached
    def _pairs(self) -> list[tuple[int, int]]:
        places = range(len(self.grid.values or ()))
        if self.effect.scale == "mean":
            return [(place, place) for place in places]
        return (
            list(combinations(places, 2))
            if self.effect.contrast == "pairwise"
            else [(0, b) for b in places[1:]]
        )

    def _contrasts(self, setting: Setting) -> Iterator[tuple[str, list[Expression]]]:
        """Each contrast's label, and its expression in each group."""
        grid, set_to = self.grid, self.averages.set_to
        if grid.values is None:
            slope = Change.of(grid.slopes(setting))
            yield (
                "slope",
                self._of_change(slope)
                if self._linear
                else self._averaged(Scenario(set_to(setting), True, slope)),
            )
            return
        changes = cache(lambda place: set_to({**setting, grid.request.of: values[place]}))
        label, values = _SCALES[self.effect.scale][1], grid.values
        labels = list(map(cell_label, values))
        means = [
            self._averaged(Scenario(changes(place), True, None, None if setting else value))
            for place, value in enumerate(() if self._linear else values)
        ]
        for a, b in self._pairs:
            if self._linear:
                expressions = self._of_change(changes(b).less(changes(a)))
            else:
                expressions = [self._compared(x, y) for x, y in zip(means[a], means[b], strict=True)]
                if self.effect.scale == "lift" and any(map(self._is_negative, means[a])):
                    yield f"({labels[b]} - {labels[a]}) / |{labels[a]}|", expressions
                    continue
            yield label.format(a=labels[a], b=labels[b]), expressions

    def _is_negative(self, average: Expression) -> bool:
        return self.inputs[average.names[0]].estimate < 0

    def _compared(self, reference: Expression, other: Expression) -> Expression:
        """A lift is the change over the reference's size, so that a rise is positive."""
        scale = self.effect.scale
        formula = _SCALES[scale][0]
        if scale in ("ratio", "lift") and self._is_negative(reference):
            formula = "1 - b / a" if scale == "lift" else formula
            message = (
                f"The {scale} for {self.grid.request.of} starts from an average below 0. {_BELOW_0[scale]}"
            )
            self.notes[Note(code="negative_baseline", message=message)] = None
        template = Expression(parse_expression(formula, self.limits), self.limits)
        return template.substituted({"a": reference, "b": other})

    def _of_change(self, change: Change) -> list[Expression]:
        """A change that every row shares is a contrast of the coefficients, and gets all that they do."""
        scenario, fit = Scenario(change, predicts=False), self.averages.fit
        groups, kept = range(len(self.grid.labels)), np.isin(change.columns, fit.kept)
        alike = [change.if_alike(self.grid.groups == group) for group in groups]
        if not all(
            shared_change and shared_change[0][kept].any() and self.averages.identifies(scenario, group)
            for group, shared_change in enumerate(alike)
        ):
            return self._averaged(scenario)
        names = [qualified(self.model, self.grid.design.names[column]) for column in change.columns[kept]]
        return [
            Expression.weighted_sum(
                dict(zip(names, weights[kept].tolist(), strict=True)), self.limits, constant
            )
            for weights, constant in filter(None, alike)
        ]

    def _averaged(self, scenario: Scenario) -> list[Expression]:
        is_mean, expressions = scenario.predicts and not scenario.slope, []
        bounds = range_of_mean(self.grid.design.response) if is_mean else UNBOUNDED
        if is_mean and self.averages.fit.link.ratio == "rate_ratio":
            bounds = NOT_NEGATIVE
        if is_mean and self.outcome:
            bounds = self.outcome.range
        for index in self.averages.add(replace(scenario, outcome=self.outcome)):
            # A linear model may predict outside its response's range.
            is_inside = bounds[0] <= self.averages.estimates[index] <= bounds[1]
            name = f"average {index + 1} of effect {self.number}"
            kind = f"average of {self.model}" + (
                f" {self.outcome.level or self.outcome.time}" if self.outcome else ""
            )
            self.inputs[name] = Input(self.averages, index, kind, bounds if is_inside else UNBOUNDED)
            expressions.append(Expression.named(name, self.limits))
        return expressions

    def _refuse_what_cannot_be_found(self) -> None:
        grid, of = self.grid, self.grid.request.of
        scenarios = len(grid.request.settings) * max(len(self._pairs), 1)
        count = scenarios * len(grid.labels)
        cells = 0 if grid.sets_rows_alike and grid.values else 2 * scenarios * len(grid.rows)
        self.limits.enforce("max_questions", count, f"The effect of {of} has {count:,} rows.")
        self.limits.enforce("max_design_cells", cells, f"The effect of {of} needs {cells:,} cells.")
        if self.effect.name and count > 1:
            raise several_rows(self.effect)
        if (
            self.effect.scale == "odds_ratio"
            and not self.outcome
            and range_of_mean(grid.design.response) != (0, 1)
        ):
            raise FitError(
                f"{grid.design.response_name} is no probability, so it has no odds.", hint="Use scale: ratio."
            )
