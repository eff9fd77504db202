"""The short form of `make faults`."""

import socket
import struct

import pytest
import sqlalchemy as sa

from benchmarks.faults import faults
from benchmarks.faults.trial import trial
from bootfit.store.database import Database
from bootfit.store.schema import workspaces
from tests.servers import eventually


def test_no_fault_changes_a_bit_of_any_result():
    trial(faults.DISTRIBUTED, jobs_each=1, workers=2, seed=1)


@pytest.mark.parametrize("store_settings", ["postgres"], indirect=True)
def test_a_worker_that_froze_while_sending_a_statement_loses_its_locks(database, store_settings):
    def is_free():
        return database.read(workspaces.select().with_for_update(skip_locked=True))

    frozen = Database(store_settings.model_copy(update={"lease_seconds": 0.2}), for_worker=True)
    connection = frozen.engine.connect()
    connection.execute(workspaces.update().values(name="locked"))
    with socket.socket(fileno=socket.dup(connection.connection.fileno())) as wire:
        # A whole Parse message of Postgres's protocol, and the start of a long Bind.
        parse = b"\0SELECT 1\0\0\0"
        wire.sendall(b"P" + struct.pack("!i", 4 + len(parse)) + parse + b"B" + struct.pack("!i", 10**6))
        database.read(sa.text("SELECT pg_sleep(0.5)"))
        assert not is_free()
        eventually(lambda: database.evict_frozen_workers(0.2) or is_free(), 10)
    connection.invalidate()


@pytest.mark.parametrize("store_settings", ["postgres"], indirect=True)
def test_a_read_outlives_its_broken_connection(database, store_settings):
    [(backend,)] = database.read(sa.select(sa.func.pg_backend_pid()))
    other = Database(store_settings)
    other.read(sa.select(sa.func.pg_terminate_backend(backend, 5000)))
    other.engine.dispose()
    assert database.read(sa.select(sa.func.pg_backend_pid()))[0][0] != backend
