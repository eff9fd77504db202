import json
import lzma

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from bootfit import __version__
from bootfit.settings import Settings
from bootfit.store.database import Database
from tests.store.stored.make import FOLDER, opened

VERSIONS = sorted(path.stem for path in FOLDER.glob("*.json"))


def assert_holds(new, old):
    """A later version may add fields, and another CPU may round differently."""
    if isinstance(old, dict):
        for name in old:
            assert_holds(new[name], old[name])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, rel=1e-7, abs=1e-10) if isinstance(old, float) else old)


def test_a_released_version_has_a_stored_database():
    assert (FOLDER / "snapshots" / f"{__version__}.json.xz").exists() or ".dev" in __version__


def copy_to_postgres(home, settings):
    """The same rows, in the tables that the release's own migrations make."""
    source, target, config = Database(Settings(home=home, database_url=None)), Database(settings), Config()
    config.set_main_option("script_location", "bootfit:migrations")
    with target.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, source.read(sa.text("SELECT version_num FROM alembic_version"))[0][0])
        (tables := sa.MetaData()).reflect(connection, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            connection.execute(table.delete())
            for row in source.read(table.select()):
                connection.execute(table.insert(), row._mapping)
        connection.execute(sa.text("SELECT setval(oid, 1000) FROM pg_class WHERE relkind = 'S'"))
    for database in (source, target):
        database.engine.dispose()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_database_of_each_release_opens_whole(version, tmp_path, store_settings):
    (tmp_path / "bootfit.sqlite").write_bytes(lzma.decompress((FOLDER / f"{version}.sqlite.xz").read_bytes()))
    if store_settings.database_url:
        copy_to_postgres(tmp_path, store_settings)
    answers = json.loads((FOLDER / f"{version}.json").read_text())
    api, work = opened(tmp_path, store_settings.database_url)
    for path, answer in answers.items():
        assert_holds(api.get(path).json or api.get(path).text, answer)
    queued, *_, first = (f"/v1/jobs/{job['id']}" for job in answers["/v1/jobs"]["items"])
    work()
    numbers = [
        {name: term[name] for name in term.keys() - {"reason"}} for term in answers[first]["result"]["terms"]
    ]
    # 23 intercepts are negative. Another is exactly zero, and 0.1.0 took its sign from the rounding.
    numbers[0]["sign_share"] = 23 / 40
    assert_holds(api.get(queued).json["result"]["terms"], numbers)
    versions = {each["id"] for each in answers["/v1/datasets"]["items"] if each["name"] == "twelve"}
    on_twelve = [job["id"] for job in answers["/v1/jobs"]["items"] if job["spec"]["dataset"] in versions]
    assert [job["id"] for job in api.get("/v1/jobs?dataset=twelve").json["items"]] == on_twelve != []
    assert api.get("/v1/jobs?scheduled=true&q=twelve").json["items"]
    (logistic,) = api.get("/v1/jobs?q=LOGISTIC").json["items"]
    assert "maximum likelihood" in api.get(f"/v1/jobs/{logistic['id']}/report.html").text
    assert "least squares" in api.get(f"{first}/report.html").text
    api.post("/v1/datasets/twelve/rows", json=[{"x": 14, "y": 1, "g": "a"}])
    assert api.get("/v1/datasets/twelve/description").json["rows"] == 14
