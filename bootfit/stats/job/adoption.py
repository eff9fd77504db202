"""The rows that a linear model gets unasked, if its treatment starts at different times."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints, lies_within, renumbered
from bootfit.contract.results import Note, Staggering
from bootfit.formula.frame import Frame
from bootfit.formula.staggered import ADOPTION, Staggered, biased, since_name
from bootfit.stats.job.offers import has_additive_errors, model_name
from bootfit.stats.job.recomputed import Recomputed
from bootfit.stats.models.basis.choice import MOST_CELLS, MOST_COLUMNS
from bootfit.stats.models.fitting import fit_frame
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.imputation import Imputation, Panel
from bootfit.stats.statistics.reweighted import ReweightedCoefficients
from bootfit.stats.statistics.statistic import Block, Input, Statistic
from bootfit.stats.study import Study
from bootfit.stats.variance.geometry import Geometry

_BY_COHORT = (
    "Give each cohort an effect in each period, as in y ~ d:factor(cohort):factor(year) + factor(unit) + "
    'factor(year), with effects: [{"of": "d", "among": "d == 1"}]'
)


class _NotImputed(Exception):
    """It says why."""


@dataclass(frozen=True)
class Adoption:
    notes: list[Note]
    inputs: dict[str, Input] = field(default_factory=dict)
    """By name. One that no row can give has an estimate of NaN."""
    earlier: list[str] = field(default_factory=list)
    """The names of the periods before the start."""
    statistics: list[Statistic] = field(default_factory=list)
    staggering: Staggering | None = None

    @classmethod
    def of(cls, study: Study, staggered: Staggered, columns: Recomputed) -> Self:
        treatment = study.qualified(staggered.treatment.label)
        try:
            imputed = _Imputed(study, staggered, columns)
        except _NotImputed as reason:
            return cls([biased(treatment, str(reason))])
        kind, effects = f"effect of {treatment}", imputed.effects
        names = [f"{ADOPTION}$average", *map(since_name, staggered.lags)]
        inputs = {name: Input(effects, index, kind) for index, name in enumerate(names)}
        leads = {name: replace(source, kind=kind) for name, source in imputed.leads().items()}
        return cls(
            [biased(staggered.treatment.label), *imputed.notes()],
            {study.qualified(name): source for name, source in (inputs | leads).items()},
            list(map(study.qualified, leads)),
            [effects, effects.refitted, *{source.statistic for source in leads.values()}],
            Staggering(
                treatment=treatment, unit=staggered.unit, time=staggered.time, cohorts=staggered.cohorts
            ),
        )


class _Imputed:
    def __init__(self, study: Study, staggered: Staggered, columns: Recomputed) -> None:
        self.study, self.staggered, self.columns = study, staggered, columns
        design, job = study.design, columns.job.resampling
        if not has_additive_errors(study.spec):
            raise _NotImputed(
                f"they are for a linear model, and not a {model_name(study.spec)} one. {_BY_COHORT}"
            )
        if any(
            len(term.variables) > 1
            and design.model.inputs(staggered.unit) <= design.model.inputs(*term.variables)
            for term in design.terms
            if term is not staggered.treatment.term
        ):
            raise _NotImputed(f"they do not go with a slope for each {staggered.unit}. Take that out")
        if design.model.response_lags or (study.name in columns.models.keys() - columns.reweighted.keys()):
            raise _NotImputed(
                "they do not go with a lagged response, or with terms that change in a resample"
            )
        self.frame, self.resampling, self.places = (
            Frame(**{each.name: getattr(design, each.name) for each in fields(Frame)}),
            job,
            columns.places(design),
        )
        whole = (
            design.cluster is not None and not design.ways and lies_within(staggered.units, design.cluster)
        )
        finer = (
            design.cluster is not None and not design.ways and lies_within(design.cluster, staggered.units)
        )
        clusters = design.cluster if (whole or finer) and design.cluster is not None else staggered.units
        if not (
            job.supplied or ((whole or finer) and isinstance(job.scheme, Weights) and not job.draws_groups)
        ):
            if job.finite is not None:
                raise _NotImputed("with population, whole units must be the clusters that were sampled")
            clusters, whole = clusters if whole else staggered.units, True
            self._draw_own_units(clusters)
        treated, offset = staggered.treatment.treated, 0.0 if design.offset is None else design.offset
        self.untreated = np.flatnonzero(~treated)
        self.panel = Panel(
            np.column_stack([*self._columns(), design.response - offset]),
            study.fit.sample.row_weights,
            staggered.units,
            clusters,
            staggered.times,
            treated,
            np.searchsorted(staggered.lags, np.where(treated, staggered.since, 0)),
        )
        plain = self._fit(self.panel.columns[self.untreated, :-1])
        if not (len(plain.fit.kept) and plain.fit.df_residual > 0):
            raise _NotImputed("too few rows are untreated")
        is_reweighted = study.name in columns.reweighted
        by_cluster = whole and not is_reweighted
        self.effects = Imputation(self.panel, plain, self._refitted(plain), self._multipliers, by_cluster)
        if is_reweighted:
            columns.shared(self.effects)
        if np.isnan(self.effects.estimates[0]):
            raise _NotImputed("the untreated rows cannot predict any treated one")

    def leads(self) -> dict[str, Input]:
        """Residuals of the fit itself would hide a trend, so the earlier periods get a fit of their own."""
        leads, x = self.staggered.leads, self.panel.columns[self.untreated, :-1]
        while len(leads):
            plain = self._fit(np.column_stack([x, self.staggered.since[self.untreated, None] == leads]))
            if np.isfinite(plain.estimates[x.shape[1] :]).all() and plain.fit.df_residual > 0:
                statistic = self._refitted(plain)
                return {since_name(lead): Input(statistic, x.shape[1] + j) for j, lead in enumerate(leads)}
            leads = leads[1:]
        return {}

    def notes(self) -> Iterator[Note]:
        if count := self.effects.left_out_rows:
            message = (
                f"The adoption rows leave out {count:,} of {self.panel.treated.sum():,} treated rows, which "
                f"cannot be imputed, as when no row of their {self.staggered.unit} or {self.staggered.time} "
                "is untreated."
            )
            yield Note(code="not_imputed", message=message)
        if count := self.staggered.unknown_starts:
            message = (
                f"{count:,} of the units have no row just before their first treated one, which is taken as "
                "their start. If they started earlier, write an event study on the true time since then."
            )
            yield Note(code="unknown_start", message=message)
        if self.resampling is not self.columns.job.resampling:
            message = (
                f"The adoption rows need whole units, so they resample those of {self.staggered.unit} by "
                "themselves. To share the job's resamples, set cluster to that alone, and leave scheme out."
            )
            yield Note(code="adoption_units", message=message)

    def _draw_own_units(self, clusters: Ints) -> None:
        if self.study.name in self.columns.reweighted:
            raise _NotImputed(f"with learnt weights they need cluster: {self.staggered.unit}")
        self.frame = replace(self.frame, cluster=clusters, ways=(), strata=None, stratum_sizes=None)
        spec = self.study.spec.model_copy(update={"scheme": "pairs", "block_length": None})
        self.resampling = SharedResampling.of(spec, fit_frame(spec, self.frame), None)
        self.places = np.arange(len(clusters))

    def _columns(self) -> list[Floats]:
        """The other terms, and dummies for the other absorbed factors, but for their commonest levels."""
        design, staggered, x = self.study.design, self.staggered, self.study.fit.sample.x
        own, untreated = design.model.inputs(*staggered.treatment.term.variables), self.untreated
        kept = [
            column
            for term in design.terms
            if term is not staggered.treatment.term and term.label != staggered.unit
            for column in term.columns
            if x[untreated, column].any()
            or (term.label in design.factors and own.isdisjoint(design.model.inputs(*term.variables)))
        ]
        factors = [
            each.codes for each in design.absorbed.values() if not lies_within(staggered.units, each.codes)
        ]
        width = len(kept) + sum(int(codes.max()) for codes in factors)
        if (
            width > MOST_COLUMNS / 2
            or width * len(x) > min(MOST_CELLS, self.study.limits.max_design_cells) / 5
        ):
            raise _NotImputed(
                f"they would need {width:,} columns for the periods and terms. Use longer periods"
            )
        levels = [
            np.delete(np.arange(codes.max() + 1), np.bincount(codes[untreated]).argmax()) for codes in factors
        ]
        return [
            *(codes[:, None] == others for codes, others in zip(factors, levels, strict=True)),
            x[:, kept],
        ]

    def _fit(self, x: Floats) -> Coefficients:
        rows, frame = self.untreated, self.frame.take(self.untreated)
        sample = Sample(
            x,
            self.panel.columns[rows, -1],
            weights=frame.weights,
            cluster=frame.cluster,
            strata=frame.strata,
            stratum_sizes=frame.stratum_sizes,
            absorbed=(renumbered(self.panel.units[rows]),),
        )
        geometry = Geometry(
            fit_linear(sample), self.resampling, self.places[rows], self.study.design.response_name
        )
        return Coefficients(geometry, smooth=True)

    def _refitted(self, plain: Coefficients) -> Coefficients | ReweightedCoefficients:
        if self.study.name not in self.columns.reweighted:
            return plain
        return self.columns.shared(self.columns.reweighted_coefficients(self.study, plain, self.untreated))

    def _multipliers(self, rows: Ints, block: Block) -> Floats:
        if self.study.name in self.columns.reweighted:
            return block.once(self.columns.reweighted[self.study.name].multipliers)[:, rows]
        return block.weights(self.places[rows])
