"""The same jobs twice: in calm, and then under faults."""

import hashlib
import itertools
import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.faults.stack import KEY, Stack
from bootfit import example

Fault = Callable[[Stack], str | None]
"""Strikes, checks what is promised for the moment, and brings back what it took away."""

_KINDS: tuple[dict[str, Any], ...] = (
    {"replicates": 30_000},
    {"scheme": "wild", "tests": ["area = 100"]},
    {"cluster": "neighborhood"},
    {"kind": "validation", "replicates": 500},
    {"scheme": "residual", "derived": {"ratio": "area / rooms"}},
    {"model": "logistic", "formula": "central_air ~ year_built", "replicates": 500},
    {"scheme": "bayesian"},
    {"kind": "selection", "replicates": 500},
    {"scheme": "block", "order_by": "row"},
    {"strata": "year_sold", "intervals": ["bca", "studentized"]},
    {"scheme": "sieve", "order_by": "row", "replicates": 500},
    {"replicates": "auto"},
)


def trial(faults: Sequence[Fault], jobs_each: int, workers: int, seed: int) -> None:
    """Each fault meets a batch of new jobs. Raises at the first broken promise."""
    kinds = itertools.cycle(_KINDS)
    base = {"dataset": "homes", "formula": "price ~ area + rooms", "replicates": 2000}
    specs = [base | next(kinds) | {"seed": number} for number in range(len(faults) * jobs_each)]
    with Stack() as stack:
        stack.start(workers, seed)
        try:
            _compare(stack, faults, specs)
        except BaseException:
            print(stack.commands.output()[-6000:])
            raise


def _compare(stack: Stack, faults: Sequence[Fault], specs: list[dict[str, Any]]) -> None:
    stack.call("POST", "/v1/datasets", files={"file": _homes()}, data={"name": "homes"}).raise_for_status()
    calm = [_bits(stack, job) for job in [_submit(stack, spec, "calm") for spec in specs]]
    struck: list[str] = []
    for number, fault in enumerate(stack.random.sample(faults, len(faults))):
        size = len(specs) // len(faults)
        struck += _strike(stack, fault, specs[number * size :][:size])
    for job, expected in zip(struck, calm, strict=True):
        assert _bits(stack, job) == expected, f"{job} differs from its calm run"
    stack.await_everyone()
    listed = stack.call("GET", "/v1/jobs?limit=1000").json()["items"]
    assert sum(job["spec"]["seed"] < len(specs) for job in listed) == 2 * len(specs), "a job was made twice"
    assert KEY not in stack.commands.output()
    print(f"{len(specs)} jobs under {len(faults)} faults: each result and replicate equals the calm run's")


def _strike(stack: Stack, fault: Fault, specs: list[dict[str, Any]]) -> list[str]:
    """A long job keeps the workers busy, so that the fault cannot fall on an idle service."""
    long_job = {"dataset": "homes", "formula": "price ~ area", "replicates": 1_000_000, "seed": 2**40}
    background = _submit(stack, long_job, f"{stack.random.random()}")
    with ThreadPoolExecutor(2) as pool:
        # Each is sent to both APIs at once under one key.
        sent = [[pool.submit(_submit, stack, spec, "struck", api) for api in (0, 1)] for spec in specs]
        time.sleep(stack.random.uniform(0, 0.04 * len(specs)))
        finding = fault(stack)
    stack.call("DELETE", background)
    print(f"  {fault.__name__.replace('_', ' ')}: {finding or 'passed'}", flush=True)
    assert all(first.result() == second.result() for first, second in sent), "one key made two jobs"
    return [first.result() for first, _ in sent]


def _submit(stack: Stack, spec: dict[str, Any], run: str, api: int = 0) -> str:
    headers = {"Idempotency-Key": f"{run} {spec['seed']}"}
    answer = stack.call("POST", "/v1/jobs", api, json=spec, headers=headers)
    assert answer.is_success, answer.text
    other = stack.call("POST", "/v1/jobs", api + 1, json=spec | {"level": 0.5}, headers=headers)
    assert other.status_code == 422, "a key was accepted with another body"
    return answer.headers["Location"]


def _bits(stack: Stack, location: str) -> tuple[str, str]:
    """Workers on a new machine all compile first, on the same few cores."""
    for _ in range(3):
        if (job := stack.call("GET", f"{location}?wait=60").json())["finished_at"]:
            break
    assert job["status"] == "succeeded", job
    assert job["progress"]["done"] == job["progress"]["total"], job["progress"]
    replicates = stack.call("GET", f"{location}/replicates.parquet").raise_for_status().content
    return json.dumps(job["result"]), hashlib.sha256(replicates).hexdigest()


def _homes() -> str:
    header, *rows = example.PATH.read_text().splitlines()
    return "\n".join([f"row,{header}", *(f"{number},{row}" for number, row in enumerate(rows))])
