"""One case on many datasets, and which of its figures are out of their bands."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks import simulation
from benchmarks.sweep.settings import ABSORBED, ASKS, QUESTIONS, Case
from benchmarks.sweep.tables import STAGGERED, simulate
from bootfit.contract.results import Result, Shift, Term
from bootfit.local import Finished
from bootfit.stats.capabilities import Capability

REPLICATES = 399
_POPULATION = 400
"""The truth is the estimate on this many times the rows, or on the whole of a finite population."""
_SD_BAND = (0.9, 1.1)


@dataclass(frozen=True)
class Trial:
    quantities: dict[str, tuple[float, float, bool]]
    """Each one's error, its SD, and whether its recommended interval covers."""
    rejected: list[bool]
    by_default: bool
    """Whether its scheme is the one that the product would choose."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    error: float
    band: tuple[float, float]

    def misses_by(self, errors: float) -> bool:
        return not self.band[0] - errors * self.error <= self.value <= self.band[1] + errors * self.error


def truths(case: Case) -> dict[str, float]:
    columns = simulate(dict(case.settings), simulation.generator(f"{case.name}, whole", 0), _POPULATION)
    settings = dict(case.settings)
    fields = case.fields(_questions(case)) | case.drawing(2, intervals=["percentile"])
    fields.pop("population", None)
    if settings.get(ABSORBED) == STAGGERED:
        fields.pop("intervals", None)  # which would keep its units from becoming the clusters
    if settings.get("model") == "gamma" and ABSORBED in settings:
        fields["bias_correction"] = "none"  # The groups' bias is small beside a sample's SD, but not here.
    result = simulation.analyse(columns, fields)[1]
    return {name: row.estimate or 0.0 for name, row in _rows(case, result).items()}


def run_trial(case: Case, truth: dict[str, float], number: int) -> Trial:
    finished = run_job(case, truth, number)
    return judged(case, truth | _against_own_means(case, truth, finished), finished.summary.result)


def run_job(case: Case, truth: dict[str, float], number: int, replicates: int = REPLICATES) -> Finished:
    columns = simulate(dict(case.settings), simulation.generator(case.name, number))
    slope, other = case.term(case.slope), case.term("z")
    joint = {"hypothesis": [f"{slope} = {truth['slope']}", f"{other} = {truth['other']}"]}
    tests = [*simulation.each_side(slope, truth["slope"]), joint]
    fields = case.fields(_questions(case)) | case.drawing(replicates) | {"seed": number, "tests": tests}
    return simulation.finish(columns, fields)


def judged(case: Case, truth: dict[str, float], result: Result) -> Trial:
    quantities = {}
    for name, row in _rows(case, result).items():
        lower, upper = simulation.ends(row.intervals[row.recommended])
        quantities[name] = (
            (row.estimate or 0.0) - truth[name],
            row.sd or np.nan,
            lower <= truth[name] <= upper,
        )
    return Trial(quantities, simulation.rejections(result), _by_default(case))


def figures(trials: list[Trial]) -> list[Figure]:
    """The SD is judged only under the scheme that the product would choose."""
    count, found = len(trials), []
    error = 100 * np.sqrt(0.05 * 0.95 / count)
    for name in trials[0].quantities:
        errors, sds, covered = np.transpose([each.quantities[name] for each in trials])
        ratio = np.sqrt(np.nanmean(sds**2)) / errors.std(ddof=1)
        band = _SD_BAND if trials[0].by_default else (0, np.inf)
        found.append(Figure(f"SD of {name}", ratio, ratio / np.sqrt(2 * count), band))
        found.append(Figure(f"covers {name}", 100 * covered.mean(), error, simulation.COVERS))
    shares = 100 * np.mean([each.rejected for each in trials], axis=0)
    names = (*simulation.ALTERNATIVES, "joint")
    return found + [
        Figure(f"rejects {name}", share, error, simulation.REJECTS)
        for name, share in zip(names, shares, strict=True)
    ]


def _against_own_means(case: Case, truth: dict[str, float], finished: Finished) -> dict[str, float]:
    """A hazard or odds ratio is to the sample's own means, so its truth differs between samples."""
    found = {}
    for quantity, asked in finished.job.listing.predicted.items():
        study = asked.study
        if study.new_rows and study.offers(Capability.CONDITIONAL):
            gaps = dict(zip(study.design.names, study.new_rows.matrix[0] - study.fit.reference, strict=True))
            found[quantity.name] = np.exp(truth["slope"] * gaps[case.slope] + truth["other"] * gaps["z"])
    return found


@cache
def _questions(case: Case) -> tuple[str, ...]:
    if ASKS in dict(case.settings):
        return ()
    return tuple(question for question in QUESTIONS if case.checked((question,)))


@cache
def _by_default(case: Case) -> bool:
    settings = dict(case.settings)
    if (scheme := settings.pop("scheme", None)) is None:
        return True
    default = Case(tuple(settings.items())).checked()
    return default is not None and default.scheme == scheme


def _rows(case: Case, result: Result) -> dict[str, Term | Shift]:
    terms = {each.term: each for each in result.terms}
    shifts = result.comparison.shifts if result.comparison else []
    return {
        "slope": terms[case.term(case.slope)],
        "other": terms[case.term("z")],
        **{each.term: each for each in result.adoption or () if each.term.endswith(("$average", "::1"))},
        **{each.term: each for each in result.components or ()},
        **{each.term: each for each in result.derived or ()},
        **{each.term: each for each in result.effects or ()},
        **{each.term: each for each in result.predictions or ()},
        **{f"the shift of {each.term}": each for each in shifts if each.term == case.slope},
    }
