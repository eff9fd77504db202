"""A table as untidy as real ones: long tails, rare levels and uneven clusters."""

import numpy as np
import pandas as pd

from bootfit.arrays import Ints

TERMS = "x + size + treated + region + skewed + heavy + share"
"""With the intercept, ten columns."""
_GROUPS = 20
"""Of firms. Each column of replicate weights leaves one out."""


def simulate(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)

    def uneven(levels: int) -> Ints:
        """Every level has three rows. The rest go to the first levels most."""
        shares = 1 / (np.arange(levels) + 2)
        rest = random.choice(levels, rows - 3 * levels, p=shares / shares.sum())
        return random.permutation(np.concatenate([np.arange(levels).repeat(3), rest]))

    firm, instruments = uneven(min(rows // 10, 2000)), random.normal(size=(2, rows))
    frame = pd.DataFrame(
        {
            "x": 0.5 * instruments.sum(axis=0) + random.normal(size=rows),
            "size": random.lognormal(0, 0.8, rows),
            "treated": (random.random(rows) < 0.3).astype(int),
            "region": random.choice(["east", "north", "south", "west"], rows, p=[0.4, 0.3, 0.2, 0.1]),
            "skewed": random.exponential(size=rows),
            "heavy": random.standard_t(4, rows),
            "share": random.random(rows),
            "z1": instruments[0],
            "z2": instruments[1],
            "firm": firm,
            "stratum": firm % 5,
            "zip": uneven(min(rows // 20, 70)),
            "worker": random.permutation(rows) // 5,
            "year": random.integers(12, size=rows),
            "time": np.arange(rows),
            "weight": random.lognormal(0, 0.5, rows),
        }
    )
    signal = 0.3 * frame.x + 0.4 * frame.treated + 0.2 * np.log(frame["size"]) - 0.1 * frame.skewed
    noise = random.standard_t(5, rows) + 0.3 * random.normal(size=firm.max() + 1)[firm]
    # A panel of ten periods, whose units start at one of three times or never.
    unit, period = np.divmod(np.arange(rows), 10)
    replicates = {
        f"rep{k + 1}": frame.weight * (firm % _GROUPS != k) / (1 - 1 / _GROUPS) for k in range(_GROUPS)
    }
    return frame.assign(
        unit=unit,
        period=period,
        adopted=(period >= np.array([3, 5, 7, 10])[unit % 4]).astype(int),
        pilot=((unit < 2) & (period >= 4 + unit)).astype(int),
        people=2 * frame.groupby("stratum").x.transform("size"),
        **replicates,
        y=signal + noise,
        revenue=np.exp(signal + random.normal(size=rows)),
        event=(signal + random.logistic(size=rows) > 0.5).astype(int),
        visits=random.poisson(np.exp(signal) * random.gamma(2, size=rows)),
        days=np.ceil(random.exponential(100 * np.exp(-signal))),
        grade=np.digitize(signal + random.logistic(size=rows), [-1.5, 0, 1, 2.5]),
    ).round(5)
