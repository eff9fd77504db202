"""/healthz, /readyz and /metrics"""

import time
from collections.abc import Iterator
from itertools import accumulate

from flask import Response
from flask_openapi.blueprint import APIBlueprint
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from werkzeug.exceptions import ServiceUnavailable

from bootfit.service.http.routing import REFUSALS, whole_service
from bootfit.store.activity import WAIT_BOUNDS, Activity

routes = APIBlueprint("health", __name__, abp_tags=[{"name": "health"}], abp_responses=REFUSALS)

# Present from the start, because Prometheus sees no increase in a series' first sample.
_REASONS = ("conflict", "crash", "fit", "formula", "limit", "spec", "table")


@routes.get("/healthz", responses={200: None})
def is_alive() -> dict[str, str]:
    """Whether the process answers"""
    return {"status": "alive"}


@routes.get("/readyz", responses={200: None})
def is_ready() -> dict[str, str | int]:
    """Whether the database answers and a worker is alive"""
    if workers := Activity(whole_service().database).live_workers():
        return {"status": "ready", "workers": workers}
    cause = "No worker is alive, so jobs will wait. Start one with `bootfit worker`, or see its log."
    raise ServiceUnavailable(cause, retry_after=2)


@routes.get("/metrics", responses={200: {"content": {"text/plain": {}}}})
def get_metrics() -> Response:
    """The whole service's totals, for Prometheus"""
    metrics = _Metrics(Activity(whole_service().database))
    return Response(generate_latest(metrics), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Metrics(Collector):
    """Any key may read them, so no label holds anything that a user named."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity

    def collect(self) -> Iterator[Metric]:
        yield from self._gauges()
        tallies = self._activity.tallies()
        yield CounterMetricFamily(
            "bootfit_jobs_succeeded", "Jobs with a result.", tallies.get("succeeded", 0)
        )
        yield CounterMetricFamily(
            "bootfit_replicates", "Replicates in results.", tallies.get("replicates", 0)
        )
        yield _failures(tallies)
        yield _waits(tallies)

    def _gauges(self) -> Iterator[Metric]:
        backlog, now = self._activity.backlog(), time.time()
        for name, meaning, value in (
            ("workers", "Live workers.", self._activity.live_workers()),
            ("queue_depth", "Jobs that have not started.", backlog.queued),
            ("jobs_running", "Jobs that have started and not ended.", backlog.running),
            ("queue_units", "Units of work that no worker holds.", backlog.free_units),
            ("queue_oldest_seconds", "The longest wait so far.", now - (backlog.oldest_queued_at or now)),
            ("replicates_pending", "Replicates planned and not yet drawn.", backlog.replicates),
        ):
            yield GaugeMetricFamily(f"bootfit_{name}", meaning, value)


def _failures(tallies: dict[str, float]) -> Metric:
    counted = {name.removeprefix("failed:") for name in tallies if name.startswith("failed:")}
    failures = CounterMetricFamily("bootfit_jobs_failed", "Jobs that failed.", labels=["reason"])
    for reason in sorted({*_REASONS, *counted}):
        failures.add_metric([reason], tallies.get(f"failed:{reason}", 0))
    return failures


def _waits(tallies: dict[str, float]) -> Metric:
    counts = accumulate(tallies.get(f"wait:{bound}", 0) for bound in WAIT_BOUNDS)
    buckets = list(zip(map(floatToGoString, WAIT_BOUNDS), counts, strict=True))
    meaning = "From a job's submission to its start."
    return HistogramMetricFamily("bootfit_job_wait_seconds", meaning, buckets, tallies.get("wait_seconds", 0))
