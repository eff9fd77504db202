"""A year of daily appends of 1,000 rows to a million."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import httpx
import pandas as pd
import sqlalchemy as sa

from benchmarks import shapes
from benchmarks.memory import peak_megabytes
from benchmarks.report import Row, seconds
from benchmarks.running import service, stores
from bootfit.settings import Settings
from bootfit.store.database import Database

ROWS, ADDED, APPENDS = 1_000_000, 1000, 365
_SIZES = {
    True: "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    False: "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables",
}


def measure() -> Iterator[Row]:
    frame = shapes.dense(ROWS + APPENDS * ADDED, 10).round(4)
    labelled = frame.assign(region=[f"region {row % 12}" for row in range(len(frame))])
    for store, settings in stores():
        with tempfile.TemporaryDirectory() as home, service(home=home, **settings) as (server, client):
            database = Database(Settings.read(home=Path(home), **settings))
            took = _grow(client, "numbers", frame, APPENDS)
            grown = _size(database)
            _send(client, "/v1/datasets", frame)
            final = _size(database) - grown
            peak = peak_megabytes(server.pid)
            detail = f"{grown / 1e6:.0f} MB against {final / 1e6:.0f}; the API peaked at {peak:,.0f} MB"
            yield Row(
                f"{store} after 365 appends of 1,000 rows to 1M × 10, over the final table",
                grown / final,
                1.5,
                True,
                detail,
            )
            yield _time("an append, over uploading the million", *took)
            yield _time("the same, with a column of text", *_grow(client, "labelled", labelled, 21))
            database.engine.dispose()


def _grow(client: httpx.Client, name: str, frame: pd.DataFrame, appends: int) -> tuple[float, float]:
    upload = _send(client, "/v1/datasets", frame[:ROWS], name=name)
    days = (frame[ROWS + day * ADDED :][:ADDED] for day in range(appends))
    return statistics.median(_send(client, f"/v1/datasets/{name}/rows", rows) for rows in days), upload


def _send(client: httpx.Client, path: str, frame: pd.DataFrame, **fields: str) -> float:
    file = {"file": frame.to_csv(index=False).encode()}
    return seconds(lambda: client.post(path, files=file, data=fields).raise_for_status(), 1)


def _time(what: str, append: float, upload: float) -> Row:
    return Row(what, append / upload, 0.1, True, f"{append * 1e3:.0f} ms against {upload:.2f} s")


def _size(database: Database) -> int:
    return int(database.read(sa.text(_SIZES[database.is_sqlite]))[0][0])
