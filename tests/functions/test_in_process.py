import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import bootfit
from bootfit.cli import main
from bootfit.errors import FunctionError, SpecError
from tests.servers import eventually
from tests.stats.twins import autoregression, codes, ends, uneven

DATA = uneven(60).assign(town=lambda rows: "t" + rows.g.astype(str))


def fit(derived, frame=DATA, **fields):
    return bootfit.fit(frame, derived=derived, **{"seed": 1, "replicates": 64, "progress": False} | fields)


@pytest.mark.parametrize(
    "fields", [{}, {"cluster": "town"}, {"order_by": "t"}, {"by": "s", "subset": "x > 0.6"}], ids=str
)
def test_a_function_has_the_replicates_of_the_same_statistic(fields):
    def both(frame):
        frame["y"] *= 2
        return {"mean": frame.y.mean() / 2, "r": frame.x.corr(frame.y)}

    def weighted(frame, weights):
        return np.average(frame.y, weights=weights)

    found = fit(
        {"own": both, "w": weighted, "m": "mean(y)", "r": "cor(x, y)", "gap": "own$mean - w + m"}, **fields
    )
    draws, group = found.draws(), ", s = 1" if "by" in fields else ""
    for own, ours in (("own$mean", "m"), ("w", "m"), ("gap", "m"), ("own$r", "r")):
        np.testing.assert_allclose(draws[own + group], draws[ours + group])
    if fields.keys() <= {"cluster"}:
        rows = {row.term: row for row in found.result.derived}
        assert ends(rows["own$r"], "stretched") == pytest.approx(ends(rows["r"], "stretched"), rel=1e-6)


@pytest.mark.parametrize("cluster", ["g", "town"])
def test_each_copy_of_a_cluster_has_its_own_label(cluster):
    def labels(frame):
        return {
            "count": frame[cluster].nunique(),
            "mixed": frame.assign(was=DATA.g).groupby(cluster).was.nunique().max(),
        }

    assert (fit({"f": labels}, cluster=cluster).draws() == [8, 1]).all(axis=None)


def test_a_series_comes_in_the_order_of_its_blocks():
    found = fit(
        {"f": lambda frame: np.mean(np.diff(frame.t) % 60 == 1)},
        scheme="block",
        block_type="circular",
        block_length=10,
    )
    assert (found.draws().f >= 54 / 59).all()


def test_a_seed_gives_the_same_numbers_on_any_number_of_cores(monkeypatch):
    def noisy(frame, rng):
        return frame.y.mean() + rng.normal() + np.random.normal()

    found = []
    for cores in ("1", "3"):
        monkeypatch.setenv("BOOTFIT_CONCURRENCY", cores)
        found.append(fit({"f": noisy}, replicates=100).result)
    assert found[0] == found[1]
    assert found[0].derived[0].sd > 1


def test_an_error_on_the_data_shows_the_users_own_line():
    with pytest.raises(FunctionError, match=r"KeyError: 'nope'.*test_in_process.py: .*frame\[\"nope\"\]"):
        fit({"f": lambda frame: frame["nope"].mean()})


def test_failures_are_counted_up_to_a_tenth_and_harm_no_other_replicate():
    def fragile(frame):
        copies = frame.index.value_counts()
        if copies.get(0) == 4:
            os._exit(1)
        if copies.get(1) == 4:
            return {"other": 1.0}
        return frame.y.mean() * (1 // int(copies.get(2) != 4))

    found = fit({"f": fragile, "m": "mean(y)"}, replicates=200)
    draws = found.draws()
    assert found.result.functions["f"].failures == draws.f.isna().sum() > 2
    np.testing.assert_allclose(*draws.dropna().T.to_numpy())
    assert ("function_failed", "f") in codes(found.result)
    with pytest.raises(FunctionError, match=r"At most 10% may fail.*KeyError"):
        fit({"f": lambda frame: np.mean(frame.y.loc[0])})


def test_a_function_that_notices_copies_gets_no_interval():
    found = fit({"f": lambda frame: frame.y.nunique()}, replicates=400).result
    assert (found.derived[0].sd, codes(found)) == (None, {("notices_copies", "f")})


@pytest.mark.parametrize("fields", [{"weights": "w"}, {"scheme": "bayesian"}, {"strata": "g"}], ids=str)
def test_what_copies_cannot_stand_for_needs_a_parameter_for_the_weights(fields):
    with pytest.raises(SpecError, match="parameter named weights"):
        fit({"f": lambda frame: frame.y.mean()}, **fields)
    found = fit({"f": lambda frame, weights: np.average(frame.y, weights=weights), "m": "mean(y)"}, **fields)
    np.testing.assert_allclose(*found.draws().T.to_numpy())


def test_the_command_line_takes_a_function_from_a_file(tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    flags = [
        "--function",
        f"share={Path(__file__).with_name('metrics.py')}:share",
        "--derived",
        "rest = 1 - share",
    ]
    ran = CliRunner().invoke(main, ["fit", str(tmp_path / "data.csv"), *flags, "--replicates", "32", "--csv"])
    found = pd.read_csv(io.StringIO(ran.stdout), index_col="term").estimate
    assert found.to_dict() == pytest.approx({"share": (DATA.y > 0).mean(), "rest": (DATA.y <= 0).mean()})


def test_an_interrupt_stops_a_function_that_hangs(tmp_path):
    started = tmp_path / "started"
    script = f"""
import pathlib, signal, time, bootfit, pandas
signal.signal(signal.SIGINT, signal.default_int_handler)
def hang(frame):
    if not frame.index.is_unique:
        pathlib.Path({str(started)!r}).touch()
        time.sleep(600)
    return 1.0
bootfit.fit(pandas.DataFrame({{"y": range(20)}}), derived={{"f": hang}})
"""
    process = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True)
    eventually(started.exists, 120)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
    eventually(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))


def test_a_series_blocks_are_as_long_as_its_columns_need():
    frame = pd.DataFrame({"t": range(300), "y": autoregression(300, 0.7)})
    own, ours = (fit({"f": asked}, frame, order_by="t") for asked in (lambda rows: rows.y.mean(), "mean(y)"))
    assert own.spec.block_length == ours.spec.block_length > 3
