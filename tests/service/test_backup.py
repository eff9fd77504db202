import shutil
import subprocess

import psycopg
import pytest
from click.testing import CliRunner

from bootfit.cli import main
from bootfit.cli.opening import open_database
from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.settings import Settings
from bootfit.workers.worker import Worker
from tests.servers import program


def back_up(home, file):
    return CliRunner().invoke(main, ["backup", str(file)], env={"BOOTFIT_HOME": str(home)})


def restored_sqlite(settings, folder):
    assert back_up(settings.home, folder / "copy").exit_code == 0
    assert (folder / "copy").stat().st_mode & 0o077 == 0
    (folder / "new").mkdir()
    shutil.copy(folder / "copy", folder / "new" / "bootfit.sqlite")
    return Settings(home=folder / "new", database_url=None, require_key=False)


def restored_postgres(settings, folder):
    url, file = settings.database_url, folder / "copy"
    subprocess.run([program("pg_dump"), "--format", "custom", "--file", file, url], check=True)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {connection.info.dbname}_new")
    restore = [program("pg_restore"), "--no-owner", "--single-transaction", "--dbname", f"{url}_new", file]
    subprocess.run(restore, check=True)
    return Settings(database_url=f"{url}_new", require_key=False)


def test_a_backup_of_a_live_database_keeps_results_and_finishes_waiting_jobs(api, store_settings, tmp_path):
    finished, waiting = api.run(), api.submit().location
    settings = (restored_postgres if store_settings.database_url else restored_sqlite)(
        store_settings, tmp_path
    )
    database = open_database(settings)
    restored = create_app(Service(database, settings, lambda: None)).test_client()
    Worker(database, settings, "worker").drain(lambda: None)
    assert restored.get(finished).json == api.get(finished).json
    expected = api.get(f"{finished}/replicates.csv").data
    assert [restored.get(f"{job}/replicates.csv").data for job in (finished, waiting)] == [expected] * 2
    database.engine.dispose()


@pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("home", "file", "words"),
    [
        (".", "bootfit.sqlite", "already exists"),
        ("other", "copy", "no database"),
        (".", "no/copy", "No such"),
    ],
)
def test_a_backup_overwrites_nothing_and_invents_nothing(database, tmp_path, home, file, words):
    outcome = back_up(tmp_path / home, tmp_path / file)
    assert (outcome.exit_code, words in outcome.output) == (1, True)
