"""Run a job in this process, with the same steps and so the same numbers as a server."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bootfit import tables
from bootfit.analysis import Analysis, path_of, read_fields
from bootfit.arrays import Arrays, Floats
from bootfit.contract.results import RowSection
from bootfit.contract.spec import ReadOptions, Spec
from bootfit.errors import SpecError
from bootfit.presentation.terminal import Progress, progress_bar, say_compiling
from bootfit.settings import NamedFunction, Settings
from bootfit.stats.blas import one_thread
from bootfit.stats.job import steps
from bootfit.stats.job.stages import Plan
from bootfit.stats.kernels.compile import on_first_compile
from bootfit.stats.names import REPLICATES, SECTION_ARRAYS
from bootfit.stats.summary.summary import Summary
from bootfit.tables import Parts, Table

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
    A value of `derived` may also be a function of the resampled frame.
    """
    fields, settings = _with_functions(fields, Settings.read())
    spec, options = read_fields(formula, fields)
    if spec.dataset is not None:
        raise SpecError("A dataset is stored on a server.", hint="Pass client.dataset(name) to client.fit.")
    path = path_of(data, options)
    with (
        tables.open_file(path, options, settings)
        if path
        else _of_frame(data, spec, options, settings) as table,
        progress_bar(progress) as show,
        on_first_compile(say_compiling) if progress else nullcontext(),
    ):
        finished = run_job(spec, table, settings, show)
    summary, shown = finished.summary, set(SECTION_ARRAYS.values())
    chunks = [{name: chunk[name] for name in shown & chunk.keys()} for chunk in finished.chunks[REPLICATES]]

    def replicates(section: RowSection) -> Floats:
        return np.vstack([chunk[SECTION_ARRAYS[section]] for chunk in chunks])

    source = path.name if path else "a DataFrame"
    return Analysis(summary.result, finished.spec, source, replicates, lambda: summary.sketch)


def _of_frame(data: Any, spec: Spec, options: ReadOptions, settings: Settings) -> nullcontext[Table]:
    """A function gets a pandas frame as it was given, if its rows and columns are the table's."""
    table = tables.from_frame(data, settings, options)
    names = {column.name for column in table.profile.columns}
    is_the_same = hasattr(data, "iloc") and len(data) == table.profile.rows and names >= set(data.columns)
    return nullcontext(replace(table, frame=data) if spec.functions and is_the_same else table)


def _with_functions(fields: dict[str, Any], settings: Settings) -> tuple[dict[str, Any], Settings]:
    """Each callable in `derived` is named as a server's would be."""
    derived, named = fields.get("derived"), dict(settings.functions)
    if not isinstance(derived, Mapping):
        return fields, settings
    calls = {}
    for name, function in derived.items():
        if callable(function):
            label = getattr(function, "__name__", "<lambda>")
            label = name if label == "<lambda>" else label
            while label in named:
                label += "_"
            named[label], calls[name] = (
                NamedFunction.model_validate({"import": function, "seconds": None}),
                {"function": label},
            )
    return fields | {"derived": {**derived, **calls}}, settings.model_copy(update={"functions": named})


@one_thread
def run_job(
    spec: Spec, table: Table | Parts, settings: Settings, progress: Progress = lambda *_: None
) -> Finished:
    job = steps.prepare(steps.check(spec, table.profile, settings), table, settings)
    chunks: dict[str, list[Arrays]] = defaultdict(list)
    pool = ThreadPoolExecutor(settings.concurrency)
    each = pool.map if settings.concurrency > 1 else map
    try:
        if job.fitted.runner:
            job.fitted.runner.start(settings.concurrency)
        step: Plan | Summary = steps.plan(job)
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
        job.close(at_once=True)
        pool.shutdown(cancel_futures=True)
    return Finished(spec, job, step, chunks)
