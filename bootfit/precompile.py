"""`python -m bootfit.precompile` runs a small job of each kind, so that its kernels are compiled and kept."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.settings import Settings
from bootfit.stats.job.offers import schemes_for
from bootfit.stats.models.estimator import MODELS

_ROWS, _COLUMNS = 8000, 48


def jobs() -> Iterator[dict[str, Any]]:
    """The commonest first."""
    yield {"formula": "y ~ x0", "cluster": "group"}
    yield {"formula": "y ~ x0"}
    for model in (model for model in MODELS if model != "cox"):
        # A model may refuse one of these responses.
        yield {"formula": "event ~ x0", "model": model}
        yield {"formula": "count ~ x0", "model": model}
    terms = [f"x{j}" for j in range(_COLUMNS)]
    for formula in (
        f"y ~ {' + '.join(terms[:8])}",
        f"y ~ {' + '.join(terms)}",
        "y ~ x0 + factor(level)",
        "y ~ x0 | group + level",
        "y ~ x0 | worker + town",
        "y ~ x0 | worker + firm",
        "y ~ x0 | x1 ~ x2",
        "y ~ x0 + I(x0 + x1 / 1e7)",
    ):
        yield {"formula": formula}
    yield {"formula": "y ~ x0 + factor(level)", "cluster": "group"}
    yield {"formula": "y ~ event", "propensity": "event ~ x0"}
    yield {"formula": "Surv(count, event) ~ x0"}
    yield {"formula": "event ~ x0 | worker", "model": "logistic"}
    yield {"formula": "event ~ x0 + factor(level)", "model": "logistic", "effects": ["level"]}
    yield {"formula": "I(count - 1) ~ x0 | group + level", "model": "poisson"}
    yield {"formula": "y ~ x0 | worker + firm", "cluster": "level"}
    yield {"formula": "y ~ x0", "cluster": ["group", "level"]}
    yield {"derived": {"median": "median(y)", "mean": "mean(y)"}}
    yield {"derived": {"rmst": "rmst(count, event, 3)", "concordance": "concordance(count, event, x0)"}}
    yield from ({"formula": "y ~ x0", "scheme": scheme} for scheme in schemes_for("linear"))
    yield {
        "formula": "y ~ x0",
        "intervals": ["inverted"],
        "tests": [{"hypothesis": "x0 = 0", "method": "permutation"}],
    }
    yield {"formula": "event ~ factor(level)"}
    yield {"formula": "y ~ x0", "intervals": ["studentized"]}
    yield {"formula": "y ~ lag(y)", "intervals": ["grid"]}
    yield {"formula": "y ~ x0 + x1", "kind": "selection"}
    yield {"formula": "event ~ x0", "model": "logistic", "kind": "validation"}


def _frame() -> pd.DataFrame:
    random = np.random.default_rng(0)
    levels = {"event": 2, "level": 10, "group": 200, "town": 500, "firm": 1200, "worker": 1500}
    frame = pd.DataFrame({name: random.integers(count, size=_ROWS) for name, count in levels.items()})
    numbers = pd.DataFrame(random.normal(size=(_ROWS, _COLUMNS))).add_prefix("x")
    return frame.join(numbers).assign(y=random.normal(size=_ROWS), count=random.geometric(0.3, _ROWS))


def precompile() -> None:
    settings = Settings.model_construct(concurrency=1)  # its own jobs are not held to the operator's limits
    table = tables.from_frame(_frame(), settings)
    for fields in jobs():
        with suppress(FitError):
            local.run_job(Spec.parse(fields | {"replicates": 2, "seed": 0}), table, settings)


if __name__ == "__main__":
    precompile()
