"""How well the model predicts rows that it has not seen (Efron and Tibshirani, 1993, chapter 17)."""

import numpy as np

from bootfit.arrays import Arrays, Bools, Floats
from bootfit.contract.results import Note, Score, Validation
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.kernels.streams import Words
from bootfit.stats.names import REPLICATES, VALUES
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.resampling.work import Work, one_a_replicate
from bootfit.stats.sections import folds
from bootfit.stats.sections.scores import Scorer, measures, scorer_for
from bootfit.stats.sections.section import Section
from bootfit.stats.sections.unseen import Unseen
from bootfit.stats.study import Study

OPTIMISM, FOLDS = "optimism", "folds"
_MOST_LOST = 0.1


class Validating(Section):
    field = "validation"

    def __init__(self, study: Study, holdout: Bools | None) -> None:
        super().__init__(study)
        self.holdout = holdout

    @cached
    def scorer(self) -> Scorer:
        return scorer_for(self.study)

    @cached
    def unseen(self) -> Unseen:
        return Unseen(self.study)

    def works(self) -> list[Work]:
        study, refitter, fit = self.study, self.study.refitter, self.study.fit
        cost = 2 * refitter.cost + fit.rank**3 + (100 * len(fit.q) if fit.likelihood else 0)
        return [
            Work(
                OPTIMISM,
                study.key(REPLICATES),
                self._optimism,
                one_a_replicate,
                min(refitter.block, 64),
                cost,
                2,
            ),
            Work(
                FOLDS,
                study.key(FOLDS),
                self._cross_validate,
                lambda _: folds.repeats(study),
                1,
                1e7 + 300 * fit.q.size,
                6,
            ),
        ]

    def conclude(self, chunks: Chunks, notes: list[Note]) -> Validation:
        study, everything = self.study, np.ones(len(self.study.design.rows), bool)
        apparent = measures(self.scorer.sums(self.study.fit.linear_predictor))
        optimism = np.column_stack([chunks.column(OPTIMISM, VALUES, j) for j in range(2)])
        crossed = np.array([chunks.column(FOLDS, VALUES, j).sum() for j in range(6)])
        if folds.times(study) is None:
            left_out = self._score("Leave-one-out", self._sums(self.unseen.left_out(), everything), notes)
        else:
            left_out = self._none("Leave-one-out would train on the future, so it has no score.", notes)
        held = self.holdout
        return Validation(
            apparent=self.scorer.score(apparent),
            optimism_corrected=self._corrected(apparent, optimism, notes),
            cross_validated=self._score("Cross-validation", crossed, notes),
            leave_one_out=left_out,
            holdout=None
            if held is None
            else self._score("The hold-out", self._sums(self.unseen.predict(~held, held), held), notes),
        )

    def _optimism(self, _first: int, streams: Words) -> Arrays:
        """For each resample, its fit's measures on the data less those on the resample itself."""
        fit, scheme = self.study.fit, self.study.refitter.scheme
        if fit.likelihood and isinstance(scheme, Weights):
            counts = scheme.row_weights(streams)
            return {VALUES: np.array(list(map(self.scorer.optimism, fit.predictions_under(counts), counts)))}
        products = self.study.refitter.cross_products(streams)
        sizes, directions = np.linalg.eigh(products[:, :-2, :-2])
        along = np.einsum("bij,bi->bj", directions, products[:, :-2, -2])
        unexplained = (products[:, -2, -2] - (along**2 / sizes).sum(axis=1)) / products[:, -1, -1]
        _, _, weight, variation = self.scorer.sums(self.study.fit.linear_predictor)
        gap = (fit.residuals @ fit.residuals + np.square(along / sizes).sum(axis=1)) / weight - unexplained
        return {VALUES: np.outer(np.where(sizes[:, 0] > LOST, gap, np.nan), [1, weight / variation])}

    def _cross_validate(self, repeat: int, stream: Words) -> Arrays:
        predictions, scored = np.full(len(self.study.fit.q), np.nan), np.zeros(len(self.study.fit.q), bool)
        for train, test in folds.splits(self.study, repeat, stream):
            predictions[test] = self.unseen.predict(train, test)[test]
            scored |= test
        return {VALUES: self._sums(predictions, scored)[None]}

    def _sums(self, predictions: Floats, scored: Bools) -> Floats:
        """The scorer's sums, then the rows that have no prediction and the rows that should."""
        return np.append(self.scorer.sums(predictions), [np.isnan(predictions[scored]).sum(), scored.sum()])

    def _score(self, method: str, sums: Floats, notes: list[Note]) -> Score:
        lost = sums[4] / sums[5]
        why = (
            f"{method} cannot predict {lost:.1%} of its rows: without them, some coefficient has no estimate."
        )
        if not lost <= _MOST_LOST:
            return self._none(f"{why} So it has no score. Use fewer terms, or merge rare levels.", notes)
        if lost:
            notes.append(Note(code="rows_not_scored", message=f"{why} They are left out of its score."))
        return self.scorer.score(measures(sums[:4]))

    def _corrected(self, apparent: Floats, optimism: Floats, notes: list[Note]) -> Score:
        usable = np.isfinite(optimism[:, 0])
        why = (
            f"{1 - usable.mean():.1%} of the resamples do not identify the model or are separated, "
            "as each holds only about 63% of the rows."
        )
        if 1 - usable.mean() > _MOST_LOST:
            return self._none(
                f"{why} So there is no optimism-corrected score; see cross-validation's.", notes
            )
        if not usable.all():
            notes.append(
                Note(code="resamples_not_scored", message=f"{why} The optimism comes from the rest.")
            )
        return self.scorer.score(apparent + optimism[usable].mean(axis=0))

    def _none(self, message: str, notes: list[Note]) -> Score:
        notes.append(Note(code="no_score", message=message))
        return self.scorer.score(np.full(2, np.nan))
