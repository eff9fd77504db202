"""The processes under trial, and a client that retries as a careful user's would."""

import json
import random
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil
import sqlalchemy as sa

from benchmarks.faults.disk import Disk
from benchmarks.faults.functions import NAMED
from benchmarks.faults.sources import source_settings
from bootfit.settings import Settings
from bootfit.store.database import Database
from bootfit.store.schema import units
from tests.receiver import Receiver
from tests.servers import Commands, Postgres, Redis, eventually, free_port

LEASE_SECONDS = 2
KEY = "the-key-of-the-fault-trial"


class Stack(ExitStack):
    """With no `workers`, it is the embedded service."""

    def start(self, workers: int, seed: int) -> None:
        self.random, self.embedded = random.Random(seed), not workers
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        self.disk = Disk(folder / "disk")
        self.callback(self.disk.close)
        self.commands = Commands(folder)
        self.commands.environment["TMPDIR"] = str(self.disk.folder)
        self.commands.settings |= self._start_stores(folder)
        self.receiver = self.enter_context(Receiver())
        self.commands.settings["hooks"] = self.receiver.setting("failing", "hanging", workspaces=["initial"])
        self.commands.settings["functions"] = json.dumps(NAMED)
        self.commands.environment["PYTHONPATH"] = str(Path(__file__).parents[2])
        self.source_file = folder / "source.sqlite"
        self.commands.settings |= source_settings(self.source_file, self)
        self.database = Database(Settings(**{"database_url": None} | self.commands.settings))
        self.callback(self.database.engine.dispose)
        self.callback(self.commands.stop)
        self._ports = [free_port() for _ in range(1 if self.embedded else 2)]
        self.apis = [self.start_api(number) for number in range(len(self._ports))]
        self.workers = self.apis if self.embedded else [self.commands.start("worker") for _ in range(workers)]
        headers = {"Authorization": f"Bearer {KEY}"}
        self.client = self.enter_context(httpx.Client(headers=headers, timeout=90, trust_env=False))
        self.await_everyone()

    def _start_stores(self, folder: Path) -> dict[str, Any]:
        settings = {"home": self.disk.folder / "home", "lease_seconds": LEASE_SECONDS, "initial_key": KEY}
        settings |= {"max_job_seconds": 20, "max_worker_bytes": 2**30}
        if self.embedded:
            return settings | {"concurrency": 2}
        (self.disk.folder / "postgres").mkdir()
        self.postgres, self.redis = Postgres(self.disk.folder / "postgres"), Redis(folder)
        for server in (self.postgres, self.redis):
            server.start()
            self.callback(server.stop)
        return settings | {"database_url": f"{self.postgres.url}/postgres", "broker_url": self.redis.url}

    def start_api(self, number: int) -> Any:
        return self.commands.start("serve", "--port", str(self._ports[number]))

    def await_everyone(self) -> None:
        """Each worker must be back on the broker, since it would also finish its jobs without."""
        for number in range(len(self.apis)):
            self.call("GET", "/readyz", api=number)
        if not self.embedded:
            eventually(lambda: self.redis.workers() == len(self.workers))

    def url(self, api: int, path: str) -> str:
        return f"http://127.0.0.1:{self._ports[api % len(self._ports)]}{path}"

    def call(self, method: str, path: str, api: int = 0, **request: Any) -> httpx.Response:
        """Retries while the API or its database is away. Any other failure is the service's fault."""
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with suppress(httpx.NetworkError, httpx.RemoteProtocolError):
                answer = self.client.request(method, self.url(api, path), **request)
                if answer.status_code != 503:
                    assert answer.status_code < 500, answer.text
                    return answer
            time.sleep(0.1)
        raise TimeoutError(f"{method} {path} got no answer")

    def children(self) -> dict[str, tuple[int, psutil.Process]]:
        """By the name that it leases under: each computing process, and the number of its worker."""
        found = {}
        for number, worker in enumerate(self.workers):
            for child in psutil.Process(worker.pid).children():
                with suppress(psutil.Error, IndexError):
                    found[child.cmdline()[-1]] = number, child
        return found

    def units(self, *conditions: Any) -> Any:
        return self.database.read(sa.select(units).where(*conditions))
