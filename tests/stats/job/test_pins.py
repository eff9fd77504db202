"""Pins, not proofs: other tests show that the draws are right. These show that a seed's stages stay the same.

Stored jobs depend on them, so a change here needs a migration that plans unfinished jobs again.
`python -m tests.stats.job.test_pins` writes the file.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.stats.twins import autoregression, finish, uneven

PINS = Path(__file__).with_name("pins.json")
JOINT = ["x = 1", "z = 0"]
JOBS = {
    **{scheme: {"scheme": scheme} for scheme in ("pairs", "bayesian", "residual", "wild", "block", "sieve")},
    "rescaled": {"strata": "s", "cluster": "g", "weights": "w"},
    "absorbed": {"formula": "y ~ x + z | g"},
    "logistic": {"formula": "I(z + o > 0) ~ x + z", "model": "logistic"},
    "pivots": {
        "intervals": ["studentized"],
        "derived": {"e": "exp(x)"},
        "tests": [{"hypothesis": JOINT, "method": "studentized"}],
    },
    "calibration": {"intervals": ["calibrated"]},
    "inversion": {"intervals": ["inverted"], "cluster": "g"},
    "skew": {"intervals": ["envelope"]},
    "grid": {"formula": "a ~ lag(a)", "order_by": "t", "intervals": ["grid"]},
    "tests": {"tests": [{"hypothesis": JOINT, "method": method} for method in ("wild", "permutation")]},
    "comparison": {"compare": "y ~ x", "order_by": "t"},
    "selection": {"kind": "selection"},
    "validation": {"kind": "validation"},
    "quantiles": {"model": "quantile", "quantile": [0.25, 0.5], "derived": {"gap": "q50$x - q25$x"}},
    "ties": {"formula": "round(y) ~ I(z > 0)", "model": "quantile"},
    "instruments": {"formula": "y ~ z | x ~ v + o", "weights": "w"},
    "two-way": {"cluster": ["g", "h"], "derived": {"ratio": "x / (Intercept)", "mean": "mean(y)"}},
    "statistics": {
        "formula": None,
        "cluster": "g",
        "derived": {
            "r": "cor(x, y)",
            "rate": "sum(y) / sum(x)",
            "q": "quantile(y[z > 0], 0.7)",
            "s": "sd(y)",
        },
    },
    "fit statistics": {"derived": {"r2": "r_squared", "s": "sigma"}, "scheme": "bayesian"},
    "standardized": {"formula": "scale(y) ~ scale(x) * scale(z)"},
    "effects": {"formula": "y ~ x * z", "effects": ["x", {"of": "z", "values": [0, 1], "scale": "ratio"}]},
    "logistic effects": {
        "formula": "I(z + o > 0) ~ x + z",
        "model": "logistic",
        "effects": [{"of": "z", "by": "s"}],
        "predict": [{"x": 1, "z": 0}],
    },
    "models": {
        "formula": None,
        "models": {"m": "x ~ z", "y": {"formula": "y ~ x + z", "subset": "o > -1"}, "same": "o ~ z"},
        "derived": {"indirect": "m$z * y$x"},
    },
    **{
        correction: {
            "formula": "a ~ lag(a) + z | p",
            "order_by": "t",
            "panel": "p",
            "bias_correction": correction,
        }
        for correction in ("moments", "half_panel")
    },
}


def fingerprints(name):
    """Each array's shape, and a sum in which every entry has its own weight."""
    frame = uneven(80).assign(a=autoregression(80, 0.8))
    frame = frame.assign(v=frame.x + np.sin(frame.t), h=frame.t % 7, p=frame.t // 10)
    finished = finish(frame, **{"formula": "y ~ x + z", "replicates": 50, **JOBS[name]})
    arrays = {
        f"{stage}: {array}": np.concatenate([chunk[array] for chunk in chunks])
        for stage, chunks in finished.chunks.items()
        for array in chunks[0]
    }
    return {
        key: [*values.shape, float(np.nan_to_num(values.ravel()) @ np.sqrt(1 + np.arange(values.size)))]
        for key, values in arrays.items()
    }


@pytest.mark.parametrize("name", JOBS)
def test_a_seeds_stages_keep_their_names_and_values(name):
    pinned = json.loads(PINS.read_text())[name]
    assert fingerprints(name) == {key: pytest.approx(value, rel=1e-7) for key, value in pinned.items()}


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(fingerprints(name))}" for name in JOBS)
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
