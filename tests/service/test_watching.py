"""What a schedule decides and compares, and what an edit does to that."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, t

from bootfit import plots
from bootfit.anytime import stretch
from bootfit.contract.resources import Estimate, History
from bootfit.service.schedules import scheduler
from bootfit.store.changes import Estimates, compare
from tests.service.test_schedules import create, days_on, on_sqlite, runs
from tests.stats.weighting import PANEL

SPEC = {"dataset": "d", "formula": "y ~ x + arm", "replicates": 200}


def table(rows, slope=0.0, arms="bc"):
    x, noise, pick = np.random.default_rng(0).normal(size=(rows, 3)).T
    arm = np.array(list(arms))[(1000 * np.abs(pick)).astype(int) % len(arms)]
    frame = pd.DataFrame(
        {"y": slope * x + noise + 10 * (arm == "a"), "x": x, "arm": arm, "user": np.arange(rows) // 2}
    ).assign(shop=np.arange(rows) % 8)
    return frame.to_csv(index=False).encode()


@pytest.fixture
def service(api):
    api.upload(name="d", table=table(100))
    return api.application.extensions["bootfit"]


def run_on(api, schedule, data=None):
    if data:
        api.upload(name="d", table=data)
    api.post(f"{schedule}/run")
    api.work()
    return runs(api, schedule)[0]


@pytest.mark.parametrize("interval", ["jackknife", "percentile"])
def test_the_anytime_interval_is_the_recommended_one_stretched_by_the_growth_in_rows(api, service, interval):
    schedule = create(api, spec=SPEC | {"cluster": "shop", "level": 0.9, "intervals": [interval]})
    api.post(f"{schedule}/run")
    run = run_on(api, schedule, table(300))
    row = api.get(f"/v1/jobs/{run['job']}").json["result"]["terms"][1]
    score = math.sqrt((1 + 1 / 12) * (2 * math.log(2 / 0.1) + math.log(13)))
    reached = norm if interval == "percentile" else t(row["effective_df"])
    factor = t.isf(norm.sf(score), row["effective_df"]) / reached.ppf(0.95)
    for end in ("lower", "upper"):
        reach = row["intervals"][row["recommended"]][end] - row["estimate"]
        assert run["anytime"]["x"][end] == pytest.approx(row["estimate"] + reach * factor)
    assert {name: each["decided"] for name, each in run["anytime"].items()} == {"x": False, "armc": False}


def test_a_decision_stands_until_the_spec_or_the_watch_changes(api, service):
    schedule = create(api, spec=SPEC, watch={"x": 0})
    decided = run_on(api, schedule, table(100, slope=1))
    later = run_on(api, schedule, table(200))
    assert later["anytime"]["x"]["lower"] < 0 < later["anytime"]["x"]["upper"]
    assert (later["anytime"]["x"]["side"], later["anytime"]["x"]["since"]) == (
        "above",
        decided["scheduled_for"],
    )
    api.patch(schedule, json={"name": "renamed", "spec": api.get(schedule).json["spec"]})
    assert run_on(api, schedule)["anytime"]["x"]["decided"]
    assert api.get("/v1/schedules").json["items"][0]["decided"] == ["x"]
    assert api.patch(schedule, json={"watch": {"x": 0, "armc": 5}}).json["decided"] == []
    assert {name: each["side"] for name, each in run_on(api, schedule)["anytime"].items()} == {
        "x": None,
        "armc": "below",
    }


def test_a_decision_is_contradicted_while_its_interval_is_wholly_on_the_other_side(api, service):
    schedule = create(api, spec=SPEC, watch={"armc": 5, "x": 0})
    history = [run_on(api, schedule, table(100, slope)) for slope in (1, 0, -1, 1, -1)]
    rows = [run["anytime"]["x"] for run in history]
    assert [row["contradicted"] for row in rows] == [False, False, True, False, True]
    assert [row["first_contradicted"] for row in rows] == [None] * 2 + [history[2]["scheduled_for"]] * 3
    assert {(row["side"], row["since"]) for row in rows} == {("above", history[0]["scheduled_for"])}
    assert (api.get(schedule).json["contradicted"], list(history[-1]["anytime"])) == (["x"], ["x", "armc"])


@on_sqlite
def test_every_view_leads_with_a_contradiction_and_dates_each_decision(api, service):
    derived = {"a": "-1 - armc / 100", "<b>": "x"}
    schedule = create(api, spec=SPEC | {"derived": derived}, watch={"a": 0, "<b>": 0})
    day = run_on(api, schedule, table(100, slope=1))["scheduled_for"][:10]
    run_on(api, schedule, table(100, slope=-1))
    for path in (schedule.removeprefix("/v1"), "/schedules"):
        page = api.get(path).text
        contradiction = page.index(f'&lt;b&gt; was decided to be above 0 on <time datetime="{day}')
        assert contradiction < page.index(f'Decided: a is below 0 since <time datetime="{day}')
        assert "<b>" not in page
    figure = plots.history(History.model_validate(api.get(f"{schedule}/history").json))
    assert [panel.get_title("left") for panel in figure.axes[:2]] == [
        f"<b>\ncontradicted: was decided\nabove 0 on {day}",
        f"a\ndecided\nbelow 0 on {day}",
    ]


@on_sqlite
@pytest.mark.parametrize("edit", [{"spec": SPEC | {"dataset": "other"}}, {"watch": {"x": 0.01}}])
def test_after_an_edit_no_view_shows_the_old_decision_as_standing(api, service, edit):
    schedule = create(api, spec=SPEC, watch={"x": 0})
    run_on(api, schedule, table(100, slope=1))
    api.upload(name="other", table=table(100, slope=-1))
    edited = api.patch(schedule, json=edit).json
    assert (edited["decided"], edited["anytime"]) == ([], None)
    assert api.get(f"{schedule}/history").json["anytime"] is None
    assert "above 0" not in api.get(schedule.removeprefix("/v1")).text.partition("<h2>Runs")[0]
    run = run_on(api, schedule, table(100, slope=-1))
    row = run["anytime"]["x"]
    assert (row["side"], row["since"], row["contradicted"]) == ("below", run["scheduled_for"], False)


@pytest.mark.parametrize("clusters", [4, 8, 12])
def test_fixed_clusters_that_gain_rows_for_a_year_raise_few_false_alarms(clusters):
    days, df = np.arange(1, 366), clusters - 2
    means = np.random.default_rng(1).normal(size=(2, clusters // 2, 1000, 365)).cumsum(axis=-1) / days
    error = np.sqrt(means.var(axis=1, ddof=1).sum(axis=0) / (clusters / 2))
    margins = t.ppf(0.975, df) * error * [stretch(0.95, 1, day, df) for day in days]
    assert (np.abs(means[0].mean(axis=0) - means[1].mean(axis=0)) > margins).any(axis=1).mean() < 0.055


@on_sqlite
def test_by_default_effects_and_derived_quantities_are_watched_against_no_effect(api, service):
    derived = {"ratio": "exp(x)", "size": "mean(abs(y))"}
    anytime = run_on(api, create(api, spec=SPEC | {"derived": derived, "effects": ["arm"]}))["anytime"]
    assert {name: each["value"] for name, each in anytime.items()} == {
        "arm: c - b": 0,
        "ratio": 1,
        "size": None,
    }
    assert not any(each["decided"] for each in anytime.values())


@on_sqlite
def test_a_watch_must_name_rows_of_the_result(api, service):
    spec = SPEC | {"effects": ["arm"], "derived": {"lift": "x"}}
    for name, status in {
        "lift": 201,
        "armc": 201,
        "arm: c - b": 201,
        "lifts": 422,
        "arm": 422,
        "user": 422,
    }.items():
        assert (
            api.post(
                "/v1/schedules", json={"cron": "0 0 * * *", "spec": spec, "watch": {name: 0}}
            ).status_code
            == status
        )


@pytest.mark.parametrize("term", ["arm", "i(arm)"])
def test_a_new_first_level_leaves_the_baseline_where_it_was(api, service, term):
    schedule = create(api, spec=SPEC | {"formula": f"y ~ x + {term}", "effects": ["arm"]})
    run_on(api, schedule)
    changes = run_on(api, schedule, table(150, arms="abc"))["changes"]
    assert (changes["not_comparable"], changes["removed"]) == ([], [])
    assert [each.replace("::", "") for each in changes["added"]] == ["arma", "arm: a - b"]
    assert all(abs(each["difference"]) < 1 for each in (*changes["terms"], *changes["effects"]))


@on_sqlite
def test_terms_whose_baseline_or_knots_moved_are_not_compared(api, service):
    spec = SPEC | {"formula": "y ~ poly(x, 2) + arm + user", "derived": {"twice": "2 * armd"}}
    api.upload(name="d", table=table(100, arms="bcd"))
    schedule = create(api, spec=spec)
    run_on(api, schedule)
    assert not run_on(api, schedule)["changes"]["changed"]
    grown = run_on(api, schedule, table(150, arms="bcd"))["changes"]
    assert grown["not_comparable"] == ["(Intercept)", "poly(x, 2)1", "poly(x, 2)2"]
    lost = run_on(api, schedule, table(150, arms="acd"))["changes"]
    assert lost["not_comparable"] == ["(Intercept)", "armc", "armd", "twice"]
    assert [each["term"] for each in lost["terms"]] == ["poly(x, 2)1", "poly(x, 2)2", "user"]
    points = api.get(f"{schedule}/history?term=armc").json["points"]
    assert [each["comparable"] for each in points] == [True, True, True, False]


def test_rounding_is_no_change():
    def estimates(nudge):
        row = Estimate(
            estimate=1 + nudge, lower=nudge, upper=2, interval="jackknife", excludes_zero=nudge > 0
        )
        return Estimates(terms={"x": row}, derived={})

    tiny, real = (compare(estimates(0), estimates(nudge), 0, 1) for nudge in (1e-12, 1e-4))
    assert (tiny.changed, tiny.terms[0].zero, real.changed, real.terms[0].zero) == (
        False,
        None,
        True,
        "now_excluded",
    )


def test_an_edit_keeps_the_history_and_marks_where_the_spec_changed(api, service):
    schedule = create(api, spec=SPEC)
    before = api.get(schedule).json
    run_on(api, schedule)
    edited = api.patch(
        schedule, json={"spec": {"formula": "y ~ x", "subset": "x > 0"}, "cron": "5 4 * * *"}
    ).json
    assert (edited["spec"]["seed"], edited["spec"]["dataset"], edited["name"]) == (
        before["spec"]["seed"],
        "d",
        "n",
    )
    assert "T04:05" in edited["next_run_at"]
    run_on(api, schedule)
    run_on(api, schedule)
    assert [(run["spec_changed"], bool(run["changes"])) for run in runs(api, schedule)] == [
        (False, True),
        (True, False),
        (False, False),
    ]
    assert [each["spec_revision"] for each in api.get(f"{schedule}/history?term=x").json["points"]] == [
        1,
        2,
        2,
    ]
    assert api.get(f"{schedule}/plots/history.svg?timezone=Asia/Tokyo").status_code == 200


def test_an_edit_may_change_how_it_fires_and_a_refused_one_changes_nothing(api, service):
    schedule = create(api, spec=SPEC, keep=3)
    assert api.patch(schedule, json={"on_new_version": True, "keep": None}).json["next_run_at"] is None
    scheduler.fire_due(service, days_on(3))
    assert not runs(api, schedule)
    api.upload(name="d", table=table(50))
    scheduler.fire_due(service)
    assert [run["dataset_version"] for run in runs(api, schedule)] == [2]
    before = api.get(schedule).json
    for fault in (
        {"spec": {"formula": "y ~ z"}},
        {"spec": None},
        {"cron": "61 * * * *"},
        {"watch": {"z": 0}},
        {"id": "a"},
        {"on_new_version": False},
    ):
        assert api.patch(schedule, json={"name": "other"} | fault).status_code == 422, fault
    assert api.get(schedule).json == before
    assert api.patch(schedule, json={"cron": "0 0 * * *", "paused": True}).json["next_run_at"] is None


@on_sqlite
def test_keep_frees_no_version_of_a_dataset_that_an_edit_has_only_now_named(api, service):
    schedule = create(api, spec=SPEC, keep=1)
    run_on(api, schedule)
    for _ in range(3):
        api.upload(name="e", table=table(50))
    api.patch(schedule, json={"spec": SPEC | {"dataset": "e"}})
    run_on(api, schedule)
    scheduler.tidy(service)
    assert [each["version"] for each in api.get("/v1/datasets?q=e").json["items"] if each["name"] == "e"] == [
        3,
        2,
        1,
    ]


def test_a_version_that_is_run_by_hand_in_a_pause_is_not_run_again(api, service):
    schedule = create(api, spec=SPEC, cron=None, on_new_version=True)
    api.post(f"{schedule}/pause")
    for rows in (50, 60):
        api.upload(name="d", table=table(rows))
    assert api.get(schedule).json["waiting_versions"] == 2
    api.post(f"{schedule}/run")
    assert api.post(f"{schedule}/resume").json["waiting_versions"] == 0
    scheduler.fire_due(service)
    assert [(run["dataset_version"], run["status"]) for run in runs(api, schedule)] == [
        (3, "queued"),
        (2, "skipped"),
    ]


@on_sqlite
def test_the_page_keeps_the_last_change_and_the_lists_tell_runs_and_failures_apart(api, service):
    schedule = create(api, spec=SPEC | {"subset": "x > -9", "replicates": 20})
    for data in (None, table(120), *[None] * 26):
        run_on(api, schedule, data)
    page = api.get(schedule.removeprefix("/v1")).text
    assert "on version 2: The estimates moved." in page
    assert "x &gt; -9" in page
    assert "/jobs/job_" not in api.get("/jobs").text
    assert ">scheduled</a>" in api.get("/jobs?scheduled=").text
    run_on(api, schedule, b"y,z\n1,2\n")
    assert "last run failed" in api.get("/schedules").text


@on_sqlite
def test_a_job_keeps_its_request_as_it_was_sent(api, service):
    sent = {"dataset": "d", "formula": "y ~ x", "strata": "arm"}
    job = api.post("/v1/jobs", json=sent).json
    assert (job["request"], job["spec"]["scheme"]) == (sent, "rescaled")


@pytest.mark.parametrize("fields", [{}, {"watch": {"adoption$average": 0}}])
def test_a_staggered_treatment_is_watched_by_its_average(api, fields):
    api.upload(name="d", table=PANEL[PANEL.year < PANEL.year.max()].to_csv(index=False).encode())
    schedule = create(api, spec=SPEC | {"formula": "y ~ d | unit + year"}, **fields)
    run_on(api, schedule)
    run = run_on(api, schedule, PANEL.to_csv(index=False).encode())
    average = api.get(f"/v1/jobs/{run['job']}").json["result"]["adoption"][0]
    assert list(run["anytime"]) == ["adoption$average"]
    assert run["anytime"]["adoption$average"]["lower"] < average["intervals"][average["recommended"]]["lower"]
    assert run["changes"]["adoption"][0]["new"]["estimate"] == average["estimate"]
    assert [name.rstrip("0123456789") for name in run["changes"]["added"]] == ["adoption$since::"]
