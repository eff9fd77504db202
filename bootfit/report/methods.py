"""A paragraph that says how a result was made, fit for a paper."""

from collections.abc import Iterator

from bootfit.contract.results import EffectRow, ModelSummary, Result, Rows
from bootfit.contract.spec import Spec
from bootfit.presentation.display import (
    TARGETS,
    absorbed,
    absorbed_as,
    adds_mean_residuals,
    number,
    replication,
    share,
    stated_p,
)
from bootfit.stats.intervals.method import interval_named
from bootfit.stats.resampling.scheme import scheme_named

_ARM_WEIGHTS = {"all": "1/e and 1/(1 − e)", "treated": "1 and e/(1 − e)", "overlap": "1 − e and e"}
_ABSORBED = {
    "Absorbed": "Fixed effects were absorbed for {}.",
    "Strata": "Each stratum of {} had its own baseline hazard.",
    "Sets": "The likelihood was conditional on the number of events in each set of {}.",
}


def methods(result: Result, spec: Spec) -> str:
    return " ".join(
        [
            *_fit(result, spec),
            *_adoption(result),
            _scheme(result, spec),
            *_unconverged(result),
            _intervals(result, spec),
            *_extras(result, spec),
            f"All was computed with bootfit {result.version}.",
        ]
    )


def _fit(result: Result, spec: Spec) -> Iterator[str]:
    for name, own in spec.by_model().items():
        yield from _model(result.models[name] if result.models else result, own)
    if not result.terms:
        yield f"We used {_rows(result.rows, spec)}."
        yield from _weights(spec)
    if spec.panel:
        yield f"Each group of {spec.panel} was one series."
    if spec.bias_correction == "none":
        yield "No correction was made for bias in the estimates."
    if spec.bias_correction == "moments":
        yield "Nickell's bias was corrected by the moments of Breitung, Kripfganz and Hayakawa (2022)."
    if spec.bias_correction == "half_panel":
        yield "Nickell's bias was reduced by the half-panel jackknife (Dhaene and Jochmans 2015)."
    if spec.units == "trials" or any(note.code == "trials_as_units" for note in result.notes):
        yield "Each trial was taken as a row of its own."
    if spec.counts:
        yield f"Each row of the file stood for as many rows as {spec.counts} gives."


def _model(model: Result | ModelSummary, spec: Spec) -> Iterator[str]:
    words = model.vocabulary
    rows = _rows(model.rows, spec)
    at = f" at {spec.quantile:g}" if isinstance(spec.quantile, float) else ""
    how = words.fitted_by + "," * ("," in words.fitted_by)
    yield f"We fitted the {words.model} model {spec.formula}{at} by {how} to {rows}."
    if model.first_stage:
        strengths = ", ".join(f"{number(each.statistic, 3)} for {each.term}" for each in model.first_stage)
        yield _instruments(spec)
        yield f"The robust first-stage F was {strengths}."
    if model.absorbed:
        yield _ABSORBED[absorbed_as(model)].format(absorbed(model))
    if model.fit and model.fit.events:
        yield f"There were {number(model.fit.events)} events."
    if model.fit and model.fit.groups:
        yield f"The rows were in {model.fit.groups:,} groups, which were kept whole in each replicate."
    yield from _weights(spec)


def _instruments(spec: Spec) -> str:
    if spec.bias_correction != "leave_one_out":
        return "Both stages were refitted in each replicate."
    own = "its own row"
    if spec.cluster:
        own = "its own cluster (or its own row, if the instruments lay within clusters)"
    return (
        f"Each instrumented term had one instrument: its first-stage prediction without {own}, "
        "after the exogenous terms were taken out (IJIVE; Ackerberg and Devereux 2009). "
        "That instrument was built once, and held fixed in the replicates."
    )


def _rows(rows: Rows, spec: Spec) -> str:
    where, dropped = (
        f" with {spec.subset}" if spec.subset else "",
        f"{rows.dropped:,}" if rows.dropped else "none",
    )
    return f"{rows.used:,} rows{where}, dropping {dropped} for missing values"


def _weights(spec: Spec) -> Iterator[str]:
    if spec.weights:
        yield f"Rows were weighted by {spec.weights}."
    if spec.calibrate:
        yield (
            f"The weights were raked to the population's totals of {', '.join(spec.calibrate)} "
            "(Deville and Särndal 1992), and raked again in each replicate."
        )
    if spec.propensity:
        yield (
            f"The propensity e came from the logistic model {spec.propensity.formula}, refitted in each "
            f"replicate. The treated and the others were weighted by {_ARM_WEIGHTS[spec.propensity.target]}, "
            f"to stand for {TARGETS[spec.propensity.target]}."
        )


def _adoption(result: Result) -> Iterator[str]:
    for each in (result.staggering or {}).values():
        yield (
            f"The treatment {each.treatment} started at {each.cohorts:,} different times, so its effect "
            "on the treated was estimated by imputation (Borusyak, Jaravel and Spiess 2024; Gardner 2022): "
            f"the effects of {each.unit} and {each.time}, and any covariates, were fitted on the untreated "
            "rows, and the treated rows' residuals were averaged. Both steps were repeated in each replicate."
        )
        if (test := each.earlier_periods) and test.p_value is not None:
            yield (
                "The earlier periods were checked by lead indicators on the untreated rows alone "
                f"(jointly, {stated_p(test)})."
            )


def _scheme(result: Result, spec: Spec) -> str:
    if spec.replicate_weights:
        return (
            f"All was estimated again with each of the survey's {result.replicates:,} replicate weights "
            f"({replication(spec.replicate_weights)}). "
            "Variances were taken about the full sample's estimate."
        )
    how = scheme_named(spec.scheme or "pairs").describe(spec)
    if result.absorbed and absorbed_as(result) == "Absorbed" and spec.scheme == "rescaled":
        how += ", keeping any small group that has its own effect whole"
    return f"We drew {result.replicates:,} bootstrap replicates (seed {spec.seed}) by {how}."


def _unconverged(result: Result) -> Iterator[str]:
    if any(note.code == "not_converged" for note in result.notes):
        yield "A few replicates, in which a fit did not converge, were left out."


def _intervals(result: Result, spec: Spec) -> str:
    used: dict[str, list[str]] = {}
    for term in result.quantities():
        if (
            term.intervals[term.recommended].lower is not None
            or term.intervals[term.recommended].upper is not None
        ):
            used.setdefault(interval_named(term.recommended).description(spec), []).append(term.term)
    if not used:
        return "The data did not support any interval."
    usual, *others = sorted(used, key=lambda name: -len(used[name]))
    exceptions = "".join(f"; for {', '.join(used[name])}, they are {name}" for name in others)
    split = ", ".join(row for note in result.notes if note.code == "split_interval" for row in note.rows)
    agreement = "Each p-value agrees with its interval" + (f", but for {split}" if split else "")
    return f"The {share(spec.level)} intervals are {usual}{exceptions}. {agreement}."


def _effect_scale(row: EffectRow) -> str:
    if row.time is not None:
        return "restricted mean survival time" if row.scale == "rmst" else "survival"
    return "the response" if row.level is None else "each level's probability"


def _extras(result: Result, spec: Spec) -> Iterator[str]:
    if any(row.sd_type for row in result.quantities()):
        names = ", ".join(row.term for row in result.quantities() if row.sd_type)
        yield f"For {names}, the SD is the replicates' interquartile range over 1.349."
    if spec.columns:
        columns = "; ".join(f"{name} = {text}" for name, text in spec.columns.items())
        yield f"These columns were computed again in each resample: {columns}."
    for name, call in spec.functions.items():
        version = f", version {call.version}" if call.version else ""
        yield f"{name} was computed on each resample by the function {call}{version}."
    if spec.by:
        yield f"Statistics were computed within each group of {spec.by}."
    if result.models:
        yield "All the models were refitted on the same replicates."
    if result.standardized:
        yield "For standardized coefficients, the variables were scaled again in each resample."
    if result.components:
        yield "The upper limits of the groups' SDs reach at least as far as the restricted likelihood allows."
    if result.effects:
        rows = TARGETS[spec.propensity.target] if spec.propensity else "the rows"
        scales = " or ".join(dict.fromkeys(map(_effect_scale, result.effects)))
        yield f"Effects were averaged over {rows}, on the scale of {scales}."
    if any(row.time is not None for row in (*(result.effects or ()), *(result.predictions or ()))):
        yield "Predicted survival used the baseline hazard, which was estimated again in each replicate."
    if adds_mean_residuals(result):
        yield "The treatment's effects add each arm's weighted mean residual to its average prediction."
    together = any(each.simultaneous for each in result.quantities())
    if together and spec.replicate_weights:
        yield "Simultaneous intervals are Bonferroni's, and adjusted p-values are Holm's."
    elif together:
        yield (
            "Simultaneous intervals are at the one level that held a family's replicates together, "
            "and adjusted p-values are step-down ones (Romano and Wolf 2005)."
        )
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
            if spec.order_by or scheme_named(spec.scheme or "pairs").is_for_series()
            else "with 10 folds, repeated 10 times"
        )
        yield f"Predictive error was corrected for optimism (Efron 1983), and cross-validated {folds}."
    if spec.holdout:
        yield f"It was also measured on the rows with {spec.holdout}, from a fit to the others."
