"""Which rows a cross-validation trains on, and which it scores."""

from collections.abc import Iterator

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.kernels.picks import shuffle
from bootfit.stats.kernels.streams import Words
from bootfit.stats.study import Study

FOLDS = 10
_REPEATS = 10


def repeats(study: Study) -> int:
    """One series has only one way to go forward."""
    return 1 if times(study) is not None and not study.sampling.clustered else _REPEATS


def splits(study: Study, repeat: int, stream: Words) -> Iterator[tuple[Bools, Bools]]:
    """The rows to train on and to score.

    Clusters stay whole, and training never reaches a scored row's time.
    """
    if (time := times(study)) is None:
        fold = _random_folds(study, stream)
        yield from ((fold != number, fold == number) for number in np.unique(fold))
        return
    period, fold = _periods(time, study.fit.rank), _random_folds(study, stream)
    for number in np.unique(period)[1:]:
        scored = period == number
        if study.sampling.clustered:
            held = fold == (number + repeat) % (fold.max() + 1)
            yield (period < number) & ~held, scored & held
        else:
            yield period < number, scored


def _random_folds(study: Study, stream: Words) -> Floats:
    """Units are shuffled within strata and then dealt round, so that each fold gets its share of each."""
    units = study.sampling
    dealt = (np.arange(units.count) % FOLDS).astype(float)[None]
    shuffle(stream.copy(), np.empty(0, np.int64), units.stratum_bounds, dealt)
    return units.spread(dealt[0])


def _periods(time: Ints, rank: int) -> Ints:
    """0 for the first third or more, which only trains, then ten periods. Rows of one time stay together."""
    first = max(len(time) // 3, min(2 * rank, len(time) - 1))
    cuts = time[np.linspace(first, len(time), FOLDS + 1)[:-1].astype(int)]
    return np.searchsorted(cuts, time, side="right")


def times(study: Study) -> Ints | None:
    """Each row's rank in time. A series with no `order_by` is in the file's order."""
    design = study.design
    if design.time is None and (study.is_a_series or (design.model.lags and design.series is None)):
        return design.rows
    return design.time
