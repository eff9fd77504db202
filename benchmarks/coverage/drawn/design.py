"""A drawn design: a population, a way to sample it, a question, and the question's true answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.stats import skew

from benchmarks import simulation
from benchmarks.coverage.drawn.populations import Population
from benchmarks.coverage.drawn.questions import ARM, Question, draw_question, pick
from benchmarks.coverage.drawn.sampling import Sampling, draw_sampling
from benchmarks.simulation import Columns
from bootfit.arrays import Floats
from bootfit.errors import FitError

LONG_TAIL = 1.0
"""A variable of more than two values is long-tailed if its skewness in the population is above this."""
_LIFTS = (0.0, 0.1, 0.3)


@dataclass(frozen=True)
class DrawnDesign:
    population: Population
    sampling: Sampling
    question: Question
    lift: float = 0.0
    """In an experiment on an amount, the share by which the treatment raises it."""

    @property
    def description(self) -> str:
        lift = f" with a lift of {self.lift:.0%}" if self.lift else ""
        return f"{self.population.name}, {self.sampling.text}{lift}: {self.question.text}"

    @property
    def fields(self) -> dict[str, Any]:
        """A total needs weights even where they are equal."""
        weights = {"weights": "w"} if self.question.is_total else {}
        return self.question.fields | self.sampling.fields | weights

    @cached_property
    def columns(self) -> Columns:
        variables = self.question.variables
        return {name: self.population.values(text) for name, text in variables.items() if text != ARM}

    @property
    def is_named_exception(self) -> bool:
        """Whether it models the mean of a long-tailed, unlogged response on a long-tailed predictor."""
        variables = self.question.variables
        if not self.question.is_slope_of_mean or variables["y"].startswith("log(") or variables["x"] == ARM:
            return False
        pair = (self.columns["y"], self.columns["x"])
        return all(len(np.unique(values)) > 2 and skew(values) > LONG_TAIL for values in pair)

    def sample(self, random: Generator) -> Columns:
        rows, layout = self.sampling.draw(random)
        columns = {name: values[rows] for name, values in self.columns.items()} | layout
        if share := self.sampling.treated_share:
            return self._assigned(columns, (random.random(len(rows)) < share) * 1.0)
        return columns

    def census(self) -> Columns:
        """The whole population. In an experiment each row is in both arms, weighted by their shares."""
        if not (share := self.sampling.treated_share):
            return self.columns | {"w": np.ones(self.population.rows)}
        arm = np.repeat([0.0, 1.0], self.population.rows)
        columns = {name: np.tile(values, 2) for name, values in self.columns.items()}
        return self._assigned(columns | {"w": np.where(arm, share, 1 - share)}, arm)

    def truth(self) -> float:
        fields = self.question.fields | {"weights": "w", "replicates": 9, "intervals": ["percentile"]}
        _, result = simulation.analyse(self.census(), fields | {"seed": 0})
        estimate = {row.term: row.estimate for row in result.quantities()}.get(self.question.term)
        if estimate is None:
            raise FitError("The whole population gives no estimate.")
        return estimate

    def _assigned(self, columns: Columns, arm: Floats) -> Columns:
        factor, logged = 1 + self.lift * arm, self.question.variables["y"].startswith("log(")
        return columns | {"x": arm, "y": columns["y"] + np.log(factor) if logged else columns["y"] * factor}


def draw_design(populations: list[Population], seed: int, number: int, attempt: int = 0) -> DrawnDesign:
    random = np.random.default_rng([seed, number, attempt])
    population = pick(random, populations)
    sampling = draw_sampling(random, population)
    has_arm = sampling.treated_share is not None
    question = draw_question(random, population, has_arm)
    of_amount = question.variables["y"].removeprefix("log(").removesuffix(")") in population.amounts
    return DrawnDesign(population, sampling, question, pick(random, _LIFTS) if has_arm and of_amount else 0.0)
