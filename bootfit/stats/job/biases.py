"""Estimates whose bias may be too large beside their standard error for any interval to cover.

Each rule gives the bias in standard errors. Its constants are set by simulation.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from bootfit.arrays import Floats, Ints
from bootfit.contract.results import Note
from bootfit.contract.spec import Spec
from bootfit.errors import FitError, naming_model
from bootfit.formula import Design, Model, panels
from bootfit.formula.tree import Name
from bootfit.stats.capabilities import Capability
from bootfit.stats.corrections import over_leverage
from bootfit.stats.job.dynamic import OR_BIASED, dynamic_models
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.offers import model_name
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.models.fit import Fit
from bootfit.stats.study import Study

_MOST_BIAS = 0.6
"""A 95% interval then covers 91%."""
_MANY_GROUPS, _MANY_SPARE_INSTRUMENTS = 15, 8
_GROUP_BIAS = {"logistic": 0.25, "probit": 0.25, "negative_binomial": 0.25, "gamma": 0.35}
"""Times groups / √rows: the bias for a modest slope, or for a spread that depends on the terms."""
_ENDOGENEITY = 0.5
"""The correlation that is supposed between the errors of the two stages."""


@dataclass(frozen=True)
class Bias:
    code: str
    cause: str
    remedy: str


def refuse_biased(job: FittedJob) -> None:
    if job.spec.bias_correction == "none":
        return
    for name, bias in _biases(job):
        with naming_model(name):
            raise FitError(bias.cause, hint=f"{bias.remedy} {OR_BIASED}")


def bias_notes(job: FittedJob) -> Iterator[Note]:
    for name, bias in _biases(job):
        where = f"In the model {name}: " if name else ""
        yield Note(code=bias.code, message=f"{where}{bias.cause} No interval allows for that. {bias.remedy}")


def may_be_biased(spec: Spec, model: Model) -> bool:
    """Whether some rows could have it refused. It goes by no count, since a schedule's table changes."""
    return bool(model.response_lags) or _may_have_groups(spec, model) or _may_have_many_instruments(model)


def _may_have_groups(spec: Spec, model: Model) -> bool:
    formula = model.formula
    has_factors = formula.absorbed or any(model.may_be_a_factor(label) for label in formula.predictors)
    return (
        spec.model in _GROUP_BIAS
        and bool(has_factors)
        and Capability.CONDITIONAL not in estimator_for(spec).offers
    )


def _may_have_many_instruments(model: Model) -> bool:
    formula = model.formula
    labels = [label for term in formula.instruments for label in term]
    return len(formula.instruments) > _MANY_SPARE_INSTRUMENTS or any(
        model.may_be_a_factor(label) or not isinstance(formula.variables[label], Name) for label in labels
    )


def _biases(job: FittedJob) -> Iterator[tuple[str, Bias]]:
    """A dynamic model of these families gets the half-panel jackknife, which reduces the groups' bias."""
    corrected = dynamic_models(job)
    for name, model in job.models.items():
        has_groups = name not in corrected and _may_have_groups(model.spec, model.design.model)
        if has_groups and (bias := _small_groups(model)):
            yield name, bias
        if _may_have_many_instruments(model.design.model) and (bias := _many_instruments(model)):
            yield name, bias


@dataclass(frozen=True)
class _Grouping:
    label: str
    codes: Ints
    effects: int
    columns: frozenset[int]
    """Those of its term, and of the terms within that."""


def _groupings(design: Design, fit: Fit) -> Iterator[_Grouping]:
    """The absorbed factors, and the terms with factors that are not within another term."""
    for label, factor in design.absorbed.items():
        yield _Grouping(label, factor.codes, factor.levels, frozenset())
    for term in design.terms:
        variables = set(term.variables)
        factors = [label for label in term.variables if panels.is_factor(design, label)]
        if factors and not any(variables < set(other.variables) for other in design.terms):
            within = [other for other in design.terms if set(other.variables) <= variables]
            columns = frozenset(j for other in within for j in other.columns).intersection(fit.kept.tolist())
            yield _Grouping(term.label, panels.cells(design, factors), len(columns) + 1, columns)


def _small_groups(model: Study) -> Bias | None:
    """Neyman and Scott's (1948) incidental parameters: the noise in the groups' effects biases the rest."""
    design, fit, family = model.design, model.fit, model.spec.model
    groupings = [grouping for grouping in _groupings(design, fit) if grouping.effects >= _MANY_GROUPS]
    largest = max(groupings, key=lambda grouping: grouping.effects, default=None)
    others = [j for j in fit.kept if j >= design.intercept and not (largest and j in largest.columns)]
    if not (largest and others):
        return None
    trials = np.ones(len(design.rows)) if design.trials is None else design.trials
    # A group with one row is fitted exactly, and takes no part.
    count = sum(
        grouping.effects - int((np.bincount(grouping.codes, trials) == 1).sum()) for grouping in groupings
    )
    sizes = np.bincount(largest.codes, trials)
    rows = max(sizes[sizes > 1].sum(), 1)
    # The bias grows with the dispersion, and the standard errors only with its root.
    bias = _GROUP_BIAS[family] * min(fit.sigma, 1) * count / np.sqrt(rows)
    remedy = "Set model: poisson, which has no such bias, and fits any response that is not negative."
    if family in ("logistic", "probit"):
        share = np.average(design.response, weights=trials)
        slopes = [j for j in others if not any(j in grouping.columns for grouping in groupings)]
        bias *= 2 * np.sqrt(share * (1 - share))
        bias = max(bias, _binary_bias(model, groupings, slopes, trials))
        remedy = "Set model: linear for differences in risk, or poisson for their ratios."
        if design.trials is None and len(groupings) == 1:
            absorbed = (
                "^".join(sorted(design.model.inputs(largest.label)))
                if largest.label in design.variables
                else "group"
            )
            remedy = (
                f"Fit the conditional logit, with model: logistic and | {absorbed} for that term. {remedy}"
            )
        if design.trials is not None:
            remedy = "Fit the events by model: poisson, with the log of the trials as an offset."
    if bias <= _MOST_BIAS:
        return None
    cause = (
        f"{largest.label:.80} gives an effect to each of {len(sizes):,} groups, with about "
        f"{sizes.mean():,.0f} {'rows' if design.trials is None else 'trials'} each. "
        f"In a {model_name(model.spec)} model, groups so many and so small bias the other coefficients."
    )
    return Bias("small_group_bias", cause, f"{remedy} Or use fewer, larger groups.")


def _binary_bias(model: Study, groupings: list[_Grouping], slopes: list[int], trials: Floats) -> float:
    """The largest of Cordeiro and McCullagh's (1991) first-order biases, from the groups' leverage alone."""
    fit, predictor = model.fit, model.fit.linear_predictor
    weights = np.maximum(fit.root_weights**2, np.finfo(float).tiny)
    leverage = sum(weights / np.bincount(grouping.codes, weights)[grouping.codes] for grouping in groupings)
    curvature = -predictor if model.spec.model == "probit" else 1 - 2 * special.expit(predictor)
    loadings = fit.transform[slopes]
    biases = loadings @ (leverage * curvature / np.sqrt(weights) @ fit.q) / 2
    # The scale of sampling weights is arbitrary, so it is taken out.
    scale = np.sqrt(fit.sample.row_weights.sum() / trials.sum())
    return float(np.max(np.abs(biases) / np.linalg.norm(loadings, axis=1), initial=0) * scale)


def _many_instruments(model: Study) -> Bias | None:
    """Nagar's (1959) bias: each row or cluster brings its own error into the fit of its first stage."""
    design, fit, stage = model.design, model.fit, model.fit.first_stage
    instrumented = [j for j in fit.kept if j in design.instrumented]
    if not stage or (spare := stage.instruments - len(instrumented)) < _MANY_SPARE_INSTRUMENTS:
        return None
    columns = fit.sample.x[:, instrumented] * fit.sample.root_weights[:, None]
    basis = stage.whole.columns[stage.size - stage.instruments : stage.size]
    # Each column less the others, scaled so that what the instruments predict of it has a length of 1.
    contrasts = np.linalg.pinv(basis @ columns)
    contrasts = contrasts @ contrasts.T / np.linalg.norm(contrasts, axis=1)
    clusters = design.ways or (() if design.cluster is None else (design.cluster,))
    strength = 1 / max(
        _noise(basis, residuals, units)
        for residuals in (stage.unexplained(columns) @ contrasts).T
        for units in (np.arange(len(columns)), *clusters)
    )
    if _ENDOGENEITY * (spare - 1) / np.sqrt(stage.instruments * strength) <= _MOST_BIAS:
        return None
    cause = (
        f"{stage.instruments:,} instruments are too many for their strength "
        f"(an effective F of {strength:.3g}), so the estimates are biased towards those of least squares."
    )
    remedy = (
        "Set bias_correction: leave_one_out, which has no such bias. "
        "Or use a few instruments, chosen for a reason other than their fit to these rows: "
        "a number in place of its dummies, broader groups, or a sum of instruments."
    )
    return Bias("instrument_bias", cause, remedy)


def _noise(basis: Floats, residuals: Floats, units: Ints) -> float:
    """The sum of squares that the instruments would explain by chance, if the units are independent."""
    scores = [np.bincount(units, column * residuals) for column in basis]
    squares = np.sum(np.square(scores), axis=0)
    fitted = sum(column * score[units] for column, score in zip(basis, scores, strict=True))
    leverage = np.bincount(units, np.square(fitted)) / np.where(squares > 0, squares, 1)
    return float(over_leverage(squares, leverage).sum())
