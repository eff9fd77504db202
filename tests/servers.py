"""Throwaway Redis, Postgres and bootfit processes, on ports that the system picks."""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psycopg
import pytest
import redis

from bootfit.home import Home
from bootfit.migrations import upgrade
from bootfit.settings import Settings
from bootfit.store.database import Database

KEY = "an-initial-key-for-tests"


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name):
    """Debian keeps Postgres's programs and PgBouncer off the PATH."""
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ["PATH"], *map(str, postgres), "/usr/sbin"]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")


def make_certificate(folder):
    """cert.pem, which signs itself and names only localhost, and its key.pem."""
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run([program("openssl"), *request, *names], cwd=folder, check=True, capture_output=True)


class Redis:
    def __init__(self, folder):
        self.port, self._folder = free_port(), folder
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL)
        eventually(self._listens)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def workers(self):
        """How many are listening: each subscribes to Celery's remote control."""
        with redis.Redis.from_url(self.url) as client:
            return sum(int(each["psub"]) for each in client.client_list())

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def redis_server(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    server.stop()


class Postgres:
    def __init__(self, folder, durable=False):
        self._options = ["-k", ""] if durable else ["-k", "", "-F"]
        self._where = ["-h", "127.0.0.1", "-p", str(free_port())]
        self.url = f"postgresql://bootfit@127.0.0.1:{self._where[-1]}"
        # Postgres refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        self._quiet = {
            "user": user,
            "cwd": folder,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        setup = ["-U", "bootfit", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([program("initdb"), "-D", "data", *setup], check=True, **self._quiet)

    def start(self):
        command = [program("postgres"), "-D", "data", *self._options, *self._where]
        self.process = subprocess.Popen(command, **self._quiet)
        eventually(lambda: subprocess.run([program("pg_isready"), "-q", *self._where]).returncode == 0)

    def stop(self):
        """With no checkpoint, so the next start recovers as from a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        try:
            server.start()
            yield server.url
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def store_settings(request, tmp_path):
    """Settings for an empty database of each kind, whose service is keyless until a key is made."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    return Settings(home=tmp_path, database_url=url, broker_url=None, require_key=False)


@pytest.fixture
def database(store_settings):
    database = Database(store_settings)
    upgrade(database)
    yield database
    database.engine.dispose()


class Commands:
    """Runs `bootfit` as a user would, with `settings` as its BOOTFIT_* variables."""

    def __init__(self, folder):
        self.settings = {"home": folder / "home", "concurrency": 1, "precompile": False}
        self.environment = {}
        self._folder, self._processes = folder, []

    @property
    def key(self):
        """The initial key if one is set, or else the local key if it has been made."""
        return self.settings.get("initial_key") or Home(Path(self.settings["home"])).read_key()

    def start(self, *arguments, stdout=None):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("BOOTFIT_")}
        own = {f"BOOTFIT_{name.upper()}": str(value) for name, value in self.settings.items()}
        log = self._folder / f"{len(self._processes)}.log"
        with log.open("w") as output:
            command = [sys.executable, "-m", "bootfit", *arguments]
            process = subprocess.Popen(
                command, env=inherited | own | self.environment, stdout=stdout or output, stderr=output
            )
        process.output = log.read_text
        self._processes.append(process)
        return process

    def serve(self, *arguments):
        """Gives the process, and a client of it that sends `key`."""
        process = self.start("serve", "--port", "0", *arguments)
        eventually(lambda: "Serving at" in process.output() or process.poll() is not None, 120)
        address = re.search(r"Serving at (\S+)", process.output())
        assert address, process.output()
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        return process, httpx.Client(base_url=address[1], headers=headers, timeout=90, trust_env=False)

    def stop(self):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            process.wait()

    def output(self):
        return "".join(process.output() for process in self._processes)


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """This process shares their home, so that a `bootfit.Client` finds the local key."""
    commands = Commands(tmp_path)
    monkeypatch.setenv("BOOTFIT_HOME", str(commands.settings["home"]))
    yield commands
    commands.stop()
    print(commands.output())
