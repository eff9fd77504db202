"""Faults of a hook's receiver."""

import time

from benchmarks.faults.stack import Stack
from tests.receiver import SECRET, TOKEN
from tests.servers import eventually

_JOB = {"dataset": "homes", "formula": "price ~ area", "replicates": 200, "seed": 2**40}


def receiver_fails(stack: Stack) -> str:
    """One hook answers 500 and another hangs, while every API is killed in the middle of a call."""
    receiver = stack.receiver
    receiver.answers |= {"failing": 500, "hanging": "hang"}
    hooks = ["hanging", "failing", "failing", "failing"]
    jobs = [stack.call("POST", f"/v1/jobs?notify={hook}", json=_JOB).json()["id"] for hook in hooks]
    eventually(lambda: {call.event["job"] for call in receiver.calls} == set(jobs))
    for api in stack.apis:
        api.kill()
        api.wait()
    receiver.answers.clear()
    stack.apis[:] = [stack.start_api(number) for number in range(len(stack.apis))]
    start = time.monotonic()
    eventually(lambda: {call.event["job"] for call in receiver.calls if call.answer == 200} == set(jobs))
    assert len({call.id for call in receiver.calls}) == len(jobs), "a delivery changed its id"
    assert not any(secret in stack.commands.output() for secret in (SECRET, TOKEN)), "a secret was logged"
    return f"each of {len(jobs)} deliveries came under one id, within {time.monotonic() - start:.0f} s"
