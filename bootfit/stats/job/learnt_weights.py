"""What learnt weights add to a job: whom its effects average over, and a count of their failures."""

from functools import partial

import numpy as np

from bootfit.arrays import Floats
from bootfit.errors import SpecError
from bootfit.formula.effects import EffectGrid
from bootfit.formula.model import CALIBRATED, PROPENSITY
from bootfit.stats.job.recomputed import Recomputed
from bootfit.stats.statistics.reweighted_averages import Population
from bootfit.stats.statistics.statistic import Block, Statistic
from bootfit.stats.study import Study
from bootfit.stats.weighting.propensity import PropensityWeights


def population(columns: Recomputed, study: Study, grid: EffectGrid) -> Population:
    """A propensity's own weights are for the fit. An average takes the sampling weights, and its target."""
    propensity, weights = columns.job.learnt.get(PROPENSITY), study.fit.sample.row_weights
    if not (isinstance(propensity, PropensityWeights) and study.spec.propensity):
        return Population(weights, columns.reweighted.get(study.name, study.coefficients).multipliers)
    places, earlier = columns.places(study.design), columns.recipe.reweightings[PROPENSITY].earlier_weights
    own = np.searchsorted(columns.places(propensity.frame), places)
    in_data = propensity.population(propensity.factors[own], own)
    sampling = weights / propensity.factors[own]
    of_sampling = partial(columns.multipliers, earlier, places)

    def multipliers(block: Block) -> Floats:
        drawn = block.once(of_sampling)
        if propensity.target != "overlap":
            return drawn
        fitted = block.once(columns.reweighted[study.name].multipliers)
        factors = propensity.factors[own] * fitted / np.where(drawn == 0, 1, drawn)
        return drawn * propensity.population(factors, own) / in_data

    return Population(sampling * in_data, multipliers, _is_of_treatment(propensity, study, grid))


def _is_of_treatment(propensity: PropensityWeights, study: Study, grid: EffectGrid) -> bool:
    """Only a model of the mean has residuals that average to its error."""
    name, design = grid.request.of, study.design
    if propensity.design.model.inputs(propensity.design.response_name) != {name}:
        return False
    if study.fit.first_stage:
        cause = f"The effect of {name} cannot rest on both a propensity and instruments."
        raise SpecError(cause, hint="Give the propensity of the instrument, or drop one of the two.")
    return (
        not (study.fit.quantile or study.estimator.outcomes)
        and len(np.unique(design.encoder.values[name].data)) == 2
    )


class Calibrated(Statistic):
    """It is 1 in each resample whose weights reach the totals."""

    def __init__(self, columns: Recomputed) -> None:
        self.columns, self.resampling, self.estimates = columns, columns.job.resampling, [1.0]
        self._row = columns.places(columns.job.learnt[CALIBRATED].frame)[:1]

    def replicates(self, block: Block) -> Floats:
        return 1 + 0 * self.columns.changed(block, [CALIBRATED], self._row)[CALIBRATED]
