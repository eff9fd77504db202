"""The default intervals as docs/methods.md defines them, by refits and whole matrices."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

Z = stats.norm.ppf(0.975)


def t(df):
    return stats.t.ppf(0.975, df)


def skewness(values):
    return np.sum(values**3) / np.sum(values**2) ** 1.5


def observed_df(changes, count=None):
    count = count or len(changes)
    return np.clip(2 / (np.sum(changes**4) / np.sum(changes**2) ** 2 - 1 / count), 2, count - 1)


def spread(replicates):
    wild = stats.kurtosis(replicates, fisher=False) > 19
    return stats.iqr(replicates, scale="normal") if wild else replicates.std(ddof=1)


def stretched(estimate, replicates, left_out, smooth=True):
    units, changes = len(left_out), left_out - left_out.mean()
    count = np.sum(~np.isclose(left_out, estimate, rtol=1e-9, atol=0))
    error, sd = np.sqrt((1 - 1 / count) * np.sum(changes**2)), spread(replicates)
    ratio = np.clip(error / sd, 1, 2) if smooth else np.sqrt(units / (units - 1))
    tied = np.isclose(replicates, estimate, rtol=1e-9, atol=0)
    shift = stats.norm.ppf(np.mean((replicates < estimate) & ~tied) + tied.mean() / 2)
    scores = shift + np.array([-Z, Z])
    corrected = stats.norm.cdf(shift + scores / (1 + skewness(changes) / 6 * scores))
    held = np.quantile(replicates, [0.025, 0.975, *corrected])
    multiplier = ratio * t(observed_df(changes, count))
    ends = [estimate + (end - estimate) * multiplier / Z for end in held]
    bias = replicates.mean() - estimate
    if abs(bias) > replicates.std(ddof=1) / 4:
        ends += [estimate - bias - multiplier * sd, estimate - bias + multiplier * sd]
    return min(ends), max(ends)


@dataclass
class Coefficient:
    """That of a column of x. Clusters must be of one size, and have one value of x."""

    x: np.ndarray
    y: np.ndarray
    column: int
    units: np.ndarray

    def __post_init__(self):
        x, y, column = self.x, self.y, self.column
        pull = np.linalg.pinv(x)[column]
        without = [
            np.linalg.pinv(x * (self.units != unit)[:, None])[column] for unit in np.unique(self.units)
        ]
        linear = np.array(without) - pull
        form = linear.T @ linear
        self.estimate, self.changes = pull @ y, linear @ y
        self.df = np.trace(form) ** 2 / np.trace(form @ form)
        self.error = np.linalg.norm(self.changes) / np.sqrt(np.trace(form) / (pull @ pull))
        self.clustered = len(without) < len(y)
        leverage = np.diag(x @ np.linalg.pinv(x))
        self.sizes = np.bincount(self.units, pull) if self.clustered else pull / np.sqrt(1 - leverage)
        self.errors = -self.changes / self.sizes
        self.errors -= self.errors.mean()

    def pooled_skewness(self):
        count, found = len(self.errors), stats.skew(self.errors)
        unclear = abs(found) <= 1.5 * np.sqrt(6 / count) or (self.clustered and count < 12)
        return 0.0 if unclear else found * skewness(self.sizes)

    def stretch(self):
        if abs(self.pooled_skewness()) <= 0.1:
            return 1.0
        pooled = np.sqrt(np.sum(self.sizes**2) * self.errors.var() / np.sum(self.changes**2))
        errors = self.errors * np.sign(stats.skew(self.errors))
        deciding = self.sizes * skewness(self.sizes) > 0
        squares = self.sizes[deciding] ** 2
        count = squares.sum() ** 2 / np.sum(squares**2)
        order = np.argsort(errors[deciding])
        reached = np.cumsum(squares[order]) >= (1 - 0.5 / count) * squares.sum()
        largest = max(errors[deciding][order][reached][0], 0)
        usual = np.quantile(errors, max(1 - 5 / count, 0.5))
        return max(1.0, pooled * (largest / usual if largest < usual else 1))

    def recommended(self):
        concentrated = observed_df(self.changes) < min(self.df / 2, 30)
        return "envelope" if abs(self.pooled_skewness()) > 0.1 or concentrated else "jackknife"

    def jackknife(self):
        return self.estimate - t(self.df) * self.error, self.estimate + t(self.df) * self.error

    def envelope(self):
        plain, ends = t(min(self.df, observed_df(self.changes))), []
        for side in (-1, 1):
            own, pooled = -1.5 * skewness(self.changes), 0.8 * self.pooled_skewness() * self.stretch()
            shift = Z**2 * max(0, side * own, side * pooled) / 2
            ends.append(self.estimate + side * self.error * max(plain, shift + np.hypot(t(self.df), shift)))
        return tuple(ends)


def cosine_interval(values):
    """For the mean of a series."""
    rows, count = len(values), int(0.4 * len(values) ** (2 / 3))
    waves = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, count + 1), np.arange(rows) + 0.5) / rows)
    margin = t(count) * np.sqrt(np.mean((waves @ values / rows) ** 2))
    return values.mean() - margin, values.mean() + margin
