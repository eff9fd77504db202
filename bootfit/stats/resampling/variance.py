"""From an estimate's changes as each unit is left out to its variance, under each kind of sampling design."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.stats.resampling.series import cosines
from bootfit.stats.resampling.strata import Strata

_FEWEST_OBSERVED_DF = 2
_LEAST_LEFT = 0.5
"""Of a variance, after centring within strata. Any less, and the model has already taken the strata out."""
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Traces:
    """What a design alone says of a variance estimate V = ε′Lε, if its errors ε are independent and alike.

    After Hansen (2022), "Jackknife standard errors for clustered regression".
    """

    diagonal: Floats
    off_diagonal: float
    """The sum of the squares of L's other entries."""
    truth: float
    """The variance that V estimates."""
    overlaps: Floats | None = None
    """For each stratum, what centring adds to tr L, before it is divided by the stratum's size less 1."""

    @classmethod
    def of_sum(cls, parts: Sequence[Self]) -> Self:
        """For estimates on separate rows. Exact if they share no cluster, or share all of them evenly."""
        if len(parts) == 1:
            return parts[0]
        crossed = sum(
            np.sqrt(max(first.off_diagonal * second.off_diagonal, 0))
            * _cosine(first.diagonal, second.diagonal) ** 2
            for first, second in combinations(parts, 2)
        )
        overlaps = [part.overlaps for part in parts if part.overlaps is not None]
        return cls(
            np.sum([part.diagonal for part in parts], axis=0),
            sum(part.off_diagonal for part in parts) + 2 * crossed,
            sum(part.truth for part in parts),
            np.sum(overlaps, axis=0) if overlaps else None,
        )

    @property
    def trace(self) -> float:
        return float(self.diagonal.sum())

    @property
    def df(self) -> float:
        """K = (tr L)² / tr L²."""
        return float(np.divide(self.trace**2, self.diagonal @ self.diagonal + self.off_diagonal))


@dataclass(frozen=True)
class Variance:
    components: Callable[[Floats], Floats]
    """Turns changes into values whose squares add up to the variance, and whose products to covariances."""
    error: float
    df: float
    """From the traces if there are any, and otherwise `observed_df`."""
    observed_df: float
    """From the kurtosis of the components: few if a few of them make most of the variance."""
    skewness: float
    """Of the estimate, as the components show it."""
    within_strata: bool = False
    one_way: tuple[float, ...] = ()
    """With two-way clusters: the variances by each way, and by the cells."""

    @classmethod
    def of(cls, components: Callable[[Floats], Floats], changes: Floats, df: float | None = None) -> Self:
        values, count = components(changes), moving_units(np.nan_to_num(changes))
        squares = values * values
        total = squares.sum()
        if not total > 0:
            return cls(components, 0.0, df or max(count - 1, 1), max(count - 1, 1), 0.0)
        excess = max(squares @ squares / total**2 - 1 / count, 1 / count**2)
        observed = min(max(2 / excess, _FEWEST_OBSERVED_DF), max(count - 1, 1))
        return cls(components, float(np.sqrt(total)), df or observed, observed, -skewness_of_sum(values))

    def as_observed(self) -> Self:
        """With the fewer of the design's degrees of freedom and those that the components show."""
        return replace(self, df=min(self.df, self.observed_df))

    def margin(self, level: float) -> float:
        return float(-special.stdtrit(self.df, (1 - level) / 2) * self.error)


UNKNOWN = Variance(np.asarray, np.nan, np.nan, np.nan, 0.0)


def of_independent_units(changes: Floats, strata: Strata | None, traces: Traces | None) -> Variance:
    if traces is None:
        return _plain_jackknife(changes, strata)
    if strata and (centred := _centred_traces(traces, strata)):
        trace, df = centred
        factor = np.sqrt(traces.truth / trace)
        found = Variance.of(lambda values: strata.centred(values) * factor, changes, df)
        return replace(found, within_strata=True)
    factor = np.sqrt(np.divide(traces.truth, traces.trace))
    return Variance.of(lambda values: values * factor, changes, traces.df)


def _plain_jackknife(changes: Floats, strata: Strata | None) -> Variance:
    factor = np.sqrt(1 - 1 / max(moving_units(changes), 2))
    if not strata:
        return Variance.of(lambda values: (values - values.mean()) * factor, changes)
    found = Variance.of(strata.centred, changes)
    df = max(min(found.df, strata.df_among(changes != 0)), 1)
    return replace(found, df=df, observed_df=df, within_strata=True)


def _centred_traces(traces: Traces, strata: Strata) -> tuple[float, float] | None:
    """tr L, which is exact, and K, which takes the units as independent.

    Where the model gives a stratum of two its own effect, both units' changes are the same and centring would
    leave nothing. It is then not done.
    """
    assert traces.overlaps is not None
    trace, diagonal = traces.trace + strata.pair_weights @ traces.overlaps, traces.diagonal
    if not trace > _LEAST_LEFT * traces.trace:
        return None
    pairs = np.bincount(strata.codes, diagonal) ** 2 - np.bincount(strata.codes, diagonal**2)
    df = 1 / (1 / traces.df + strata.pair_weights**2 @ pairs / traces.trace**2)
    most = strata.df_among(diagonal > _NEGLIGIBLE * diagonal.max())
    return float(trace), max(min(float(df), most), 1.0)


def of_series(changes: Floats, traces: Traces | None) -> Variance:
    """The equal-weighted cosine estimate (Lazarus, Lewis, Stock and Watson, 2018)."""
    factor = np.sqrt(traces.truth / traces.trace) if traces else 1.0
    found = Variance.of(lambda values: cosines(values) * factor, changes)
    df = traces.df if traces else len(cosines(changes))
    return replace(found, df=df, observed_df=df, skewness=-skewness_of_sum(changes - changes.mean()))


def of_two_way(
    first: Variance, second: Variance, cells: Variance, sizes: Sequence[int], changes: Floats
) -> Variance:
    """The largest of each way's variance and their sum less the cells' (MacKinnon, Nielsen and Webb, 2024).

    The degrees of freedom are Satterthwaite's.
    """
    one, other, both = first.error**2, second.error**2, cells.error**2
    variance = max(one, other, one + other - both)
    if not variance > 0:
        return replace(first, components=lambda values: values[: sizes[0] + sizes[1]])
    factor = np.sqrt(variance / (one + other))

    def components(values: Floats) -> Floats:
        by_first, by_second, _ = np.split(values, np.cumsum(sizes[:2]))
        return np.asarray(np.concatenate([first.components(by_first), second.components(by_second)]) * factor)

    df = max(variance**2 / (one**2 / first.df + other**2 / second.df), min(first.df, second.df))
    found = Variance.of(components, changes, df)
    return replace(found, observed_df=df, one_way=(one, other, both))


def moving_units(changes: Floats) -> int:
    """How many change the estimate by more than rounding. All of them, if none does."""
    sizes = np.abs(changes)
    return int(np.count_nonzero(sizes > _NEGLIGIBLE * sizes.max())) or len(changes)


def skewness_of_sum(values: Floats) -> float:
    """That of a sum of independent errors with these weights, for errors of skewness 1."""
    squares = values * values
    return float(np.nan_to_num(squares @ values / squares.sum() ** 1.5))


def deciding_units(weights: Floats) -> float:
    """How many equal weights would leave a variance as uncertain."""
    squares = weights * weights
    return float(squares.sum() ** 2 / (squares @ squares))


def joint_df(variances: Sequence[Variance]) -> float:
    """Of the covariance of several directions at right angles (Pustejovsky and Tipton, 2018)."""
    count, roots = len(variances), np.array([variance.df for variance in variances]) ** -0.5
    return float(count * (count + 1) / (roots @ roots + roots.sum() ** 2))


def hotelling(statistic: Floats | float, count: int, df: float) -> Floats:
    """The p-value of Wald's statistic for `count` hypotheses, as Hotelling's T²."""
    df = max(df, count)
    return np.asarray(special.fdtrc(count, df - count + 1, statistic * (df - count + 1) / (df * count)))


def _cosine(first: Floats, second: Floats) -> float:
    return float(np.nan_to_num(first @ second / np.linalg.norm(first) / np.linalg.norm(second)))
