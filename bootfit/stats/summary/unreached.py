"""What is said of a median survival that the data, or some resamples, do not reach."""

from collections.abc import Iterator

import numpy as np

from bootfit.contract.results import Note
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.draws import Draws


def in_data(quantity: Quantity) -> str | None:
    """Why it has no value, if that is the reason."""
    if any(source.statistic.infinite_when and np.isnan(source.estimate) for source in quantity.inputs):
        return f"{quantity.infinite_when}, so its median is not reached. Ask for survival() or rmst() instead"
    return None


def in_resamples(quantity: Quantity, draws: Draws) -> Iterator[Note]:
    if count := np.isinf(draws.values).sum():
        message = (
            f"In {count:,} of {len(draws.values):,} resamples {quantity.infinite_when}, so {quantity.name} "
            f"is infinite. They count in its interval, and leave it no SD or bias."
        )
        yield Note(code="median_not_reached", message=message, term=quantity.name)
