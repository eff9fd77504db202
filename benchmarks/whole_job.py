"""A whole HTTP call, upload included, against R's `boot` with `lm`."""

from collections.abc import Iterator

from benchmarks import shapes
from benchmarks.report import Row, seconds
from benchmarks.running import r_seconds, run_job, service


def measure() -> Iterator[Row]:
    frame, formula = shapes.houses(), shapes.HOUSE_FORMULA
    theirs = r_seconds(frame, "boot", f"boot(d, function(d, i) coef(lm({formula}, d[i, ])), 10000)")
    csv = frame.to_csv(index=False).encode()
    with service() as (_, client):
        ours = seconds(lambda: run_job(client, csv, formula=formula), repeats=10)
    detail = f"{ours * 1e3:.0f} ms against {theirs:.1f} s"
    yield Row("1,728 × 4 through HTTP on two cores, against R's `boot`", theirs / ours, 60, detail=detail)
