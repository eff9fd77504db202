"""A model's rows and columns, built once and then only read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.contract.results import Note
from bootfit.formula.coding import Term, model_matrix
from bootfit.formula.frame import Frame
from bootfit.formula.indicators import Indicators
from bootfit.formula.model import Model
from bootfit.formula.new_rows import Cell, Encoder, NewRows
from bootfit.formula.rows import group_codes
from bootfit.formula.values import Value


@dataclass(frozen=True, eq=False)
class Absorbed:
    """A factor after the `|`."""

    codes: Ints
    levels: int
    fractional: bool
    """It is a number, and not always a whole one."""
    ranks: Ints
    """Each level's place in the order of their values."""

    @classmethod
    def of(cls, value: Value) -> Self:
        codes = group_codes(value)
        fractional = value.kind == "number" and bool((value.data % 1).any())
        ranks = np.argsort(codes[np.unique(value.data, return_index=True)[1]])
        return cls(codes, len(ranks), fractional, ranks)

    def take(self, places: Ints) -> Self:
        codes = renumbered(self.codes[places])
        return replace(self, codes=codes, levels=int(codes.max()) + 1)


def largest_first(absorbed: Mapping[str, Absorbed]) -> tuple[Ints, ...]:
    return tuple(each.codes for each in sorted(absorbed.values(), key=lambda each: -each.levels))


@dataclass(frozen=True, eq=False)
class FirstStage:
    """The exogenous terms, and then the instruments."""

    terms: tuple[Term, ...]
    variables: Mapping[str, Value]


@dataclass(frozen=True, eq=False)
class RandomTerms:
    matrix: Floats
    names: tuple[str, ...]
    blocks: tuple[int, ...]
    """For each column, which (… | group) it is from."""
    groups: Ints

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The columns that may be correlated."""
        return [
            (i, j) for i, j in combinations(range(len(self.names)), 2) if self.blocks[i] == self.blocks[j]
        ]

    @property
    def components(self) -> list[str]:
        """As R's broom.mixed names them."""
        correlations = [f"cor__{self.names[i]}.{self.names[j]}" for i, j in self.pairs]
        icc = ["icc"] * (self.names == ("(Intercept)",))
        return [*(f"sd__{name}" for name in self.names), *correlations, "sd__Observation", *icc]


@dataclass(frozen=True, eq=False, kw_only=True)
class Design(Frame):
    """Its arrays may be the table's own, so they must not be written to."""

    model: Model = field(repr=False)
    response: Floats
    response_name: str
    event: str | None
    """The level that a boolean or two-level response models as 1."""
    offset: Floats | None
    trials: Floats | None
    """For `cbind(events, others)`, whose response is the events' share of them. `weights` include them."""
    periods: Ints | None
    """With a lag of the response, each row's time in the steps that lag() takes."""
    absorbed: Mapping[str, Absorbed]
    intercept: bool
    names: tuple[str, ...]
    terms: tuple[Term, ...]
    variables: Mapping[str, Value]
    """The terms' variables on the kept rows: each a number, a matrix, or a factor as codes."""
    first_stage: FirstStage | None
    baselines: Mapping[str, str] | None
    """Those that the spec asks for."""
    notes: tuple[Note, ...]
    encoder: Encoder = field(repr=False)
    spans: Floats | None
    """For `Surv`, each row's start and stop. With no start that is −∞. The response is the event."""
    levels: tuple[str, ...]
    """An ordinal response's, in order. The response is each row's place among them."""
    random: RandomTerms | None
    infinite: tuple[str, ...] = ()
    """The coefficients that have no finite estimate. The rows that made them so are left out."""

    def take(self, places: Ints) -> Self:
        """Some of its rows, with the same columns and all that was learnt from the others."""

        def taken(values: Mapping[str, Value]) -> dict[str, Value]:
            return {name: value.take(places) for name, value in values.items()}

        stage = self.first_stage
        return replace(
            super().take(places),
            response=self.response[places],
            offset=None if self.offset is None else self.offset[places],
            trials=None if self.trials is None else self.trials[places],
            periods=None if self.periods is None else self.periods[places],
            absorbed={label: factor.take(places) for label, factor in self.absorbed.items()},
            spans=None if self.spans is None else self.spans[places],
            random=self.random
            and replace(
                self.random, matrix=self.random.matrix[places], groups=renumbered(self.random.groups[places])
            ),
            variables=taken(self.variables),
            first_stage=stage and replace(stage, variables=taken(stage.variables)),
            encoder=replace(self.encoder, values=taken(self.encoder.values)),
        )

    @property
    def extras(self) -> list[str]:
        """The names of the model's parameters other than its coefficients."""
        return (
            self.random.components
            if self.random
            else [f"{low}|{high}" for low, high in pairwise(self.levels)]
        )

    @property
    def nbytes(self) -> int:
        own = (self.response, self.offset, self.weights, self.cluster, self.strata, self.series, self.rows)
        arrays = (
            *own,
            *largest_first(self.absorbed),
            *(variable.data for variable in (*self.variables.values(), *self.encoder.values.values())),
        )
        return sum({array.ctypes.data: array.nbytes for array in arrays if array is not None}.values())

    @property
    def factors(self) -> dict[str, Ints]:
        """The codes of each factor that has an effect for every level, whether absorbed or a term."""
        alone = (term.variables[0] for term in self.terms if len(term.variables) == 1)
        terms = {label: self.variables[label].data for label in alone if self.variables[label].coded}
        for label, learnt in self.indicators.items():
            if not learnt.times:
                columns = self.variables[label].data
                terms[label] = np.unique(columns @ np.arange(1, columns.shape[1] + 1), return_inverse=True)[1]
        return {label: factor.codes for label, factor in self.absorbed.items()} | terms

    @property
    def indicators(self) -> dict[str, Indicators]:
        """The terms that are a call of i()."""
        trees = self.model.formula.variables
        learnt = {
            term.label: self.encoder.learnt.get(trees[term.label])
            for term in self.terms
            if term.label in trees
        }
        return {label: each for label, each in learnt.items() if isinstance(each, Indicators)}

    @property
    def instrumented(self) -> range:
        """Those columns, which are the last."""
        count = self.model.formula.instrumented
        return range(self.terms[-count].columns.start if count else len(self.names), len(self.names))

    def instruments(self) -> Floats | None:
        """Their columns, without the exogenous terms."""
        if not (stage := self.first_stage):
            return None
        matrix = model_matrix(stage.terms, stage.variables, len(self.rows), self.intercept)
        return matrix[:, self.instrumented.start :].copy()

    def matrix(self) -> Floats:
        """A new model matrix, which the caller may overwrite."""
        self._reserve(len(self.rows))
        return model_matrix(self.terms, self.variables, len(self.rows), self.intercept)

    def encode(self, rows: Sequence[Mapping[str, Cell]]) -> NewRows:
        return self.encode_values(self.encoder.read(rows), len(rows))

    def encode_values(self, given: dict[str, Value], count: int) -> NewRows:
        self._reserve(count)
        return self.encoder.encode(given, count, self.terms, self.variables)

    def inputs(self, rows: Ints) -> dict[str, Value]:
        """The columns and lags that the terms are made from, on some of the design's rows."""
        return {name: value.take(rows) for name, value in self.encoder.values.items()}

    def _reserve(self, rows: int) -> None:
        cells = rows * len(self.names)
        cause = f"A design of {rows:,} rows and {len(self.names):,} columns has {cells:,} cells."
        self.encoder.limits.enforce("max_design_cells", cells, cause)
