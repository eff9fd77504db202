"""A paragraph that says how a result was made, fit for a paper."""

from collections.abc import Iterator

from bootfit.display import absorbed, share
from bootfit.results import Result
from bootfit.spec import Spec

_INTERVALS = {
    "percentile": "percentile intervals",
    "basic": "basic bootstrap intervals",
    "normal": "normal intervals on the bootstrap standard deviation",
    "bca": "bias-corrected and accelerated intervals (Efron 1987)",
    "studentized": "bootstrap-t intervals",
    "calibrated": "percentile intervals calibrated by a double bootstrap (Beran 1987)",
    "inverted": "inversions of the wild bootstrap test",
    "jackknife": "adjusted jackknife intervals (Hansen 2022)",
    "profile": "profile likelihood intervals",
    "saddlepoint": "intervals from the modified likelihood root r* (Barndorff-Nielsen 1986)",
    "grid": "grid bootstrap intervals (Hansen 1999)",
}


def methods(result: Result, spec: Spec) -> str:
    return " ".join(
        [
            *_fit(result, spec),
            _scheme(result, spec),
            _intervals(result, spec),
            *_extras(result, spec),
            f"All was computed with bootfit {result.version}.",
        ]
    )


def _fit(result: Result, spec: Spec) -> Iterator[str]:
    how = "maximum likelihood" if spec.model == "logistic" else "least squares"
    where = f" with {spec.subset}" if spec.subset else ""
    dropped = f"{result.rows.dropped:,}" if result.rows.dropped else "none"
    yield (
        f"We fitted the {spec.model} model {spec.formula} by {how} to {result.rows.used:,} rows{where}, "
        f"dropping {dropped} for missing values."
    )
    if result.absorbed:
        yield f"Fixed effects were absorbed for {absorbed(result)}."
    if spec.panel:
        yield f"Each group of {spec.panel} was one series."
    if spec.bias_correction == "none":
        yield "No correction was made for Nickell's bias."
    if spec.weights:
        yield f"Rows were weighted by {spec.weights}."
    if spec.counts:
        yield f"Each row of the file stood for as many rows as {spec.counts} gives."


def _scheme(result: Result, spec: Spec) -> str:
    units = f"whole clusters of {spec.cluster}" if spec.cluster else "rows"
    order = f"in order of {spec.order_by}" if spec.order_by else "in the file's order"
    schemes = {
        "pairs": f"resampling {units} with replacement"
        + f" within strata of {spec.strata}" * bool(spec.strata),
        "rescaled": f"the rescaled bootstrap (Rao and Wu 1988) of {units}"
        + f" within strata of {spec.strata}" * bool(spec.strata)
        + ", keeping any small group that has its own effect whole" * bool(result.absorbed),
        "bayesian": f"giving Dirichlet weights to {units} (the Bayesian bootstrap)",
        "residual": "resampling leverage-adjusted residuals",
        "wild": f"the wild bootstrap on {units}, with {str(spec.wild_weights).title()} weights",
        "block": (
            f"the {spec.block_type} block bootstrap {order}, "
            f"with a block length of {spec.block_length or 0:g}"
        ),
        "sieve": f"the autoregressive sieve bootstrap {order}",
    }
    return (
        f"We drew {result.replicates:,} bootstrap replicates (seed "
        f"{spec.seed}) by {schemes[spec.scheme or 'pairs']}."
    )


def _intervals(result: Result, spec: Spec) -> str:
    other = "an adjusted cosine-variance t" if spec.scheme in ("block", "sieve") else "an adjusted jackknife"
    names = _INTERVALS | {"envelope": f"the smallest that hold both a bootstrap-t and {other} interval"}
    used: dict[str, list[str]] = {}
    for term in (*result.terms, *(result.derived or ()), *(result.predictions or ())):
        if (
            term.intervals[term.recommended].lower is not None
            or term.intervals[term.recommended].upper is not None
        ):
            used.setdefault(names[term.recommended], []).append(term.term)
    if not used:
        return "The data did not support any interval."
    usual, *others = sorted(used, key=lambda name: -len(used[name]))
    exceptions = "".join(f"; for {', '.join(used[name])}, they are {name}" for name in others)
    return (
        f"The {share(spec.level)} intervals are {usual}{exceptions}. "
        "Each coefficient's p-value agrees with its interval."
    )


def _extras(result: Result, spec: Spec) -> Iterator[str]:
    if result.tests:
        yield (
            "Hypotheses were tested by the "
            f"{' and '.join(dict.fromkeys(each.method for each in result.tests))} method."
        )
    if result.comparison:
        yield f"The model was compared with {spec.compare} on the same rows and resamples."
    if result.selection:
        yield (
            f"All {result.selection.searched:,} admissible subsets of the terms were ranked "
            f"by {spec.criterion}, and the search was repeated on each resample."
        )
    if result.validation:
        folds = (
            "forward in time"
            if spec.order_by or spec.scheme in ("block", "sieve")
            else "with 10 folds, repeated 10 times"
        )
        yield f"Predictive error was corrected for optimism (Efron 1983), and cross-validated {folds}."
    if spec.holdout:
        yield f"It was also measured on the rows with {spec.holdout}, from a fit to the others."
