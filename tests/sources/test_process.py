import errno
import signal
import tempfile
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from bootfit.errors import UnavailableError
from bootfit.settings import Settings
from bootfit.sources.process import export_isolated
from tests.servers import eventually

RUNNING = {
    "postgres": "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state = 'active' "
    "AND query LIKE 'FETCH%'",
    "mysql": "SELECT 1 FROM information_schema.processlist WHERE db = database() AND info LIKE '%AS c0%' "
    "AND id <> connection_id()",
}


def slow_source(request, kind):
    """Its view `slow` sends nothing, so the server never finds out by writing that its client has gone."""
    source = request.getfixturevalue(kind)
    source.make_endless()
    source.run("CREATE VIEW slow AS SELECT sum(x) AS x FROM endless")
    return source


@pytest.mark.parametrize(
    ("kind", "sent"), [("postgres", signal.SIGKILL), ("mysql", signal.SIGTERM), ("mysql", None)]
)
def test_an_ended_pull_leaves_no_query_running(request, kind, sent):
    source = slow_source(request, kind)
    others = psutil.Process().children()

    def is_wanted():
        if not source.run(RUNNING[kind]):
            return True
        for child in set(psutil.Process().children()) - set(others) if sent else ():
            child.send_signal(sent)
        return bool(sent)

    with tempfile.TemporaryFile() as sink, pytest.raises(UnavailableError):
        export_isolated(source.url, "slow", Settings(max_pull_seconds=30), sink, is_wanted)
    eventually(lambda: not source.run(RUNNING[kind]), 20)


@pytest.mark.parametrize("kind", RUNNING)
def test_the_server_has_the_time_limit_too(request, kind):
    with pytest.raises(sa.exc.OperationalError, match=r"statement.(timeout|time|execution time)"):
        slow_source(request, kind).parquet("slow", seconds=0.3)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_our_full_disk_is_not_the_sources_fault(sqlite):
    sqlite.run("CREATE TABLE t AS SELECT 1 AS x")
    with Path("/dev/full").open("wb") as sink, pytest.raises(OSError) as failure:
        export_isolated(sqlite.url, "t", Settings(), sink, lambda: True)
    assert failure.value.errno == errno.ENOSPC
