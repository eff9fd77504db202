"""The real commands, over HTTP."""

import psutil
import pytest

from bootfit import example
from tests.servers import KEY, eventually

FILE = {"file": ("ames.csv", example.PATH.read_bytes())}


def submit(client, replicates):
    fields = {"formula": example.SPEC.formula, "seed": "1", "replicates": str(replicates)}
    return client.post("/v1/jobs", files=FILE, data=fields).headers["Location"]


def outcome(client, job):
    answer = client.get(f"{job}?wait=60").json()
    assert answer["status"] == "succeeded", answer
    return answer["result"], client.get(f"{job}/replicates.parquet").content


def under_way(client, job):
    eventually(lambda: client.get(job).json()["progress"]["done"])
    assert client.get(job).json()["status"] == "running"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_embedded_service_keeps_its_bits_through_kills_and_a_restart(commands):
    commands.settings["max_upload_bytes"] = 10**6
    server, client = commands.serve("--example")
    assert "(Intercept)" in server.output()
    too_large = client.post("/v1/datasets", content=b"x" * (10**6 + 1))
    assert "BOOTFIT_MAX_UPLOAD_BYTES" in too_large.json()["detail"]
    calm = submit(client, 100_000)
    expected = outcome(client, calm)

    struck = submit(client, 100_000)
    under_way(client, struck)
    psutil.Process(server.pid).children()[0].kill()
    assert outcome(client, struck) == expected

    interrupted = submit(client, 100_000)
    under_way(client, interrupted)
    (child,) = psutil.Process(server.pid).children()
    server.kill()
    eventually(lambda: has_ended(child))
    server, client = commands.serve("--example")
    assert "(Intercept)" in server.output()
    assert outcome(client, calm) == outcome(client, interrupted) == expected
    assert len(client.get("/v1/jobs").json()["items"]) == 4
    server.terminate()
    assert server.wait() == 0


def test_a_heavy_plan_lets_a_small_job_pass_and_ends_when_it_is_cancelled(commands):
    server, client = commands.serve("--example")
    (child,) = psutil.Process(server.pid).children()
    wide = "y,x,g\n" + "".join(f"{row % 977},{row % 13},g{row % 990}\n" for row in range(100_000))
    heavy = client.post("/v1/jobs", files={"file": wide}, data={"formula": "y ~ x + g"}).headers["Location"]
    eventually(lambda: client.get(heavy).json()["status"] == "running")
    expected = outcome(client, submit(client, 20_000))
    assert client.get(heavy).json()["progress"]["done"] == 0
    other = submit(client, 20_000)
    client.post(f"{heavy}/cancel").raise_for_status()
    eventually(lambda: has_ended(child))
    assert outcome(client, other) == expected


def test_one_worker_and_three_give_the_same_bits_and_redis_may_die(postgres_url, redis_server, commands):
    commands.settings |= {"database_url": postgres_url, "broker_url": redis_server.url, "initial_key": KEY}
    commands.start("worker")
    _, client = commands.serve()
    expected = outcome(client, submit(client, 100_000))

    for _ in range(2):
        commands.start("worker")
    eventually(lambda: redis_server.workers() == 3)
    assert outcome(client, submit(client, 100_000)) == expected

    redis_server.stop()
    unannounced = submit(client, 100_000)
    redis_server.start()
    assert outcome(client, unannounced) == expected


@pytest.mark.parametrize(
    ("settings", "words"),
    [({}, "BOOTFIT_BROKER_URL"), ({"lease_seconds": "soon"}, "BOOTFIT_LEASE_SECONDS")],
)
def test_a_wrong_setting_is_named_without_a_traceback(commands, settings, words):
    commands.settings |= settings
    process = commands.start("worker")
    assert process.wait() == 1
    assert words in process.output()
    assert "Traceback" not in process.output()
