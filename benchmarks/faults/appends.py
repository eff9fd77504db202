"""A large append at one API, among small ones at the other whose older versions are freed."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.faults.stack import Stack

_LARGE_ROWS, _SENDERS, _PATIENCE_SECONDS = 400_000, 6, 60


def appends_compete(stack: Stack) -> str:
    def append(api: int, rows: int) -> Any:
        file = {"file": "x,y\n" + "".join(f"{row},{row % 7}\n" for row in range(rows))}
        headers = {"Idempotency-Key": f"append {stack.random.random()}"}
        answer = stack.call("POST", "/v1/datasets/log/rows", api, files=file, headers=headers)
        assert answer.status_code == 201, answer.text
        return answer.json()

    def keep_appending() -> int:
        sent = 0
        while not large.done():
            assert time.monotonic() < deadline, "the large append is starved"
            version = append(1, 1)["version"]
            sent += 1
            for older in stack.call("GET", "/v1/datasets?q=log").json()["items"]:
                if older["name"] == "log" and older["version"] < version:
                    stack.call("DELETE", f"/v1/datasets/{older['id']}")
        return sent

    stack.call("POST", "/v1/datasets", files={"file": "x,y\n1,2\n"}, data={"name": "log"}).raise_for_status()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ThreadPoolExecutor(_SENDERS + 1) as pool:
        large = pool.submit(append, 0, _LARGE_ROWS)
        senders = [pool.submit(keep_appending) for _ in range(_SENDERS)]
        small = sum(sender.result() for sender in senders)
        large.result()
    newest = stack.call("GET", "/v1/datasets/log").json()
    assert (newest["rows"], newest["version"]) == (1 + _LARGE_ROWS + small, 2 + small), newest
    return f"a large append and {small} small ones each landed once"
