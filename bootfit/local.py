"""Run a job in this process, with the same steps and so the same numbers as a server."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from bootfit.arrays import Arrays
from bootfit.settings import Settings
from bootfit.spec import Spec
from bootfit.stats import steps
from bootfit.stats.blas import one_thread
from bootfit.stats.stages import REPLICATES, Plan, Summary
from bootfit.tables import Table

Progress = Callable[[int, int], None]
"""Is told how many replicates are done, and of how many."""


@dataclass(frozen=True)
class Finished:
    spec: Spec
    job: steps.Prepared
    summary: Summary
    chunks: dict[str, list[Arrays]]


@one_thread
def run_job(spec: Spec, table: Table, settings: Settings, progress: Progress = lambda *_: None) -> Finished:
    job = steps.prepare(steps.check(spec, table.profile, settings), table, settings)
    chunks: dict[str, list[Arrays]] = defaultdict(list)
    step: Plan | Summary = steps.plan(job)
    pool = ThreadPoolExecutor(settings.concurrency)
    each = pool.map if settings.concurrency > 1 else map
    try:
        while isinstance(step, Plan):
            spec = step.spec
            for stage in step.stages:
                done = each(partial(steps.run, job, stage.name), stage.chunks())
                for draws, arrays in zip(stage.chunks(), done, strict=True):
                    chunks[stage.name].append(arrays)
                    if stage.name == REPLICATES:
                        progress(draws.stop, stage.stop)
            step = steps.summarise(job, chunks.__getitem__)
    finally:
        pool.shutdown(cancel_futures=True)
    return Finished(spec, job, step, chunks)
