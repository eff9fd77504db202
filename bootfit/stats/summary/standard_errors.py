"""A row's standard errors that need no replicates: the sandwich's, and the model's own."""

import numpy as np
from scipy import special

from bootfit.contract.results import Classical, Robust
from bootfit.stats.quantities.quantity import Quantity


def robust(quantity: Quantity) -> Robust:
    """A quantile model has none."""
    if (
        not quantity.target
        or quantity.resampling.supplied
        or (quantity.smooth and not quantity.has_closed_form)
    ):
        is_known = quantity.has_closed_form or quantity.smooth
        return Robust(type="jackknife", std_error=quantity.variance.error or None if is_known else None)
    if quantity.resampling.scheme.pools_rows:  # HC3 leaves out each row, and this each bucket of them.
        return Robust(
            type="HC3", std_error=None if quantity.flaw else float(np.linalg.norm(quantity.changes()))
        )
    coefficients = quantity.target.coefficients
    error = coefficients.robust_errors[quantity.index] if coefficients.smooth else None
    return Robust(type="CR1" if coefficients.fit.sampling.clustered else "HC3", std_error=error)


def classical(quantity: Quantity, level: float) -> Classical:
    """What R's `summary` gives, or the delta method on its covariance. It holds one model's rows fixed."""
    source = quantity.inputs[0]
    df, error = (
        np.inf,
        np.float64((quantity.is_input and source.statistic.extra(source.index).classical_error) or np.nan),
    )
    if (
        quantity.of_models
        and len(quantity.vectors) == 1
        and all(each.influence().vectors for each in quantity.inputs)
    ):
        ((geometry, vector),) = quantity.vectors.items()
        df, error = geometry.fit.classical_df, np.float64(geometry.fit.classical_error(vector))
    statistic, margin = quantity.estimate / error, -special.stdtrit(df, (1 - level) / 2) * error
    return Classical(
        std_error=error,
        statistic=statistic,
        p_value=2 * special.stdtr(df, -abs(statistic)),
        lower=quantity.estimate - margin,
        upper=quantity.estimate + margin,
    )
