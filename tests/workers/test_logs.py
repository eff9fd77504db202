import json

import pytest

from bootfit.settings import Settings
from bootfit.workers.logs import redact
from tests.servers import eventually, free_port


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://me:hunter2@db/name", "cannot reach postgresql://me:hunter2@db/name"),
        ("postgresql://me:a%20hunter2@db/name", "'a hunter2' was refused"),
        ("postgresql://me:x@hunter2@db/name", "failed to resolve host 'hunter2@db'"),
        ("postgresql://me@db/name?password=hunter2&sslmode=require", "password=hunter2"),
    ],
)
def test_no_form_of_a_password_is_shown(url, message):
    assert "hunter2" not in redact(message, Settings(database_url=url))


def test_jobs_end_with_no_broker_and_the_log_is_json_with_their_ids_and_no_secret(commands):
    key = "a-key-that-stays-secret"
    commands.settings |= {"broker_url": f"redis://:hunter2@127.0.0.1:{free_port()}/0", "initial_key": key}
    worker = commands.start("worker")
    _, client = commands.serve()
    client.headers["Authorization"] = f"Bearer {key}"
    file = {"file": "x,y\n1,2\n2,3\n3,5\n4,4\n5,7\n"}
    job = client.post("/v1/jobs?wait=60", files=file, data={"formula": "y ~ x"}).json()
    assert job["status"] == "succeeded"
    eventually(lambda: "succeeded" in worker.output() and "Cannot connect" in worker.output())
    entries = [json.loads(line) for line in worker.output().splitlines() if not line.startswith("Working")]
    assert [each["status"] for each in entries if each.get("job_id") == job["id"]] == ["running", "succeeded"]
    assert not any(secret in commands.output() for secret in ("hunter2", key))
