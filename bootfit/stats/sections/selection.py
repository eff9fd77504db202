"""The best subsets of the formula's terms, and how often each wins when the search is repeated on
resamples.
"""

import numpy as np

from bootfit.arrays import Arrays, Floats, Ints
from bootfit.contract.results import Candidate, Note, Selection
from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.kernels.subsets import search
from bootfit.stats.models.least_squares.fit import fit_linear, linear_statistics
from bootfit.stats.models.sample import Sample
from bootfit.stats.names import REPLICATES, VALUES
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.work import Work, one_a_replicate
from bootfit.stats.sections.section import Section

SEARCH = "search"
_LISTED = 10
_HELD_CELLS = 2**23


class Selecting(Section):
    field = "selection"

    def works(self) -> list[Work]:
        study, terms, width = self.study, len(self._order), len(self._columns.T)

        def compute(_first: int, streams: Words) -> Arrays:
            return {
                VALUES: self._search(study.refitter.cross_products(streams)[:, :-1, :-1], np.empty(0))[
                    :, None
                ]
            }

        block = int(np.clip(_HELD_CELLS // ((terms + 1) * width**2), 1, 32))
        cost = study.refitter.cost + 2**terms * (2 + (width / terms) ** 3)
        return [Work(SEARCH, study.key(REPLICATES), compute, one_a_replicate, block, cost, 1)]

    def conclude(self, chunks: Chunks, notes: list[Note]) -> Selection:
        fit, terms = self.study.fit, self.study.design.terms
        scores = np.full(2 ** len(terms), np.nan)
        self._search(np.diag([1.0] * fit.rank + [fit.residuals @ fit.residuals])[None], scores)
        searched = np.flatnonzero(~np.isnan(scores))
        ranked = searched[np.lexsort([np.bitwise_count(searched), scores[searched]])]
        chosen = np.bincount(chunks.column(SEARCH, VALUES, 0), minlength=len(scores))
        shares = chosen / chosen.sum()
        by_size = ranked[np.unique(np.bitwise_count(ranked), return_index=True)[1]]
        popular = np.argsort(-shares, kind="stable")[: min(_LISTED, np.count_nonzero(shares))]
        listed = ranked[np.isin(ranked, [*ranked[:_LISTED], *by_size, *popular])]
        models = {subset: self._candidate(subset, shares[subset]) for subset in listed}
        notes.append(Note(code="selected_model", message=_TOO_NARROW))
        places = np.argsort(self._order)
        return Selection(
            searched=len(searched),
            models=list(models.values()),
            best_by_size=[models[subset] for subset in by_size],
            inclusion={
                term.label: chosen[searched] @ (searched >> place & 1) / chosen.sum()
                for term, place in zip(terms, places, strict=True)
            },
        )

    @cached
    def _order(self) -> list[int]:
        """The terms in the search's order: margins first, then the widest, since early ones cost least."""
        terms = self.study.design.terms
        return sorted(range(len(terms)), key=lambda t: (len(terms[t].variables), -len(terms[t].columns)))

    @cached
    def _coordinates(self) -> Floats:
        """X and then y, in the coordinates of [Q, e]."""
        fit, sample = self.study.fit, self.study.fit.sample
        x = (fit.q.T * fit.root_weights) @ sample.x
        return np.vstack([np.column_stack([x, x @ fit.coefficients]), np.eye(1, len(x.T) + 1, len(x.T))])

    @cached
    def _columns(self) -> Floats:
        """The terms' columns in the search's order, and y: centred, as Q starts with the intercept, and
        scaled.
        """
        design, fit = self.study.design, self.study.fit
        columns = self._coordinates[:, [*(j for t in self._order for j in design.terms[t].columns), -1]]
        size = np.array([1.0] * fit.rank + [np.linalg.norm(fit.residuals)])[:, None]
        whole = np.linalg.norm(columns * size, axis=0)
        columns[: int(design.intercept)] = 0
        lengths = np.linalg.norm(columns * size, axis=0)
        return np.asarray(columns / np.where(lengths > 1e-12 * whole, lengths, np.inf))

    def _search(self, cross_products: Floats, scores: Floats) -> Ints:
        design = self.study.design
        if design.intercept:
            cross_products = (
                cross_products - cross_products[:, :, :1] * cross_products[:, :1] / cross_products[:, :1, :1]
            )
        products = np.ascontiguousarray(np.moveaxis(self._columns.T @ cross_products @ self._columns, 0, -1))
        terms = [design.terms[t] for t in self._order]
        bounds = np.cumsum([0, *(len(term.columns) for term in terms)])
        within = np.array([[set(other.variables) < set(term.variables) for other in terms] for term in terms])
        needs = within @ (1 << np.arange(len(terms))) * bool(self.study.spec.hierarchy)
        return search(products, bounds, needs, self._penalties(), scores)

    def _penalties(self) -> Floats:
        """Every criterion orders models as their RSS times some function of their rank does."""
        rows, ranks = len(self.study.design.rows), np.arange(len(self._columns.T))
        if self.study.spec.criterion in ("aic", "bic"):
            return np.asarray(
                np.exp((2 if self.study.spec.criterion == "aic" else np.log(rows)) * ranks / rows)
            )
        return np.asarray(1 / np.maximum(rows - self.study.design.intercept - ranks, 1e-9))

    def _candidate(self, subset: int, share: float) -> Candidate:
        """Its figures come from a QR fit in the full fit's coordinates, which keeps all their digits."""
        design, fit = self.study.design, self.study.fit
        terms = [
            design.terms[t] for t in sorted(t for place, t in enumerate(self._order) if subset >> place & 1)
        ]
        columns = [*range(design.intercept), *(j for term in terms for j in term.columns)]
        small = fit_linear(Sample(self._coordinates[:-1, columns], self._coordinates[:-1, -1]))
        lost = float(small.residuals @ small.residuals)
        statistics = linear_statistics(fit, design.intercept, small.rank, lost)
        figures = statistics.model_dump(include={"r_squared", "adj_r_squared", "sigma", "aic", "bic"})
        return Candidate(terms=[term.label for term in terms], **figures, chosen_share=share)


_TOO_NARROW = (
    "Intervals from refitting a selected model are too narrow, "
    "and its p-values too small: they treat as given a "
    "choice that the same data made, "
    "and that favoured the terms which looked large by chance. The coefficients here are "
    "those of the whole formula, fitted with no choice made."
)
