"""A job's design, fit and scheme: all that its steps share, and that can be rebuilt from the spec."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bootfit.errors import FitError
from bootfit.formula import Design
from bootfit.spec import Spec
from bootfit.stats.deletion import Deletion
from bootfit.stats.fit import Fit, Targets, fit_linear
from bootfit.stats.kernels.streams import Words, stream_key
from bootfit.stats.sample import Sample
from bootfit.stats.schemes.reweighting import Pairs
from bootfit.stats.schemes.scheme import Scheme


@dataclass(frozen=True)
class Study:
    spec: Spec
    design: Design
    fit: Fit

    @cached_property
    def scheme(self) -> Scheme:
        return Pairs(self.fit)

    @cached_property
    def deletion(self) -> Deletion:
        return Deletion.of(self.fit)

    @cached_property
    def targets(self) -> Targets:
        contrasts = np.full((len(self.design.names),) * 2, np.nan)
        contrasts[self.fit.kept] = np.eye(len(contrasts))[self.fit.kept]
        return self.fit.targets(contrasts)

    @property
    def nbytes(self) -> int:
        return self.design.nbytes + self.fit.sample.x.nbytes + 2 * self.fit.columns.nbytes + 32 * 2**20

    def key(self, stage: str) -> Words:
        return stream_key(self.spec.seed or 0, stage)


def fit_design(design: Design) -> Fit:
    columns = (design.offset, design.weights, design.cluster, design.strata)
    fit = fit_linear(Sample(design.matrix(), design.response, *columns))
    if not fit.rank:
        raise FitError(
            "Every column of the model is zero on the rows used.", hint="Add an intercept or a term."
        )
    if not fit.df_residual:
        cause = f"The model has {len(design.names):,} coefficients for {len(design.rows):,} rows"
        raise FitError(
            f"{cause}, which leaves no residual degrees of freedom.", hint="Drop terms or add rows."
        )
    if fit.units.count < 2:
        raise FitError(
            "All rows are in one cluster.", hint="Name a column with more groups, or drop `cluster`."
        )
    return fit
