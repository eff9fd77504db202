"""How rows, clusters and series are simulated."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.simulation import Columns
from bootfit.arrays import Bools, Floats

Sampler = Callable[[Generator, int], Floats]
Simulator = Callable[[Generator], Columns]


def normal(random: Generator, n: int) -> Floats:
    return random.normal(size=n)


def lognormal(random: Generator, n: int) -> Floats:
    return random.lognormal(size=n)


def skewed(random: Generator, n: int) -> Floats:
    return np.asarray(lognormal(random, n) - np.exp(0.5))


def exponential(random: Generator, n: int) -> Floats:
    return random.exponential(size=n) - 1


def revenue(random: Generator, n: int) -> Floats:
    return (random.random(n) < 0.1) * random.lognormal(0, 1.2, n)


def pareto(random: Generator, n: int) -> Floats:
    return random.pareto(1.5, n)


def rare(random: Generator, n: int) -> Floats:
    return (random.random(n) < 0.08).astype(float)


def heavy(random: Generator, n: int) -> Floats:
    return random.standard_t(3, n)


def uniform(random: Generator, n: int) -> Floats:
    return random.uniform(1, 10, n)


def trend(_: Generator, n: int) -> Floats:
    return np.arange(n) / n


def group(size: int) -> Sampler:
    return lambda _, n: (np.arange(n) < size).astype(float)


def autoregression(*coefficients: float) -> Sampler:
    return lambda random, n: lfilter([1], [1, *-np.array(coefficients)], normal(random, n + 200))[200:]


def rows(
    n: int, x: Sampler = normal, errors: Sampler = normal, spread: Callable[[Floats], Floats] = np.ones_like
) -> Simulator:
    def simulate(random: Generator) -> Columns:
        values = x(random, n)
        return {"x": values, "y": errors(random, n) * spread(values), "t": np.arange(n, dtype=float)}

    return simulate


def several(n: int, others: int, x: Sampler = normal, growth: float = 0.0) -> Simulator:
    """Correlated predictors, with slopes 0 for x and 1 for the rest."""

    def simulate(random: Generator) -> Columns:
        values = x(random, n)
        rest = {f"z{j}": 0.5 * values + x(random, n) for j in range(others)}
        return {"x": values, **rest, "y": sum(rest.values()) + normal(random, n) * np.abs(values) ** growth}

    return simulate


def clusters(sizes: list[int], treated: int | None = None) -> Simulator:
    """Half the variance of the errors, and of a continuous x, is shared within a cluster."""

    def simulate(random: Generator) -> Columns:
        g = np.repeat(np.arange(len(sizes)), sizes)
        x, y = (normal(random, len(sizes))[g] + normal(random, len(g)) for _ in range(2))
        x = x if treated is None else (random.permutation(len(sizes)) < treated)[g].astype(float)
        return {"x": x, "y": y, "g": g.astype(float)}

    return simulate


def differences(states: int, treated: int, years: int) -> Simulator:
    def simulate(random: Generator) -> Columns:
        g, t = (each.astype(float) for each in np.divmod(np.arange(states * years), years))
        errors = np.concatenate([autoregression(0.7)(random, years) for _ in range(states)])
        return {"x": (g < treated) * (t >= years / 2) * 1.0, "y": errors + np.sin(g) + t, "g": g, "t": t}

    return simulate


def two_slopes(n: int) -> Simulator:
    """Slopes 1 for x and 2 for z."""

    def simulate(random: Generator) -> Columns:
        x, z = normal(random, n), normal(random, n)
        return {"x": x, "z": z, "y": x + 2 * z + 2 * normal(random, n)}

    return simulate


def parabola(random: Generator) -> Columns:
    x = uniform(random, 60)
    return {"x": x, "y": -0.2 * (x - 7) ** 2 + 1.5 * normal(random, 60)}


def lagged(persistence: float, n: int = 100, lost: float = 0.0) -> Simulator:
    """A series that depends on its last value, with a share of its rows lost."""

    def simulate(random: Generator) -> Columns:
        columns = {"y": autoregression(persistence)(random, n), "t": np.arange(n, dtype=float)}
        return thinned(columns, random.random(n) >= lost)

    return simulate


def thinned(columns: Columns, kept: Bools) -> Columns:
    return {name: values[kept] for name, values in columns.items()}


def events(n: int, x: Sampler = normal, base: float = 0.0) -> Simulator:
    """Log odds of `base`, plus 1 for each unit of x."""

    def simulate(random: Generator) -> Columns:
        values = x(random, n)
        return {"x": values, "y": (random.random(n) < expit(base + values)).astype(float)}

    return simulate


def clustered_events(count: int, size: int, treated: int | None = None) -> Simulator:
    def simulate(random: Generator) -> Columns:
        columns = clusters([size] * count, treated)(random)
        return columns | {"y": (columns["y"] + 2 * normal(random, count * size) > 0.5).astype(float)}

    return simulate


def itself(x: Floats) -> Floats:
    return x


def skewed_clusters(count: int, treated: int, effects: Sampler, errors: Sampler) -> Simulator:
    """Clusters of 1 to 9 rows, treated whole."""

    def simulate(random: Generator) -> Columns:
        g = np.repeat(np.arange(count), random.integers(1, 10, count))
        y = effects(random, count)[g] + errors(random, len(g))
        return {"x": (g < treated) * 1.0, "y": y, "g": g.astype(float)}

    return simulate


def skewed_changes(count: int, treated: int) -> Simulator:
    """Clusters seen before and after, whose changes are skewed."""

    def simulate(random: Generator) -> Columns:
        g, t = np.divmod(np.arange(2 * count), 2)
        y = normal(random, count)[g] + t * skewed(random, count)[g]
        return {"x": (g < treated) * t * 1.0, "y": y, "g": g * 1.0, "t": t * 1.0, "arm": (g < treated) * 1.0}

    return simulate


def many_terms(n: int, others: int) -> Simulator:
    """Log odds of 1 for each unit of x, and 0.2 for each of the rest."""

    def simulate(random: Generator) -> Columns:
        x, rest = normal(random, n), {f"z{j}": normal(random, n) for j in range(others)}
        return {"x": x, **rest, "y": (random.random(n) < expit(x + 0.2 * sum(rest.values()))) * 1.0}

    return simulate


def small_groups(count: int, size: int) -> Simulator:
    def simulate(random: Generator) -> Columns:
        g, effects = np.repeat(np.arange(count), size), normal(random, count)
        x, y = (effects[g] + normal(random, len(g)) for _ in range(2))
        return {"x": x, "y": y, "g": g.astype(float)}

    return simulate


def with_arms(simulate: Simulator, shares: list[float], by_cluster: bool = False) -> Simulator:
    """Adds a factor `arm` that has no effect."""

    def with_factor(random: Generator) -> Columns:
        columns = simulate(random)
        unit = columns["g"].astype(int) if by_cluster else np.arange(len(columns["y"]))
        arms = np.searchsorted(
            np.cumsum(shares), (random.permutation(unit.max() + 1) + 0.5) / (unit.max() + 1)
        )
        return columns | {"arm": arms[unit].astype(float)}

    return with_factor


def panel(firms: int, years: int, lost: float = 0.0) -> Simulator:
    """y follows last year's x with a slope of 1, and x and the errors each persist within a firm."""

    def simulate(random: Generator) -> Columns:
        x, errors = (
            normal(random, firms)[:, None] + normal(random, firms * (years + 1)).reshape(firms, -1)
            for _ in range(2)
        )
        g, t = (each.astype(float) for each in np.divmod(np.arange(firms * years), years))
        columns = {"x": x[:, 1:].ravel(), "y": (x[:, :-1] + errors[:, 1:]).ravel(), "g": g, "t": t}
        return thinned(columns, random.random(len(g)) >= lost)

    return simulate


def dynamic_panel(firms: int, years: int, persistence: float = 0.5, settled: bool = True) -> Simulator:
    """Unless they have settled, the series start at 0 and not at their means."""

    def simulate(random: Generator) -> Columns:
        g, t = (each.astype(float) for each in np.divmod(np.arange(firms * years), years))
        shocks = random.normal(size=(firms, 1)) + random.normal(size=(firms, years + 200 * settled))
        return {"y": lfilter([1], [1, -persistence], shocks)[:, -years:].ravel(), "g": g, "t": t}

    return simulate
