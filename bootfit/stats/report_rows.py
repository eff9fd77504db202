"""One quantity's row of the result, and the notes that explain its gaps."""

from dataclasses import dataclass, field

import numpy as np

from bootfit.results import Interval, Note, Robust, Term
from bootfit.spec import IntervalName
from bootfit.stats.advice import for_few_units, is_binary
from bootfit.stats.classical import classical_row
from bootfit.stats.evidence import Evidence
from bootfit.stats.intervals.method import NO_INTERVAL, Method, Unavailable
from bootfit.stats.intervals.quantiles import Calibrated, Percentile

_FEW_DF, _ROWS_A_DF = (2, 4), 8
_SETTLED = 0.01


@dataclass
class Row:
    evidence: Evidence
    notes: list[Note] = field(default_factory=list)
    settled: bool = True
    """More replicates would move no percentile or recommended endpoint by 1% of its interval."""

    def term(self) -> Term:
        study, index, draws = self.evidence.study, self.evidence.index, self.evidence.draws
        choice, sound = self.evidence.inference.choices[index], self._is_sound()
        names: list[IntervalName] = [choice.interval, *(study.spec.intervals or ()), "percentile"]
        if (
            index in self.evidence.inference.by_skew or choice.interval == "grid"
        ) and not study.spec.intervals:
            names.insert(1, "jackknife")
        found = {
            name: self._interval(name, name == choice.interval) if sound else (NO_INTERVAL, None)
            for name in dict.fromkeys(names)
        }
        against, method = study.quantities.against.get(index, 0.0), found[choice.interval][1]
        p_value = method.p_value(against) if method and against is not None else None
        if sound:
            self._caution()
        return Term(
            term=self.name,
            estimate=draws.estimate,
            sd=draws.sd if sound else None,
            bias=draws.bias if sound else None,
            usable=draws.usable,
            intervals={name: interval for name, (interval, _) in found.items()},
            recommended=choice.interval,
            reason=choice.reason,
            p_value=p_value,
            against=against,
            p_value_is_bound=bool(method and p_value and p_value <= method.least_p_value()),
            effective_df=study.adjustments[index].df,
            sign_share=draws.sign_share if sound else None,
            robust=Robust(
                type="CR1" if study.clustered else "HC3",
                std_error=study.robust_errors[index] if sound else None,
            ),
            classical=classical_row(
                study.fit, draws.estimate, study.quantities.loadings[index], study.spec.level
            ),
        )

    @property
    def name(self) -> str:
        return self.evidence.study.quantities.names[self.evidence.index]

    @property
    def _unit(self) -> str:
        study = self.evidence.study
        return "group" if study.draws_groups else "cluster" if study.clustered else "row"

    def note(self, code: str, message: str) -> None:
        self.notes.append(Note(code=code, message=message, term=self.name))

    def _is_sound(self) -> bool:
        study, index, name = self.evidence.study, self.evidence.index, self.name
        if np.isnan(self.evidence.estimate) and index in study.quantities.terms:
            self.note(
                "aliased",
                f"{name} is a combination of earlier terms, so it has no estimate. Drop one of them.",
            )
        elif study.rests_on_one[index]:
            why = (
                f"{name} rests on one {self._unit}, whose own noise resampling cannot see, "
                "so it has no SD or interval."
            )
            self.note("rests_on_one", f"{why} If it matters, merge rare levels or get more {self._unit}s.")
        elif not study.inferable[index]:
            why = (
                "needs an aliased coefficient"
                if index in study.quantities.predictions
                else "is undefined at the estimates"
            )
            self.note("not_estimable", f"{name} {why}, so it has no value or interval.")
        elif not study.quantities.loadings[index].any():
            why = f"{name} stays the same when the coefficients move a little, so it has no SD or interval."
            self.note("not_estimable", f"{why} Ask for a quantity that changes smoothly with them.")
        elif study.shows_no_noise(index):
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
        inference, study = self.evidence.inference, self.evidence.study
        for index in study.quantities.denominators.get(self.evidence.index, ()):
            try:
                method = Evidence(inference, self.evidence.chunks, index).method(
                    inference.choices[index].interval
                )
                lower, upper = method.bounds(study.spec.level)
            except Unavailable:
                lower = upper = 0
            if not (lower > 0 or upper < 0):
                return study.quantities.names[index]
        return None

    def _interval(self, name: IntervalName, recommended: bool) -> tuple[Interval, Method | None]:
        level = self.evidence.study.spec.level
        try:
            method = self.evidence.method(name)
            (lower, upper), errors = method.bounds(level), method.errors(level)
        except Unavailable as reason:
            self.note("no_interval", f"{self.name} has no {name} interval: {reason}.")
            return NO_INTERVAL, None
        if not np.isfinite(upper - lower):
            why = f"there are too few distinct {self._unit}s or replicates to bound it"
            if np.isinf(self.evidence.draws.values).any():
                why = "it is infinite in too many resamples"
            elif self.evidence.study.is_a_mean and is_binary(self.evidence.study):
                why += ". For a proportion, use model: logistic"
            self.note("unbounded_interval", f"The {name} interval of {self.name} lacks an endpoint: {why}.")
        if recommended or name == "percentile":
            # The double bootstrap has a fixed size, so more replicates cannot lessen its share of the error.
            drawn = Percentile.errors(method, level) if isinstance(method, Calibrated) else errors
            self.settled &= not (upper > lower and np.max(drawn) >= _SETTLED * (upper - lower))
        low, high = np.where(np.isfinite([lower, upper]), errors, np.nan)
        return Interval(lower=lower, upper=upper, mc_error=(low, high)), method

    def _caution(self) -> None:
        study, draws, name = self.evidence.study, self.evidence.draws, self.name
        if lost := len(draws.values) - draws.usable:
            why = (
                "lack a level or value that it needs"
                if not study.quantities.function(self.evidence.index)
                else "leave it undefined"
            )
            self.note(
                "lost_in_resamples",
                f"{lost:,} of {len(draws.values):,} resamples do not count for {name}: they {why}.",
            )
        if study.logistic and (diverged := np.isinf(draws.values).sum()):
            why = (
                f"{diverged:,} of {len(draws.values):,} resamples are separated, "
                f"so that {name} is infinite in them."
            )
            self.note(
                "separation", f"{why} They count in the quantiles, and leave the log odds no SD or bias."
            )
        # In a small table every term has few degrees of freedom, so only far fewer than its rows count.
        few = np.clip(study.informative_units / _ROWS_A_DF, *_FEW_DF)
        if (df := study.adjustments[self.evidence.index].df) < few:
            why = (
                f"{name} rests on few {self._unit}s ({df:.2g} effective degrees of freedom), "
                "so no interval is exact."
            )
            self.note("few_rows", f"{why} {for_few_units(study)}")
