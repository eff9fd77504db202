"""A table with the job's computed columns, at their values in the data."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.contract.spec import Spec
from bootfit.errors import FitError, naming_model
from bootfit.formula.columns import Columns, ComputedProfile
from bootfit.formula.evaluate import evaluate
from bootfit.formula.model import PROPENSITY
from bootfit.formula.predictor import ModelRows
from bootfit.formula.recipe import Prediction, Recipe
from bootfit.formula.reweighting import Reweighting
from bootfit.formula.scope import Scope
from bootfit.formula.shared_rows import share_rows
from bootfit.formula.statistics import Statistic
from bootfit.formula.table_scope import column_value, condition, table_scope
from bootfit.formula.tree import Node
from bootfit.formula.values import Value
from bootfit.settings import Limits
from bootfit.stats.models.estimator import FewerRows
from bootfit.stats.models.fitting import build_design, fit_design
from bootfit.stats.models.glm.responses import separated_rows
from bootfit.stats.statistics.measured import in_data
from bootfit.stats.statistics.measures import MEASURES, ranks
from bootfit.stats.statistics.predictions import Predictions
from bootfit.stats.weighting.learnt import LearntWeights
from bootfit.stats.weighting.propensity import PropensityWeights
from bootfit.stats.weighting.raking import RakedWeights
from bootfit.tables import Column, Table


def with_recipe(
    spec: Spec, recipe: Recipe, table: Table, limits: Limits, incomplete: Bools
) -> tuple[Table, dict[str, LearntWeights]]:
    """Also gives what is behind each column of learnt weights. The propensity skips the `incomplete` rows."""
    cells, learnt = table.profile.rows * len(recipe.steps), dict[str, LearntWeights]()
    limits.enforce("max_design_cells", cells, f"The computed columns have {cells:,} cells.")
    for name, step in recipe.steps.items():
        if isinstance(step, Prediction):
            with naming_model(step.model):
                value = Value("number", _predicted(spec, step, table, limits))
        elif isinstance(step, Statistic):
            plain = {"weights": None, "propensity": None, "calibrate": None}
            rows_spec = spec.model_copy(update=plain) if name in recipe.unweighted else spec
            value = Value("number", _summarised(rows_spec, name, step, table, limits))
        elif isinstance(step, Reweighting):
            if spec.propensity and name == PROPENSITY:
                learnt[name] = PropensityWeights(step, spec.propensity.target, table, limits, incomplete)
            else:
                learnt[name] = RakedWeights(step, spec.calibrate or {}, table, limits)
            value = Value("number", np.full(table.profile.rows, np.nan))
            value.data[learnt[name].frame.rows] = learnt[name].earlier * learnt[name].factors
        else:
            value = _evaluated(step, recipe.needs[name], table, limits)
        table = _with_column(table, name, value)
    return table, learnt


def _evaluated(tree: Node, needs: frozenset[str], table: Table, limits: Limits) -> Value:
    """What arithmetic leaves undefined must not pass for a missing value, so it is made infinite."""
    values = {name: column_value(name, table) for name in needs}
    value = evaluate(
        tree, Scope("learn", Columns(table.profile), values, limits, np.arange(table.profile.rows))
    )
    if value.undefined is None or value.coded:
        return value
    return replace(value, kind="number", data=np.where(value.undefined, np.inf, value.data), undefined=None)


def _summarised(spec: Spec, name: str, statistic: Statistic, table: Table, limits: Limits) -> Floats:
    shared = share_rows(spec, table, limits, (), {name: statistic})
    picked, column = shared.picked[name], np.full(table.profile.rows, np.nan)
    if not picked.rows.any():
        raise FitError(
            f"{name:.200} picks no row.", hint="Check its condition against the rows that are used."
        )
    rows = in_data(picked, shared.frame.weights, statistic.at)
    if statistic.function == "rank":
        column[shared.frame.rows[picked.rows]] = ranks(rows)[0]
    else:
        column[:] = np.nan_to_num(MEASURES[statistic.measure](rows)[0], nan=np.inf, posinf=np.inf)
    return column


def _predicted(spec: Spec, step: Prediction, table: Table, limits: Limits) -> Floats:
    model_spec = spec.by_model()[step.model]
    design = build_design(model_spec, table, limits)
    try:
        fit = fit_design(model_spec, design)
    except FewerRows as fewer:
        raise separated_rows(fewer.design, "A column of its predictions") from None
    behind = table_scope(design.model, table, spec.gaps, limits)[0].rows
    wanted = np.flatnonzero(_in_any_subset(spec, table, limits)[behind])
    rows = ModelRows.of(design, table, spec.gaps, wanted, step.setting)
    column = np.full(table.profile.rows, np.nan)
    column[behind[rows.entries]] = Predictions(fit, rows, step.is_residual).at_estimates()
    return column


def _in_any_subset(spec: Spec, table: Table, limits: Limits) -> Bools:
    """The rows that the job or one of its models may use."""
    texts = {spec.subset, *(model.subset for model in spec.by_model().values())}
    if not all(text and text.strip() for text in texts):
        return np.ones(table.profile.rows, bool)
    return np.asarray(np.any([condition(str(text), table, limits) for text in texts], axis=0))


def _with_column(table: Table, name: str, value: Value) -> Table:
    profile = ComputedProfile.model_validate(
        {
            "name": name,
            "type": "text" if value.coded else value.kind,
            "missing": int(value.gaps().sum()),
            "distinct": len(value.levels) if value.coded else None,
            "zone": value.zone,
        }
    )
    columns = [*table.profile.columns, profile]
    added = Column(profile, value.data, value.levels)
    whole = table.profile.model_copy(update={"columns": columns})
    return replace(table, profile=whole, columns={**table.columns, name: added})
