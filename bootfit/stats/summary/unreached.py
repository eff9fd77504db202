"""What is said of a median survival that the data do not reach."""

import numpy as np

from bootfit.stats.quantities.quantity import Quantity


def in_data(quantity: Quantity) -> str | None:
    """Why it has no value, if that is the reason."""
    if any(source.statistic.infinite_when and np.isnan(source.estimate) for source in quantity.inputs):
        return f"{quantity.infinite_when}, so its median is not reached. Ask for survival() or rmst() instead"
    return None
