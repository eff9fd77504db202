"""A job's design, fit and scheme: all that its steps share, and that can be rebuilt from the spec."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, lies_within
from bootfit.errors import FitError
from bootfit.formula import Design, build, condition, largest_first, panels
from bootfit.settings import Limits
from bootfit.spec import Spec, WildWeights
from bootfit.stats.absorbed import fit_absorbed
from bootfit.stats.adjustment import Adjustment, jackknife_adjustments
from bootfit.stats.autoregressive import Autoregressive
from bootfit.stats.cached import cached
from bootfit.stats.combinations import ORDERED, scheme_for
from bootfit.stats.deletion import Deletion
from bootfit.stats.fit import ORTHOGONAL, Fit, fit_linear
from bootfit.stats.groups import SmallGroups
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.kernels.streams import Words, stream_key
from bootfit.stats.logistic import fit_logistic
from bootfit.stats.nesting import Nested
from bootfit.stats.quantities import Quantities
from bootfit.stats.robust import robust_covariance
from bootfit.stats.sample import Sample
from bootfit.stats.schemes.block import Block, block_length
from bootfit.stats.schemes.errors import Residual, Wild
from bootfit.stats.schemes.reweighting import Bayesian, Pairs, Rescaled, Reweighting
from bootfit.stats.schemes.scheme import Scheme
from bootfit.stats.schemes.sieve import Sieve
from bootfit.stats.skew import ClusterSkew, Skew
from bootfit.stats.spread import Spread
from bootfit.stats.strata import Strata
from bootfit.tables import Table

FEW_CLUSTERS = 12
_SHORTEST_SERIES = 8
_CLEARLY_UNEVEN = 9.0


@dataclass(frozen=True)
class Study:
    spec: Spec
    design: Design
    fit: Fit
    quantities: Quantities
    limits: Limits
    smaller: Nested | None
    holdout: Bools | None
    small_groups: SmallGroups | None

    @classmethod
    def of(cls, spec: Spec, table: Table, limits: Limits) -> "Study":
        design = build(spec, table, limits)
        fit = _fit_design(spec, design)
        smaller = holdout = None
        if spec.compare:
            within = build(spec.model_copy(update={"formula": spec.compare}), table, limits, like=design)
            smaller = Nested.within(fit, within, _fit_design(spec, within))
        if spec.holdout:
            holdout = condition(spec.holdout, table, limits)[design.rows]
            if holdout.all() or not holdout.any():
                cause = f"{'Every' if holdout.any() else 'No'} row that is used meets the holdout condition."
                raise FitError(cause, hint="It must leave some rows to fit, and some to score.")
        groups, quantities = SmallGroups.of(design, fit), Quantities.of(spec, design, fit, smaller, limits)
        spec = spec.model_copy(update={"scheme": scheme_for(spec, groups)})
        return cls(spec, design, fit, quantities, limits, smaller, holdout, groups)

    @property
    def logistic(self) -> bool:
        return self.spec.model == "logistic"

    @property
    def ordered(self) -> bool:
        return self.spec.scheme in ORDERED

    @property
    def clustered(self) -> bool:
        return self.design.cluster is not None

    @property
    def is_a_mean(self) -> bool:
        return self.design.intercept and self.fit.rank == 1 and not self.logistic

    @property
    def pools_residuals(self) -> bool:
        """Whether one row's or cluster's residual can stand in for another's."""
        return not (self.ordered or self.logistic)

    @property
    def likelihood_holds(self) -> bool:
        """Whether each row is one independent trial, so that the model's own variance is right."""
        return self.logistic and not self.clustered and self.design.weights is None and not self.strata

    @property
    def draws_groups(self) -> bool:
        return self.spec.scheme == "rescaled" and bool(self.small_groups and self.small_groups.drawn_whole)

    @property
    def splits_groups(self) -> bool:
        """Whether resamples break up small groups that have their own effects, which distorts the SD."""
        return bool(self.small_groups) and isinstance(self.scheme, Reweighting) and not self.draws_groups

    @cached
    def informative_units(self) -> int:
        """Leaves out those that the model fits exactly whatever they hold, such as a level's only row."""
        return int(np.count_nonzero(self.fit.units.total((1 - self.fit.leverage > LOST).astype(float))))

    @cached
    def time(self) -> Ints | None:
        """Each row's rank in time. A series with no `order_by` is in the file's order."""
        design = self.design
        if design.time is None and (self.ordered or (design.model.lags and design.series is None)):
            return design.rows
        return design.time

    @cached
    def strata(self) -> Strata | None:
        return Strata.of(self.fit)

    @cached
    def autoregressive(self) -> Autoregressive | None:
        one_series = self.pools_residuals and self.design.series is None
        return Autoregressive.of(self.design, self.fit) if one_series else None

    @property
    def wild_weights(self) -> WildWeights:
        few = self.clustered and self.informative_units < FEW_CLUSTERS
        return self.spec.wild_weights or ("webb" if few else "rademacher")

    @cached
    def block_length(self) -> float:
        return self.spec.block_length or float(
            round(block_length(self.fit.residuals, self.spec.block_type or "stationary"))
        )

    @cached
    def scheme(self) -> Scheme:
        return self.scheme_on(self.fit)

    def scheme_on(self, fit: Fit) -> Scheme:
        if self.small_groups and self.draws_groups:
            fit = self.small_groups.as_units(fit)
        if self.spec.scheme == "wild":
            return Wild(fit, self.wild_weights)
        if self.spec.scheme == "block":
            return Block(fit, self.spec.block_type or "stationary", self.block_length)
        plain: dict[str, type[Scheme]] = {
            "pairs": Pairs,
            "rescaled": Rescaled,
            "bayesian": Bayesian,
            "residual": Residual,
            "sieve": Sieve,
        }
        return plain[self.spec.scheme or "pairs"](fit)

    @cached
    def deletion(self) -> Deletion:
        return Deletion.of(self.fit)

    @cached
    def rests_on_one(self) -> Bools:
        drawn = Deletion.of(self.scheme.fit) if self.draws_groups else self.deletion
        return drawn.rests_on_one(self.quantities.loadings)

    @cached
    def inferable(self) -> Bools:
        """Which quantities resampling can say anything about."""
        lengths = np.linalg.norm(self.quantities.loadings, axis=1)
        return np.asarray(np.isfinite(self.quantities.estimates + lengths) & ~self.rests_on_one)

    @cached
    def adjustments(self) -> list[Adjustment]:
        found = iter(jackknife_adjustments(self.fit, self.deletion, self.quantities.loadings[self.inferable]))
        return [next(found) if known else Adjustment(np.nan, np.nan) for known in self.inferable]

    def changes(self, index: int) -> Floats:
        """The jackknife's, whose squares add up to its variance. A function's are those of its tangent."""
        return self.adjustments[index].centred(self.deletion.changes(self.quantities.loadings[index]))

    def robust_covariance(self, indices: Sequence[int]) -> Floats:
        """Centred within strata, if the jackknife of all these quantities is."""
        centred = self.strata and all(self.adjustments[index].strata for index in indices)
        return self._stratified_covariance if centred else self.plain_covariance

    @cached
    def robust_errors(self) -> Floats:
        centred = np.array([each.strata is not None for each in self.adjustments])
        errors = np.full(len(centred), np.nan)
        for alike in (np.flatnonzero(each) for each in (centred, ~centred) if each.any()):
            errors[alike] = self._errors(self.robust_covariance(alike.tolist()))[alike]
        return errors

    @cached
    def plain_covariance(self) -> Floats:
        return robust_covariance(self.fit)

    @cached
    def _stratified_covariance(self) -> Floats:
        return robust_covariance(self.fit, self.strata)

    def shows_no_noise(self, index: int) -> bool:
        """Whether the rows that decide a quantity are fitted exactly, though others are not."""
        loadings = self.quantities.loadings[index]
        classical = self.fit.sigma * np.linalg.norm(loadings)
        # The robust error is the root of a rounded variance, so it can only raise the suspicion.
        if not self.robust_errors[index] < 1e-6 * classical:
            return False
        return bool(np.linalg.norm(self.changes(index)) < 1e-11 * classical)

    @cached
    def scheme_errors(self) -> Floats:
        """The standard errors that the scheme's studentized replicates mimic."""
        return self._errors(self.scheme.covariance)

    @cached
    def skew(self) -> Skew | ClusterSkew:
        return ClusterSkew.of(self.fit) if self.clustered else Skew.of(self.fit)

    def distortion(self, index: int) -> float:
        """The skewness that the errors pass on to a quantity, where they are clearly skewed."""
        return float(self._distortions[index])

    @cached
    def _distortions(self) -> Floats:
        found, loadings = np.zeros(len(self.inferable)), self.quantities.loadings
        for index in np.flatnonzero(self.inferable & loadings.any(axis=1) & self.pools_residuals):
            found[index] = self.skew.distortion(loadings[index])
        return found

    def involves_level(self, indices: Sequence[int]) -> bool:
        """Whether some of these quantities would move if a constant were added to the response."""
        roots, loadings = self.fit.sample.root_weights, self.quantities.loadings[indices]
        bound = ORTHOGONAL * np.linalg.norm(roots) * np.linalg.norm(loadings, axis=1)
        return bool((np.abs(loadings @ (roots @ self.fit.q)) > bound).any())

    def multiple_of_lag(self, index: int) -> float:
        """Of the one lag of the response, if a quantity moves with that coefficient alone. Otherwise 0."""
        contrast, series = self.quantities.linear.contrasts[index], self.autoregressive
        return float(contrast[series.column]) if series and np.count_nonzero(contrast) == 1 else 0.0

    @cached
    def clear_spread(self) -> Spread:
        """Even, unless the residuals clearly say otherwise."""
        return Spread.of(self.fit, np.inf if self.logistic else _CLEARLY_UNEVEN)

    def key(self, stream: str) -> Words:
        return stream_key(self.spec.seed or 0, stream)

    def _errors(self, covariance: Floats) -> Floats:
        loadings = self.quantities.loadings
        variances = np.einsum("tr,tr->t", loadings @ covariance, loadings)
        return np.where(self.inferable, np.sqrt(np.maximum(variances, 0)), np.nan)


def _fit_design(spec: Spec, design: Design) -> Fit:
    _refuse_crossing_clusters(spec, design)
    roles = (design.offset, design.weights, design.cluster, design.strata, largest_first(design.absorbed))
    sample = Sample(design.matrix(), design.response, *roles, design.stratum_sizes)
    if spec.model == "logistic":
        _refuse_other_outcomes(design)
        fit: Fit = fit_logistic(sample, design.names)
    else:
        fit = fit_absorbed(sample) if design.absorbed else fit_linear(sample)
    _refuse_too_little_data(spec, design, fit)
    return fit


def _refuse_crossing_clusters(spec: Spec, design: Design) -> None:
    if design.cluster is None or design.strata is None or lies_within(design.cluster, design.strata):
        return
    hint = (
        f"If its labels start again in each stratum, as in most surveys, "
        f'set cluster: "{spec.strata}^{spec.cluster}". '
        "If the clusters really cross the strata, drop strata."
    )
    raise FitError(f"A cluster of {spec.cluster} has rows in several strata.", hint=hint)


def _refuse_other_outcomes(design: Design) -> None:
    y, name = design.response, design.response_name
    if (other := (y != 0) & (y != 1)).any():
        cause = (
            "A logistic model needs a response of 0 and 1, "
            f"but {name} is {y[other][0]:g} in row {design.rows[other][0] + 1}."
        )
        raise FitError(cause, hint=f"Name the event, as in I({name} > 0). For grouped data, use counts.")
    if y.min() == y.max():
        raise FitError(
            f"{name} is the same in every row that is used.", hint="A logistic model needs both outcomes."
        )


def _refuse_too_little_data(spec: Spec, design: Design, fit: Fit) -> None:
    rows = len(design.rows)
    if design.absorbed and not (len(fit.kept) and fit.df_residual):
        panels.refuse_continuous(design)
    if design.absorbed and not len(fit.kept):
        raise FitError(
            "No term varies within the absorbed levels.", hint="Add one that does, or absorb less."
        )
    if not fit.rank:
        raise FitError(
            "Every column of the model is zero on the rows used.", hint="Add an intercept or a term."
        )
    if not fit.df_residual:
        cause = f"The model has {max(len(design.names), fit.parameters):,} coefficients for {rows:,} rows"
        raise FitError(
            f"{cause}, which leaves no residual degrees of freedom.", hint="Drop terms or add rows."
        )
    if fit.units.count < 2 and spec.panel and spec.cluster == spec.panel:
        scheme = "sieve" if spec.model == "linear" and not design.model.response_lags else "block"
        raise FitError(
            f"Only one series of {spec.panel} is used.", hint=f"To resample within it, set scheme: {scheme}."
        )
    if fit.units.count < 2:
        raise FitError(
            "All rows are in one cluster.", hint="Name a column with more groups, or drop cluster."
        )
    if design.stratum_sizes is not None and design.stratum_sizes.max() == 1:
        cause = "Every stratum has a single row or cluster, so every resample would be the data itself."
        raise FitError(cause, hint="Name a column with fewer groups, or drop strata.")
    if spec.scheme in ORDERED and rows < _SHORTEST_SERIES:
        cause = f"{rows} rows are too few to show how a series depends on its past."
        raise FitError(
            cause, hint=f"The {spec.scheme} scheme needs {_SHORTEST_SERIES}; scheme: pairs ignores the order."
        )
    if (spec.block_length or 0) >= rows:
        cause = f"A block_length of {spec.block_length:g} leaves nothing to resample in {rows:,} rows."
        raise FitError(cause, hint="Leave it out to have it chosen from the data.")
