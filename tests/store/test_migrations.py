from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from bootfit.errors import ConflictError
from bootfit.migrations import upgrade
from bootfit.settings import Settings
from bootfit.store.database import Database
from bootfit.store.schema import metadata


def test_the_revisions_build_the_schema_that_the_code_uses(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_several_may_migrate_at_once(store_settings):
    databases = [Database(store_settings) for _ in range(6)]
    with ThreadPoolExecutor(len(databases)) as pool:
        list(pool.map(upgrade, databases))
    assert len(databases[0].read(sa.text("SELECT * FROM alembic_version"))) == 1


def test_a_newer_database_is_refused(database):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ConflictError, match="newer bootfit"):
        upgrade(database)
    assert database.read(sa.text("SELECT * FROM alembic_version")) == [("9999",)]


def test_a_newer_file_keeps_every_byte(tmp_path):
    database = Database(Settings(home=tmp_path, database_url=None))
    with database.write() as connection:
        connection.execute(sa.text("CREATE TABLE alembic_version AS SELECT '9999' AS version_num"))
    before = (tmp_path / "bootfit.sqlite").read_bytes()
    with pytest.raises(ConflictError):
        upgrade(database)
    database.engine.dispose()
    assert (tmp_path / "bootfit.sqlite").read_bytes() == before
