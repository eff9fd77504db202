"""R's `lme4::lmer` by REML, for one grouping factor (Bates and others, 2015).

A group's effects have the covariance σ²ΛΛ′. The parameters are the entries of Λ, and β and σ are profiled
out.
All that is needed of a group is its cross products, so a replicate costs the groups and not the rows.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, renumbered
from bootfit.contract.results import FitStatistics, Vocabulary
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula import Design
from bootfit.formula.design import RandomTerms
from bootfit.formula.ranges import NOT_NEGATIVE
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.fit import Extra, Fit
from bootfit.stats.models.links import IDENTITY
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.scored.fit import ScoredFit
from bootfit.stats.models.scored.objective import Objective

_BOUNDARY, _OFF_BOUNDARY = 1e-3, 0.3
"""Entries of Λ, in units of the noise in a typical group's own effect. At 0 every score is 0 too."""
_RIDGE, _FLAT = 1e-14, 1e-9
_PROFILE = np.geomspace(1e-3, 1e5, 80)


class Tables(NamedTuple):
    """Cross products by group. Z is the random terms, and C is X's columns and then the response."""

    zz: Floats
    """Z by Z by 1 by groups."""
    cc: Floats
    """Groups by the pairs of C."""
    czzc: Floats
    """Z by Z by groups by the pairs of C: the products of two rows of Z′C."""


class Profiled(NamedTuple):
    slopes: Floats
    variance: Floats
    inverse: Floats
    """That of X′V⁻¹X."""
    shrinkage: Floats
    """(Z′Z + (ΛΛ′)⁻¹)⁻¹, as Z by Z by replicates by groups."""
    determinants: Floats


@dataclass(frozen=True)
class Reml(Objective):
    terms: RandomTerms
    """It names Z's columns. Their values, and the groups, are the sample's."""

    can_diverge = False

    @cached
    def rows(self) -> Ints:
        return np.unique(self._groups, return_index=True)[1]

    @cached
    def start(self) -> Floats:
        return np.eye(len(self._turn))[self._free]

    @property
    def cost(self) -> float:
        return len(self.rows) * len(self._turn) ** 2 * (12 + len(self._pairs[0]) / 10) + 30 * len(
            self._pairs[0]
        )

    def prepared(self, weights: Floats) -> Floats:
        """The number of rows, and C′C, follow the groups' weights."""
        return np.column_stack([weights, weights @ np.bincount(self._groups), weights @ self._tables.cc])

    def scores(self, parameters: Floats, weights: Floats) -> Floats:
        return self.climb(parameters, weights)[0]

    def climb(self, parameters: Floats, weights: Floats) -> tuple[Floats, Floats]:
        found = self._profiled(parameters, weights)
        return (self._slopes(found, weights) @ self._factor(parameters))[:, self._free], self._height(
            found, weights
        )

    def is_identified(self) -> bool:
        """It is not if some change to ΛΛ′ leaves the likelihood as it is, wherever that starts from."""
        count = len(self.start)
        points = self.start * 1.5 + np.cos(np.square(np.arange(3.0 * count**2))).reshape(-1, count)
        weights = self.prepared(np.tile(self.sample.row_weights[self.rows], (len(points), 1)))
        sizes = np.linalg.svd(
            self._slopes(self._profiled(points, weights), weights)[:, self._free], compute_uv=False
        )
        return bool(sizes[-1] > _FLAT * len(self.rows))

    def _slopes(self, found: Profiled, weights: Floats) -> Floats:
        """Give twice the derivative in ΛΛ′."""
        zz, _, czzc = self._tables
        errors = np.column_stack([-found.slopes, np.ones(len(weights))])
        inner = errors[:, :, None] * (errors / found.variance[:, None])[:, None, :]
        inner[:, :-1, :-1] += found.inverse
        left, right = self._pairs
        explained = (inner[:, left, right] * (2 - (left == right))) @ czzc.mT
        kept = np.eye(len(zz))[:, :, None, None] - _times(zz, found.shrinkage)
        by_group = _times(kept, _times(explained, kept.swapaxes(0, 1)) - zz)
        return np.asarray(np.einsum("ijbg,bg->bij", by_group, weights[:, : len(self.rows)]))

    def log_likelihood(self, parameters: Floats, weights: Floats) -> Floats:
        return self._height(self._profiled(parameters, weights), weights)

    def _height(self, found: Profiled, weights: Floats) -> Floats:
        count = len(self.rows)
        deviance = (
            np.vecdot(weights[:, :count], np.log(found.determinants)) - np.linalg.slogdet(found.inverse)[1]
        )
        df = weights[:, count] - len(self.columns)
        return np.asarray(-(deviance + self.log_scale + df * (1 + np.log(2 * np.pi * found.variance))) / 2)

    def reach(self, parameters: Floats, steps: Floats) -> Floats:
        return np.asarray(4 * np.abs(steps).max(axis=1) / (1 + np.abs(parameters).max(axis=1)))

    def estimates(self, parameters: Floats, weights: Floats) -> Floats:
        parameters = np.where(np.abs(parameters) < _BOUNDARY, 0.0, parameters)
        found, factor = self._profiled(parameters, weights), self._turn @ self._factor(parameters)
        relative = factor @ factor.mT
        ratios = np.einsum("bii->bi", relative)
        correlations = [relative[:, i, j] / np.sqrt(ratios[:, i] * ratios[:, j]) for i, j in self.terms.pairs]
        icc = [ratios / (1 + ratios)] * ("icc" in self.terms.components)
        sds = np.sqrt(ratios * found.variance[:, None])
        rest = [*np.clip(correlations, -1, 1), np.sqrt(found.variance), *icc]
        return np.column_stack([found.slopes + self._least_squares, sds, *rest])

    def restart(self, estimate: Floats) -> Floats:
        return np.where((self.start == 1) & (np.abs(estimate) < _OFF_BOUNDARY), _OFF_BOUNDARY, estimate)

    def covariance(self, estimate: Floats, weights: Floats, general: Floats) -> Floats:
        found = self._profiled(estimate[None], weights)
        return np.pad(found.variance[0] * found.inverse[0], (0, len(general) - len(self.columns)))

    def extra(self, index: int, estimate: Floats, weights: Floats, error: float) -> Extra:
        """Resamples of a few groups seldom show how large a small variance could be, but the likelihood
        does.
        """
        name, count = self.terms.components[index], len(self._turn)
        bounds = (0.0, 1.0) if name == "icc" else (-1.0, 1.0) if name.startswith("cor__") else NOT_NEGATIVE
        if index >= count and name != "icc":
            return Extra(bounds)
        path = self._growing(estimate, index if index < count else 0)
        weights = np.broadcast_to(weights, (len(path), weights.size))
        logs, values = self.log_likelihood(path, weights), self.estimates(path, weights)
        scores = np.maximum.accumulate(np.sqrt(2 * np.maximum(logs[0] - logs, 0)))
        return Extra(bounds, profile=(scores, values[:, len(self.columns) + index]))

    def _growing(self, estimate: Floats, effect: int) -> Floats:
        """Give the estimate, and then parameters that add more and more to one effect's variance."""
        along, factor = np.linalg.inv(self._turn)[:, effect], self._factor(estimate[None])[0]
        along = along / np.linalg.norm(along)
        added = np.multiply.outer(_PROFILE * (1 + np.square(along @ factor).sum()), np.outer(along, along))
        grown = factor @ factor.T + added
        grown += np.multiply.outer(1e3 * _RIDGE * np.trace(grown, axis1=1, axis2=2), np.eye(len(along)))
        return np.vstack([estimate, np.linalg.cholesky(grown)[:, self._free]])

    def residuals(self, estimate: Floats, weights: Floats) -> Floats:
        """They are about the fixed effects alone."""
        return np.asarray(self._errors - self._profiled(estimate[None], weights).slopes[0] @ self.columns)

    def statistics(self, estimate: Floats, weights: Floats) -> FitStatistics:
        log_lik, count = (
            self.log_likelihood(estimate[None], weights)[0],
            len(self.columns) + len(estimate) + 1,
        )
        return FitStatistics(
            sigma=np.sqrt(self._profiled(estimate[None], weights).variance[0]),
            statistic=None,
            p_value=None,
            log_lik=log_lik,
            aic=2 * count - 2 * log_lik,
            bic=np.log(len(self._groups)) * count - 2 * log_lik,
            df_residual=len(self._groups) - count,
            groups=len(self.rows),
        )

    def _profiled(self, parameters: Floats, weights: Floats) -> Profiled:
        (zz, _, czzc), count, size = self._tables, len(self.rows), len(self.columns)
        factor = np.moveaxis(self._factor(parameters), 0, 2)[..., None]
        inverse, determinants = _inverse(_times(factor.swapaxes(0, 1), _times(zz, factor)))
        shrinkage = _times(factor, _times(inverse, factor.swapaxes(0, 1)))
        products, (left, right) = np.empty((len(weights), size + 1, size + 1)), self._pairs
        packed = weights[:, count + 1 :] - ((shrinkage * weights[:, :count]) @ czzc).sum(axis=(0, 1))
        products[:, left, right] = products[:, right, left] = packed
        # The ridge leaves at 0 any direction that a resample lacks.
        inverses = np.linalg.inv(
            np.nan_to_num(products[:, :-1, :-1]) + _RIDGE * len(self._groups) * np.eye(size)
        )
        slopes = np.matvec(inverses, products[:, -1, :-1])
        squares = products[:, -1, -1] - np.vecdot(slopes, products[:, -1, :-1])
        return Profiled(
            slopes, squares / (weights[:, count] - size), np.asarray(inverses, float), shrinkage, determinants
        )

    def _factor(self, parameters: Floats) -> Floats:
        factor = np.zeros((len(parameters), *self._free.shape))
        factor[:, self._free] = parameters
        return factor

    @cached
    def _free(self) -> Bools:
        return np.tril(np.equal.outer(self.terms.blocks, self.terms.blocks))

    @cached
    def _groups(self) -> Ints:
        return renumbered(self.sample.more[1])

    @cached
    def _turn(self) -> Floats:
        """Z times this has the identity for its mean cross products in a group, within each block."""
        z = self.sample.more[0]
        return np.asarray(
            np.linalg.inv(np.linalg.cholesky(z.T @ z / len(self.rows) * (self._free | self._free.T))).T
        )

    @cached
    def _least_squares(self) -> Floats:
        return np.asarray(
            self.columns @ (self._response * self.sample.row_weights) / self.sample.row_weights.sum()
        )

    @property
    def _response(self) -> Floats:
        return self.sample.y - (0.0 if self.sample.offset is None else self.sample.offset)

    @cached
    def _errors(self) -> Floats:
        return np.asarray(self._response - self._least_squares @ self.columns)

    @cached
    def _pairs(self) -> tuple[Ints, Ints]:
        left, right = np.tril_indices(len(self.columns) + 1)
        return left, right

    @cached
    def _tables(self) -> Tables:
        z, c = (self.sample.more[0] @ self._turn).T, np.vstack([self.columns, self._errors])
        zz, zc = (
            np.array([[np.bincount(self._groups, a * b) for b in other] for a in z]) for other in (z, c)
        )
        left, right = self._pairs
        cc = np.column_stack(
            [np.bincount(self._groups, c[i] * c[j]) for i, j in zip(left, right, strict=True)]
        )
        both = zc[:, None, left] * zc[None, :, right]
        return Tables(
            zz[:, :, None], np.asarray(cc, float), np.ascontiguousarray((both + both.swapaxes(0, 1)).mT / 2)
        )


def _times(left: Floats, right: Floats) -> Floats:
    """Multiply small matrices that lie along the first two axes, so that every loop is over many of them."""
    product = left[:, :1] * right[:1]
    for k in range(1, len(right)):
        product += left[:, k : k + 1] * right[k : k + 1]
    return product


def _inverse(matrices: Floats) -> tuple[Floats, Floats]:
    """Overwrite such matrices M with the inverses of I + M, by sweeps. Also give the determinants."""
    determinants, size = np.ones(matrices.shape[2:]), len(matrices)
    for k in range(size):
        matrices[k, k] += 1
    for k in range(size):
        pivot = matrices[k, k].copy()
        determinants *= pivot
        matrices[k, k] = 1
        matrices[k] /= pivot
        for i in (i for i in range(size) if i != k):
            multiple = matrices[i, k].copy()
            matrices[i, k] = 0
            matrices[i] -= multiple * matrices[k]
    return matrices, determinants


def _fit(sample: Sample, design: Design, _spec: Spec) -> Fit:
    terms, label = design.random, design.model.formula.group
    assert terms
    groups, size = int(terms.groups.max()) + 1, len(terms.names)
    if groups < 2:
        raise FitError(f"All rows are in one group of {label}.", hint="Drop the random effects.")
    if groups * size >= len(sample.y):
        found = (
            "a group for every row"
            if groups == len(sample.y)
            else f"{groups * size:,} random effects for {len(sample.y):,} rows"
        )
        hint = f"Keep fewer random effects, or none and set cluster: {label}."
        raise FitError(f"{label} has {found}, so their spread cannot be told from the errors'.", hint=hint)
    if np.linalg.matrix_rank(terms.matrix / np.maximum(np.abs(terms.matrix).max(axis=0), 1e-300)) < size:
        raise FitError(
            "One random effect repeats the others.", hint="Write (1 | g) + (0 + x | g), or (1 + x | g)."
        )
    cells = groups * (size**2 + 1) * (len(design.names) + 1) ** 2
    design.encoder.limits.enforce(
        "max_design_cells", cells, f"The groups' cross products have {cells:,} cells."
    )
    weights = None if sample.weights is None else sample.weights / sample.weights.mean()
    sample = replace(sample, weights=weights, more=(terms.matrix, terms.groups))
    fit = ScoredFit.of(partial(Reml, terms=terms), IDENTITY, sample, False, design.names)
    if not cast(Reml, fit.objective).is_identified():
        cause = (
            f"These rows cannot tell the random effects of {label} apart, from each other or from the terms."
        )
        hint = f"A random slope must vary within {label}, and {label} cannot also be a term."
        raise FitError(cause, hint=hint)
    return fit


MIXED = Estimator(
    fit=_fit,
    link=IDENTITY,
    offers=frozenset(
        {Capability.SMOOTH, Capability.LINEAR_PREDICTIONS, Capability.RANDOM_EFFECTS, Capability.WHOLE_GROUPS}
    ),
    vocabulary=Vocabulary(
        model="linear mixed", fitted_by="REML", residual="residual about the fixed effects"
    ),
)
