"""From what a job asks to its quantities."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bootfit.contract.results import Note, RowSection
from bootfit.contract.spec import qualified
from bootfit.errors import FitError, SpecError, near_or_all
from bootfit.formula import Expression
from bootfit.formula.effects import Setting, group_suffix
from bootfit.formula.model import CALIBRATED, PROPENSITY
from bootfit.formula.questions import Claim
from bootfit.formula.staggered import ADOPTION
from bootfit.stats.capabilities import Capability
from bootfit.stats.job.adoption import Adoption
from bootfit.stats.job.biases import bias_notes
from bootfit.stats.job.curves import survival_panels
from bootfit.stats.job.dynamic import Corrections, not_with_correction
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.learnt_weights import Calibrated, population
from bootfit.stats.job.of_rows import OfRows
from bootfit.stats.job.predictions import outcomes_of, predictions
from bootfit.stats.job.recomputed import Recomputed
from bootfit.stats.job.scales import holds_scales_fixed, mixed_scales
from bootfit.stats.job.shown import shown_rows
from bootfit.stats.listing import Hypothesis, Listing
from bootfit.stats.models.glm.responses import separated_rows
from bootfit.stats.quantities import standardized
from bootfit.stats.quantities.effects import EffectContrast, Effects
from bootfit.stats.quantities.nulls import no_effect
from bootfit.stats.quantities.quantity import Quantity, Target
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.statistics.averages import Averages
from bootfit.stats.statistics.reweighted_averages import ReweightedAverages
from bootfit.stats.statistics.statistic import Input
from bootfit.stats.statistics.summaries import fit_statistic
from bootfit.stats.statistics.totals import Totals
from bootfit.stats.study import Study
from bootfit.stats.weighting.propensity import PropensityWeights


def list_quantities(job: FittedJob) -> Listing:
    return _Builder(job).listing()


class _Builder:
    def __init__(self, job: FittedJob) -> None:
        self.job, self.spec, self.limits = job, job.spec, job.limits
        self.totals, self.corrections = Totals(job.resampling), Corrections(job)
        self.notes = [*job.rows.notes, *self.corrections.notes(), *mixed_scales(job)]
        if self.spec.bias_correction == "none":
            self.notes += bias_notes(job)
        if job.recipe.predicting_models & self.corrections.models.keys():
            raise not_with_correction("A column of predictions")
        self.recomputed = Recomputed(job)
        self.of_rows = OfRows(job, self.totals, self.recomputed)
        self.inputs = dict(self._coefficients()) | dict(self._fit_statistics())
        """What each name in an expression stands for."""
        self.effects = self._effects()
        self.adoptions = {
            study.qualified(ADOPTION): Adoption.of(study, study.timing.staggered, self.recomputed)
            for study in job.models.values()
            if study.timing.staggered
        }
        self.notes += (note for study in job.models.values() for note in study.timing.notes)
        for adoption in self.adoptions.values():
            self.inputs |= adoption.inputs
            self.notes += adoption.notes

    def listing(self) -> Listing:
        questions, models = self.job.questions, self.job.models.values()
        plain = {
            study.name: self._targets(study, study.design.names, range(len(study.design.names)))
            for study in models
        }
        predicted = dict(pair for study in models for pair in predictions(study, self.recomputed))
        extras = {
            study.name: [self._named(name) for name in map(study.qualified, study.design.extras)]
            for study in models
        }
        thresholds = {study.name: [] if study.design.random else extras[study.name] for study in models}
        compared = self._compared()
        rescaled = [quantity for study in models for quantity in self._standardized(study)]
        named = self._named_effects()
        with_rescaled = named | {quantity.name: quantity.expression for quantity in rescaled}
        derived, groups = self._derived(with_rescaled)
        hypotheses = [
            self._hypothesis(claims, named if holds_scales_fixed(self.spec, test) else with_rescaled, derived)
            for test, claims in zip(self.spec.tests or (), questions.tests, strict=True)
        ]
        adopted = {
            name: self._named(name)
            for adoption in self.adoptions.values()
            for name, source in adoption.inputs.items()
            if np.isfinite(source.estimate)
        }
        sections: dict[RowSection, Sequence[Quantity]] = {
            "adoption": list(adopted.values()),
            "standardized": rescaled,
            "terms": [
                term
                for study in models
                for term in (
                    *(self._corrected(study, term) for term in plain[study.name]),
                    *thresholds[study.name],
                )
            ],
            "components": [
                replace(row, against=0.0 if row.range[0] < 0 else None)
                for study in models
                if study.design.random
                for row in extras[study.name]
            ],
            "derived": [self._quantity(name, expression) for name, expression in derived.items()],
            "effects": [
                replace(self._quantity(row.name, row.expression), against=row.against) for row in self.effects
            ],
            "predictions": list(predicted),
        }
        asked = zip(
            (*sections["derived"], *sections["effects"]),
            (*derived.values(), *(row.expression for row in self.effects)),
            strict=True,
        )
        sources = (
            *self.inputs.values(),
            *self.of_rows.inputs.values(),
            *(row.inputs[0] for row in predicted),
        )
        statistics = {self.totals, *(source.statistic for source in sources)}
        statistics.update(*(adoption.statistics for adoption in self.adoptions.values()))
        propensity = self.job.learnt.get(PROPENSITY)
        correction = self.corrections.method or self.spec.bias_correction
        return Listing(
            spec=self.spec.model_copy(update={"bias_correction": correction}),
            limits=self.limits,
            resampling=self.job.resampling,
            studies={study.name: self._with_correction(study) for study in models},
            sections=sections,
            effects=self.effects,
            hypotheses=[*hypotheses, *compared],
            denominators={quantity: self._denominators(expression) for quantity, expression in asked},
            families=self._families(sections),
            terms={name: [*plain[name], *thresholds[name]] for name in plain},
            refitted=[
                *(study.coefficients for study in models if study.name not in self.recomputed.models),
                *(half for halves in self.corrections.halves.values() for half in halves),
            ],
            statistics=statistics,
            functions=self.of_rows.functions,
            groups={row: groups[row.name] for row in sections["derived"] if row.name in groups},
            notes=[*self.notes, *self.of_rows.notes()],
            staggered={
                name: (adoption.staggering, [adopted[row] for row in adoption.earlier])
                for name, adoption in self.adoptions.items()
                if adoption.staggering
            },
            propensity=propensity if isinstance(propensity, PropensityWeights) else None,
            calibrated=self._calibrated(),
            steps_cost=self.recomputed.cost,
            survival_panels=lambda replicates: survival_panels(self.recomputed, replicates),
            predicted=predicted,
            picked=shown_rows(self.job, sections),
            iterated=[model.refits for model in self.recomputed.reweighted.values()],
        )

    def _named(self, name: str) -> Quantity:
        return self._quantity(name, Expression.named(name, self.limits))

    def _calibrated(self) -> Quantity | None:
        if CALIBRATED not in self.job.learnt:
            return None
        source = Input(self.recomputed.shared(Calibrated(self.recomputed)))
        return Quantity(CALIBRATED, Expression.named(CALIBRATED, self.limits), [source])

    def _derived(self, named: Mapping[str, Expression]) -> tuple[dict[str, Expression], dict[str, Setting]]:
        """Each row's expression and, with `by`, its group. A function has a row for each of its keys."""
        rows: dict[str, Expression] = {}
        groups: dict[str, Setting] = {}
        for name in self.spec.derived or ():
            if name in self.spec.functions:
                found = self.of_rows.rows_of_function(name)
            else:
                expression = self.job.questions.derived[name].substituted(named)
                found = [(name, *pair) for pair in self._by_group(expression, rows)]
            for label, group, expression in found:
                rows[label + group_suffix(group)] = expression
                groups |= {label + group_suffix(group): group} if group else {}
            self.limits.enforce("max_questions", len(rows), f"derived has at least {len(rows):,} rows.")
        return rows, groups

    def _by_group(
        self, expression: Expression, rows: Mapping[str, Expression]
    ) -> list[tuple[Setting, Expression]]:
        """With the statistics of each group in turn, and with any of the groups' `rows` that it names."""
        named = {
            name: rows.get(name) for name in expression.names if self.job.questions.is_a_groups_row(name)
        }
        for name in (name for name, row in named.items() if row is None):
            hint = near_or_all(name, [row for row in rows if ", " in row], "earlier rows")
            raise FitError(f"There is no row {name!r:.80}.", hint=hint)
        found = self.of_rows.in_each_group(expression)
        return [
            (group, grouped.substituted({name: rows[name] for name in named})) for group, grouped in found
        ]

    def _coefficients(self) -> Iterator[tuple[str, Input]]:
        for study in self.job.models.values():
            for column, name in enumerate(map(study.qualified, study.design.names)):
                yield name, self._replacement(study, column) or Input(study.coefficients, column, name)
            if study.design.extras:
                extras = self.recomputed.extras(study)
                for index, name in enumerate(map(study.qualified, study.design.extras)):
                    yield name, Input(extras, index, name, extras.extra(index).range)

    def _replacement(self, study: Study, column: int) -> Input | None:
        """A coefficient that plain refits do not give: a corrected one, or one on changing columns."""
        if study.name not in self.recomputed.models:
            return self.corrections.coefficient(study, column)
        if study.name in self.corrections.models:
            raise not_with_correction("A column that changes in each resample")
        if np.isnan(study.coefficients.estimates[column]):
            return None
        return Input(self.recomputed.models[study.name], column, study.qualified(study.design.names[column]))

    def _refuse_changing(self, model: str, what: str) -> None:
        if model in self.recomputed.models:
            cause = f"{what} cannot be found for a model with a column that changes in each resample."
            raise SpecError(
                cause, hint="Write it in derived, as in mean(predict(m, x = 1) - predict(m, x = 0))."
            )

    def _fit_statistics(self) -> Iterator[tuple[str, Input]]:
        job = self.job
        for text, (name, figure) in job.questions.fit_statistics.items():
            model = job.models[name]
            self._refuse_changing(name, text)
            yield text, fit_statistic(figure, self.totals, model.coefficients, model.design.intercept)

    def _targets(self, study: Study, names: Sequence[str], indices: range) -> list[Quantity]:
        """Linear combinations of a model's coefficients."""
        return [
            Quantity(
                name,
                Expression.named(name, self.limits),
                [Input(study.coefficients, index)],
                target=Target(study.coefficients, index),
            )
            for name, index in zip(map(study.qualified, names), indices, strict=True)
        ]

    def _corrected(self, study: Study, term: Quantity) -> Quantity:
        source = self._replacement(study, term.index)
        return Quantity(term.name, term.expression, [source]) if source else term

    def _with_correction(self, study: Study) -> Study:
        if not self.corrections.method:
            return study
        method = self.corrections.method if study.name in self.corrections.models else None
        return replace(study, spec=study.spec.model_copy(update={"bias_correction": method}))

    def _compared(self) -> list[Hypothesis]:
        """That the contrasts which a smaller model holds fixed have its values."""
        if not (smaller := self.job.smaller):
            return []
        study = self.job.models[""]
        indices = study.coefficients.add(smaller.contrasts)
        return [Hypothesis(self._targets(study, ["compare"] * len(indices), indices), smaller.values)]

    def _quantity(self, name: str, expression: Expression) -> Quantity:
        for unknown in set(expression.names).difference(self.inputs).difference(self.of_rows.inputs):
            raise FitError(
                f"The job has no row {unknown!r:.80}.", hint="Run it without, and see its rows and notes."
            )
        sources = [self.inputs.get(name) or self.of_rows.inputs[name] for name in expression.names]
        if len({source.statistic.resampling for source in sources}) > 1:
            cause = f"{name:.200} mixes adoption rows with others, which do not share their resamples."
            raise FitError(cause, hint="Set cluster to the units alone, and leave scheme out.")
        quantity = Quantity(name, expression, sources)
        quantity = replace(quantity, against=no_effect(quantity))
        statistics = {source.statistic for source in quantity.inputs}
        for study in self.job.models.values():
            if statistics == {study.coefficients}:
                return _with_target(quantity, study)
        return quantity

    def _effects(self) -> list[EffectContrast]:
        rows: list[EffectContrast] = []
        for number, (name, grid) in enumerate(self.job.grids, 1):
            model = self.job.models[name]
            additive = model.offers(Capability.LINEAR_PREDICTIONS)
            reweighted = self.recomputed.reweighted.get(name)
            if reweighted or model.estimator.outcomes:
                whom, refitted = population(self.recomputed, model, grid), reweighted or model.coefficients
                averages: Averages = ReweightedAverages(model.coefficients, refitted, grid, whom)
                additive &= not whom.is_augmented
            else:
                averages = Averages(model.coefficients, grid)
            for outcome in outcomes_of(grid.request.effect, model):
                effects = Effects(number, name, averages, additive, self.limits, outcome)
                rows += effects.rows()
                self.limits.enforce(
                    "max_questions", len(rows), f"The effects have at least {len(rows):,} rows."
                )
                self.inputs |= effects.inputs
                self.notes += (note for note in effects.notes if note not in self.notes)
            if averages.estimates:
                if name in self.corrections.models:
                    raise not_with_correction("An effect that differs from row to row")
                if not reweighted:
                    self._refuse_changing(name, "An effect that differs from row to row")
                self.recomputed.of_model(model, averages)
        return rows

    def _named_effects(self) -> dict[str, Expression]:
        names = {effect.name for effect in self.spec.effects or ()}
        return {row.name: row.expression for row in self.effects if row.name in names}

    def _hypothesis(
        self, claims: Sequence[Claim], named: Mapping[str, Expression], rows: Mapping[str, Expression]
    ) -> Hypothesis:
        """A term's aliased coefficients have nothing to test."""
        texts = Counter(claim.text for claim in claims)
        kept = [claim for claim in claims if texts[claim.text] == 1 or not self._is_aliased(claim)] or claims
        grouped = [
            (claim, self._quantity(claim.text + group_suffix(group), expression))
            for claim in kept
            for group, expression in self._by_group(claim.expression.substituted(named), rows)
        ]
        kept, quantities = [claim for claim, _ in grouped], [quantity for _, quantity in grouped]
        values = [
            claim.value if claim.stated or quantity.against is None else quantity.against
            for quantity, claim in zip(quantities, kept, strict=True)
        ]
        return Hypothesis(quantities, np.array(values))

    def _is_aliased(self, claim: Claim) -> bool:
        source = self.inputs.get(claim.expression.names[0])
        return source is not None and source.statistic.linked and bool(np.isnan(source.estimate))

    def _denominators(self, expression: Expression) -> list[Quantity]:
        """Those that could change sign."""
        parts = (self._quantity(part.text.replace("`", ""), part) for part in expression.denominators())
        return [part for part in parts if part.range[0] < 0]

    def _standardized(self, study: Study) -> list[Quantity]:
        design = study.design
        if not (study.offers(Capability.ADDITIVE_ERRORS) and standardized.is_standardized(design)):
            return []
        self._refuse_changing(study.name, "A standardized coefficient")
        if not isinstance(self.job.resampling.scheme, Weights):
            message = (
                f"The {self.spec.scheme} scheme holds the predictors fixed, so the SDs in scale() "
                "count as known. For standardized coefficients, use scheme: pairs, or for a series block."
            )
            self.notes.append(Note(code="fixed_scale", message=message))
            return []
        if reason := standardized.why_not_standardized(design):
            message = (
                f"The SDs in scale() count as known, since {reason:.200}. For standardized coefficients, "
                "write a model with an intercept and all its main effects, each in a plain scale()."
            )
            self.notes.append(Note(code="fixed_scale", message=message))
            return []
        expressions, inputs = standardized.standardized(
            study.name, design, study.geometry, self.totals, self.limits
        )
        self.inputs |= inputs
        bounds = (-1.0, 1.0) if standardized.is_a_correlation(design) else None
        return [replace(self._quantity(*pair), known_range=bounds) for pair in expressions.items()]

    def _event_studies(self, terms: Sequence[Quantity]) -> list[Sequence[Quantity]]:
        """Each call of i() is a family, unless the spec names others."""
        rows = {term.name: term for term in terms}
        return [
            [rows[qualified(name, model.design.names[j])] for j in term.columns]
            for name, model in self.job.models.items()
            for term in model.design.terms
            if term.label in model.design.indicators and len(term.columns) > 1
        ]

    def _families(self, sections: Mapping[RowSection, Sequence[Quantity]]) -> list[Sequence[Quantity]]:
        wanted = self.spec.simultaneous
        by_time = [
            [row for row in sections["adoption"] if row.name.startswith(f"{name}$since")]
            for name in self.adoptions
        ]
        if wanted is None:
            return [*filter(None, by_time), *self._event_studies(sections["terms"])]
        if not wanted:
            return []
        if wanted is True:
            slopes = [quantity for quantity in sections["terms"] if not quantity.name.endswith("(Intercept)")]
            families = [
                slopes,
                sections["standardized"],
                sections["components"],
                [*sections["effects"], *sections["derived"]],
                sections["predictions"],
                *by_time,
            ]
            if not any(families):
                raise SpecError("simultaneous has no family: the job has only an intercept.", hint="Drop it.")
            return [family for family in families if family]
        rows = {
            quantity.name: quantity
            for name in ("adoption", "components", "predictions", "effects", "derived", "terms")
            for quantity in sections[name]
        }
        names: list[str] = []
        for name in (name for text in wanted for name in self.job.questions.members(text, rows)):
            of_groups_or_keys = [
                row.name for row in sections["derived"] if row.name.startswith((f"{name}, ", f"{name}$"))
            ]
            names += [name] if name in rows or not of_groups_or_keys else of_groups_or_keys
        for name in (name for name in names if name not in rows):
            raise SpecError(
                f"simultaneous names {name}, which has no row.", hint="Give it a name in derived."
            )
        return [[rows[name] for name in dict.fromkeys(names)]]


def _with_target(quantity: Quantity, study: Study) -> Quantity:
    """A function of one model's coefficients joins its targets, so that methods in its coordinates serve it.

    A linear one is refitted as a whole, since a resample may identify it and not each of its coefficients.
    """
    for source in (source for source in quantity.inputs if np.isnan(source.estimate)):
        if study.design.names[source.index] in study.design.infinite:
            raise separated_rows(study.design, quantity.expression.text)
        cause = f"{quantity.expression.text} uses {source.kind}, which is aliased and so has no estimate."
        raise FitError(cause, hint="Drop the terms that repeat it.")
    coefficients, contrast = study.coefficients, np.zeros(len(study.design.names))
    contrast[[source.index for source in quantity.inputs]] = quantity.gradient
    form = quantity.expression.linear()
    offset = form[1] if form else quantity.estimate - contrast @ study.fit.coefficients
    (index,) = coefficients.add(contrast[None], offset)
    quantity = replace(quantity, target=Target(coefficients, index))
    if not form:
        return quantity
    itself = Expression.named(quantity.name, study.limits)
    return replace(quantity, expression=itself, inputs=[Input(coefficients, index)])
