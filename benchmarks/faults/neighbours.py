"""What one user's jobs may do to the process that computes another's."""

import json
import time
from typing import Any

from benchmarks.faults.functions import ROWS, SLOW_SECONDS
from benchmarks.faults.stack import Stack
from tests.servers import eventually

_SEED = 2**40
_SMALL = "y\n" + "".join(f"{row}\n" for row in range(ROWS))
_HEAVY = "y,x,g\n" + "".join(f"{row % 977},{row % 13},g{row % 700}\n" for row in range(12_000))
_MOST_CANCELS = 60


def jobs_cancelled_repeatedly(stack: Stack) -> str:
    """Each is in a step that cannot be stopped, and they come faster than the other job's one step."""
    innocent = _submit(stack, "slow_to_start")
    eventually(lambda: _get(stack, innocent)["started_at"])
    for cancels in range(_MOST_CANCELS):
        if (job := _get(stack, innocent))["finished_at"]:
            assert job["status"] == "succeeded", job
            return f"a job with a step of {SLOW_SECONDS} s finished among {cancels} cancels"
        fields = {"formula": "y ~ x + g", "seed": _SEED}
        heavy = stack.call("POST", "/v1/jobs", files={"file": _HEAVY}, data=fields).headers["Location"]
        time.sleep(SLOW_SECONDS / 2)
        stack.call("POST", f"{heavy}/cancel")
    raise AssertionError(f"{_MOST_CANCELS} cancels kept another job from finishing")


def function_crashes(stack: Stack) -> str:
    always, rarely = _submit(stack, "crashes"), _submit(stack, "crashes_rarely")
    eventually(lambda: all(_get(stack, job)["finished_at"] for job in (always, rarely)), 120)
    assert "crashed its process" in _get(stack, always)["error"]["detail"]
    failures = _get(stack, rarely)["result"]["functions"]["it"]["failures"]
    assert failures, "no resample crashed"
    return f"one job failed with the reason, and another left out {failures} replicates"


def _submit(stack: Stack, function: str) -> str:
    fields = {"derived": json.dumps({"it": {"function": function}}), "replicates": 200, "seed": _SEED}
    answer = stack.call("POST", "/v1/jobs", files={"file": _SMALL}, data=fields)
    assert answer.is_success, answer.text
    return answer.headers["Location"]


def _get(stack: Stack, location: str) -> Any:
    return stack.call("GET", location).json()
