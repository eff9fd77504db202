"""The pure steps of every job, which a worker and an in-process call share: plan, run, summarise."""

import secrets
from dataclasses import dataclass

import numpy as np

from bootfit import formula
from bootfit.arrays import Arrays
from bootfit.results import Resample
from bootfit.settings import Limits
from bootfit.spec import MAX_SEED, Spec
from bootfit.stats.blas import one_thread
from bootfit.stats.cached import cached
from bootfit.stats.combinations import with_defaults
from bootfit.stats.inference import Inference
from bootfit.stats.kernels.streams import DRAWS_VERSION, open_streams
from bootfit.stats.sections.comparison import Comparing
from bootfit.stats.sections.section import Section
from bootfit.stats.sections.selection import Selecting
from bootfit.stats.sections.validation import Validating
from bootfit.stats.stages import REPLICATES, Outputs, Plan, Summary
from bootfit.stats.study import Study
from bootfit.stats.summary import Summariser
from bootfit.stats.work import Work
from bootfit.tables import Profile, Table

__all__ = ["DRAWS_VERSION", "Prepared", "check", "columns", "plan", "prepare", "replay", "run", "summarise"]

_FIRST_AUTO = 5000
_KINDS: dict[str, type[Section]] = {"selection": Selecting, "validation": Validating}


@dataclass(frozen=True)
class Prepared:
    """A job, ready for any of its steps."""

    study: Study
    inference: Inference

    @cached
    def sections(self) -> list[Section]:
        kind, smaller = _KINDS.get(self.study.spec.kind), self.study.smaller
        return [
            *([kind(self.inference)] if kind else []),
            *([Comparing(self.inference, smaller)] if smaller else []),
        ]

    @cached
    def works(self) -> dict[str, Work]:
        return self.inference.works | {work.name: work for each in self.sections for work in each.works()}

    @property
    def nbytes(self) -> int:
        return self.study.design.nbytes + 4 * self.study.fit.sample.x.nbytes + 16 * 2**20

    @property
    def most_replicates(self) -> int:
        limits = self.study.limits
        return max(1, min(limits.max_replicates, limits.max_replicate_cells // self.works[REPLICATES].width))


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
    study = Study.of(spec, table, limits)
    return Prepared(study, Inference(study))


@one_thread
@np.errstate(all="ignore")
def plan(job: Prepared) -> Plan:
    """Misleading jobs are refused here and not in `prepare`, which must also replay whatever has finished."""
    formula.panels.check_rows(job.study.spec, job.study.design)
    if job.study.ordered:
        formula.panels.check_series(job.study.spec, job.study.design)
    asked = job.study.spec.replicates
    replicates = min(_FIRST_AUTO, job.most_replicates) if asked == "auto" else asked
    cells = sum(work.width * work.count(replicates) for work in job.works.values())
    if asked != "auto":
        job.study.limits.enforce(
            "max_replicate_cells", cells, f"The replicates would hold {cells:,} numbers."
        )
    return _plan(job, 0, replicates)


@one_thread
@np.errstate(all="ignore")
def run(job: Prepared, stage: str, draws: range) -> Arrays:
    return job.works[stage].run(draws)


@one_thread
@np.errstate(all="ignore")
def summarise(job: Prepared, outputs: Outputs) -> Summary | Plan:
    """The result or, while `auto` needs more replicates, a plan that doubles them."""
    summariser = Summariser(job.inference, outputs)
    summary, done = summariser.summary(job.sections), summariser.replicates
    if job.study.spec.replicates == "auto" and not summariser.settled and done < job.most_replicates:
        return _plan(job, done, min(2 * done, job.most_replicates))
    return summary


@one_thread
@np.errstate(all="ignore")
def replay(job: Prepared, k: int) -> Resample:
    """The resample behind replicate `k`, from 1."""
    study = job.study
    drawn, own = study.scheme.draw(open_streams(study.key(REPLICATES), k - 1, k)), study.design.weights
    return Resample(
        rows=(study.design.rows[drawn.rows] + 1).tolist(),
        weights=(drawn.weights if own is None else drawn.weights * own[drawn.rows]).tolist(),
        response=drawn.response.tolist(),
    )


def _plan(job: Prepared, done: int, replicates: int) -> Plan:
    return Plan(job.inference.spec, tuple(work.stage(done, replicates) for work in job.works.values()))
