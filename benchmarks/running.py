"""A throwaway service, and R, as the benchmarks run them."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import httpx
import pandas as pd

from tests.servers import KEY, Commands, running_postgres

RSCRIPT = ["env", "OPENBLAS_NUM_THREADS=1", os.environ.get("RSCRIPT", "Rscript"), "-e"]


@contextmanager
def service(**settings: object) -> Iterator[tuple["subprocess.Popen[bytes]", httpx.Client]]:
    with tempfile.TemporaryDirectory() as folder:
        commands = Commands(Path(folder))
        commands.settings |= {"concurrency": 2, "initial_key": KEY, **settings}
        try:
            yield commands.serve()
        finally:
            commands.stop()


def stores() -> Iterator[tuple[str, dict[str, object]]]:
    """Each kind of database by name, with the settings for an empty one."""
    yield "SQLite", {}
    with running_postgres() as url:
        yield "Postgres", {"database_url": f"{url}/postgres"}


def run_job(client: httpx.Client, csv: bytes | BinaryIO | None = None, **fields: object) -> dict[str, Any]:
    if csv is None:
        answer = client.post("/v1/jobs?wait=60", json=fields)
    else:
        answer = client.post("/v1/jobs?wait=60", files={"file": csv}, data=fields)
    job: dict[str, Any] = answer.raise_for_status().json()
    while job["status"] in ("queued", "running"):
        job = client.get(f"/v1/jobs/{job['id']}?wait=60").json()
    if job["status"] != "succeeded":
        raise RuntimeError(job["error"])
    return job


def r_with(package: str) -> list[str]:
    """The R that RSCRIPT names, or the one on the path if that lacks the package."""
    lacks = subprocess.run([*RSCRIPT, f"library({package})"], capture_output=True, check=False).returncode
    return [*RSCRIPT[:2], "Rscript", "-e"] if lacks else RSCRIPT


def r_seconds(
    frame: pd.DataFrame, package: str, call: str, setup: str = "NULL", r: list[str] = RSCRIPT
) -> float:
    """How long `call` takes in R, with `frame` as `d`. Loading the table and `setup` do not count."""
    return _in_r(frame, package, f"system.time(suppressWarnings({call}))[['elapsed']]", setup, r)


def r_each(frame: pd.DataFrame, package: str, call: str, setup: str = "NULL", budget: float = 3.0) -> float:
    """The same for one call of as many as fit in about `budget` seconds."""
    loop = (
        "began <- Sys.time(); calls <- 0; taken <- 0;"
        f"while (taken < {budget}) {{suppressMessages(suppressWarnings({{{call}}})); calls <- calls + 1;"
        "taken <- as.numeric(Sys.time() - began, units = 'secs')}; taken / calls"
    )
    return _in_r(frame, package, f"{{{loop}}}", setup, r_with(package))


def _in_r(frame: pd.DataFrame, package: str, number: str, setup: str, r: list[str]) -> float:
    with tempfile.NamedTemporaryFile() as file:
        frame.to_numpy(float).T.tofile(file.name)
        cells = f"matrix(readBin('{file.name}', 'double', {frame.size}), {len(frame)})"
        script = (
            f"suppressMessages(library({package})); d <- as.data.frame({cells});"
            f"names(d) <- c({', '.join(map(repr, frame.columns))}); invisible({{{setup}}});"
            f"cat({number})"
        )
        return float(subprocess.check_output([*r, script]))
