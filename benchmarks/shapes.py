"""Tables of the shapes that the targets name, so that the benchmarks run in any clone."""

import numpy as np
import pandas as pd

from benchmarks.report import seconds
from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import Limits, Settings
from bootfit.stats.job import steps

HOUSE_FORMULA = "price ~ area * I(fireplaces > 0)"


def dense(rows: int, columns: int) -> pd.DataFrame:
    """`y ~ .` on this has `columns` coefficients."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns - 1))
    return pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1) + random.normal(size=rows))


def houses() -> pd.DataFrame:
    """The shape of the Saratoga house sales: 1,728 rows and 16 columns, with a growing spread."""
    random = np.random.default_rng(0)
    area, fireplaces = random.lognormal(7.4, 0.35, 1728).round(), random.poisson(0.6, 1728)
    price = (area * (100 + 20 * (fireplaces > 0) + 35 * random.standard_t(5, 1728))).round()
    others = pd.DataFrame(random.integers(100, size=(1728, 13))).add_prefix("other")
    return others.assign(price=price, area=area, fireplaces=fireplaces)


def study(frame: pd.DataFrame, formula: str | None, **fields: object) -> steps.Prepared:
    table = tables.from_frame(frame, Limits())
    spec = steps.check(Spec.parse({"formula": formula, "seed": 1, **fields}), table.profile, Limits())
    return steps.prepare(spec, table, Limits())


def whole_job(frame: pd.DataFrame, **fields: object) -> float:
    """The seconds that a job takes on one core, from a table in memory."""
    settings = Settings(concurrency=1)
    spec, table = Spec.parse({"seed": 1, **fields}), tables.from_frame(frame, settings)
    return seconds(lambda: local.run_job(spec, table, settings), repeats=2)
