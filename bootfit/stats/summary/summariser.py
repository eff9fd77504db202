"""From a study's finished draws to its result."""

from collections.abc import Sequence

import numpy as np

from bootfit import __version__
from bootfit.results import Bounds, Covariance, Note, Prediction, Result, Rows, Term
from bootfit.sketch import Histogram
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import Unavailable
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.models import diagnostics
from bootfit.stats.names import COEFFICIENTS, REPLICATES
from bootfit.stats.resampling.chunks import Chunks, Outputs
from bootfit.stats.resampling.draws import covariance
from bootfit.stats.sections.section import Section
from bootfit.stats.summary import plot_data
from bootfit.stats.summary.new_observations import NewObservations
from bootfit.stats.summary.parts import Summary
from bootfit.stats.summary.response_scale import as_mean, with_ratio
from bootfit.stats.summary.rows import Row
from bootfit.stats.summary.warnings import job_warnings
from bootfit.stats.testing.hypotheses import PlannedTest, Tested
from bootfit.stats.testing.methods import conclude_test


class Summariser:
    """Holds one quantity's replicates at a time."""

    def __init__(self, intervals: IntervalPlan, outputs: Outputs) -> None:
        self.intervals, self.study, self.chunks = intervals, intervals.study, Chunks(outputs)
        self.replicates = len(self.chunks.column(REPLICATES, COEFFICIENTS, 0))
        self.notes = [*self.study.design.notes, *self.study.quantities.notes]
        self.settled = True
        self.histograms: dict[int, Histogram | None] = {}

    def summary(self, planned: Sequence[PlannedTest], sections: Sequence[Section]) -> Summary:
        study, spec, quantities = self.study, self.study.spec, self.study.quantities
        self.notes += job_warnings(study, self.replicates)
        observations = NewObservations(study, self.replicates)
        terms = [self._term(self._row(index)) for index in quantities.terms]
        predictions = [self._prediction(index, observations) for index in quantities.predictions]
        derived = [self._term(self._row(index)) for index in quantities.derived]
        tests = [
            conclude_test(Tested(each, self.intervals, self.chunks))
            for each in planned[: len(spec.tests or ())]
        ]
        vif = diagnostics.inflation_factors(study.design, study.fit, study.design.terms)
        self.notes += diagnostics.collinearity_notes(study.design, study.fit, study.variances.robust_errors)
        parts = {section.field: section.conclude(self.chunks, self.notes) for section in sections}
        if spec.replicates == "auto" and not self.settled:
            limit = (
                f"At the limit of {self.replicates:,} replicates, "
                "an endpoint's mc_error is still over 1% of its interval."
            )
            self.notes.append(Note(code="replicate_limit", message=f"{limit} Round it accordingly."))
        result = Result(
            rows=Rows(used=len(study.design.rows), dropped=study.design.dropped),
            replicates=self.replicates,
            terms=[with_ratio(term, study.estimator.link) for term in terms],
            vif=vif,
            influence=diagnostics.influential_rows(study.design, study.fit),
            fit=study.fit.statistics(study.design.intercept),
            notes=[*self.notes, *(note for _, notes in tests for note in notes)],
            version=__version__,
            vocabulary=study.estimator.vocabulary,
            absorbed={label: each.levels for label, each in study.design.absorbed.items()} or None,
            derived=derived or None,
            predictions=predictions or None,
            tests=[test for test, _ in tests] or None,
        )
        histograms = [self.histograms[index] for index in (*quantities.terms, *quantities.derived)]
        sketch = plot_data.sketch(
            study, histograms, self.chunks.head(REPLICATES, COEFFICIENTS, plot_data.BAND_REPLICATES)
        )
        return Summary(result.model_copy(update=parts), self._covariance(terms), sketch)

    def _row(self, index: int) -> Row:
        return Row(
            self.intervals, self.intervals.bootstrapped(self.study.estimands[index], self.chunks), self.notes
        )

    def _term(self, row: Row) -> Term:
        term = row.term()
        self.settled &= row.settled
        self.histograms[row.quantity.index] = plot_data.histogram(row.subject.draws)
        return term

    def _prediction(self, index: int, observations: NewObservations) -> Prediction:
        row, lower, upper = self._row(index), None, None
        term = self._term(row)
        if not self.study.offers(Capability.ADDITIVE_ERRORS):
            if index == self.study.quantities.predictions[0]:
                why = "Predictions are probabilities. A new outcome is 0 or 1, so it has no interval."
                if not self.study.offers(Capability.BINARY):
                    why = "Predictions are means. A new outcome has no interval, as its spread is unknown."
                self.notes.append(Note(code="no_prediction_interval", message=why))
            return as_mean(term, row.subject.draws, self.study.estimator.link)
        try:
            if self.study.variances.inferable[index]:
                lower, upper = observations.interval(
                    self.study.quantities.predictions.index(index), row.subject.draws
                )
        except Unavailable as reason:
            row.note("no_prediction_interval", f"A new observation at {row.name} has no interval: {reason}.")
        return Prediction(**dict(term), prediction_interval=Bounds(lower=lower, upper=upper))

    def _covariance(self, terms: list[Term]) -> Covariance:
        chunks = (chunk[COEFFICIENTS] for chunk in self.chunks.outputs(REPLICATES))
        matrix = covariance(chunks, self.study.quantities.estimates[: len(terms)])
        unknown = np.array([term.sd is None for term in terms])
        matrix[unknown] = matrix[:, unknown] = np.nan
        return Covariance(terms=[term.term for term in terms], matrix=matrix.tolist())
