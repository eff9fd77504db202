"""The pure steps of every job, which a worker and an in-process call share: plan, run, summarise."""

import secrets

import numpy as np

from bootfit import formula
from bootfit.arrays import Arrays
from bootfit.results import Resample
from bootfit.settings import Limits
from bootfit.spec import MAX_SEED, Spec
from bootfit.stats.blas import one_thread
from bootfit.stats.job.combinations import with_defaults
from bootfit.stats.job.planning import Prepared
from bootfit.stats.job.stages import Plan
from bootfit.stats.kernels.streams import DRAWS_VERSION, open_streams
from bootfit.stats.names import REPLICATES
from bootfit.stats.resampling.chunks import Outputs
from bootfit.stats.summary.parts import Summary
from bootfit.stats.summary.summariser import Summariser
from bootfit.tables import Profile, Table

__all__ = ["DRAWS_VERSION", "Prepared", "check", "columns", "plan", "prepare", "replay", "run", "summarise"]

_FIRST_AUTO = 5000


def check(spec: Spec, profile: Profile, limits: Limits) -> Spec:
    """Refuse what the spec and the columns alone show to be wrong, and fill in the defaults."""
    if spec.replicates != "auto":
        limits.enforce("max_replicates", spec.replicates, f"The job asks for {spec.replicates:,} replicates.")
    questions = (
        len(spec.derived or ()) + len(spec.predict or ()) + sum(len(t.hypotheses) for t in spec.tests or ())
    )
    limits.enforce(
        "max_questions", questions, f"The job has {questions:,} derived quantities, new rows and hypotheses."
    )
    model = formula.read_model(spec, profile, limits)
    formula.panels.check_names(spec, model)
    spec = with_defaults(spec, model)
    formula.check(spec, profile, limits)
    return spec.model_copy(
        update={"seed": secrets.randbelow(MAX_SEED + 1) if spec.seed is None else spec.seed}
    )


def columns(spec: Spec, profile: Profile, limits: Limits) -> frozenset[str]:
    return formula.check(spec, profile, limits)


@one_thread
@np.errstate(all="ignore")
def prepare(spec: Spec, table: Table, limits: Limits) -> Prepared:
    return Prepared.of(spec, table, limits)


@one_thread
@np.errstate(all="ignore")
def plan(job: Prepared) -> Plan:
    """Misleading jobs are refused here and not in `prepare`, which must also replay whatever has finished."""
    formula.panels.check_rows(job.study.spec, job.study.design)
    if job.study.is_a_series:
        formula.panels.check_series(job.study.spec, job.study.design)
    asked = job.study.spec.replicates
    replicates = min(_FIRST_AUTO, job.most_replicates) if asked == "auto" else asked
    cells = sum(work.width * work.count(replicates) for work in job.works.values())
    if asked != "auto":
        job.study.limits.enforce(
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
    summariser = Summariser(job.intervals, outputs)
    summary, done = summariser.summary(job.tests, job.sections), summariser.replicates
    if job.study.spec.replicates == "auto" and not summariser.settled and done < job.most_replicates:
        return job.plan(done, min(2 * done, job.most_replicates))
    return summary


@one_thread
@np.errstate(all="ignore")
def replay(job: Prepared, k: int) -> Resample:
    """The resample behind replicate `k`, from 1."""
    study = job.study
    drawn, own = study.refitter.draw(open_streams(study.key(REPLICATES), k - 1, k)), study.design.weights
    return Resample(
        rows=(study.design.rows[drawn.rows] + 1).tolist(),
        weights=(drawn.weights if own is None else drawn.weights * own[drawn.rows]).tolist(),
        response=drawn.response.tolist(),
    )
