"""From a job's finished draws to its result."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.results import (
    Bounds,
    Covariance,
    DerivedRow,
    EffectRow,
    Learnt,
    ModelSummary,
    Note,
    Prediction,
    Result,
    Rows,
    RowSection,
    Simultaneous,
    Term,
    Vocabulary,
)
from bootfit.contract.sketch import PLOTTED, FitSketch, Histogram, Sketch
from bootfit.contract.spec import qualified
from bootfit.formula.frame import Frame
from bootfit.formula.learnt import learnt_by
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import Unavailable
from bootfit.stats.intervals.limits import NO_INTERVAL
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.intervals.simultaneous import Member, simultaneous
from bootfit.stats.listing import Listing
from bootfit.stats.models import diagnostics
from bootfit.stats.names import COEFFICIENTS, REPLICATES, UNCONVERGED
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.remarks import Remark, as_notes, listed
from bootfit.stats.resampling.chunks import Outputs
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.sections.section import Section
from bootfit.stats.study import Study
from bootfit.stats.summary import causal, plot_data
from bootfit.stats.summary.covariance import MOST_KEPT_TERMS, CovarianceRecipe
from bootfit.stats.summary.functions import conclude_functions
from bootfit.stats.summary.instruments import first_stage, instrument_notes
from bootfit.stats.summary.new_observations import NewObservations
from bootfit.stats.summary.response_scale import as_mean, with_ratio
from bootfit.stats.summary.rows import Row
from bootfit.stats.summary.standard_errors import classical
from bootfit.stats.summary.summary import Summary
from bootfit.stats.summary.units import units
from bootfit.stats.summary.warnings import job_warnings, missing_figures, model_warnings
from bootfit.stats.testing.hypotheses import PlannedTest, Tested
from bootfit.stats.testing.methods import conclude_test
from bootfit.stats.variance.reduced_form import instrumented_columns
from bootfit.version import __version__

_MOST_SKETCHED = 8
_NEW_OBSERVATIONS = 5000
"""A survey's few replicates are used again, to meet enough errors."""


class Summariser:
    """Holds one quantity's replicates at a time."""

    def __init__(self, intervals: IntervalPlan, frame: Frame, outputs: Outputs) -> None:
        self.intervals, self.listing, self.frame = intervals, intervals.listing, frame
        self.chunks = self.listing.chunks(outputs)
        self.replicates = len(self.chunks.replicates(self.listing.shown[0]))
        self.notes: list[Note] = []
        self.remarks: list[Remark] = []
        self.uncalibrated = causal.uncalibrated(self.listing, self.chunks)
        self.unconverged = int(
            sum(chunk[UNCONVERGED].sum() for chunk in self.chunks.outputs(REPLICATES) if UNCONVERGED in chunk)
        )
        self.settled = True
        self.histograms: dict[Quantity, Histogram | None] = {}
        self.terms: dict[Quantity, Term] = {}

    def summary(self, planned: Sequence[PlannedTest], sections: Sequence[Section]) -> Summary:
        listing, spec, studies = self.listing, self.listing.spec, self.listing.studies.values()
        self.notes += _by_model(
            {
                study.name: [*study.design.notes, *(study.new_rows.notes if study.new_rows else ())]
                for study in studies
            }
        )
        self.notes += listing.notes
        functions = conclude_functions(listing, self.chunks, self.notes)
        self.notes += causal.weighting_notes(listing, self.uncalibrated, self.replicates)
        self.notes += job_warnings(listing, self.replicates, self.unconverged)
        self.notes += _by_model(
            {study.name: list(model_warnings(study, self._shown(study))) for study in studies}
        )
        for name in ("adoption", "terms", "components", "predictions", "derived", "effects", "standardized"):
            for quantity in listing.sections[name]:
                self._add_row(quantity)
        for number, family in enumerate(listing.families, 1):
            self._add_simultaneous(family, number)
        predictions = [
            row.model_copy(update={"row": asked.row, "model": study.name or None})
            for study in studies
            for asked, row in zip(
                (each for each in listing.predicted.values() if each.study.name == study.name),
                self._predictions(study),
                strict=True,
            )
        ]
        self.notes += self._row_notes()
        tests = [
            conclude_test(Tested(test, self.intervals, self.chunks))
            for test in planned[: len(spec.tests or ())]
        ]
        staggering = causal.staggering(self.intervals, self.chunks, self.notes)
        self.notes += _by_model({study.name: _collinearity(study) for study in studies})
        parts = {section.field: section.conclude(self.chunks, self.notes) for section in sections}
        if spec.replicates == "auto" and not self.settled:
            limit = (
                f"At the limit of {self.replicates:,} replicates, "
                "an endpoint's mc_error is still over 1% of its interval."
            )
            self.notes.append(Note(code="replicate_limit", message=f"{limit} Round it accordingly."))
        terms, models = self._terms(), {study.name: _model_summary(study) for study in studies}
        self.notes += _by_model(
            {study.name: list(missing_figures(models[study.name].fit, study)) for study in studies}
        )
        self.notes += _by_model(
            {study.name: list(instrument_notes(study, models[study.name].first_stage)) for study in studies}
        )
        effects = zip(self._section("effects"), listing.effects, strict=True)
        result = Result(
            rows=Rows(used=self.frame.observations, dropped=self.frame.dropped),
            replicates=self.replicates,
            terms=terms,
            vif={},
            influence=[],
            fit=None,
            notes=_once([*self.notes, *(note for _, notes in tests for note in notes)]),
            version=__version__,
            units=listing.resampling.units,
            learnt=[learnt for study in studies for learnt in self._learnt(study)],
            models=None if spec.has_lone_model else models or None,
            adoption=self._section("adoption") or None,
            components=self._section("components") or None,
            shown=list(listing.picked) or None,
            staggering=staggering or None,
            balance=listing.propensity.balance() if listing.propensity else None,
            standardized=self._section("standardized") or None,
            effects=[EffectRow.model_validate({**dict(row), **asked.labels}) for row, asked in effects]
            or None,
            derived=[
                DerivedRow.model_validate({**dict(self.terms[quantity]), "by": listing.groups.get(quantity)})
                for quantity in listing.sections["derived"]
            ]
            or None,
            functions=functions or None,
            predictions=predictions or None,
            tests=[test for test, _ in tests] or None,
        )
        return Summary(
            result.model_copy(update=dict(models.get("", ())) | parts),
            self._covariance(terms),
            self._sketch(),
        )

    def _row_notes(self) -> list[Note]:
        """A note may name only its first rows, so the controls come last."""
        listing, terms, controls = self.listing, dict[str, str](), set[str]()
        for name, study in listing.studies.items():
            columns = diagnostics.terms_by_column(study.design)
            terms |= {study.qualified(column): study.qualified(term) for column, term in columns.items()}
            instrumented = instrumented_columns(study.fit) if study.fit.first_stage else ()
            controls |= {row.name for j, row in enumerate(listing.terms[name]) if j not in instrumented}
        return as_notes(sorted(self.remarks, key=lambda remark: remark.row in controls), terms)

    def _section(self, name: RowSection) -> list[Term]:
        return [self.terms[quantity] for quantity in self.listing.sections[name]]

    def _learnt(self, study: Study) -> Iterator[Learnt]:
        for learnt in learnt_by(study.design):
            terms = [qualified(study.name, name) for name in learnt.quantities]
            derived = [
                row.name
                for row in self.listing.sections["derived"]
                if _inputs(self.listing, row) & set(terms)
            ]
            yield learnt.model_copy(update={"quantities": [*terms, *derived]})

    def _shown(self, study: Study) -> list[Quantity]:
        shown = (
            row for row in self.listing.shown if row.target and row.target.coefficients is study.coefficients
        )
        return sorted(shown, key=lambda row: row.index)

    def _add_row(self, quantity: Quantity) -> None:
        row = Row(self.intervals, quantity, self.chunks, self.remarks, self.uncalibrated + self.unconverged)
        self.terms[quantity] = row.term()
        self.settled &= row.settled
        self.histograms[quantity] = plot_data.histogram(row.subject.draws) if row.are_resamples else None

    def _add_simultaneous(self, family: Sequence[Quantity], number: int) -> None:
        """A row with no interval of its own takes no part."""
        rows = {
            quantity: self.terms[quantity]
            for quantity in family
            if self.terms[quantity].intervals[self.terms[quantity].recommended] != NO_INTERVAL
        }
        members = [
            Member(partial(self.intervals.bootstrapped, quantity, self.chunks), row.recommended, row.p_value)
            for quantity, row in rows.items()
        ]
        found = dict(zip(rows, simultaneous(members, self.listing.spec.level) if rows else [], strict=True))
        for quantity in family:
            together = found.get(quantity, Simultaneous(lower=None, upper=None, p_value=None))
            together = together.model_copy(update={"family": number})
            self.terms[quantity] = self.terms[quantity].model_copy(update={"simultaneous": together})

    def _terms(self) -> list[Term]:
        """A corrected coefficient keeps the classical row of its plain fit."""
        plain = [
            (study, term) for name, study in self.listing.studies.items() for term in self.listing.terms[name]
        ]
        terms = []
        for quantity, (study, uncorrected) in zip(self.listing.sections["terms"], plain, strict=True):
            term = (
                with_ratio(self.terms[quantity], study.estimator.link)
                if uncorrected.target
                else self.terms[quantity]
            )
            if quantity is not uncorrected:
                term = term.model_copy(update={"classical": classical(uncorrected, study.spec.level)})
            terms.append(term)
        return terms

    def _predictions(self, study: Study) -> Iterator[Prediction]:
        copies = _NEW_OBSERVATIONS // self.replicates + 1 if self.listing.resampling.supplied else 0
        observations = NewObservations(study, self.replicates * (2 * copies or 1))
        rows = (row for row, asked in self.listing.predicted.items() if asked.study.name == study.name)
        for number, quantity in enumerate(rows):
            term, lower, upper = self.terms[quantity], None, None
            if outcome := self.listing.predicted[quantity].outcome:
                none = Bounds(lower=None, upper=None)
                yield Prediction(
                    **dict(term), prediction_interval=none, level=outcome.level, time=outcome.time
                )
                continue
            draws = self.intervals.bootstrapped(quantity, self.chunks).draws
            if not study.offers(Capability.ADDITIVE_ERRORS):
                self.notes.append(Note(code="no_prediction_interval", message=_why_only_means(study)))
                yield as_mean(term, draws, study.estimator.link)
                continue
            try:
                if study.coefficients.inferable[quantity.index]:
                    values = np.tile(self._widened(draws.values, draws.estimate), copies or 1)
                    lower, upper = observations.interval(number, Draws(draws.estimate, values))
            except Unavailable as reason:
                template = "A new observation at {rows} has no interval: {why}."
                self.remarks.append(
                    Remark("no_prediction_interval", quantity.name, template, details={"why": str(reason)})
                )
            yield Prediction(**dict(term), prediction_interval=Bounds(lower=lower, upper=upper))

    def _covariance(self, terms: list[Term]) -> Covariance | CovarianceRecipe:
        supplied = self.listing.resampling.supplied
        recipe = CovarianceRecipe(
            terms=[term.term for term in terms],
            estimates=[quantity.estimate for quantity in self.listing.sections["terms"]],
            has_sd=[term.sd is not None for term in terms],
            stretch=np.sqrt(supplied.scale * (self.replicates - 1 / 2)) if supplied else None,
        )
        return recipe.whole(self.chunks.outputs) if len(terms) <= MOST_KEPT_TERMS else recipe

    def _widened(self, replicates: Floats, estimates: Floats | float) -> Floats:
        """A survey's replicates, mirrored about the estimates and stretched to have their true variance."""
        if not (supplied := self.listing.resampling.supplied):
            return replicates
        deviations = (replicates - estimates) * np.sqrt(supplied.scale * self.replicates)
        return np.asarray(estimates + np.concatenate([deviations, -deviations]))

    def _sketch(self) -> Sketch:
        histograms = [
            self.histograms[quantity] for name in PLOTTED for quantity in self.listing.sections[name]
        ]
        replicates, fits = self.chunks.head(REPLICATES, COEFFICIENTS, plot_data.BAND_REPLICATES), {}
        for study in list(self.listing.studies.values())[:_MOST_SKETCHED]:
            its_replicates, _, replicates = np.hsplit(
                replicates, [len(study.design.names), len(self.listing.terms[study.name])]
            )
            fits[study.name] = plot_data.sketch(study, self._widened(its_replicates, study.fit.coefficients))
        lone, families = fits.pop("", FitSketch()), plot_data.across_quantiles(self.listing.studies.values())
        return Sketch(
            **dict(lone),
            histograms=histograms,
            units=units(self.listing),
            models=fits,
            across_quantiles=families,
            survival=self.listing.survival_panels(self.replicates),
        )


def _once(notes: Sequence[Note]) -> list[Note]:
    return list({(note.code, note.message, note.term): note for note in notes}.values())


def _by_model(notes: Mapping[str, list[Note]]) -> list[Note]:
    """Each note is given once, under its models' names unless all the models share it."""
    merged: list[Note] = []
    for note in _once([note for its_notes in notes.values() for note in its_notes]):
        names = [name for name, its_notes in notes.items() if note in its_notes]
        if names == [""] or len(names) == len(notes) > 1:
            merged.append(note)
            continue
        rows = [qualified(name, row) for name in names for row in note.rows]
        message = f"In the model{'s' * (len(names) > 1)} {listed(names)}: {note.message}"
        terms = rows if len(rows) > 1 else None
        merged.append(Note(code=note.code, message=message, term=rows[0] if rows else None, terms=terms))
    return merged


def _inputs(listing: Listing, quantity: Quantity) -> set[str]:
    """The coefficients that it is made from, among other names."""
    if not (study := listing.study_of(quantity)):
        return set(quantity.expression.names)
    columns = np.flatnonzero(study.coefficients.targets.contrasts[quantity.index]).tolist()
    return {study.qualified(study.design.names[column]) for column in columns}


def _collinearity(study: Study) -> list[Note]:
    """What instruments predict of a term is nearly collinear just when they are weak, which has its note."""
    if study.fit.first_stage:
        return []
    return as_notes(
        diagnostics.collinearity_remarks(study.design, study.fit, study.coefficients.robust_errors)
    )


def _model_summary(study: Study) -> ModelSummary:
    design, fit = study.design, study.fit
    return ModelSummary(
        rows=Rows(used=design.observations, dropped=design.dropped),
        fit=fit.statistics(design.intercept),
        vif=diagnostics.inflation_factors(design, fit, design.terms),
        influence=diagnostics.influential_rows(design, fit)
        if study.offers(Capability.GEOMETRY) and design.copies is None
        else [],
        vocabulary=_vocabulary(study),
        absorbed={label: factor.levels for label, factor in design.absorbed.items()} or None,
        first_stage=first_stage(study),
    )


def _vocabulary(study: Study) -> Vocabulary:
    words = study.estimator.vocabulary
    if study.design.trials is None:
        return words
    advice = (
        "A curve on the left suggests a missing term. A spread well beyond ±2 is more than the binomial's."
    )
    return words.model_copy(update={"mean": None, "residual_advice": advice})


def _why_only_means(study: Study) -> str:
    if study.offers(Capability.BINARY):
        return "Predictions are probabilities. A new trial is 0 or 1, so it has no interval."
    if study.offers(Capability.CONDITIONAL):
        return (
            "Predictions are ratios to a reference row, with each term at its mean, or at 0 if it is 0 or 1."
        )
    if study.offers(Capability.RANDOM_EFFECTS):
        return "Predictions are means over all groups, and leave out any group's own effects."
    if study.offers(Capability.CHECK_LOSS):
        return "Predictions are quantiles. For a new outcome's range, fit a low quantile and a high one."
    return "Predictions are means. A new outcome has no interval, as its spread is unknown."
