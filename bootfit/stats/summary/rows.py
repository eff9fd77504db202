"""One quantity's row of the result, and the notes that explain its gaps."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from bootfit.contract.results import Robust, Term
from bootfit.contract.spec import IntervalName
from bootfit.formula.deparse import deparse
from bootfit.formula.expression import unbracketed
from bootfit.formula.tree import calls
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import Unavailable
from bootfit.stats.intervals.limits import Found, find_interval
from bootfit.stats.intervals.method import Bootstrapped, interval_named
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.intervals.recommend import Choice
from bootfit.stats.intervals.stretched import notices_copies
from bootfit.stats.models.links import IDENTITY
from bootfit.stats.quantities.quantity import Flaw, Quantity
from bootfit.stats.remarks import Remark
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.variance import deciding_units
from bootfit.stats.study import Study
from bootfit.stats.summary import advice, unreached
from bootfit.stats.summary.standard_errors import classical, robust
from bootfit.stats.summary.warnings import LACKS_ITS_TAIL

_SEVERE = 0.4
_FEW_DF, _ROWS_A_DF = (2, 4), 8
_HANDFUL = 0.01
_LONGEST_PART = 60
_FLAWS: dict[Flaw, tuple[str, str]] = {
    "aliased": (
        "aliased",
        "{rows} [is a combination|are combinations] of earlier terms, so [it has|they have] no estimate.",
    ),
    "rests_on_one": (
        "rests_on_one",
        "{rows} [rests|each rest] on one {unit}, so [it has|they have] no SD or interval. "
        "If that matters, merge rare levels or get more {unit}s.",
    ),
    "undefined": (
        "not_estimable",
        "{rows} [is|are] undefined at the estimates, so [it has|they have] no value or interval.",
    ),
    "no_variation": (
        "no_variation",
        "The {unit}s that decide {rows} show no noise, as when a group's responses are all alike, "
        "so [it has|they have] no SD or interval. Merge that group with another, or get more {unit}s.",
    ),
}
"""Each one's code and template."""


@dataclass
class Row:
    plan: IntervalPlan
    quantity: Quantity
    chunks: Chunks
    remarks: list[Remark]
    failed: int = 0
    """The resamples that no quantity has, which one note counts."""
    settled: bool = True
    """More replicates would move no percentile or recommended endpoint by 1% of its interval."""

    @cached
    def subject(self) -> Bootstrapped:
        return self.plan.bootstrapped(self.quantity, self.chunks)

    @property
    def are_resamples(self) -> bool:
        """Whether its replicates spread as the estimate would."""
        supplied = self.quantity.resampling.supplied
        return self.quantity.is_resampled and (not supplied or supplied.options.are_resamples)

    def term(self) -> Term:
        quantity, draws = self.quantity, self.subject.draws
        choice, sound = self.plan.choices[quantity], self._is_sound()
        shown = sound and self.are_resamples
        found = {
            name: self._interval(name, choice) if (shown if name == "percentile" else sound) else Found()
            for name in self._names(choice)
        }
        curve, against, errors = found[choice.interval].curve, quantity.against, robust(quantity)
        p_value = curve.p_value(against) if curve and against is not None else None
        if sound:
            self._warn()
        return Term(
            term=self.name,
            estimate=draws.estimate,
            sd=self._sd(found.get("order")) if sound else None,
            sd_type="interquartile" if shown and draws.is_wild else None,
            bias=draws.bias if shown else None,
            usable=draws.usable,
            intervals={name: limits.interval for name, limits in found.items()},
            recommended=choice.interval,
            reason=choice.reason,
            p_value=p_value,
            against=against,
            p_value_is_bound=bool(curve and p_value and p_value <= curve.least_p_value()),
            effective_df=min(quantity.variance.df, (quantity.placebo or quantity.variance).df),
            sign_share=draws.sign_share if shown else None,
            robust=errors if sound else Robust(type=errors.type, std_error=None),
            classical=classical(quantity, self.plan.listing.spec.level),
        )

    @property
    def name(self) -> str:
        return self.quantity.name

    def note(self, code: str, template: str, figure: float | None = None, **details: str) -> None:
        self.remarks.append(Remark(code, self.name, template, figure, {"unit": self._unit, **details}))

    @property
    def _study(self) -> Study | None:
        return self.plan.listing.study_of(self.quantity)

    @property
    def _unit(self) -> str:
        return self.quantity.resampling.unit

    def _sd(self, order: Found | None) -> float:
        """A jackknife of a quantile fails, so its SD is then read from its interval (Woodruff, 1952)."""
        supplied, level = self.quantity.resampling.supplied, self.plan.listing.spec.level
        if supplied and supplied.is_a_jackknife and order and order.curve:
            return float(np.ptp(order.curve.bounds(level)) / (2 * stdtrit(supplied.df, (1 + level) / 2)))
        return self.subject.draws.spread if self.quantity.is_resampled else self.quantity.variance.error

    def _names(self, choice: Choice) -> list[IntervalName]:
        """An envelope or a grid is shown beside the plain jackknife's interval, where that is valid."""
        asked, quantity = self.plan.listing.spec.intervals or [], self.quantity
        widens = choice.interval in ("envelope", "grid") and quantity.has_geometry
        if not asked and widens and not quantity.resampling.sampling.is_series:
            asked = ["jackknife"]
        return list(dict.fromkeys([choice.interval, *asked, "percentile"]))

    def _is_sound(self) -> bool:
        flaw = self.quantity.flaw
        if flaw == "aliased" and self.quantity in self.plan.listing.sections["predictions"]:
            self.note(
                "not_estimable",
                "{rows} [needs|need] an aliased coefficient, so [it has|they have] no value or interval.",
            )
        elif flaw == "aliased" and self._is_infinite():
            pass  # The note on the separated rows names it.
        elif flaw == "aliased" and (factor := self._constant_within()):
            self.note(
                "aliased",
                "{rows} [does|do] not vary within any level of {factor}, so [it has|they have] no estimate.",
                factor=factor,
            )
        elif flaw == "undefined" and not self._study:
            why = "it may pick too few rows, divide by 0 or need an aliased coefficient"
            why = unreached.in_data(self.quantity) or why
            self.note("not_estimable", "[{rows}|Each of {rows}] has no value or interval: {why}.", why=why)
        elif flaw:
            self.note(*_FLAWS[flaw])
        elif self._is_constant():
            self.note(
                "not_estimable",
                "{rows} [is|are] the same in every resample, so [it has|they have] no SD or interval. "
                "Ask for a quantity that changes smoothly with the data.",
            )
        elif notices_copies(self.subject):
            self.note(
                "notices_copies",
                "[{rows}|Each of {rows}] lies beyond all its replicates, so it has no SD or interval. "
                "It may notice copies of rows, as a distinct count or a cross-validated score does.",
            )
        elif vanishing := self._vanishing_denominator():
            self.note(
                "denominator_near_zero",
                "{rows} [divides|each divide] by {below}, whose interval includes zero, so "
                "[it has|they have] no SD or bounded interval. "
                "Report the numerator and the denominator apart.",
                below=self._spoken(vanishing),
            )
        else:
            return True
        return False

    def _constant_within(self) -> str | None:
        """The absorbed factor, or the matched sets, within whose levels its term never varies."""
        if not (study := self._study):
            return None
        design = study.design
        for term in design.terms:
            if self.name not in (study.qualified(design.names[j]) for j in term.columns):
                continue
            columns = [design.variables[label].data for label in term.variables]
            for label, factor in design.absorbed.items():
                firsts = np.unique(factor.codes, return_index=True)[1][factor.codes]
                if all((column == column[firsts]).all() for column in columns):
                    return label
        return None

    def _spoken(self, denominator: Quantity) -> str:
        """Effects and cohens_d() are written out in parts that the user never named."""
        listing = self.plan.listing
        if self.quantity in listing.sections["effects"]:
            return "an average"
        if self.quantity in listing.groups:
            return "a quantity"
        text = deparse(unbracketed(denominator.expression.tree))
        for row in (*listing.sections["derived"], *listing.sections["effects"]):
            if deparse(unbracketed(row.expression.tree)) == text:
                return row.name
        if len(denominator.name) > _LONGEST_PART or re.search(r"average \d+ of effect", denominator.name):
            return "a quantity"
        return denominator.name

    def _is_constant(self) -> bool:
        return self.quantity.smooth and not (self.quantity.gradient.any() or self.subject.draws.varies)

    def _is_infinite(self) -> bool:
        study = self._study
        return study is not None and self.name in map(study.qualified, study.design.infinite)

    def _vanishing_denominator(self) -> Quantity | None:
        listing = self.plan.listing
        for below in listing.denominators.get(self.quantity, ()):
            try:
                curve = self.plan.bootstrapped(below, self.chunks).curve(self.plan.choices[below].interval)
                lower, upper = curve.bounds(listing.spec.level)
            except Unavailable:
                lower = upper = 0
            if not (lower > 0 or upper < 0):
                return below
        return None

    def _negative_baseline(self) -> Quantity | None:
        """The denominator of a derived quantity that compares like things, if it is negative."""
        listing, quantity = self.plan.listing, self.quantity
        if quantity not in listing.sections["derived"] or calls(quantity.expression.tree, "abs"):
            return None
        kinds = [source.kind for source in quantity.inputs]
        if len(set(kinds)) == len(kinds) and not quantity.of_group_means:
            return None
        return next((below for below in listing.denominators.get(quantity, ()) if below.estimate < 0), None)

    def _interval(self, name: IntervalName, choice: Choice) -> Found:
        found = find_interval(self.subject, name)
        if found.missing:
            self.note(
                "no_interval",
                "{rows} [has|have] no {method} interval: {why}.",
                method=name,
                why=found.missing,
            )
        if found.is_unbounded:
            why = f"there are too few distinct {self._unit}s or replicates to bound it"
            if Capability.INSTRUMENTS in interval_named(name).needs:
                why = (
                    f"the instruments are too weak, or rest on too few {self._unit}s, "
                    "to rule out any large effect. Its p-value still holds"
                )
            elif np.isinf(self.subject.draws.values).any():
                why = f"{self.quantity.infinite_when or 'it is infinite'} in too many resamples"
            elif not self.quantity.smooth:
                why = f"there are too few {self._unit}s to bound a quantile so far out"
            self.note(
                "unbounded_interval",
                "The {method} interval of [|each of ]{rows} lacks an endpoint: {why}.",
                method=name,
                why=why,
            )
        elif Capability.INSTRUMENTS in interval_named(name).needs and self._spans_a_rejected_null(found):
            self.note(
                "split_interval",
                "The {method} interval of [|each of ]{rows} spans separate ranges. Its test rejects "
                "{figure}, which lies between them, so the p-value is small. "
                "The instruments may disagree, or be weak.",
                self.quantity.against,
                method=name,
            )
        if name in (choice.interval, "percentile"):
            self.settled &= found.settled
        return found

    def _spans_a_rejected_null(self, found: Found) -> bool:
        lower, upper, null = found.interval.lower, found.interval.upper, self.quantity.against
        if not found.curve or lower is None or upper is None or null is None:
            return False
        return lower < null < upper and found.curve.p_value(null) < 1 - self.plan.listing.spec.level

    def _warn(self) -> None:
        study, quantity, draws = self._study, self.quantity, self.subject.draws
        total = f"{len(draws.values):,}"
        if negative := self._negative_baseline():
            self.note(
                "negative_baseline",
                "[{rows}|Each of {rows}] divides by {below}, which is below 0, so a rise above the line "
                "lowers it. For a lift from a to b, write (b - a) / abs(a).",
                below=self._spoken(negative),
            )
        if quantity.placebo:
            self.note(
                "few_treated",
                "Very few treated {unit}s decide {rows}, so [its interval takes|the intervals take] "
                "their noise to be as large as that of the untreated ones.",
            )
            return
        if (lost := len(draws.values) - draws.usable - self.failed) > _HANDFUL * len(draws.values):
            is_function = quantity.target and not quantity.is_input
            why = (
                "leave [it|them] undefined"
                if is_function or quantity.is_opaque
                else "lack a level or value that [it needs|is needed]"
            )
            template = "{figure} of {total} resamples do not count for {rows}: they " + why + "."
            self.note("lost_in_resamples", template, lost, total=total)
        diverged = int(np.isinf(draws.values).sum())
        if diverged and quantity.infinite_when:
            self.note(
                "median_not_reached",
                "In {figure} of {total} resamples {why}, so {rows} [is|are] infinite. "
                "They count in [its interval, and leave it|the intervals, and leave] no SD or bias.",
                diverged,
                total=total,
                why=quantity.infinite_when,
            )
        elif diverged and (not study or study.fit.link is not IDENTITY):
            self.note(
                "separation",
                "{figure} of {total} resamples were separated, so that {rows} [is|are] infinite in them. "
                "They count in the quantiles, and leave [it |]no SD or bias. "
                "For a rare level, merge it or make another the baseline.",
                diverged,
                total=total,
            )
        if draws.is_wild:
            self.note(
                "interquartile_sd",
                "A few replicates of {rows} lie far out, so the SD is from their middle half. "
                "Rely on the interval.",
            )
        skewness = max(abs(quantity.tail.skewness), abs(quantity.variance.skewness))
        if (
            not (study or quantity.of_models)
            and quantity.smooth
            and not np.isfinite(quantity.range).all()
            and skewness > _SEVERE
        ):
            template = "A few {unit}s in a long tail decide {rows}. " + LACKS_ITS_TAIL + " {remedy}"
            self.note("skewed_errors", template, remedy=advice.for_a_skewed_statistic(quantity))
        # In a small table every term has few degrees of freedom, so only far fewer than its rows count.
        fit = (study or self.plan.listing.resampling).fit
        df, few = quantity.variance.df, np.clip(fit.informative_units / _ROWS_A_DF, *_FEW_DF)
        if quantity.resampling.sampling.is_series:
            # A series' own degrees of freedom count its cosines, and are always few.
            df = deciding_units(quantity.sizes()) if quantity.has_geometry else np.inf
        if df < few:
            self.note(
                "few_rows",
                "{rows} [rests|rest] on few {unit}s ({figure} effective degrees of freedom), "
                "so no interval is exact. {remedy}",
                float(f"{df:.2g}"),
                remedy=advice.for_few_units(
                    quantity.resampling.sampled_unit, bool(study or quantity.of_models)
                ),
            )
