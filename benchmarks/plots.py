"""The slowest and the largest plot of a job on a million rows, as shares of what a plot is allowed."""

from collections.abc import Iterator

from benchmarks import shapes
from benchmarks.report import Row, seconds
from benchmarks.running import run_job, service
from bootfit.tables import frame_to_parquet

_PLOTS = ("intervals", "distributions", "lines", "residuals", "predicted", "added-variable", "pairs")


def measure() -> Iterator[Row]:
    with service() as (_, client):
        job = run_job(client, frame_to_parquet(shapes.dense(1_000_000, 10)), formula="y ~ .", replicates=256)
        paths = [
            f"/v1/jobs/{job['id']}/plots/{name}.{suffix}" for name in _PLOTS for suffix in ("svg", "png")
        ]
        slowest = max(seconds(lambda path=path: client.get(path), repeats=1) for path in paths)
        largest = max(len(client.get(path).raise_for_status().content) for path in paths)
    yield Row("the slowest plot at a million rows, over 3 s", slowest / 3, 1, True, f"{slowest:.2f} s")
    yield Row("the largest, over 500 KB", largest / 500e3, 1, True, f"{largest / 1e3:.0f} KB")
