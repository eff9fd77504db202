"""What a hook is told, and how it is sent."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from bootfit.contract.notifications import Notify
from bootfit.errors import BootfitError
from bootfit.presentation.announcements import harmless
from bootfit.service.hooks import calling
from bootfit.service.hooks.sender import Sender, send_next
from bootfit.service.schedules import scheduler
from bootfit.settings import Settings
from bootfit.store import pruning, undelivered
from bootfit.store.deliveries import Outbox, Reply
from bootfit.store.delivery_schema import deliveries
from bootfit.store.keys import Keys
from bootfit.workers.logs import redact
from tests.receiver import SECRET, TOKEN
from tests.servers import eventually
from tests.service.test_access import use
from tests.service.test_schedules import create, on_sqlite, table
from tests.service.test_watching import run_on

SPEC = {"dataset": "d", "formula": "y ~ x", "replicates": 200, "seed": 1}
BROKEN = b"y,z\n1,2\n3,4\n"


@pytest.fixture
def service(api, receiver):
    api.upload(name="d", table=table(0))
    service = api.application.extensions["bootfit"]
    hooks = Settings(hooks=receiver.setting("chat", "other")).hooks
    service.settings = service.settings.model_copy(update={"hooks": hooks})
    return service


@pytest.fixture
def schedule(api, service):
    return create(api, spec=SPEC, notify={"hook": "chat"})


def send(service, hook="chat", gone=None):
    while send_one(service, hook, gone):
        pass


def send_one(service, hook, gone=None):
    """On a thread, as in the service: a browser test may have left an event loop running on this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(send_next, service, hook, set() if gone is None else gone).result()


def listed(api, location):
    return api.get(f"{location}/deliveries").json["items"]


def told(api, location):
    return [each["event"]["type"] for each in reversed(listed(api, location))]


def let_pass(database, seconds):
    earlier = {name: deliveries.c[name] - seconds for name in ("created_at", "next_try_at", "leased_until")}
    with database.write() as connection:
        connection.execute(deliveries.update().values(earlier))


def test_a_decision_is_announced_once_and_signed(api, service, schedule, receiver):
    run_on(api, schedule)
    deciding = run_on(api, schedule, table(3))
    run_on(api, schedule, table(4))
    send(service)
    (call,) = receiver.calls
    event = call.event
    assert event.pop("text").startswith("Decided: x is above 0 (anytime interval ")
    ids = {"job": deciding["job"], "schedule": schedule.rpartition("/")[2]}
    assert event == {"type": "run.decided", "decided": ["x"], "contradicted": [], **ids}
    (delivery,) = listed(api, schedule)
    assert (delivery["id"], delivery["state"], delivery["next_try_at"]) == (call.id, "delivered", None)


def test_a_contradiction_is_announced_once_however_often_the_interval_flips(api, service, schedule):
    day = run_on(api, schedule, table(3))["scheduled_for"][:10]
    for slope in (-3, -3, 3, -3):
        api.upload(name="d", table=table(slope))
        api.post(f"{schedule}/run")
    api.work()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(scheduler.tidy, [service] * 4))
    assert told(api, schedule) == ["run.decided", "run.contradicted"]
    event = listed(api, schedule)[0]["event"]
    assert (event["contradicted"], event["decided"]) == (["x"], [])
    assert event["text"].startswith(f"Contradicted: x was decided to be above 0 on {day}")
    assert day in listed(api, schedule)[1]["event"]["text"]


@on_sqlite
def test_a_run_that_contradicts_one_decision_and_makes_another_tells_both(api, service):
    spec = SPEC | {"derived": {"a": "x", "b": "x"}}
    schedule = create(api, spec=spec, watch={"a": 0, "b": 3}, notify="chat:decided,succeeded")
    for slope in (3, -3, -3):
        run_on(api, schedule, table(slope))
    assert told(api, schedule) == ["run.decided", "run.contradicted", "run.decided", "run.succeeded"]
    assert listed(api, schedule)[0]["event"]["text"].startswith("Contradicted: a was decided")


@on_sqlite
def test_a_failure_is_told_once_until_a_run_succeeds_or_the_hook_changes(api, schedule):
    for data in (BROKEN, None, table(0), BROKEN, None):
        run_on(api, schedule, data)
    assert told(api, schedule) == ["run.failed"] * 2
    text = listed(api, schedule)[0]["event"]["text"]
    assert re.match(r"The run at [\d-]{10} \d\d:\d\d UTC of the schedule “n” failed: There is no", text)
    api.patch(schedule, json={"notify": {"hook": "other"}})
    run_on(api, schedule)
    assert [each["hook"] for each in listed(api, schedule)] == ["other", "chat", "chat"]


@on_sqlite
@pytest.mark.parametrize(
    ("notify", "expected"),
    [
        ("chat:succeeded", ["run.succeeded"] * 2),
        ("chat:decided,succeeded", ["run.decided", "run.succeeded"]),
        ("chat:failed", ["run.failed"]),
        (None, []),
    ],
)
def test_when_chooses_what_is_told(api, schedule, notify, expected):
    assert api.patch(schedule, json={"notify": notify}).status_code == 200
    for data in (table(3), None, BROKEN):
        run_on(api, schedule, data)
    assert told(api, schedule) == expected


def test_a_job_is_told_of_however_it_ends(api, service, receiver):
    def submit(**fields):
        return api.post("/v1/jobs?notify=chat", json=SPEC | fields).location

    api.post(f"{submit()}/cancel")
    api.delete(submit())
    succeeded = submit()
    api.work()
    submit(subset="x > 1000")
    api.work()
    assert told(api, succeeded) == ["job.ended"]
    api.delete(succeeded)
    send(service)
    endings = [call.event["text"].partition(") ")[2][:9] for call in receiver.calls]
    assert endings[:3] == ["was cance", "was cance", "succeeded"]
    assert [ending[:7] for ending in endings[3:]] == ["failed:"]


@on_sqlite
def test_an_idempotency_key_covers_the_hook_and_a_test(api, schedule):
    once = {"Idempotency-Key": "k"}
    statuses = [
        api.post(f"/v1/jobs?notify={hook}", json=SPEC, headers=once).status_code
        for hook in ("chat", "chat", "other")
    ]
    assert statuses == [202, 202, 422]
    assert len({api.post(f"{schedule}/test", headers=once).json["id"] for _ in range(2)}) == 1


def test_retries_back_off_for_a_day_under_one_id(api, database, service, schedule, receiver):
    receiver.answers["chat"] = 500
    api.post(f"{schedule}/test")
    pauses = []
    while send_one(service, "chat") and (row := database.read(deliveries.select())[0]).next_try_at:
        pauses.append(round(row.next_try_at - row.last_try_at))
        let_pass(database, pauses[-1] if len(pauses) < 13 else 86_400)
    assert pauses == [2**n for n in range(1, 12)] + [3600] * 2
    (delivery,) = listed(api, schedule)
    assert (delivery["state"], delivery["attempts"]) == ("failed", 14)
    assert {(call.id, call.event["type"]) for call in receiver.calls} == {(delivery["id"], "test")}


def test_a_failure_that_is_retried_still_comes_before_the_decision(api, service, schedule, receiver):
    receiver.answers["chat"] = 500
    run_on(api, schedule, BROKEN)
    send_one(service, "chat")
    run_on(api, schedule, table(3))
    api.post(f"{schedule}/test")
    send(service)
    assert {call.event["type"] for call in receiver.calls} == {"run.failed", "test"}
    receiver.answers.clear()
    api.post(f"{schedule}/test")
    send(service)
    heard = [call.event["type"] for call in receiver.calls if call.answer == 200]
    assert [each for each in heard if each != "test"] == ["run.failed", "run.decided"]


def test_retry_after_holds_every_call_to_that_hook(api, database, service, schedule, receiver):
    receiver.answers["chat"], receiver.retry_after = 429, "600"
    api.post(f"{schedule}/test")
    send(service)
    receiver.answers.clear()
    for each in (schedule, create(api, spec=SPEC, notify="other")):
        api.post(f"{each}/test")
    let_pass(database, 500)
    assert Outbox(database).waiting_hooks() == ["other"]
    let_pass(database, 101)
    send(service)
    assert [call.answer for call in receiver.calls] == [429, 200, 200]


def test_a_hook_that_is_gone_gets_only_tests_until_one_arrives(api, service, schedule, receiver):
    def end_a_job():
        job = api.post("/v1/jobs?notify=chat", json=SPEC).location
        api.post(f"{job}/cancel")
        send(service, gone=gone)
        return listed(api, job)[0]["state"], len(receiver.calls)

    receiver.answers["chat"], gone = 410, set()
    assert end_a_job() == end_a_job() == ("failed", 1)
    receiver.answers.clear()
    api.post(f"{schedule}/test")
    assert end_a_job() == ("delivered", 3)


def test_the_store_counts_what_is_undelivered(api, database, service, schedule, receiver):
    def after(answer):
        receiver.answers["chat"] = answer
        api.post(f"{schedule}/test")
        if answer:
            send(service)
        return undelivered.count_pending(database, name), undelivered.failing_hooks(database, [name])

    name = schedule.rpartition("/")[2]
    assert after(200) == (0, {})
    assert after(None) == (1, {})
    assert after(410) == (0, {name: "chat"})
    assert after(500) == (1, {name: "chat"})
    assert after(200) == (0, {})


def test_senders_share_the_deliveries_and_take_over_a_dead_ones(api, database, service, schedule, receiver):
    ids = [api.post(f"{schedule}/test").json["id"] for _ in range(6)]
    abandoned = Outbox(database).take("chat", 600)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, [service] * 3))
    assert sorted(call.id for call in receiver.calls) == sorted(ids[1:])
    let_pass(database, 601)
    send(service)
    Outbox(database).record(abandoned, Reply("late"))
    assert {each["state"] for each in listed(api, schedule)} == {"delivered"}


@on_sqlite
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (307, "not followed"),
        (404, "HTTP 404"),
        ("hang", "No answer"),
        ("drip", "No answer"),
        ("drop", "failed"),
    ],
)
def test_a_bad_answer_is_kept_without_the_url(
    api, database, service, schedule, receiver, monkeypatch, caplog, answer, words
):
    if words == "No answer":
        monkeypatch.setattr(calling, "TIMEOUT_SECONDS", 0.3)
    receiver.answers["chat"] = answer
    api.post(f"{schedule}/test")
    send_one(service, "chat")
    (delivery,) = listed(api, schedule)
    assert delivery["state"] == "pending"
    assert words in delivery["last_answer"]
    assert "/elsewhere" not in [call.path for call in receiver.calls]
    page = api.get(schedule.removeprefix("/v1")).text
    assert delivery["last_answer"] in page
    assert TOKEN not in f"{database.read(sa.text('SELECT * FROM deliveries'))}{page}{caplog.text}"


@on_sqlite
def test_a_hanging_receiver_holds_up_no_other_hook(api, service, schedule, receiver, monkeypatch):
    monkeypatch.setattr(calling, "TIMEOUT_SECONDS", 3600)
    receiver.answers["chat"] = "hang"
    other, stop = create(api, spec=SPEC, notify="other"), threading.Event()
    for each in (schedule, schedule, other):
        api.post(f"{each}/test")
    Sender(stop).start_due(service)
    eventually(lambda: listed(api, other)[0]["state"] == "delivered")
    stop.set()
    assert [each["attempts"] for each in listed(api, schedule)] == [0, 0]


@on_sqlite
def test_only_listed_workspaces_have_a_hook_once_there_are_keys(api, database, service, schedule, receiver):
    assert "Did you mean 'chat'" in api.post("/v1/jobs?notify=chut", json=SPEC).json["detail"]
    api.post(f"{schedule}/test")
    use(api, Keys(database).create("unlisted"))
    refused = [
        api.post("/v1/jobs?notify=chat", json=SPEC),
        api.post("/v1/schedules", json={"cron": "0 0 * * *", "spec": SPEC, "notify": {"hook": "chat"}}),
        api.patch(schedule, json={"notify": {"hook": "other"}}),
        api.post(f"{schedule}/test"),
    ]
    assert {each.status_code for each in refused} == {422}
    assert api.get("/v1/hooks").json["items"] == api.get("/v1/jobs").json["items"] == receiver.calls == []
    assert api.patch(schedule, json={"name": "renamed"}).status_code == 200
    send(service)
    assert "Not sent" in listed(api, schedule)[0]["last_answer"]
    assert not receiver.calls
    use(api, Keys(database).create("team"))
    assert api.get("/v1/hooks").json["items"] == [{"name": "chat"}, {"name": "other"}]
    for route in (schedule, schedule.removeprefix("/v1")):
        assert api.get(f"{route}/deliveries").status_code == api.post(f"{route}/test").status_code == 404


@on_sqlite
def test_pruning_spares_pending_deliveries_and_deleting_a_schedule_does_not(api, database, service, schedule):
    api.post(f"{schedule}/test")
    send(service)
    api.post(f"{schedule}/test")
    pruning.prune(database, time.time() + 60)
    assert [each["state"] for each in listed(api, schedule)] == ["pending"]
    api.delete(schedule)
    assert not database.read(deliveries.select())


@on_sqlite
def test_the_form_sets_and_clears_the_hook(api, schedule):
    form, when = f"{schedule.removeprefix('/v1')}/edit", {"when": "0 * * * *"}
    assert 'name="when_failed" checked' in api.get(form).text
    api.post(form, data=when | {"hook": "other", "when_succeeded": "on"})
    assert api.get(schedule).json["notify"] == {"hook": "other", "when": ["succeeded"]}
    assert api.post(form, data=when | {"hook": "other"}).status_code == 422
    api.post(form, data=when | {"hook": "", "when_failed": "on"})
    assert api.get(schedule).json["notify"] is None
    assert api.post(f"{schedule}/test").status_code == 409


def test_a_flag_may_give_json():
    assert Notify.parse('{"hook": "chat"}') == Notify.parse("chat:decided, failed")


@pytest.mark.parametrize(
    "name", ["<!channel>", "@here", "#general", "~town", "](", "://", "example.org", "10.0.0.1", "&lt;", "\n"]
)
def test_a_name_cannot_ping_or_link(name):
    assert name not in harmless(f"a {name} b")


def test_numbers_and_formulas_read_as_they_are():
    text = "Decided: a:b is above 0.5, in “y ~ a * b”."
    assert harmless(text) == text


@pytest.mark.parametrize(
    "given",
    [
        f"https://localhost/{TOKEN}",
        [TOKEN],
        {f"https://localhost/{TOKEN}": {}},
        {"chat": f"https://localhost/{TOKEN}"},
        {"chat": {"url": f"ftp://localhost/{TOKEN}", "secret": SECRET}},
        {"chat": {"url": "https://localhost", "secret": f"whsec_{TOKEN}"}},
        {"chat": {"url": "https://localhost", "secret": "whsec_"}},
        {"chat": {"url": "https://localhost", "secret": f"whsec_{'A' * 31}="}},
        {"chat": {"url": "https://localhost", "secret": SECRET, "format": TOKEN}},
        {"chat": {"url": "https://localhost", "secret": SECRET, "workspaces": TOKEN}},
        {"chat": {"url": "https://localhost", "secret": SECRET, TOKEN: 1}},
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(monkeypatch, given):
    monkeypatch.setenv("BOOTFIT_HOOKS", given if isinstance(given, str) else json.dumps(given))
    with pytest.raises(BootfitError, match="BOOTFIT_HOOKS") as refusal:
        Settings.read()
    assert TOKEN not in str(refusal.value)


def test_the_log_masks_a_hook(receiver):
    settings = Settings(hooks=receiver.setting("chat"))
    assert redact(f"POST {settings.hooks['chat'].url} {SECRET}", settings) == "POST *** ***"
    assert TOKEN not in f"{settings!r}{settings.model_dump_json()}"
