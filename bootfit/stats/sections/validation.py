"""How well the model predicts rows that it has not seen (Efron and Tibshirani, 1993, chapter 17)."""

import numpy as np

from bootfit.arrays import Arrays, Bools, Floats
from bootfit.contract.results import Bounds, CalibrationBin, Note, Score, Validation
from bootfit.stats.cached import cached
from bootfit.stats.intervals.curve import tail_shares
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.kernels.streams import Words
from bootfit.stats.names import REPLICATES, VALUES
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.resampling.work import Work, one_a_replicate
from bootfit.stats.sections import folds
from bootfit.stats.sections.scores import MEASURES, Scorer, measures, scorer_for
from bootfit.stats.sections.section import Section
from bootfit.stats.sections.unseen import Unseen
from bootfit.stats.study import Study

OPTIMISM, FOLDS, BINS = "optimism", "folds", "bins"
_MOST_LOST, _BINS, _ROWS_A_BIN = 0.1, 10, 15
_SUMS, _OPTIMISMS = 2 * MEASURES + 2, 2 * MEASURES - 1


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
                _OPTIMISMS,
            ),
            Work(
                FOLDS,
                study.key(FOLDS),
                self._cross_validate,
                lambda _: folds.repeats(study),
                1,
                1e7 + 300 * fit.q.size,
                _SUMS + 3 * _BINS,
            ),
        ]

    def conclude(self, chunks: Chunks, notes: list[Note]) -> Validation:
        study, everything = self.study, np.ones(len(self.study.design.rows), bool)
        apparent = measures(self._apparent)
        optimism = np.column_stack([chunks.column(OPTIMISM, VALUES, j) for j in range(_OPTIMISMS)])
        crossed = np.array([chunks.column(FOLDS, VALUES, j).sum() for j in range(_SUMS)])
        if folds.times(study) is None:
            left_out = self._score("Leave-one-out", self._sums(self.unseen.left_out(), everything), notes)
        else:
            left_out = self._none("Leave-one-out would train on the future, so it has no score.", notes)
        held = self.holdout
        corrected = self._corrected(apparent, optimism[:, :MEASURES], notes)
        return Validation(
            apparent=self.scorer.score(apparent),
            optimism_corrected=corrected,
            intervals=self._intervals(corrected, apparent, optimism),
            calibration=_calibration(np.vstack([chunk[BINS] for chunk in chunks.outputs(FOLDS)]).sum(axis=0)),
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
            return {VALUES: self.scorer.optimism(fit.predictions_under(counts), counts)}
        products = self.study.refitter.cross_products(streams)
        sizes, directions = np.linalg.eigh(products[:, :-2, :-2])
        along = np.einsum("bij,bi->bj", directions, products[:, :-2, -2])
        unexplained = (products[:, -2, -2] - (along**2 / sizes).sum(axis=1)) / products[:, -1, -1]
        *_, weight, variation, _ = self._apparent
        gap = (fit.residuals @ fit.residuals + np.square(along / sizes).sum(axis=1)) / weight - unexplained
        slopes = self._linear_slopes(np.matvec(directions, along / sizes))
        ratio, response = 1 + gap / unexplained, np.append(self._coordinates[1], [1, 0])
        totals, sums = products[:, -1, -1], products[:, -1] @ response * self.study.design.intercept
        spread = (products @ response @ response - sums**2 / totals) / totals
        ratios = [ratio, ratio * spread * weight / variation]
        found = np.column_stack([gap, gap * weight / variation, slopes - 1, *ratios])
        return {VALUES: np.where(sizes[:, :1] > LOST, found, np.nan)}

    @cached
    def _apparent(self) -> Floats:
        return self.scorer.sums(self.study.fit.linear_predictor)

    def _linear_slopes(self, shifts: Floats) -> Floats:
        """The calibration slopes, on the data, of the fits that are so far off in Q's coordinates."""
        level, fitted = self._coordinates
        predicted = fitted + shifts - np.outer(shifts @ level, level)
        return np.asarray(predicted @ fitted / np.vecdot(predicted, predicted))

    @cached
    def _coordinates(self) -> tuple[Floats, Floats]:
        """Those of the intercept, with a length of 1 or 0, and of the fitted values less their mean."""
        fit, roots = self.study.fit, self.study.fit.root_weights
        level = roots @ fit.q / np.linalg.norm(roots) * self.study.design.intercept
        fitted = (fit.fitted - (0.0 if fit.sample.offset is None else fit.sample.offset)) * roots @ fit.q
        return level, fitted - level * (fitted @ level)

    def _cross_validate(self, repeat: int, stream: Words) -> Arrays:
        predictions, scored = np.full(len(self.study.fit.q), np.nan), np.zeros(len(self.study.fit.q), bool)
        for train, test in folds.splits(self.study, repeat, stream):
            predictions[test] = self.unseen.predict(train, test)[test]
            scored |= test
        return {VALUES: self._sums(predictions, scored)[None], BINS: self._binned(predictions)[None]}

    def _binned(self, predictions: Floats) -> Floats:
        """The sums of the predicted means, the responses and the weights, by the predictions' ranks."""
        rows = np.argsort(predictions)[: np.count_nonzero(~np.isnan(predictions))]
        count = np.clip(len(rows) // _ROWS_A_BIN, 2, _BINS)
        bins, weights = np.arange(len(rows)) * count // max(len(rows), 1), self.scorer.weights[rows]
        columns = (self.scorer.link.mean(predictions[rows]), self.study.fit.sample.y[rows], 1.0)
        return np.concatenate([np.bincount(bins, weights * column, _BINS) for column in columns])

    def _sums(self, predictions: Floats, scored: Bools) -> Floats:
        """The scorer's sums, then the rows that have no prediction and the rows that should."""
        return np.append(self.scorer.sums(predictions), [np.isnan(predictions[scored]).sum(), scored.sum()])

    def _score(self, method: str, sums: Floats, notes: list[Note]) -> Score:
        lost = sums[-2] / sums[-1]
        why = (
            f"{method} cannot predict {lost:.1%} of its rows: without them, some coefficient has no estimate."
        )
        if not lost <= _MOST_LOST:
            return self._none(f"{why} So it has no score. Use fewer terms, or merge rare levels.", notes)
        if lost:
            notes.append(Note(code="rows_not_scored", message=f"{why} They are left out of its score."))
        return self.scorer.score(measures(sums[:-2]))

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
        known = np.isfinite(optimism[usable])
        return self.scorer.score(
            apparent + np.where(known, optimism[usable], 0).sum(axis=0) / known.sum(axis=0)
        )

    def _intervals(self, corrected: Score, apparent: Floats, optimism: Floats) -> dict[str, Bounds]:
        """A resample is to the data as the data are to new rows, so its losses' ratios show the errors."""
        tails, scorer = tail_shares(self.study.spec.level), self.scorer
        gaps, *ratios = (Draws(0, column) for column in optimism[:, MEASURES - 1 :].T)
        (least, most), mean = (1 + gaps.quantile(tail) for tail in tails), 1 + gaps.bias
        # A resample's predictions are noisier than the data's, which narrows its slope's spread.
        slopes = (2 - 1 / least if least > 0 else np.nan, mean + (most - mean) / mean if mean > 0 else np.nan)
        ends = []
        for tail, slope in zip(tails, slopes, strict=True):
            losses = scorer.losses(apparent[:2]) * [ratio.quantile(tail) for ratio in ratios]
            ends.append(dict(scorer.score(np.append(scorer.losses(losses), slope))))
        return {name: _bounds(value, *(end[name] for end in ends)) for name, value in corrected}

    def _none(self, message: str, notes: list[Note]) -> Score:
        notes.append(Note(code="no_score", message=message))
        return self.scorer.score(np.full(MEASURES, np.nan))


def _bounds(score: float | None, one: float | None, other: float | None) -> Bounds:
    if score is None:
        return Bounds(lower=None, upper=None)
    if one is not None and other is not None and one > other:
        return Bounds(lower=other, upper=one)
    return Bounds(lower=one, upper=other)


def _calibration(sums: Floats) -> list[CalibrationBin] | None:
    bins = np.reshape(sums, (3, _BINS)).T
    return [
        CalibrationBin(predicted=x / weight, observed=y / weight) for x, y, weight in bins if weight
    ] or None
