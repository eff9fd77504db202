"""The pure steps of every job, which a worker and an in-process call share: plan, run, summarise."""

import secrets

import numpy as np

from bootfit import formula
from bootfit.arrays import Arrays
from bootfit.errors import NotFoundError
from bootfit.results import Resample
from bootfit.settings import Limits
from bootfit.spec import MAX_SEED, Spec
from bootfit.stats.blas import one_thread
from bootfit.stats.fit import fit_linear
from bootfit.stats.kernels.streams import DRAWS_VERSION, open_streams, stream_key
from bootfit.stats.sample import Sample
from bootfit.stats.schemes.reweighting import Pairs
from bootfit.stats.stages import COEFFICIENTS, REPLICATES, Outputs, Plan, Stage, Summary
from bootfit.stats.study import Study, fit_design
from bootfit.stats.summary import summarise_bootstrap
from bootfit.tables import Profile, Table

__all__ = [
    "DRAWS_VERSION", "Study", "check", "columns", "plan", "prepare", "replay", "run", "summarise", "warm_up",
]  # fmt: skip

_CHUNK_NANOSECONDS = 1e8


def check(spec: Spec, profile: Profile, limits: Limits) -> Spec:
    """Refuse what the spec and the columns alone show to be wrong, and fill in the defaults."""
    limits.enforce("max_replicates", spec.replicates, f"The job asks for {spec.replicates:,} replicates.")
    formula.check(spec, profile, limits)
    seed = secrets.randbelow(MAX_SEED + 1) if spec.seed is None else spec.seed
    return spec.model_copy(update={"seed": seed, "scheme": "pairs"})


def columns(spec: Spec, profile: Profile, limits: Limits) -> frozenset[str]:
    return formula.check(spec, profile, limits)


@one_thread
@np.errstate(all="ignore")
def prepare(spec: Spec, table: Table, limits: Limits) -> Study:
    design = formula.build(spec, table, limits)
    return Study(spec, design, fit_design(design))


@one_thread
def plan(study: Study) -> Plan:
    scheme = study.scheme
    blocks = min(_CHUNK_NANOSECONDS / scheme.cost, 2**19 / len(study.design.names)) // scheme.block
    return Plan(
        study.spec, (Stage(REPLICATES, 0, study.spec.replicates, max(1, int(blocks)) * scheme.block),)
    )


@one_thread
@np.errstate(all="ignore")
def run(study: Study, stage: str, draws: range) -> Arrays:
    return {COEFFICIENTS: study.scheme.replicates(study.key(stage), draws, study.targets)}


@one_thread
@np.errstate(all="ignore")
def summarise(study: Study, outputs: Outputs) -> Summary | Plan:
    return summarise_bootstrap(study, outputs)


@one_thread
def replay(study: Study, k: int) -> Resample:
    """The resample behind replicate `k`, from 1."""
    if not 1 <= k <= study.spec.replicates:
        raise NotFoundError(
            f"There is no replicate {k}.", hint=f"They run from 1 to {study.spec.replicates}."
        )
    drawn = study.scheme.draw(open_streams(study.key(REPLICATES), k - 1, k))
    own = study.design.weights
    return Resample(
        rows=(study.design.rows[drawn.rows] + 1).tolist(),
        weights=(drawn.weights if own is None else drawn.weights * own[drawn.rows]).tolist(),
        response=drawn.response.tolist(),
    )


def warm_up() -> None:
    """Make this process a worker: BLAS on one thread for good, and the kernel loaded before the first job."""
    one_thread.__enter__()
    fit = fit_linear(Sample(np.vander(np.arange(8.0), 2), np.arange(8.0) % 3))
    Pairs(fit).replicates(stream_key(0, REPLICATES), range(1), fit.targets(np.eye(2)))
