"""A source that refuses connections, and one that hangs while every API is killed."""

import json
import socket
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bootfit.store.schedule_schema import pulls
from tests.servers import eventually

if TYPE_CHECKING:
    from benchmarks.faults.stack import Stack

_PASSWORD = "the-password-of-the-source"


def source_settings(path: Path, stack: ExitStack) -> dict[str, str]:
    refusing = stack.enter_context(socket.socket())
    refusing.bind(("127.0.0.1", 0))
    urls = {
        "down": f"postgresql://reader:{_PASSWORD}@127.0.0.1:{refusing.getsockname()[1]}/shop",
        "locked": f"sqlite:///{path}?timeout=600",
    }
    return {
        "sources": json.dumps({name: {"url": url, "workspaces": ["initial"]} for name, url in urls.items()})
    }


def source_fails(stack: "Stack") -> str:
    with closing(sqlite3.connect(stack.source_file, isolation_level=None)) as source:
        source.execute("CREATE TABLE sales (x, y)")
        source.executemany("INSERT INTO sales VALUES (?, ?)", [(x, x + x * x % 5) for x in range(50)])
        source.execute("BEGIN EXCLUSIVE")
        hung, refused = _run(stack, "locked"), _run(stack, "down")
        error = eventually(lambda: _only_run(stack, refused)["error"])
        assert error["status"] == 424, error
        eventually(lambda: stack.database.read(pulls.select().where(pulls.c.holder.is_not(None))))
        for number, api in enumerate(stack.apis):
            api.kill()
            api.wait()
            stack.apis[number] = stack.start_api(number)
        assert _only_run(stack, hung)["pulling"]
    eventually(lambda: _only_run(stack, hung)["status"] == "succeeded")
    assert stack.call("GET", "/v1/datasets/locked").json()["version"] == 1
    assert len(stack.call("GET", "/v1/jobs?dataset=locked").json()["items"]) == 1
    assert _PASSWORD not in error["detail"] + stack.commands.output()
    return "one run failed with its cause while another hung, which outlived the APIs and ran once"


def _run(stack: "Stack", source: str) -> str:
    spec = {"dataset": source, "formula": "y ~ x", "replicates": 200, "seed": 2**40}
    fields = {"cron": "0 0 29 2 *", "pull": {"source": source, "table": "sales"}, "spec": spec}
    schedule = stack.call("POST", "/v1/schedules", json=fields).raise_for_status().headers["Location"]
    stack.call("POST", f"{schedule}/run").raise_for_status()
    return schedule


def _only_run(stack: "Stack", schedule: str) -> Any:
    [run] = stack.call("GET", f"{schedule}/runs").json()["items"]
    return run
