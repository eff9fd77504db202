import os
import sqlite3
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote, urlsplit

import psycopg
import pytest
import sqlalchemy as sa

from bootfit.errors import BootfitError
from bootfit.migrations import upgrade
from bootfit.settings import Settings
from bootfit.store.backup import back_up
from bootfit.store.database import Database
from bootfit.workers.logs import redact
from tests.servers import KEY, eventually, free_port, program

SETTINGS = """SELECT current_setting('transaction_isolation'), current_setting('synchronous_commit'),
    current_setting('idle_in_transaction_session_timeout')"""
PREPARED = "SELECT count(*) FROM pg_prepared_statements"


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone() if cursor.description else None


@pytest.fixture
def connect():
    opened = []

    def connect(url, **options):
        opened.append(Database(Settings(database_url=url), **options))
        return opened[-1]

    yield connect
    for database in opened:
        database.engine.dispose()


@pytest.fixture
def pooler(postgres_url):
    """PgBouncer, pooling transactions on one session. Gives its port and its socket's folder."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\npooled = host=127.0.0.1 port={urlsplit(postgres_url).port} user=bootfit"
            f" dbname={urlsplit(postgres_url).path[1:]}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir = {folder}\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        process = subprocess.Popen([program("pgbouncer"), "-q", "pgbouncer.ini"], cwd=folder, user=user)
        try:
            eventually(Path(folder, f".s.PGSQL.{port}").exists, 10)
            yield port, folder
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def pooled_url(pooler):
    return f"postgresql://bootfit@127.0.0.1:{pooler[0]}/pooled"


def test_jobs_run_through_pgbouncer_and_leave_nothing_in_its_session(pooled_url, commands):
    commands.settings |= {"database_url": pooled_url, "initial_key": KEY}
    _, client = commands.serve()
    file = {"file": "x,y\n1,2\n2,3\n3,5\n4,4\n5,7\n"}
    for seed in range(8):
        job = client.post("/v1/jobs?wait=60", files=file, data={"formula": "y ~ x", "seed": seed})
        assert job.json()["status"] == "succeeded"
    assert run(pooled_url, SETTINGS) == ("read committed", "on", "0")
    assert run(pooled_url, PREPARED) == (0,)


def test_the_poolers_next_client_is_not_taken_for_a_worker(connect, pooled_url):
    connect(pooled_url, for_worker=True).change(sa.text("SELECT 1"))
    assert run(pooled_url, "SHOW application_name") != ("bootfit worker",)


def test_statements_are_prepared_where_there_is_no_pooler(connect, postgres_url):
    database = connect(postgres_url)
    for _ in range(10):
        database.read(sa.text("SELECT 1"))
        database.change(sa.text("SELECT 2"))
    assert database.read(sa.text(PREPARED))[0][0] > 0


@pytest.mark.parametrize(("for_worker", "expected"), [(True, ("off", "10s")), (False, ("on", "1min"))])
def test_each_transaction_has_its_settings_whatever_the_default(connect, postgres_url, for_worker, expected):
    name = urlsplit(postgres_url).path[1:]
    run(postgres_url, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    database = connect(postgres_url, for_worker=for_worker)
    with database.write() as connection:
        assert connection.execute(sa.text(SETTINGS)).one() == ("read committed", *expected)
    assert database.change(sa.text(SETTINGS)) == [("read committed", *expected)]
    assert database.read(sa.text(SETTINGS)) == [("serializable", "on", "0")]


def test_a_read_is_one_round_trip(connect, postgres_url, tmp_path):
    database = connect(postgres_url)
    with database.engine.connect() as connection:
        wire = connection.connection.driver_connection.pgconn
    with (tmp_path / "trace").open("w") as trace:
        wire.trace(trace.fileno())
        database.read(sa.text("SELECT 1"))
        wire.untrace()
    assert (tmp_path / "trace").read_text().count("ReadyForQuery") == 1


@pytest.mark.parametrize(
    "url",
    [
        "postgres://bootfit@127.0.0.1:{closed},127.0.0.1:{port}/pooled?target_session_attrs=read-write",
        "postgresql://bootfit@{escaped}:{port}/pooled",
        "postgresql:///pooled?host={folder}&port={port}&user=bootfit",
        "postgresql+psycopg://b%6Fotfit:a%2Fb@127.0.0.1:{port}/p%6Foled?sslmode=disable",
        "postgresql:///pooled",
    ],
)
def test_libpqs_urls_are_accepted(connect, pooler, url, monkeypatch, tmp_path):
    port, folder = pooler
    if url == "postgresql:///pooled":
        monkeypatch.setenv("PGHOST", folder)
        monkeypatch.setenv("PGPORT", str(port))
    database = connect(
        url.format(closed=free_port(), port=port, folder=folder, escaped=quote(folder, safe=""))
    )
    assert database.read(sa.text("SELECT 1")) == [(1,)]
    with pytest.raises(BootfitError, match="is Postgres"):
        back_up(database, tmp_path / "copy")


def test_a_url_that_cannot_be_read_is_refused_without_its_password(connect):
    with pytest.raises(BootfitError, match="not a URL") as refusal:
        connect("postgresql://me:hunter2%@127.0.0.1/name")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@one:5432,two:5433/name",
        "postgresql://me:x@hunter2,y@db/name",
        "postgresql://db:5432/name?password=hunter2&user=me@example",
        "postgresql:///name?sslpassword=hunter%32",
    ],
)
def test_the_password_in_a_libpq_url_is_not_logged(url):
    assert redact("'hunter2' failed", Settings(database_url=url)) == "'***' failed"


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf_8_is_refused(connect, postgres_url, encoding):
    run(
        postgres_url,
        f"CREATE DATABASE {urlsplit(postgres_url).path[1:]}_2 ENCODING {encoding} TEMPLATE template0",
    )
    with pytest.raises(BootfitError, match=f"encoding is {encoding}, and bootfit needs UTF8"):
        upgrade(connect(f"{postgres_url}_2"))


def test_an_old_sqlite_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(BootfitError, match=r"needs 3\.35 or later"):
        Database(Settings(home=tmp_path, database_url=None))
