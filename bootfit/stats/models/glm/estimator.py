"""From a family to its estimator."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bootfit.arrays import Bools
from bootfit.contract.results import Vocabulary
from bootfit.contract.spec import Spec
from bootfit.errors import SeparationError
from bootfit.formula import Design
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.estimator import Estimator, FewerRows
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.glm.family import Family
from bootfit.stats.models.glm.fit import GlmFit
from bootfit.stats.models.glm.responses import refuse_separated_levels, without_zeros
from bootfit.stats.models.glm.separation import SeparatedZeros
from bootfit.stats.models.sample import Sample


def estimator(
    family: Family,
    offers: set[Capability],
    empty_groups: Callable[[Design], Bools] | None = None,
    **words: str,
) -> Estimator:
    """`words` are fields of `Vocabulary`. Absorption needs a curvature that is a multiple of exp(±η)."""

    def fit(sample: Sample, design: Design, _spec: Spec) -> Fit:
        family.check(sample, design)
        columns = (variable.data for variable in design.variables.values() if variable.kind == "number")
        switches = (
            data.astype(np.int64)
            for data in columns
            if all(np.isin(part, (0, 1)).all() for part in (data[:100], data))
        )
        factors = (codes for label, codes in design.factors.items() if label not in design.absorbed)
        try:
            return GlmFit.of(family, replace(sample, more=(*factors, *switches)), design.names)
        except SeparationError as error:
            if isinstance(error, SeparatedZeros) and (rest := without_zeros(design, sample, error)):
                raise FewerRows(rest) from None
            refuse_separated_levels(design, family.largest)
            raise

    shared = {
        "fitted_by": "maximum likelihood",
        "residual": "Pearson residual",
        "comparison": "F" if family.estimates_dispersion else "likelihood ratio",
    }
    return Estimator(
        fit,
        family.link,
        frozenset({*offers, Capability.SMOOTH, Capability.GEOMETRY, Capability.PIVOTS}),
        Vocabulary(**(shared | words)),
        empty_groups,
    )
