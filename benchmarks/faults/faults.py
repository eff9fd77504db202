"""Each fault strikes, checks what is promised for that moment, and brings back what it took away."""

import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psutil
import redis
import sqlalchemy as sa

from benchmarks.faults.appends import appends_compete
from benchmarks.faults.hooks import receiver_fails
from benchmarks.faults.neighbours import function_crashes, jobs_cancelled_repeatedly
from benchmarks.faults.sources import source_fails
from benchmarks.faults.stack import LEASE_SECONDS, Stack
from bootfit.store.schema import chunks, units
from bootfit.workers.broker import QUEUE, Bell
from bootfit.workers.worker import MAX_ATTEMPTS
from tests.servers import eventually

RECOVERY_SECONDS = LEASE_SECONDS + 5
# Apart from the seeds of the jobs that are compared.
_OTHER = {"dataset": "homes", "formula": "price ~ area", "seed": 2**40}
_WIDE = "y,g\n" + "".join(f"{row % 977},g{row % 900}\n" for row in range(250_000))


def worker_killed(stack: Stack) -> str:
    number, child, leases = _freeze_a_busy_worker(stack)
    finished = sa.select(chunks.c.job_id, chunks.c.stage, chunks.c.start)
    before = set(stack.database.read(finished))
    stack.workers[number].kill()
    child.kill()
    stack.workers[number].wait()
    stack.workers[number] = stack.start_api(0) if stack.embedded else stack.commands.start("worker")
    finding = _await_takeover(stack, leases)
    assert before <= set(stack.database.read(finished)), "a finished chunk was lost"
    return finding


def computing_process_killed(stack: Stack) -> str:
    _, child, leases = _freeze_a_busy_worker(stack)
    child.kill()
    return _await_takeover(stack, leases)


def worker_frozen(stack: Stack) -> str | None:
    _, child, leases = _freeze_a_busy_worker(stack)
    try:
        return time.sleep(1.5 * LEASE_SECONDS) if stack.embedded else _await_takeover(stack, leases)
    finally:
        child.resume()


def worker_terminated(stack: Stack) -> None:
    number, child, leases = _freeze_a_busy_worker(stack)
    child.resume()
    stack.workers[number].terminate()
    assert stack.workers[number].wait(10) == 0
    assert not stack.units(units.c.holder == leases[0].holder), "a unit was not handed back"
    stack.workers[number] = stack.start_api(0) if stack.embedded else stack.commands.start("worker")


def api_killed(stack: Stack) -> None:
    number = stack.random.randrange(len(stack.apis))
    stack.apis[number].kill()
    stack.apis[number].wait()
    stack.apis[number] = stack.start_api(number)


def api_killed_during_appends(stack: Stack) -> str:
    def append(number: int) -> None:
        rows, once = [{"x": number}] * 5000, {"Idempotency-Key": f"append {number}"}
        stack.call("POST", "/v1/datasets/growing/rows", json=rows, headers=once).raise_for_status()

    stack.call("POST", "/v1/datasets", files={"file": "x\n" + "0\n" * 5000}, data={"name": "growing"})
    with ThreadPoolExecutor(3) as pool:
        appends = pool.map(append, range(1, 41))
        eventually(lambda: stack.call("GET", "/v1/datasets/growing").json()["version"] > 3)
        stack.apis[0].kill()
        stack.apis[0].wait()
        stack.apis[0] = stack.start_api(0)
        list(appends)
    spec = _OTHER | {"dataset": "growing", "formula": "x ~ 1", "replicates": 10}
    result = stack.call("POST", "/v1/jobs?wait=60", json=spec).json()["result"]
    assert (result["rows"]["used"], round(result["terms"][0]["estimate"], 9)) == (41 * 5000, 20), (
        "rows were lost or doubled"
    )
    return "each of 40 appends is there once"


def redis_flushed(stack: Stack) -> None:
    with redis.Redis.from_url(stack.redis.url) as client:
        for _ in range(5):
            client.flushall()
            time.sleep(stack.random.uniform(0, 0.1))


def redis_down_at_submission_and_restarted(stack: Stack) -> None:
    stack.redis.stop()
    assert stack.call("POST", "/v1/jobs", json=_OTHER).status_code == 202
    stack.redis.start()


def postgres_restarted(stack: Stack) -> None:
    stack.postgres.stop()
    stack.postgres.start()


def messages_delivered_twice(stack: Stack) -> None:
    bell = Bell(stack.redis.url)
    with redis.Redis.from_url(stack.redis.url) as client:
        for message in eventually(lambda: bell.ring() or client.lrange(QUEUE, 0, -1)):
            client.lpush(QUEUE, message, message)


def disk_full(stack: Stack) -> str:
    """SQLite reuses the room in its log, so some uploads may fit before one is refused."""
    stored = {dataset["id"] for dataset in stack.call("GET", "/v1/datasets?limit=1000").json()["items"]}
    writers = {*stack.apis, *stack.workers, *([] if stack.embedded else [stack.postgres.process])}
    for api in range(len(stack.apis)):
        stack.call("GET", "/healthz", api)
    with stack.disk.full(process.pid for process in writers):
        for number in range(100):
            noise = random.Random(number)
            table = "y\n" + "".join(f"{noise.random()}\n" for _ in range(250_000))
            refusal = stack.client.post(stack.url(0, "/v1/datasets"), files={"file": table})
            if not refusal.is_success:
                break
            stored.add(refusal.json()["id"])
        time.sleep(1)
    if not stack.embedded:
        # Postgres shuts down if it cannot write its log, and its service manager would start it again.
        postgres_restarted(stack)
    answer = refusal.status_code, refusal.headers["Content-Type"]
    assert answer == (507, "application/problem+json"), f"{answer}: {refusal.text:.300}"
    assert {
        dataset["id"] for dataset in stack.call("GET", "/v1/datasets?limit=1000").json()["items"]
    } == stored
    return f"an upload got 507, on {'a full tmpfs' if stack.disk.mounted else 'a limit on file size'}"


def job_kills_its_worker(stack: Stack) -> str:
    """As the kernel would, if the job took all of the machine's memory."""
    killed = set()

    def kill_its_holder(job_id: str) -> None:
        for unit in stack.units(units.c.job_id == job_id, units.c.holder.is_not(None)):
            with suppress(KeyError):
                if unit.attempts not in killed and unit.attempts <= MAX_ATTEMPTS:
                    stack.children()[unit.holder][1].kill()
                    killed.add(unit.attempts)

    return _await_failure(stack, _wide_job(stack), "worker died", kill_its_holder)


def job_passes_its_memory_limit(stack: Stack) -> str:
    return _await_failure(stack, _wide_job(stack), "BOOTFIT_MAX_WORKER_BYTES")


def job_passes_its_time_limit(stack: Stack) -> str:
    slow = _OTHER | {"formula": "price ~ area * neighborhood", "replicates": 2_000_000}
    return _await_failure(stack, stack.call("POST", "/v1/jobs", json=slow).json(), "BOOTFIT_MAX_JOB_SECONDS")


def _wide_job(stack: Stack) -> Any:
    fields = {"formula": "y ~ g", "seed": _OTHER["seed"]}
    return stack.call("POST", "/v1/jobs", files={"file": _WIDE}, data=fields).json()


def _await_failure(stack: Stack, job: Any, words: str, meanwhile: Callable[[str], None] | None = None) -> str:
    def error() -> Any:
        if meanwhile:
            meanwhile(job["id"])
        return stack.call("GET", f"/v1/jobs/{job['id']}").json()["error"]

    detail = str(eventually(error, 120)["detail"])
    assert words in detail, detail
    return detail


def _freeze_a_busy_worker(stack: Stack) -> tuple[int, psutil.Process, Any]:
    def attempt() -> Any:
        holders = sorted({unit.holder for unit in stack.units(units.c.holder.is_not(None))})
        children = stack.children()
        for holder in filter(children.__contains__, holders):
            number, child = children[holder]
            child.suspend()
            if leases := stack.units(units.c.holder == holder, units.c.expires_at > stack.database.now):
                return number, child, leases
            child.resume()
        return None

    return eventually(attempt)


def _await_takeover(stack: Stack, leases: Any) -> str:
    """A unit has been taken over once it is finished, or is held again as a suspect."""
    start, held = time.monotonic(), units.c.id.in_([unit.id for unit in leases])
    eventually(lambda: not stack.units(held, units.c.holder.is_(None) | ~units.c.suspect))
    seconds = time.monotonic() - start
    assert seconds <= RECOVERY_SECONDS, f"recovery took {seconds:.1f} s"
    return f"its work ran again after {seconds:.1f} s, with a lease of {LEASE_SECONDS} s"


EMBEDDED = (
    worker_killed,
    computing_process_killed,
    worker_frozen,
    worker_terminated,
    api_killed,
    api_killed_during_appends,
    disk_full,
)
OF_OTHERS = (appends_compete, source_fails, receiver_fails, function_crashes)
"""These wait out leases and retries, so the short form in the tests leaves them out."""
DISTRIBUTED = (
    *EMBEDDED,
    redis_flushed,
    redis_down_at_submission_and_restarted,
    postgres_restarted,
    messages_delivered_twice,
)
IN_ONE_PROCESS = (jobs_cancelled_repeatedly,)
"""Only with one worker are two jobs sure to share a process."""
OF_JOBS = (job_kills_its_worker, job_passes_its_memory_limit, job_passes_its_time_limit)
