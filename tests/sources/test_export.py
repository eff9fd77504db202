import io
import itertools
import sqlite3
from contextlib import closing

import numpy as np
import psycopg
import pyarrow as pa
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from bootfit import tables
from bootfit.contract.spec import ReadOptions
from bootfit.errors import BootfitError, LimitError, NotFoundError, TableError
from bootfit.settings import Limits, Settings
from bootfit.sources.connecting import check_url, reading
from bootfit.sources.export import export
from bootfit.sources.ordering import sorted_rows


class Source:
    def __init__(self, url):
        self.url = url

    def run(self, script):
        if self.url.startswith("sqlite"):
            with closing(sqlite3.connect(self.url.removeprefix("sqlite:///"))) as connection:
                connection.executescript(script)
        else:
            with psycopg.connect(self.url) as connection:
                connection.execute(script)

    def parquet(self, table, **limits):
        export(self.url, table, Limits(**limits), 60, sink := io.BytesIO())
        return sink.getvalue()

    def columns(self, table):
        """Each column's type, and its values as the preview shows them."""
        with tables.ingest(io.BytesIO(self.parquet(table)), ReadOptions.parse({}), Limits()) as upload:
            self.profile = upload.profile
        preview = self.profile.preview
        return {each.name: (each.type, *(row[each.name] for row in preview)) for each in self.profile.columns}


@pytest.fixture
def postgres(postgres_url):
    return Source(postgres_url)


@pytest.fixture
def sqlite(tmp_path):
    return Source(f"sqlite:///{tmp_path}/a #1.db")


@pytest.fixture(params=["sqlite", "postgres"])
def source(request):
    return request.getfixturevalue(request.param)


def test_postgres_types_are_kept(postgres):
    postgres.run(r"""
        CREATE TYPE size AS ENUM ('small', 'large'); CREATE DOMAIN price AS numeric(8, 2);
        CREATE TABLE t (i int, long numeric(30), n numeric, p price, m money, r real, b boolean, d date,
            at timestamptz, naive timestamp, clock timetz, span interval, zip text, padded char(4), u uuid,
            e size, j jsonb, a int[], raw bytea, empty date, spot point);
        INSERT INTO t VALUES
            (2, 100000000000000000002, 'NaN', 2, 3, 'Infinity', false, 'infinity', '2020-04-13 00:30+02',
             NULL, NULL, NULL, 'NA', NULL, NULL, 'small', NULL, NULL, NULL, NULL, NULL),
            (1, 100000000000000000001, 1e-7, 1.10, 1200.5, 0.3, true, '2020-04-13', '2020-04-13 12:00-05',
             '2020-04-13 12:00', '14:00+02', '36 hours', '12', 'a', '00000000-0000-0000-0000-000000000001',
             'large', '{"a": 1}', '{1,2}', '\x00ff', NULL, '(1,2)');
    """)
    with pytest.warns(sa.exc.SAWarning, match="point"):
        found = postgres.columns("t")
    assert found == {
        "i": ("number", 1, 2),
        "long": ("text", "100000000000000000001", "100000000000000000002"),
        "n": ("number", 1e-7, None),
        "p": ("number", 1.1, 2),
        "m": ("number", 1200.5, 3),
        "r": ("number", 0.3, "Inf"),
        "b": ("boolean", True, False),
        "d": ("date", "2020-04-13", None),
        "at": ("date", "2020-04-13T17:00:00", "2020-04-12T22:30:00"),
        "naive": ("date", "2020-04-13T12:00:00", None),
        "clock": ("number", 0.5, None),
        "span": ("number", 1.5, None),
        "zip": ("text", "12", "NA"),
        "padded": ("text", "a", None),
        "u": ("text", "00000000-0000-0000-0000-000000000001", None),
        "e": ("text", "large", "small"),
        "j": ("text", '{"a": 1}', None),
        "a": ("text", "{1,2}", None),
        "raw": ("text", r"\x00ff", None),
        "empty": ("date", None, None),
        "spot": ("text", "(1,2)", None),
    }
    assert [each.levels for each in postgres.profile.columns if each.levels] == [["small", "large"]]


def test_sqlite_types_follow_the_values(sqlite):
    sqlite.run("""
        CREATE TABLE t (i INTEGER, mixed NUMERIC, zip TEXT, b BOOLEAN, d DATE, at DATETIME, blank REAL,
            stray INTEGER, raw BLOB, empty TEXT, bare);
        INSERT INTO t VALUES
            (10, 2, '7', 0, NULL, '2020-04-13 00:30:00.000000', '', 'many', NULL, NULL, '2'),
            (9, 0.1, '12', 1, '2020-04-13', '2020-04-13 12:00:00', 1.234, 3, x'00ff', NULL, '1');
    """)
    assert sqlite.columns("t") == {
        "i": ("number", 9, 10),
        "mixed": ("number", 0.1, 2),
        "zip": ("text", "12", "7"),
        "b": ("boolean", True, False),
        "d": ("date", "2020-04-13", None),
        "at": ("date", "2020-04-13T12:00:00", "2020-04-13T00:30:00"),
        "blank": ("number", 1.234, None),
        "stray": ("text", "3", "many"),
        "raw": ("text", r"\x00ff", None),
        "empty": ("text", None, None),
        "bare": ("text", "1", "2"),
    }
    assert [each.name for each in sqlite.profile.columns if each.problem] == ["stray"]


def test_the_order_of_the_rows_changes_no_byte(source):
    rows = (
        list(itertools.product(("NULL", "'a'", "'B'"), ("NULL", "0.0", "'-0.0'", "1.5"), ("NULL", "1"))) * 3
    )
    for name, seed in (("one", 1), ("two", 2)):
        values = ", ".join(f"({', '.join(row)})" for row in np.random.default_rng(seed).permutation(rows))
        source.run(f"CREATE TABLE {name} (g text, x float, k int); INSERT INTO {name} VALUES {values}")
    assert source.parquet("one") == source.parquet("two")


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from("abc"), st.integers(-9, 9)), min_size=1))
def test_rows_are_sorted_as_tuples_are(rows):
    columns = (pa.chunked_array([values]) for values in zip(*rows, strict=True))
    assert [rows[at] for at in sorted_rows(columns, len(rows))] == sorted(rows)


def test_a_name_stays_a_name(source):
    schema = "main" if source.url.startswith("sqlite") else "public"
    source.run("""
        CREATE TABLE t (x int); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT x + 1 AS x FROM t;
        CREATE TABLE "Odd ""a.b""; 5% :x" AS SELECT 3 AS "y %s :z";
    """)
    assert source.columns("v") == source.columns(f"{schema}.v") == {"x": ("number", 2)}
    assert source.columns('Odd "a.b"; 5% :x') == {"y %s :z": ("number", 3)}
    for name in ("t; DROP TABLE t", "(SELECT 1) s", '"t"', "t\0", "sqlite_master", "pg_catalog.pg_class"):
        with pytest.raises(NotFoundError, match="no table or view"):
            source.parquet(name)
    with pytest.raises(NotFoundError, match="Did you mean 't'"):
        source.parquet("T")


def test_other_schemas_and_materialized_views_are_found(postgres):
    postgres.run("CREATE SCHEMA sales; CREATE MATERIALIZED VIEW sales.m AS SELECT 1 AS x")
    assert postgres.columns("sales.m") == {"x": ("number", 1)}


def test_the_limits_are_an_uploads(source):
    source.run("""
        CREATE VIEW endless AS WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c)
            SELECT x, x AS y FROM c;
        CREATE TABLE empty (x int);
    """)
    for setting, most in {"max_rows": 100, "max_columns": 1, "max_upload_bytes": 5000}.items():
        with pytest.raises(LimitError, match=setting.upper()):
            source.parquet("endless", **{setting: most})
    with pytest.raises(TableError, match="no rows"):
        source.parquet("empty")


def test_the_connection_cannot_write(source):
    source.run("CREATE TABLE t (x int)")
    with reading(source.url, 60) as connection, pytest.raises(sa.exc.DBAPIError, match=r"read-?only"):
        connection.exec_driver_sql("INSERT INTO t VALUES (1)")


@pytest.mark.parametrize("form", ["{}/no.db", "file:{}/no.db?uri=true&mode=rwc"])
def test_no_sqlite_file_is_made(tmp_path, form):
    with pytest.raises(sa.exc.OperationalError):
        Source(f"sqlite:///{form.format(tmp_path)}").parquet("t")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "setting",
    [
        "postgresql://u:hunter2@localhost/d",
        '["postgresql://u:hunter2@localhost/d"]',
        '{"postgresql://u:hunter2@localhost/d": {}}',
        '{"w": "postgresql://u:hunter2@localhost/d"}',
        '{"w": {"url": "sqlite:///a", "postgresql://u:hunter2@localhost/d": 1}}',
        '{"w": {"url": "postgresql://u:hunter2@localhost/d", "workspaces": "team"}}',
        '{"w": {"url": "postgresql://u:hunter2/d"}}',
        '{"w": {"url": "postgresql://u:a@hunter2@localhost/d"}}',
        '{"w": {"url": "nosuch://u:hunter2@localhost/d"}}',
        '{"w": {"url": "sqlite://"}}',
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(monkeypatch, setting):
    monkeypatch.setenv("BOOTFIT_SOURCES", setting)
    with pytest.raises(BootfitError, match="BOOTFIT_SOURCES") as refusal:
        check_url("w", Settings.read(concurrency=1).sources["w"].url)
    assert "hunter2" not in str(refusal.value)
