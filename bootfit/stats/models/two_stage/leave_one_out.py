"""One instrument for each instrumented term: what the others predict of it without the row's own error.

The exogenous terms are taken out first (Ackerberg and Devereux, 2009).
"""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.two_stage.fit import TwoStageFit

_OWN_SHARE = 0.5
"""If a cluster's own rows make more of its fit, the instruments lie within clusters, and only a row can
go.
"""


def left_out_instruments(fit: TwoStageFit) -> Floats:
    stage, sample = fit.stage, fit.sample
    basis, roots = stage.whole.columns[stage.size - stage.instruments : stage.size], sample.root_weights
    terms = sample.x[:, sample.exogenous :] * roots[:, None]
    fitted, leverage = basis.T @ (basis @ terms), np.square(basis).sum(axis=0)[:, None]
    own = fitted + stage.unexplained(terms)
    found = (fitted - leverage * own) / np.where(1 - leverage > LOST, 1 - leverage, np.inf)
    if sample.cluster is not None:
        units = sample.cluster
        theirs = np.transpose(
            [sum(row * np.bincount(units, row * term)[units] for row in basis) for term in own.T]
        )
        if np.vdot(theirs, own) < _OWN_SHARE * np.vdot(fitted, own):
            found = fitted - theirs
    return np.asarray(found / roots[:, None])
