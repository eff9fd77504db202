"""A result as titled tables and sentences, which the terminal, a notebook and the pages all show."""

from collections.abc import Iterator

from bootfit.contract.results import (
    Result,
)
from bootfit.contract.spec import Spec
from bootfit.presentation import answer, estimates, sections
from bootfit.presentation.answer import RATIOS, by_time_since, model_of
from bootfit.presentation.digits import MISSING
from bootfit.presentation.prose import headline, messages, not_shown, notes, other_notes, remarks, seed, title
from bootfit.presentation.sections import described
from bootfit.presentation.wording import (
    PLOT_TITLES,
    TARGETS,
    Sheet,
    absorbed,
    absorbed_as,
    adds_mean_residuals,
    cell,
    inert,
    new_row,
    number,
    p_value,
    plain,
    plot_title,
    predicted,
    predicted_scale,
    ratio_name,
    reading,
    replication,
    share,
    source,
    span,
    stated_p,
    with_level,
)

__all__ = [
    "MISSING",
    "PLOT_TITLES",
    "RATIOS",
    "TARGETS",
    "Sheet",
    "absorbed",
    "absorbed_as",
    "adds_mean_residuals",
    "by_time_since",
    "cell",
    "described",
    "details",
    "headline",
    "inert",
    "messages",
    "model_of",
    "new_row",
    "not_shown",
    "notes",
    "number",
    "other_notes",
    "p_value",
    "plain",
    "plot_title",
    "predicted",
    "predicted_scale",
    "ratio_name",
    "reading",
    "remarks",
    "replication",
    "seed",
    "share",
    "sheets",
    "source",
    "span",
    "stated_p",
    "title",
    "with_level",
]


def sheets(result: Result, spec: Spec) -> Iterator[Sheet]:
    """What the job was asked for."""
    rows, interval = answer.asked(result, spec), f"{share(spec.level)} interval"
    # Coefficients come unasked, so they follow any test or score.
    are_unasked = not result.shown and all(row.section in ("terms", "components") for row in rows)
    if result.selection:
        yield from sections.of_selection(result.selection, spec)
    if result.validation:
        yield sections.of_validation(result.validation, spec.holdout, interval)
    if not are_unasked:
        yield from estimates.sheets(rows, result, spec)
    yield from sections.of_earlier_periods(result)
    if result.tests:
        yield sections.of_tests(result.tests)
    if result.comparison:
        yield from sections.of_comparison(
            result.comparison, interval, result.vocabulary.comparison, spec.compare
        )
    if are_unasked:
        yield from estimates.sheets(rows, result, spec)
    yield from sections.of_first_stages(result)
    if result.balance:
        yield from sections.of_balance(result.balance)
    if result.models and spec.models:
        yield sections.of_models(result.models, spec)


def details(result: Result, spec: Spec) -> Iterator[Sheet]:
    """Everything that is one step away, beginning with the rows that `sheets` leaves out."""
    others = answer.others(result, spec)
    yield from estimates.sheets(others, result.model_copy(update={"shown": None}), spec)
    yield from estimates.in_full([*answer.asked(result, spec), *others], result, spec)
    if result.models and not spec.models:
        yield sections.of_models(result.models, spec)
    yield from sections.of_intervals(result)
    yield from sections.of_diagnostics(result, "")
    for name, model in (result.models or {}).items():
        yield from sections.of_diagnostics(model, f" in {name}")
