"""Which rows of a result are in the same unit, so that a plot can put them on one axis."""

from collections.abc import Iterator

import numpy as np

from bootfit.formula import Value
from bootfit.formula.effects import group_suffix
from bootfit.stats.listing import Listing
from bootfit.stats.study import Study


def units(listing: Listing) -> list[str | None]:
    """In the order of the sketch's histograms. None where it is unknown."""
    terms = [unit for study in listing.studies.values() for unit in _of_terms(study)]
    effects = []
    for effect in listing.effects:
        asked = (listing.spec.effects or [])[effect.number - 1]
        response = listing.studies[asked.model or next(iter(listing.studies))].design.response_name
        effects.append(repr((response, asked.scale, effect.labels["contrast"] == "slope" and asked.of)))
    standardized = [
        None if "(Intercept)" in quantity.name else "SD" for quantity in listing.sections["standardized"]
    ]
    derived = [
        row.name.removesuffix(group_suffix(listing.groups[row])) if row in listing.groups else None
        for row in listing.sections["derived"]
    ]
    adoption = [row.inputs[0].kind for row in listing.sections["adoption"]]
    return [
        *terms,
        *derived,
        *effects,
        *standardized,
        *adoption,
        *[None] * len(listing.sections["components"]),
    ]


def _of_terms(study: Study) -> Iterator[str | None]:
    """The response's, on the link's scale, over those of the term's variables that have one."""
    design = study.design
    scale = (design.response_name, study.estimator.vocabulary.linear_predictor)
    yield from [repr((scale, "level"))] * design.intercept
    for term in design.terms:
        per = sorted(label for label in term.variables if not _is_an_indicator(design.variables[label]))
        yield from [repr((scale, per))] * len(term.columns)
    yield from [repr((scale, "level"))] * len(design.levels[1:])


def _is_an_indicator(variable: Value) -> bool:
    return variable.coded or all(np.isin(part, (0, 1)).all() for part in (variable.data[:100], variable.data))
