"""The steps that learn new weights from the job's own: calibration, and then the propensity."""

from dataclasses import dataclass

from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError, SpecError
from bootfit.formula.columns import Columns
from bootfit.formula.model import Model, RowSpec, column_for, read_model, read_rows
from bootfit.settings import Limits

POPULATION_SIZE = "(Intercept)"


@dataclass(frozen=True)
class Reweighting:
    spec: Spec
    """It chooses the step's rows, and gives the weights that the step starts from."""
    rows: RowSpec
    columns: tuple[str, ...]
    """Those that are calibrated, or within whose groups the propensity is fitted."""

    @property
    def needs(self) -> frozenset[str]:
        return self.rows.needs.union(self.columns)

    @property
    def earlier_weights(self) -> tuple[str, ...]:
        return self.rows.roles.get("weights", ())


def read_calibration(spec: Spec, columns: Columns, limits: Limits) -> Reweighting:
    """The totals are the whole population's, so a subset is taken only afterwards."""
    names = []
    for name, total in (spec.calibrate or {}).items():
        if name == POPULATION_SIZE:
            if isinstance(total, dict) or total <= 0:
                raise SpecError(f"In calibrate, {name} is the population's size: one number above 0.")
            continue
        column = column_for("calibrate", name, columns)
        if not isinstance(total, dict) and column.type not in ("number", "boolean"):
            hint = f'Give a total for each level, as in "{column.name}": {{"a": 4400, "b": 1800}}.'
            raise SpecError(f"In calibrate, {column.name} has one total, but is not a number.", hint=hint)
        names.append(column.name)
    if len(set(names)) < len(names):
        raise SpecError("calibrate names a column twice, under two spellings.", hint="Give it once.")
    whole = spec.model_copy(update={"propensity": None, "calibrate": None, "subset": None})
    return Reweighting(whole, read_rows(whole, {}, columns, limits), tuple(names))


def read_propensity(spec: Spec, columns: Columns, limits: Limits) -> Reweighting:
    """Weights that were fitted across groups would not balance the arms within one."""
    assert spec.propensity
    fields = {"formula": spec.propensity.formula, "model": "logistic", "models": None, "quantile": None}
    its_spec = spec.model_copy(update=fields | {"propensity": None, "baselines": None, "intervals": None})
    try:
        model = read_model(its_spec, columns.profile, limits)
    except BootfitError as error:
        raise in_propensity(error) from None
    _refuse_other_formulas(model)
    groups = (name for name in (spec.by, *(effect.by for effect in spec.effects or ())) if name is not None)
    names = dict.fromkeys(column_for("by", name, columns).name for name in groups)
    for name in (name for name in names if name in model.inputs(model.formula.response)):
        cause = f"The propensity is fitted within each group of {name}, but that is the treatment itself."
        raise SpecError(cause, hint=f"Pick each arm in the statistic, as in mean(y[{name} == 1]).")
    return Reweighting(its_spec, model, tuple(names))


def in_propensity(error: BootfitError, where: str = "") -> BootfitError:
    error.args = (f"In the propensity model{where}: {error}",)
    return error


def _refuse_other_formulas(model: Model) -> None:
    formula = model.formula
    if (
        formula.absorbed
        or formula.instrumented
        or formula.counts_events
        or formula.random
        or formula.has_times
    ):
        hint = "Write it as treated ~ age + factor(site), with one row for each person."
        raise SpecError("The propensity formula takes no | and no cbind().", hint=hint)
