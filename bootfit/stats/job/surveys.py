"""A finite population and a survey's own replicate weights: what goes with them, and their resampling."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import DEFAULT_CALLS, DEFAULT_REPLICATES, Spec
from bootfit.errors import FitError, SpecError
from bootfit.formula.columns import Columns
from bootfit.formula.frame import Frame
from bootfit.formula.submission import Reading, replicate_columns
from bootfit.settings import Limits
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.rescaled import Rescaled
from bootfit.stats.resampling.supplied import Supplied
from bootfit.tables import Table

_SMALL_SHARE = 0.06
"""Of the clusters. The variance within them that the correction wrongly removes is then negligible."""
_SAME_WEIGHT, _WHOLE = 0.02, 2.0
_RIGHT_TYPE, _ROWS_CHECKED = 3.0, 10_000


def with_survey_defaults(spec: Spec, reading: Reading) -> Spec:
    """Refuse what does not go with them."""
    if spec.scheme == "supplied" and not spec.replicate_weights:
        raise SpecError("The supplied scheme needs replicate_weights.", hint="Give them, or drop scheme.")
    field = "replicate_weights" if spec.replicate_weights else "population"
    refused = {
        "two-way clusters": spec.is_two_way,
        "compare": spec.compare,
        f"a {spec.kind}": spec.kind != "bootstrap",
        "wild_weights": spec.wild_weights,
    }
    if spec.replicate_weights:
        refused |= {
            name: getattr(spec, name) for name in ("cluster", "strata", "population", "counts", "units")
        }
        refused["a model's own weights"] = any(
            model.weights and name not in reading.recipe.predicting_models
            for name, model in (spec.models or {}).items()
        )
    for what in (what for what, asked in refused.items() if asked and getattr(spec, field)):
        raise SpecError(f"{field} does not go with {what}.", hint="Drop one of the two.")
    if not spec.replicate_weights:
        return spec
    columns = reading.rows.columns
    if not columns.find(spec.weights or "") or spec.weights in (spec.columns or ()):
        hint = "Set weights to the table's column of the whole sample's weights."
        raise SpecError(
            "Replicate weights are whole weights, which are compared with the sample's.", hint=hint
        )
    valid = ["t", "order", *["percentile"] * spec.replicate_weights.are_resamples]
    for name in (*(spec.intervals or ()), *(test.method for test in spec.tests or () if test.method)):
        if name not in valid:
            cause = f"The {name} interval or test is not valid with these replicate weights."
            raise SpecError(cause, hint=f"Use {' or '.join(valid)}, or leave the choice to bootfit.")
    names = replicate_columns(spec, columns)
    for model in reading.models.values():
        if (model.formula.dotted & model.inputs(*model.formula.predictors)).intersection(names):
            raise SpecError("The dot would make terms of the replicate weights.", hint="List the terms.")
    count = len(names)
    if spec.replicates not in (count, DEFAULT_REPLICATES, DEFAULT_CALLS):
        raise SpecError(f"The {count:,} replicate weights are the only replicates.", hint="Drop replicates.")
    return spec.model_copy(update={"replicates": count})


def supplied_resampling(spec: Spec, fit: Fit, frame: Frame, table: Table, limits: Limits) -> SharedResampling:
    assert spec.replicate_weights
    columns = Columns(table.profile)
    names, whole = replicate_columns(spec, columns), columns.find(spec.weights or "")
    assert whole
    cells = len(names) * len(frame.rows)
    limits.enforce("max_design_cells", cells, f"The replicate weights have {cells:,} cells.")
    all_weights = table.columns[whole.name].values
    weights, weightless = all_weights[frame.rows], np.flatnonzero(all_weights == 0)
    multipliers, totals = np.empty((len(names), len(weights))), []
    for name, found in zip(names, multipliers, strict=True):
        values = table.columns[name].values
        values.take(frame.rows, out=found)
        totals.append(found.sum())
        if not np.isfinite(totals[-1]):
            cause = (
                f"The replicate weight {name} is missing in row {frame.rows[~np.isfinite(found)][0] + 1:,}."
            )
            raise FitError(cause, hint="A row that a replicate leaves out has a weight of 0.")
        if (values[weightless] > 0).any():
            cause = f"{name} gives a weight to rows whose {whole.name} is 0."
            raise FitError(cause, hint="Check that both are of one sample.")
        found /= weights
    if not 1 / _WHOLE < (ratio := np.mean(totals) / weights.sum()) < _WHOLE:
        cause = (
            f"The replicate weights add up to {ratio:.3g} times {whole.name}, so they are not whole weights."
        )
        raise FitError(cause, hint=f"If they are multipliers, multiply each by {whole.name} in the file.")
    scheme = Supplied(fit, multipliers, spec.replicate_weights)
    _refuse_wrong_type(scheme)
    return SharedResampling(fit, fit, scheme)


def _refuse_wrong_type(scheme: Supplied) -> None:
    """Under the right scale, each row's multipliers have a variance near 1."""
    sample = scheme.multipliers[:, :: len(scheme.multipliers[0]) // _ROWS_CHECKED + 1]
    variance = scheme.scale * np.square(sample - 1).sum(axis=0).mean()
    if scheme.options.scale is None and not 1 / _RIGHT_TYPE < variance < _RIGHT_TYPE:
        cause = (
            f"These replicate weights do not vary as those of type {scheme.options.type} do: "
            f"SDs would come out about {np.sqrt(variance):.2g} times the truth."
        )
        raise FitError(
            cause, hint=f"Check the survey's guide. If the type is right, give scale: {scheme.scale:.6g}."
        )


def finite_resampling(spec: Spec, fit: Fit, frame: Frame, table: Table) -> SharedResampling:
    assert frame.population is not None
    assert frame.strata is not None
    assert frame.stratum_sizes is not None
    sizes, sampled, unit = (
        frame.population,
        frame.stratum_sizes[frame.strata],
        "cluster" if spec.cluster else "row",
    )
    by_stratum = np.empty(len(frame.stratum_sizes))
    by_stratum[frame.strata] = sizes
    if (by_stratum[frame.strata] != sizes).any():
        cause = f"{spec.population} differs within {'a stratum' if spec.strata else 'the sample'}."
        raise FitError(
            cause, hint=f"It counts the population's {unit}s in each stratum, so set strata to match."
        )
    if (short := sizes < sampled).any():
        cause = f"{spec.population} is {sizes[short][0]:g} where {sampled[short][0]:,} {unit}s were sampled."
        raise FitError(cause, hint=f"It counts the population's {unit}s, and is not a share of them.")
    shares = sampled / sizes
    if spec.cluster:
        _refuse_subsampling(spec, shares, frame, table)
    plain = SharedResampling(fit, fit, Rescaled(fit), np.sqrt(1 - shares))
    return replace(plain, scheme=Rescaled(fit, plain.sampling.drawn_finite))


def _refuse_subsampling(spec: Spec, shares: Floats, frame: Frame, table: Table) -> None:
    """Only weights of N / n show that each cluster was taken whole."""
    column = Columns(table.profile).find(spec.weights or "")
    weights = table.columns[column.name].values[frame.rows] if column else np.zeros(len(shares))
    if ((shares > _SMALL_SHARE) & (np.abs(weights * shares - 1) > _SAME_WEIGHT)).any():
        cause = (
            f"Up to {shares.max():.0%} of the clusters were sampled. If their rows were sampled in turn, "
            "the correction for population would hide that noise."
        )
        hint = (
            f"Drop population, which errs wide. If each cluster is whole, give weights that equal "
            f"{spec.population} over the number of clusters sampled."
        )
        raise FitError(cause, hint=hint)
