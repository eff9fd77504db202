import itertools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from bootfit.errors import BootfitError, LimitError, NotFoundError, TableError
from bootfit.settings import Settings
from bootfit.sources.connecting import check_url, reading
from bootfit.sources.ordering import sorted_rows
from tests.sources.databases import Source


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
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


def test_postgres_times_at_their_extremes(postgres):
    postgres.run(f"""
        ALTER DATABASE {sa.make_url(postgres.url).database} SET timezone = 'Europe/Berlin';
        CREATE TABLE t (i int, at timestamptz, naive timestamp, d date, clock time, zoned timetz,
            span interval);
        INSERT INTO t VALUES
            (1, '9999-12-31 23:59:59+00', '10000-01-01', '10000-01-01', '24:00', '01:00+07', '1 year'),
            (2, '0001-01-01 00:00+00', '0044-03-15 BC', '0044-03-15 BC', '00:00', NULL, '-1 month'),
            (3, '-infinity', 'infinity', '-infinity', NULL, NULL, NULL),
            (4, '1969-12-31 23:59:59.999999+00', '294276-12-31', NULL, NULL, NULL, '178000000 years');
    """)
    found = postgres.columns("t")
    assert found["at"][:4] == ("date", "9999-12-31T23:59:59", "0001-01-01", None)
    # ISO 8601 has a year 0, so 44 BC is its -43.
    assert found["naive"] == found["d"] == ("date", "10000-01-01", "-043-03-15", None, None)
    assert found["clock"] == ("number", 1, 0, None, None)
    assert found["zoned"] == ("number", 0.75, None, None, None)
    assert found["span"] == ("number", 365, -30, None, None)
    assert pq.read_table(pa.BufferReader(postgres.parquet("t")))["at"][3].value == -1


def test_mysql_types_are_kept(mysql):
    mysql.run(r"""
        SET time_zone = '+02:00';
        CREATE TABLE t (i int, id bigint unsigned, n decimal(8, 2), f float, x double, b boolean,
            stars tinyint(1), flag bit(1), mask bit(12), y year, d date, at timestamp NULL, naive datetime,
            span time(6), e enum('small', 'it''s, \\ 😀', 'large'), tags set('a', 'b'), zip char(3),
            raw blob, nothing date) CHARSET utf8mb4;
        INSERT INTO t VALUES
            (1, 18446744073709551614, 1.10, 1234567, 0.1234567890123456, true, 1, 1, 2049, 2020, '2020-04-13',
             '2020-04-13 00:30', '2020-04-13 00:30', '-36:00', 'large', 'b,a', '007', x'00ff', NULL),
            (2, 18446744073709551615, NULL, 0.3, NULL, false, 5, 0, 0, NULL, '0000-00-00',
             '0000-00-00', '2020-00-00', '00:00:00.000864', 'small', NULL, 'NA', NULL, NULL);
        INSERT INTO t (i, e) VALUES (3, 2), (4, 'refused');
        CREATE VIEW v AS SELECT * FROM t;
    """)
    assert mysql.parquet("v") == mysql.parquet("t")
    found = mysql.columns("t")
    assert found.pop("e") == ("text", "large", "small", "it's, \\ 😀", None)
    assert [each.levels for each in mysql.profile.columns if each.levels] == [
        ["small", "it's, \\ 😀", "large"]
    ]
    assert {name: values[:3] for name, values in found.items()} == {
        "i": ("number", 1, 2),
        "id": ("text", "18446744073709551614", "18446744073709551615"),
        "n": ("number", 1.1, None),
        "f": ("number", 1234567, 0.3),
        "x": ("number", 0.1234567890123456, None),
        "b": ("boolean", True, False),
        "stars": ("number", 1, 5),
        "flag": ("boolean", True, False),
        "mask": ("number", 2049, 0),
        "y": ("number", 2020, None),
        "d": ("date", "2020-04-13", None),
        "at": ("date", "2020-04-12T22:30:00", None),
        "naive": ("date", "2020-04-13T00:30:00", None),
        "span": ("number", -1.5, pytest.approx(1e-8)),
        "tags": ("text", "a,b", None),
        "zip": ("text", "007", "NA"),
        "raw": ("text", r"\x00ff", None),
        "nothing": ("date", None, None),
    }


def test_a_mysql_url_needs_no_database(mysql):
    mysql.run("CREATE TABLE t AS SELECT 1 AS x")
    server, _, database = mysql.url.rpartition("/")
    assert Source(server.replace("mysql", "mariadb")).columns(f"{database}.t") == {"x": ("number", 1)}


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
    url = sa.make_url(source.url)
    schema = {"sqlite": "main", "postgresql": "public"}.get(url.drivername, url.database)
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


# PyMySQL complains as it discards a result that was left unread.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_limits_are_an_uploads(source):
    source.make_endless()
    source.run(f"CREATE VIEW wide AS SELECT x, '{'y' * 200}' AS y FROM endless; CREATE TABLE bare (x int)")
    for setting, most in {"max_rows": 100, "max_columns": 1, "max_upload_bytes": 50_000}.items():
        with pytest.raises(LimitError, match=setting.upper()):
            source.parquet("wide", **{setting: most})
    with pytest.raises(TableError, match="no rows"):
        source.parquet("bare")


def test_the_connection_cannot_write(source):
    source.run("CREATE TABLE t (x int)")
    with reading(source.url, 60) as session, pytest.raises(sa.exc.DBAPIError, match=r"(?i)read.?only"):
        session.connection.exec_driver_sql("INSERT INTO t VALUES (1)")


def test_duckdb_is_refused(tmp_path):
    with pytest.raises(BootfitError, match="DuckDB, which cannot be a source"):
        check_url("w", f"duckdb:///{tmp_path}/no.db")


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
