"""From a study's finished draws to its result."""

import numpy as np

from bootfit import __version__
from bootfit.results import Bounds, Covariance, Note, Prediction, Result, Rows, Term
from bootfit.sketch import Histogram
from bootfit.stats import diagnostics, hypotheses, odds, sketching
from bootfit.stats.cautions import cautions
from bootfit.stats.classical import fit_statistics
from bootfit.stats.draws import Chunks, covariance
from bootfit.stats.evidence import Evidence
from bootfit.stats.inference import Inference
from bootfit.stats.intervals.method import Unavailable
from bootfit.stats.prediction import NewObservations
from bootfit.stats.report_rows import Row
from bootfit.stats.sections.section import Section
from bootfit.stats.stages import COEFFICIENTS, REPLICATES, Outputs, Summary


class Summariser:
    """Holds one quantity's replicates at a time."""

    def __init__(self, inference: Inference, outputs: Outputs) -> None:
        self.inference, self.study, self.chunks = inference, inference.study, Chunks(outputs)
        self.replicates = len(self.chunks.column(REPLICATES, COEFFICIENTS, 0))
        self.notes = [*self.study.design.notes, *self.study.quantities.notes]
        self.settled = True
        self.histograms: dict[int, Histogram | None] = {}

    def summary(self, sections: list[Section]) -> Summary:
        study, spec, quantities = self.study, self.study.spec, self.study.quantities
        self.notes += cautions(self.inference, self.replicates)
        observations = NewObservations(study, self.replicates)
        terms = [self._term(self._row(index)) for index in quantities.terms]
        predictions = [self._prediction(index, observations) for index in quantities.predictions]
        derived = [self._term(self._row(index)) for index in quantities.derived]
        tests = [
            hypotheses.conclude(self.inference, self.chunks, each)
            for each in self.inference.tests[: len(spec.tests or ())]
        ]
        vif = diagnostics.inflation_factors(study, study.design.terms)
        self.notes += diagnostics.collinearity_notes(study)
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
            terms=list(map(odds.with_odds_ratio, terms)) if study.logistic else terms,
            vif=vif,
            influence=diagnostics.influential_rows(study),
            fit=fit_statistics(study.fit, study.design.intercept),
            notes=[*self.notes, *(note for _, notes in tests for note in notes)],
            version=__version__,
            absorbed={label: each.levels for label, each in study.design.absorbed.items()} or None,
            derived=derived or None,
            predictions=predictions or None,
            tests=[test for test, _ in tests] or None,
        )
        histograms = [self.histograms[index] for index in (*quantities.terms, *quantities.derived)]
        sketch = sketching.sketch(
            study, histograms, self.chunks.head(REPLICATES, COEFFICIENTS, sketching.BAND_REPLICATES)
        )
        return Summary(result.model_copy(update=parts), self._covariance(terms), sketch)

    def _row(self, index: int) -> Row:
        return Row(Evidence(self.inference, self.chunks, index), self.notes)

    def _term(self, row: Row) -> Term:
        term = row.term()
        self.settled &= row.settled
        self.histograms[row.evidence.index] = sketching.histogram(row.evidence.draws)
        return term

    def _prediction(self, index: int, observations: NewObservations) -> Prediction:
        row, lower, upper = self._row(index), None, None
        term = self._term(row)
        if self.study.logistic:
            if index == self.study.quantities.predictions[0]:
                why = "Predictions are probabilities. A new outcome is 0 or 1, so it has no interval."
                self.notes.append(Note(code="no_prediction_interval", message=why))
            return odds.as_probability(term, row.evidence.draws)
        try:
            if self.study.inferable[index]:
                lower, upper = observations.interval(
                    self.study.quantities.predictions.index(index), row.evidence.draws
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
