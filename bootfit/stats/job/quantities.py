"""From what a job asks to its quantities.

An expression in one model's coefficients joins that model's own, and gets every method that works in its
coordinates. Any other is a `Composite`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bootfit.errors import SpecError
from bootfit.formula import Expression
from bootfit.formula.deparse import deparse
from bootfit.formula.questions import Claim
from bootfit.formula.ranges import UNBOUNDED, range_of
from bootfit.results import Note, RowSection
from bootfit.spec import qualified
from bootfit.stats.capabilities import Capability
from bootfit.stats.estimands.averages import Averages
from bootfit.stats.estimands.composite import Composite
from bootfit.stats.estimands.effects import AskedEffect, Effects
from bootfit.stats.estimands.estimand import Quantity
from bootfit.stats.estimands.primitives import Primitive, coefficient
from bootfit.stats.estimands.quantities import Asked, Quantities
from bootfit.stats.estimands.standardized import (
    is_a_correlation,
    is_standardized,
    standardized,
    why_not_standardized,
)
from bootfit.stats.estimands.statistics import Sums, fit_statistic, statistic
from bootfit.stats.estimands.totals import Totals
from bootfit.stats.job.biases import bias_notes
from bootfit.stats.job.dynamic import (
    CorrectedPart,
    choose_correction,
    dynamic_models,
    not_with_correction,
    root_notes,
)
from bootfit.stats.job.fitting import FittedJob, FittedModel
from bootfit.stats.job.scales import holds_scales_fixed, mixed_scales
from bootfit.stats.listing import Hypothesis, Listing
from bootfit.stats.models.half_panel import corrected, halves
from bootfit.stats.registry import estimator_for
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.study import Study
from bootfit.stats.variance.parts import ModelPart


def list_quantities(job: FittedJob) -> Listing:
    return _Builder(job).listing()


class _Builder:
    def __init__(self, job: FittedJob) -> None:
        self.job, self.spec, self.limits = job, job.spec, job.limits
        self.totals = Totals(job.resampling)
        self.notes = list(job.rows.notes)
        self.correction, self.dynamic = choose_correction(job), dynamic_models(job)
        self.halves: dict[str, list[ModelPart]] = {}
        self.moments: dict[str, CorrectedPart] = {}
        for name, model in self.dynamic.items():
            if self.correction == "moments":
                self.moments[name] = CorrectedPart.of(model)
            else:
                self.halves[name] = _halves(model)
        self.notes += root_notes(self.moments)
        if self.spec.bias_correction == "none":
            self.notes += bias_notes(job)
        self.columns = {
            qualified(name, term): (name, column)
            for name, model in job.models.items()
            for column, term in enumerate(model.design.names)
        }
        """The model and column of each coefficient."""
        self.primitives = dict(self._statistics())
        self.averages: list[Averages] = []
        self.effects = self._effects()

    def listing(self) -> Listing:
        questions, named = self.job.questions, self._named_effects()
        rescaled = {each.name: each for name in self.job.models for each in self._standardized(name)}
        with_rescaled = named | {name: each.expression for name, each in rescaled.items()}
        derived = [Asked(name, each.substituted(with_rescaled)) for name, each in questions.derived.items()]
        claims = [
            self._claims(claims, named if holds_scales_fixed(self.spec, test) else with_rescaled)
            for test, claims in zip(self.spec.tests or (), questions.tests, strict=True)
        ]
        self.notes += mixed_scales(self.job)
        tested = [[Asked(each.text, each.expression) for each in test] for test in claims]
        below = {each: self._denominators(each) for each in (*derived, *self.effects)}
        # A joint hypothesis is one model's only as a whole.
        together = [
            *tested,
            *([each] for each in (*derived, *self.effects)),
            *([each] for parts in below.values() for each in parts),
        ]
        studies, found = self._quantities(together)
        sections: dict[RowSection, Sequence[Quantity]] = {
            "standardized": list(rescaled.values()),
            "terms": [each for study in studies.values() for each in self._terms(study)],
            "effects": [found[each] for each in self.effects],
            "derived": [found[each] for each in derived],
            "predictions": [
                study.estimands[j] for study in studies.values() for j in study.quantities.predictions
            ],
        }
        hypotheses = [
            _hypothesis([found[each] for each in asked], test)
            for asked, test in zip(tested, claims, strict=True)
        ]
        if smaller := self.job.smaller:
            hypotheses.append(
                Hypothesis(
                    [studies[""].estimands[j] for j in studies[""].quantities.compared], smaller.values
                )
            )
        correction = self.correction or self.spec.bias_correction
        costs = [each.cost for each in self.averages] + [
            part.estimator.cost for part in self.moments.values()
        ]
        return Listing(
            spec=self.spec.model_copy(update={"bias_correction": correction}),
            limits=self.limits,
            resampling=self.job.resampling,
            studies=studies,
            sections=sections,
            effects=self.effects,
            hypotheses=hypotheses,
            denominators={found[each]: [found[part] for part in parts] for each, parts in below.items()},
            families=self._families(sections),
            halves=[part for parts in self.halves.values() for part in parts],
            cost=self.totals.cost + sum(costs),
            notes=self.notes,
        )

    def _quantities(
        self, together: Sequence[Sequence[Asked]]
    ) -> tuple[dict[str, Study], dict[Asked, Quantity]]:
        own: dict[str | None, list[Asked]] = defaultdict(list)
        for asked in together:
            own[self._model_of(asked)] += asked
        found: dict[Asked, Quantity] = {each: self._composite(each) for each in own[None]}
        studies = {}
        for name, model in self.job.models.items():
            smaller, spec = self.job.smaller, model.spec
            compared = smaller.contrasts if smaller else np.empty((0, len(model.design.names)))
            quantities = Quantities.of(name, spec, model.design, model.part.fit, compared, own[name])
            if self.correction:
                correction = self.correction if name in self.dynamic else None
                spec = spec.model_copy(update={"bias_correction": correction})
            studies[name] = Study(
                name, spec, self.limits, model.design, model.part, quantities, model.small_groups
            )
            found |= {
                each: studies[name].estimands[j] for each, j in zip(own[name], quantities.asked, strict=True)
            }
        return studies, found

    def _model_of(self, asked: Sequence[Asked]) -> str | None:
        names = (name for each in asked for name in each.expression.names)
        models = {self.columns[name][0] if name in self.columns else None for name in names}
        model = models.pop()
        return None if models or model in self.dynamic else model

    def _composite(self, asked: Asked) -> Composite:
        for name in asked.expression.names:
            if name not in self.primitives:
                self.primitives[name] = self._coefficient(name)
        composite = Composite.of(asked, self.primitives, self.job.resampling)
        return replace(composite, against=asked.against) if isinstance(asked, AskedEffect) else composite

    def _coefficient(self, name: str) -> Primitive:
        model, column = self.columns[name]
        if model in self.moments:
            return Primitive(name, [self.moments[model].coefficient(column)], of_model=True, bends=True)
        parts = [self.job.models[model].part, *self._halves_with(model, column)]
        parameters = [coefficient(part, column) for part in parts]
        compute = corrected if len(parts) > 1 else np.asarray
        return Primitive(name, parameters, compute, of_model=True, has_influence=self._is_smooth(model))

    def _is_smooth(self, model: str) -> bool:
        return Capability.SMOOTH in estimator_for(self.job.models[model].spec).offers

    def _halves_with(self, model: str, column: int) -> list[ModelPart]:
        """Both, or none if either cannot tell that coefficient, as neither can the other's periods."""
        parts, contrast = (
            self.halves.get(model, []),
            np.eye(1, len(self.job.models[model].design.names), column),
        )
        return parts if all(each.fit.identifies(contrast)[0] for each in parts) else []

    def _terms(self, study: Study) -> Iterator[Quantity]:
        uncorrected = []
        for column in study.quantities.terms:
            term = study.estimands[column]
            by_moments = study.name in self.moments and term.flaw != "aliased"
            if by_moments or (term.flaw is None and self._halves_with(study.name, column)):
                yield self._composite(Asked(term.name, Expression.named(term.name, self.limits)))
            else:
                uncorrected += [term.name] if term.flaw is None and study.name in self.halves else []
                yield term
        if uncorrected:
            message = (
                f"Half of the panel cannot estimate {', '.join(uncorrected):.200}, so they keep any bias."
            )
            self.notes.append(Note(code="not_corrected", message=message))

    def _statistics(self) -> Iterator[tuple[str, Primitive]]:
        job = self.job
        for text, each in job.questions.statistics.items():
            sums = Sums(
                self.totals, job.rows.picked[text], list(map(deparse, each.arguments)), job.rows.frame.weights
            )
            yield text, statistic(each.function, each.kind, sums, each.probability)
        for text, (name, figure) in job.questions.fit_statistics.items():
            model = job.models[name]
            yield text, fit_statistic(figure, self.totals, model.part, model.design.intercept)

    def _effects(self) -> list[AskedEffect]:
        rows: list[AskedEffect] = []
        for number, (name, grid) in enumerate(self.job.grids, 1):
            model = self.job.models[name]
            estimator = estimator_for(model.spec)
            self.averages.append(Averages(model.part, estimator.link, grid, self.totals))
            effects = Effects(
                number,
                name,
                self.averages[-1],
                Capability.LINEAR_PREDICTIONS in estimator.offers,
                self.limits,
            )
            rows += effects.rows()
            self.limits.enforce("max_questions", len(rows), f"The effects have at least {len(rows):,} rows.")
            if effects.primitives and name in self.dynamic:
                raise not_with_correction("An effect that differs from row to row")
            self.primitives |= {
                key: replace(each, has_influence=self._is_smooth(name))
                for key, each in effects.primitives.items()
            }
            self.notes += effects.notes
        return rows

    def _named_effects(self) -> dict[str, Expression]:
        names = {each.name for each in self.spec.effects or ()}
        return {each.name: each.expression for each in self.effects if each.name in names}

    def _claims(self, claims: Sequence[Claim], named: Mapping[str, Expression]) -> list[Claim]:
        """A term's aliased coefficients have nothing to test."""
        texts = Counter(each.text for each in claims)
        kept = [
            each for each in claims if texts[each.text] == 1 or not self._is_aliased(each.expression.names[0])
        ]
        return [replace(each, expression=each.expression.substituted(named)) for each in kept or claims]

    def _is_aliased(self, name: str) -> bool:
        return (
            name in self.columns
            and self.columns[name][1] not in self.job.models[self.columns[name][0]].part.fit.kept
        )

    def _denominators(self, asked: Asked) -> list[Asked]:
        """Those that could change sign."""
        ranges = defaultdict(lambda: UNBOUNDED, {name: each.range for name, each in self.primitives.items()})
        parts = (each for each in asked.expression.denominators() if range_of(each.tree, ranges)[0] < 0)
        return [Asked(each.text.replace("`", "") if self.primitives else each.text, each) for each in parts]

    def _standardized(self, name: str) -> list[Composite]:
        model = self.job.models[name]
        linear = Capability.ADDITIVE_ERRORS in estimator_for(model.spec).offers
        if not (linear and is_standardized(model.design)):
            return []
        if not isinstance(self.job.resampling.scheme, Weights):
            message = (
                f"The {self.spec.scheme} scheme holds the predictors fixed, so the SDs in scale() "
                "count as known. For standardized coefficients, use scheme: pairs, or for a series block."
            )
            self.notes.append(Note(code="fixed_scale", message=message))
            return []
        if reason := why_not_standardized(model.design):
            message = (
                f"The SDs in scale() count as known, since {reason:.200}. For standardized coefficients, "
                "write a model with an intercept and all its main effects, each in a plain scale()."
            )
            self.notes.append(Note(code="fixed_scale", message=message))
            return []
        asked, primitives = standardized(name, model.design, model.part, self.totals, self.limits)
        self.primitives |= primitives
        bounds = (-1.0, 1.0) if is_a_correlation(model.design) else UNBOUNDED
        return [replace(self._composite(each), bounds=bounds) for each in asked]

    def _event_studies(self, terms: Sequence[Quantity]) -> list[Sequence[Quantity]]:
        """Each call of i() is a family, unless the spec names others."""
        rows = {each.name: each for each in terms}
        return [
            [rows[qualified(name, model.design.names[j])] for j in term.columns]
            for name, model in self.job.models.items()
            for term in model.design.terms
            if term.label in model.design.indicators and len(term.columns) > 1
        ]

    def _families(self, sections: Mapping[RowSection, Sequence[Quantity]]) -> list[Sequence[Quantity]]:
        wanted = self.spec.simultaneous
        if wanted is None:
            return self._event_studies(sections["terms"])
        if not wanted:
            return []
        by_effect = [
            [
                row
                for row, each in zip(sections["effects"], self.effects, strict=True)
                if each.number == number
            ]
            for number in range(1, len(self.job.grids) + 1)
        ]
        if wanted is True:
            slopes = [each for each in sections["terms"] if not each.name.endswith("(Intercept)")]
            families = [
                slopes,
                sections["standardized"],
                sections["derived"],
                sections["predictions"],
                *by_effect,
            ]
            if not any(families):
                raise SpecError("simultaneous has no family: the job has only an intercept.", hint="Drop it.")
            return [each for each in families if each]
        rows = {
            each.name: each
            for name in ("predictions", "effects", "derived", "terms")
            for each in sections[name]
        }
        names = [name for text in wanted for name in self.job.questions.members(text, rows)]
        for name in (name for name in names if name not in rows):
            raise SpecError(
                f"simultaneous names {name}, which has no row.", hint="Give it a name in derived."
            )
        return [[rows[name] for name in dict.fromkeys(names)]]


def _hypothesis(quantities: Sequence[Quantity], claims: Sequence[Claim]) -> Hypothesis:
    values = [
        claim.value if claim.stated or quantity.against is None else quantity.against
        for quantity, claim in zip(quantities, claims, strict=True)
    ]
    return Hypothesis(quantities, np.array(values))


def _halves(model: FittedModel) -> list[ModelPart]:
    whole = model.part
    return [
        ModelPart(fit, whole.resampling, rows if whole.rows is None else whole.rows[rows])
        for fit, rows in halves(model.design, whole.fit)
    ]
