"""All that a job estimates, by the section of the result that shows it."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from bootfit.arrays import Floats
from bootfit.contract.results import Note, RowSection, Shown, Staggering
from bootfit.contract.sketch import SurvivalPanel
from bootfit.contract.spec import Spec
from bootfit.formula.effects import Setting
from bootfit.settings import Limits
from bootfit.stats.cached import cached
from bootfit.stats.models.outcomes import Outcome
from bootfit.stats.models.refitter import Refits
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.names import COEFFICIENTS, OTHERS, SECTION_ARRAYS
from bootfit.stats.quantities.effects import EffectContrast
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.chunks import Chunks, Outputs
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.own import OwnFunction
from bootfit.stats.statistics.statistic import Block, Statistic
from bootfit.stats.study import Study
from bootfit.stats.weighting.propensity import PropensityWeights


@dataclass(frozen=True)
class Hypothesis:
    """That each quantity has its value."""

    quantities: Sequence[Quantity]
    values: Floats


@dataclass(frozen=True)
class Predicted:
    study: Study
    row: int
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Listing:
    spec: Spec
    limits: Limits
    resampling: SharedResampling
    studies: Mapping[str, Study]
    sections: Mapping[RowSection, Sequence[Quantity]]
    effects: Sequence[EffectContrast]
    hypotheses: Sequence[Hypothesis]
    """The spec's, and last that of `compare`."""
    denominators: Mapping[Quantity, Sequence[Quantity]]
    families: Sequence[Sequence[Quantity]]
    """Those whose intervals are to hold together."""
    terms: Mapping[str, Sequence[Quantity]]
    """Each model's coefficients, before any correction for bias, and then its thresholds."""
    refitted: Sequence[Coefficients]
    """The models' own, and any other fits that each resample needs."""
    statistics: Collection[Statistic]
    functions: Sequence[OwnFunction]
    groups: Mapping[Quantity, Setting]
    """With `by`, each derived quantity's."""
    notes: Sequence[Note]
    staggered: Mapping[str, tuple[Staggering, Sequence[Quantity]]]
    """Each staggered treatment, and its earlier periods."""
    propensity: PropensityWeights | None
    calibrated: Quantity | None
    """It is NaN in a resample that cannot be calibrated."""
    steps_cost: float
    survival_panels: Callable[[int], list[SurvivalPanel]]
    """In a job of that many replicates."""
    predicted: Mapping[Quantity, Predicted]
    picked: Sequence[Shown]
    """By `show`."""
    iterated: Sequence[Callable[[Block], Refits]]
    """The refits of the models with learnt weights."""

    @property
    def cost(self) -> float:
        """About the nanoseconds a replicate that its statistics take, beside the refits."""
        return self.steps_cost + sum(sorted(statistic.cost for statistic in self.statistics))

    @property
    def shown(self) -> list[Quantity]:
        return [quantity for section in self.sections.values() for quantity in section]

    @cached
    def arrays(self) -> dict[str, Sequence[Quantity]]:
        """The quantities in each array of the replicates. Predictions are here before any link."""
        arrays = {
            SECTION_ARRAYS[name]: section for name, section in self.sections.items() if name != "predictions"
        }
        placed = {quantity for quantities in arrays.values() for quantity in quantities}
        tested = (quantity for hypothesis in self.hypotheses for quantity in hypothesis.quantities)
        below = (quantity for quantities in self.denominators.values() for quantity in quantities)
        others = [
            quantity
            for quantity in (*self.sections["predictions"], *tested, *below, self.calibrated)
            if quantity and quantity not in placed
        ]
        return {name: array for name, array in arrays.items() if array or name == COEFFICIENTS} | {
            OTHERS: others
        }

    def chunks(self, outputs: Outputs) -> Chunks:
        places: dict[Hashable, tuple[str, int]] = {
            quantity: (array, column)
            for array, quantities in self.arrays.items()
            for column, quantity in enumerate(quantities)
        }
        return Chunks(outputs, places)

    def study_of(self, *quantities: Quantity) -> Study | None:
        """The one model from whose coefficients alone they are all made, if there is one."""
        models = {quantity.target and quantity.target.coefficients for quantity in quantities}
        return next((study for study in self.studies.values() if models == {study.coefficients}), None)

    def of_model(self, study: Study) -> list[Quantity]:
        """All that are made from its coefficients alone."""
        placed = dict.fromkeys(quantity for quantities in self.arrays.values() for quantity in quantities)
        return [
            quantity
            for quantity in placed
            if quantity.target and quantity.target.coefficients is study.coefficients
        ]
