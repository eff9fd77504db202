"""The rows' gradients in Cox's model, the ordinal one and the conditional logit."""

from typing import NamedTuple

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import fused_multiply_add, kernel, subroutine
from bootfit.stats.kernels.elementary import exp

_TINY = 1e-300


class RiskSets(NamedTuple):
    """Rows are in order of stratum and stop. A slot is a time with events, or the start of a stratum."""

    enters: Ints
    leaves: Ints
    """A row is at risk in the slots after the first of these, and up to the second."""
    late: Ints
    """These rows are not at risk from their stratum's start."""
    goes_on: Floats
    """It is 0 for a stratum's last row, and otherwise 1."""
    firsts: Ints
    """Each slot's first row that has not stopped."""
    died: Ints
    bounds: Ints
    """The rows with an event, and where each slot's lie among those."""


@kernel
def find_hazards(
    risks: Floats, weights: Floats, sets: RiskSets, running: Floats, hazards: Floats, logs: Floats | None
) -> None:
    """Find the cumulative hazard at each slot, by Efron's rule for ties, and what its own events are spared.

    `running` is room for a number a row. `logs` gets the weighted logs of the denominators.
    """
    cumulative, spared, total = hazards[0], hazards[1], 0.0
    goes_on, firsts, bounds, died = sets.goes_on, sets.firsts, sets.bounds, sets.died
    for i in range(len(risks) - 1, -1, -1):
        row = np.uint64(i)
        total = running[row] = fused_multiply_add(total, goes_on[row], risks[row])
    for slot in range(len(spared)):
        spared[slot] = 0.0
    if len(sets.late):
        for i in sets.late:
            spared[sets.enters[i]] += risks[i]
        for slot in range(len(spared) - 2, -1, -1):
            spared[slot] += spared[slot + 1] * (bounds[slot + 2] > bounds[slot + 1])
    for slot in range(len(spared)):
        first, last = np.uint64(bounds[slot]), np.uint64(bounds[slot + 1])
        at_risk = running[np.uint64(firsts[slot])] - spared[slot]
        if last == first + np.uint64(1) and logs is None:
            hazard, spared[slot] = weights[np.uint64(died[first])] / (at_risk + _TINY), 0.0
        else:
            hazard, spared[slot] = _tied(risks, weights, died[first:last], at_risk, logs)
        total = cumulative[slot] = total + hazard if last > first else 0.0


@subroutine
def _tied(
    risks: Floats, weights: Floats, died: Ints, total: float, logs: Floats | None
) -> tuple[float, float]:
    count, weight, risk, hazard, spared = 0, 0.0, 0.0, 0.0, 0.0
    for i in died:
        count, weight, risk = count + (weights[i] > 0), weight + weights[i], risk + risks[i]
    step = 1 / max(count, 1)
    for gone in range(count):
        left = total - gone * step * risk
        share = weight * step / left
        hazard, spared = hazard + share, spared + share * gone * step
        if logs is not None:
            logs[0] += weight * step * np.log(left)
    return hazard, spared


@kernel
def cox_gradients(
    predictors: Floats, weights: Floats, events: Floats, sets: RiskSets, room: Floats, hazards: Floats
) -> None:
    """Overwrite the predictors with the weighted martingale residuals."""
    cumulative, spared, enters, leaves = hazards[0], hazards[1], sets.enters, sets.leaves
    for k in range(len(predictors)):
        risks, own = predictors[k], weights[k]
        for i in range(len(risks)):
            risks[i] = own[i] * exp(risks[i])
        find_hazards(risks, own, sets, room, hazards, None)
        for i in range(len(risks)):
            room[i] = cumulative[np.uint64(leaves[i])] - events[i] * spared[np.uint64(leaves[i])]
        for i in sets.late:
            room[i] -= cumulative[enters[i]]
        for i in range(len(risks)):
            risks[i] = own[i] * events[i] - risks[i] * room[i]


@kernel
def ordinal_gradients(predictors: Floats, weights: Floats, bounds: Ints, odds: Floats, below: Floats) -> None:
    """Overwrite the predictors with their weighted gradients. A level's rows lie between two `bounds`.

    `odds` are exp(−threshold). `below` gets each row's weighted chance of a lower level than its own.
    """
    for k in range(len(predictors)):
        for level in range(len(bounds) - 1):
            first, last = bounds[level], bounds[level + 1]
            values, own, lows = predictors[k, first:last], weights[k, first:last], below[k, first:last]
            lower, upper = odds[k, level], odds[k, level + 1]
            for i in range(len(values)):
                ratio = exp(values[i])
                lows[i] = low = own[i] / (1 + ratio * lower)
                values[i] = low + own[i] / (1 + ratio * upper) - own[i]


@kernel
def set_gradients(predictors: Floats, weights: Floats, events: Floats, bounds: Ints, table: Floats) -> Floats:
    """Overwrite the predictors with their weighted gradients, and give the log likelihoods.

    Given a set's number of events, any rows could have been them. `table` sums the chances of those ways for
    independent trials, whose odds are scaled to expect about that many, so that no sum overflows.
    """
    logs, later = np.zeros(len(predictors)), np.empty(table.shape[1])
    for k in range(len(predictors)):
        for number in range(len(bounds) - 1):
            first, last = bounds[number], bounds[number + 1]
            chances, y, weight = predictors[k, first:last], events[first:last], weights[k, first]
            if weight > 0:
                logs[k] += weight * _one_set(chances, y, table, later)
            for i in range(len(chances)):
                chances[i] = weight * (y[i] - chances[i]) if weight > 0 else 0.0
    return logs


@subroutine
def _one_set(values: Floats, y: Floats, table: Floats, later: Floats) -> float:
    """Turn the predictors into each row's chance of being among the events."""
    size, count, cases, others = len(values), 0, 0.0, 0.0
    for i in range(size):
        count, cases, others = count + int(y[i]), cases + y[i] * values[i], others + (1 - y[i]) * values[i]
    shift = np.log(count / (size - count)) - (cases / count + others / (size - count)) / 2
    table[0, : count + 1], table[0, 0], own = 0.0, 1.0, 1.0
    log_own = 0.0
    for i in range(size):
        values[i] = odds = exp(values[i] + shift)
        miss = 1 / (1 + odds)
        own *= odds * miss if y[i] else miss
        if own < 1e-100:
            log_own, own = log_own + np.log(own), 1.0
        table[i + 1, 0] = table[i, 0] * miss
        for j in range(1, count + 1):
            table[i + 1, j] = (table[i, j] + odds * table[i, j - 1]) * miss
    later[: count + 1], later[0], total = 0.0, 1.0, table[size, count]
    for i in range(size - 1, -1, -1):
        odds, ways = values[i], 0.0
        miss = 1 / (1 + odds)
        for j in range(count):
            ways += table[i, j] * later[count - 1 - j]
        values[i] = odds * miss * ways / total
        for j in range(count, 0, -1):
            later[j] = (later[j] + odds * later[j - 1]) * miss
        later[0] *= miss
    return float(log_own + np.log(own / total))
