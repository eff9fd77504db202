"""The pure steps of every job, which a worker and an in-process call share: plan, run, summarise."""

import secrets

import numpy as np

from bootfit import formula
from bootfit.arrays import Arrays
from bootfit.contract.results import Resample
from bootfit.contract.spec import MAX_SEED, Spec
from bootfit.errors import naming_model
from bootfit.functions.named import with_versions
from bootfit.settings import Limits
from bootfit.stats.blas import one_thread
from bootfit.stats.job import misleading
from bootfit.stats.job.biases import refuse_biased
from bootfit.stats.job.combinations import with_defaults
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.planning import Prepared
from bootfit.stats.job.recomputed import Recomputed
from bootfit.stats.job.stages import Plan
from bootfit.stats.job.tiled.cells import TooWideError
from bootfit.stats.job.tiled.condensing import fit_by_tiles
from bootfit.stats.job.tiled.rules import refuse_too_long
from bootfit.stats.kernels.streams import DRAWS_VERSION, open_streams, stream_key
from bootfit.stats.names import REPLICATES
from bootfit.stats.resampling.chunks import Outputs
from bootfit.stats.statistics.statistic import Block
from bootfit.stats.summary.summariser import Summariser
from bootfit.stats.summary.summary import Summary
from bootfit.tables import Parts, Profile, Table

__all__ = ["DRAWS_VERSION", "Prepared", "check", "columns", "plan", "prepare", "replay", "run", "summarise"]

_FIRST_AUTO = 5000
_KEPT_BYTES = 16 * 2**20


def check(spec: Spec, profile: Profile, limits: Limits) -> Spec:
    """Refuse what the spec and the columns alone show to be wrong, and fill in the defaults."""
    spec = spec.with_effects_by_quantile()
    if spec.replicates != "auto":
        limits.enforce("max_replicates", spec.replicates, f"The job asks for {spec.replicates:,} replicates.")
    asked = (
        spec.derived,
        spec.columns,
        spec.predict,
        spec.effects,
        () if spec.has_lone_model else spec.by_model(),
        *(test.hypotheses for test in spec.tests or ()),
    )
    count = sum(len(questions or ()) for questions in asked)
    limits.enforce(
        "max_questions",
        count,
        f"The job has {count:,} derived quantities, effects, models, new rows and hypotheses.",
    )
    spec = with_versions(formula.with_cluster_list(spec, profile), limits.functions)
    reading = formula.check(spec, profile, limits)
    misleading.check_wording(spec, reading.models, reading.questions, limits)
    spec = with_defaults(spec, reading)
    refuse_too_long(spec, reading, limits)
    return with_seed(spec)


def with_seed(spec: Spec) -> Spec:
    return spec.model_copy(
        update={"seed": secrets.randbelow(MAX_SEED + 1) if spec.seed is None else spec.seed}
    )


def columns(spec: Spec, profile: Profile, limits: Limits) -> frozenset[str]:
    return formula.check(spec.with_effects_by_quantile(), profile, limits).needs


@one_thread
@np.errstate(all="ignore")
def prepare(spec: Spec, table: Table | Parts, limits: Limits) -> Prepared:
    # Once glibc has freed a block this large, it keeps smaller ones for reuse (see mallopt's manual). Else
    # every block of replicates gets its arrays anew from the kernel, which takes a third of the time.
    np.empty(_KEPT_BYTES, np.uint8)
    if spec.scheme == "buckets":
        try:
            return Prepared(fit_by_tiles(spec, table, limits))
        except TooWideError:
            if table.profile.rows > limits.max_held_rows:
                raise
        spec = spec.model_copy(update={"scheme": "pairs"})
    held = table if isinstance(table, Table) else table.only(columns(spec, table.profile, limits))
    return Prepared(FittedJob.of(spec, held, limits))


@one_thread
@np.errstate(all="ignore")
def plan(job: Prepared) -> Plan:
    """Misleading jobs are refused here and not in `prepare`, which must also replay whatever has finished."""
    for name, model in job.fitted.models.items():
        with naming_model(name):
            formula.panels.check_rows(model.spec, model.design)
    misleading.check_data(job.fitted)
    if job.fitted.resampling.scheme.is_for_series():
        formula.panels.check_series(job.fitted.spec, job.fitted.rows.frame)
    refuse_biased(job.fitted)
    asked = job.fitted.spec.replicates
    replicates = min(_FIRST_AUTO, job.most_replicates) if asked == "auto" else asked
    cells = sum(work.width * work.count(replicates) for work in job.works.values())
    if asked != "auto":
        job.fitted.limits.enforce(
            "max_replicate_cells", cells, f"The replicates would hold {cells:,} numbers."
        )
    return job.plan(0, replicates)


@one_thread
@np.errstate(all="ignore")
def run(job: Prepared, stage: str, draws: range) -> Arrays:
    return job.works[stage].run(draws)


@one_thread
@np.errstate(all="ignore")
def summarise(job: Prepared, outputs: Outputs) -> Summary | Plan:
    """The result or, while `auto` needs more replicates, a plan that doubles them."""
    summariser = Summariser(job.intervals, job.fitted.rows.frame, outputs)
    summary, done = summariser.summary(job.tests, job.sections), summariser.replicates
    if job.fitted.spec.replicates == "auto" and not summariser.settled and done < job.most_replicates:
        return job.plan(done, min(2 * done, job.most_replicates))
    return summary


@one_thread
@np.errstate(all="ignore")
def replay(job: Prepared, k: int) -> Resample:
    """The resample behind replicate `k`, from 1."""
    fitted, seeded = job.fitted, open_streams(stream_key(job.fitted.spec.seed or 0, REPLICATES), k - 1, k)
    stream, learnt = fitted.resampling.scheme.streams(k - 1, seeded), None
    if fitted.recipe.varying.intersection(fitted.row_spec.roles.get("weights", ())):
        learnt = Recomputed(fitted).weights(Block(fitted.resampling, stream))
    return fitted.replay(stream, learnt)
