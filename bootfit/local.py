"""Run a job in this process, with the same steps and so the same numbers as a server."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bootfit import tables
from bootfit.analysis import Analysis, path_of, read_fields
from bootfit.arrays import Arrays, Floats
from bootfit.contract.results import RowSection
from bootfit.contract.spec import Spec
from bootfit.errors import SpecError
from bootfit.presentation.terminal import Progress, progress_bar, say_compiling
from bootfit.settings import Settings
from bootfit.stats.blas import one_thread
from bootfit.stats.job import steps
from bootfit.stats.job.stages import Plan
from bootfit.stats.kernels.compile import on_first_compile
from bootfit.stats.names import REPLICATES, SECTION_ARRAYS
from bootfit.stats.summary.summary import Summary
from bootfit.tables import Table

if TYPE_CHECKING:
    from bootfit.analysis import Data


@dataclass(frozen=True)
class Finished:
    spec: Spec
    job: steps.Prepared
    summary: Summary
    chunks: dict[str, list[Arrays]]


def fit(data: "Data", formula: str | None = None, *, progress: bool = True, **fields: Any) -> Analysis:
    """Bootstrap `formula`, `models` or statistics on a data frame or a file, on all of this machine's cores.

    `fields` are those of the API's spec, such as `seed` and `cluster`, and the options for reading a file.
    """
    (spec, options), settings = read_fields(formula, fields), Settings.read()
    if spec.dataset is not None:
        raise SpecError("A dataset is stored on a server.", hint="Pass client.dataset(name) to client.fit.")
    path = path_of(data, options)
    table = tables.read(path, options, settings) if path else tables.from_frame(data, settings, options)
    with progress_bar(progress) as show, on_first_compile(say_compiling) if progress else nullcontext():
        finished = run_job(spec, table, settings, show)
    summary, shown = finished.summary, set(SECTION_ARRAYS.values())
    chunks = [{name: chunk[name] for name in shown & chunk.keys()} for chunk in finished.chunks[REPLICATES]]

    def replicates(section: RowSection) -> Floats:
        return np.vstack([chunk[SECTION_ARRAYS[section]] for chunk in chunks])

    source = path.name if path else "a DataFrame"
    return Analysis(summary.result, finished.spec, source, replicates, lambda: summary.sketch)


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
