"""One quantity's row of the result, and the notes that explain its gaps."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from bootfit.results import Classical, Note, Robust, Term
from bootfit.spec import IntervalName
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.intervals.curve import Unavailable
from bootfit.stats.intervals.limits import Found, find_interval
from bootfit.stats.intervals.method import Bootstrapped
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.intervals.recommend import Choice
from bootfit.stats.models.fit import Fit
from bootfit.stats.summary.advice import for_few_units, is_binary

_FEW_DF, _ROWS_A_DF = (2, 4), 8


@dataclass
class Row:
    plan: IntervalPlan
    subject: Bootstrapped
    notes: list[Note] = field(default_factory=list)
    settled: bool = True
    """More replicates would move no percentile or recommended endpoint by 1% of its interval."""

    def term(self) -> Term:
        study, quantity, draws = self.plan.study, self.quantity, self.subject.draws
        choice, sound = self.plan.choices[quantity.index], self._is_sound()
        found = {name: self._interval(name, choice) if sound else Found() for name in self._names(choice)}
        curve, against = found[choice.interval].curve, quantity.against
        p_value = curve.p_value(against) if curve and against is not None else None
        if sound:
            self._warn()
        return Term(
            term=self.name,
            estimate=draws.estimate,
            sd=draws.sd if sound else None,
            bias=draws.bias if sound else None,
            usable=draws.usable,
            intervals={name: each.interval for name, each in found.items()},
            recommended=choice.interval,
            reason=choice.reason,
            p_value=p_value,
            against=against,
            p_value_is_bound=bool(curve and p_value and p_value <= curve.least_p_value()),
            effective_df=quantity.adjustment.df,
            sign_share=draws.sign_share if sound else None,
            robust=Robust(
                type="CR1" if study.sampling.clustered else "HC3",
                std_error=quantity.robust_error if sound else None,
            ),
            classical=_classical(study.fit, quantity, study.spec.level),
        )

    def _names(self, choice: Choice) -> list[IntervalName]:
        """A recommended interval with draws of its own is shown beside the plain jackknife's."""
        if asked := self.plan.study.spec.intervals:
            return list(dict.fromkeys([*asked, "percentile"]))
        beside: list[IntervalName] = [] if self.subject.place(choice.interval) is None else ["jackknife"]
        return list(dict.fromkeys([choice.interval, *beside, "percentile"]))

    @property
    def name(self) -> str:
        return self.quantity.name

    @property
    def quantity(self) -> ModelQuantity:
        return self.subject.quantity

    @property
    def _unit(self) -> str:
        study = self.plan.study
        return "group" if study.draws_groups else "cluster" if study.sampling.clustered else "row"

    def note(self, code: str, message: str) -> None:
        self.notes.append(Note(code=code, message=message, term=self.name))

    def _is_sound(self) -> bool:
        study, index, name = self.plan.study, self.quantity.index, self.name
        if np.isnan(self.quantity.estimate) and index in study.quantities.terms:
            self.note(
                "aliased",
                f"{name} is a combination of earlier terms, so it has no estimate. Drop one of them.",
            )
        elif study.variances.rests_on_one[index]:
            why = (
                f"{name} rests on one {self._unit}, whose own noise resampling cannot see, "
                "so it has no SD or interval."
            )
            self.note("rests_on_one", f"{why} If it matters, merge rare levels or get more {self._unit}s.")
        elif not study.variances.inferable[index]:
            why = (
                "needs an aliased coefficient"
                if index in study.quantities.predictions
                else "is undefined at the estimates"
            )
            self.note("not_estimable", f"{name} {why}, so it has no value or interval.")
        elif not study.quantities.loadings[index].any():
            why = f"{name} stays the same when the coefficients move a little, so it has no SD or interval."
            self.note("not_estimable", f"{why} Ask for a quantity that changes smoothly with them.")
        elif study.variances.shows_no_noise(index):
            why = (
                f"The {self._unit}s that decide {name} show no noise, as when a group's responses "
                "are all alike, so it has no SD or interval."
            )
            self.note("no_variation", f"{why} Merge that group with another, or get more {self._unit}s.")
        elif vanishing := self._vanishing_denominator():
            why = (
                f"{name} divides by {vanishing}, whose interval includes zero, "
                "so it has no SD or bounded interval."
            )
            self.note("denominator_near_zero", f"{why} Report the numerator and the denominator apart.")
        else:
            return True
        return False

    def _vanishing_denominator(self) -> str | None:
        study = self.plan.study
        for index in study.quantities.denominators.get(self.quantity.index, ()):
            subject = self.plan.bootstrapped(study.estimands[index], self.subject.chunks)
            try:
                lower, upper = subject.curve(self.plan.choices[index].interval).bounds(study.spec.level)
            except Unavailable:
                lower = upper = 0
            if not (lower > 0 or upper < 0):
                return subject.estimand.name
        return None

    def _interval(self, name: IntervalName, choice: Choice) -> Found:
        study, found = self.plan.study, find_interval(self.subject, name)
        if found.missing:
            self.note("no_interval", f"{self.name} has no {name} interval: {found.missing}.")
        if found.is_unbounded:
            why = f"there are too few distinct {self._unit}s or replicates to bound it"
            if np.isinf(self.subject.draws.values).any():
                why = "it is infinite in too many resamples"
            elif study.is_a_mean and is_binary(study):
                why += ". For a proportion, use model: logistic"
            self.note("unbounded_interval", f"The {name} interval of {self.name} lacks an endpoint: {why}.")
        if name in (choice.interval, "percentile"):
            self.settled &= found.settled
        return found

    def _warn(self) -> None:
        study, draws, name = self.plan.study, self.subject.draws, self.name
        if lost := len(draws.values) - draws.usable:
            why = (
                "lack a level or value that it needs" if not self.quantity.function else "leave it undefined"
            )
            self.note(
                "lost_in_resamples",
                f"{lost:,} of {len(draws.values):,} resamples do not count for {name}: they {why}.",
            )
        if study.fit.likelihood and (diverged := np.isinf(draws.values).sum()):
            scale = study.estimator.vocabulary.linear_predictor
            why = (
                f"{diverged:,} of {len(draws.values):,} resamples are separated, "
                f"so that {name} is infinite in them."
            )
            self.note(
                "separation",
                f"{why} They count in the quantiles, and leave {scale} no SD or bias.",
            )
        # In a small table every term has few degrees of freedom, so only far fewer than its rows count.
        few = np.clip(study.fit.informative_units / _ROWS_A_DF, *_FEW_DF)
        if (df := self.quantity.adjustment.df) < few:
            why = (
                f"{name} rests on few {self._unit}s ({df:.2g} effective degrees of freedom), "
                "so no interval is exact."
            )
            self.note("few_rows", f"{why} {for_few_units(study)}")


def _classical(fit: Fit, quantity: ModelQuantity, level: float) -> Classical:
    df, estimate = fit.classical_df, quantity.estimate
    error = fit.sigma * np.hypot.reduce(quantity.loadings, initial=0.0)
    statistic, margin = estimate / error, -special.stdtrit(df, (1 - level) / 2) * error
    return Classical(
        std_error=error,
        statistic=statistic,
        p_value=2 * special.stdtr(df, -abs(statistic)),
        lower=estimate - margin,
        upper=estimate + margin,
    )
