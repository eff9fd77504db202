"""Rows of estimates as tables: plain, as ratios, with their families, or with models side by side."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from bootfit.contract.results import (
    Bounds,
    EffectRow,
    Prediction,
    Ratio,
    Result,
    Term,
)
from bootfit.contract.spec import Spec
from bootfit.presentation import digits
from bootfit.presentation.answer import Row
from bootfit.presentation.digits import MISSING
from bootfit.presentation.wording import (
    Sheet,
    listed,
    number,
    p_value,
    predicted,
    predicted_scale,
    share,
    with_level,
)

_TITLES = {
    "adoption": "effects on the treated",
    "effects": "average effects",
    "derived": "derived quantities",
    "predictions": "predictions",
    "standardized": "standardized coefficients",
    "terms": "coefficients",
    "components": "variance components",
}
_SCALES = {
    "difference": "differences",
    "ratio": "ratios",
    "lift": "lifts",
    "odds_ratio": "odds ratios",
    "mean": "means",
    "rmst": "differences in restricted mean survival time",
}
_MOST_MODELS_ACROSS, _LARGEST_EXPONENT = 6, 700


def sheets(rows: Sequence[Row], result: Result, spec: Spec) -> Iterator[Sheet]:
    for group in _groups(rows, result):
        title = _title(group, result)
        shared, group = _without_shared_contrast(_with_new_rows(group, result, spec))
        if _are_side_by_side(group):
            yield _side_by_side(title + shared, group, spec)
        else:
            yield _listing(title + shared + _families(group, result), group, result, spec)


def in_full(rows: Sequence[Row], result: Result, spec: Spec) -> Iterator[Sheet]:
    """The SD, percentile interval and p-value of the rows whose own table leaves one out."""
    abridged = [
        row.term
        for group in _groups(rows, result)
        if _are_side_by_side(group) or any(row.ratio or row.family is not None for row in group)
        for row in group
    ]
    if abridged:
        cells = [{"term": term.term, **_cells(term, spec)} for term in abridged]
        scale = ", with coefficients in place of ratios" if any(row.ratio for row in rows) else ""
        yield _sheet(f"Estimates in full{scale}", cells)


def _groups(rows: Sequence[Row], result: Result) -> list[list[Row]]:
    """The rows of each table. Those that `show` picks keep their order."""
    if result.shown:
        runs = groupby(rows, lambda row: (row.ratio_name, row.model is None))
        return [list(run) for _, run in runs]
    of_effects = {row.family for row in rows if row.section == "effects"} - {None, 0}
    groups: dict[tuple[str, str | None], list[Row]] = {}
    for row in rows:
        section = "effects" if row.section == "derived" and row.family in of_effects else row.section
        groups.setdefault((section, row.ratio_name), []).append(row)
    return sorted(groups.values(), key=lambda group: _place(group[0], rows))


def _place(first: Row, rows: Sequence[Row]) -> tuple[int, bool]:
    """Ratios come before the intercepts and thresholds that have none."""
    return [row.section for row in rows].index(first.section), first.ratio is None


def _title(group: Sequence[Row], result: Result) -> str:
    sections = list(dict.fromkeys(row.section for row in group))
    title = listed([_TITLES[section] for section in sections])
    if ratio := group[0].ratio_name:
        title = ratio.replace("ratio", "ratios")
    elif sections == ["adoption"] and result.staggering and len(result.staggering) == 1:
        (of,) = result.staggering.values()
        title = f"staggered adoption: the effect of {of.treatment} on the treated"
        title += f", {of.unit} by {of.time}, with {of.cohorts:,} starting times"
    elif len(scales := {_scale(row, result) for row in group}) == 1:
        title += scales.pop()
    return title[0].upper() + title[1:]


def _scale(row: Row, result: Result) -> str:
    if not isinstance(effect := row.term, EffectRow):
        return ""
    scale = "slopes" if effect.contrast == "slope" else _SCALES[effect.scale]
    mean = (result.models or {}).get(row.model or "", result).vocabulary.mean
    mean = "survival" if effect.time is not None else "probability" if effect.level is not None else mean
    is_clear = scale == "differences" and mean and (row.model or not result.models)
    return f", as {scale} in {mean}" if is_clear else f", as {scale}"


def _families(group: Sequence[Row], result: Result) -> str:
    """What a title adds, to say how far the rows that hold together reach."""
    sizes = Counter(term.simultaneous.family or 0 for term in result.quantities() if term.simultaneous)
    here = Counter(row.family for row in group if row.family is not None)
    if 0 in here:
        # An older result does not say where its families end.
        return " (together: within each family)"
    parts = []
    for family, count in here.items():
        part = f"{count:,} of {sizes[family]:,}" if count < sizes[family] else f"{count:,}"
        is_numbered = len(here) > 1 or (count < sizes[family] and len(sizes) > 1)
        parts.append(f"{part} in family {family}" if is_numbered else f"{part} in one family")
    return f" (together: {listed(parts)})" if parts else ""


def _with_new_rows(group: Sequence[Row], result: Result, spec: Spec) -> list[Row]:
    """A prediction is known by its new row's values, unless `show` labels it."""
    values = {term.term: with_level(row, term) for term, row in predicted(result, spec)}
    return [
        replace(row, label=values[row.term.term])
        if row.section == "predictions" and row.name == row.term.term
        else row
        for row in group
    ]


def _without_shared_contrast(group: list[Row]) -> tuple[str, list[Row]]:
    """A contrast that starts every label is said once, in the title."""
    if len(group) > 1 and isinstance(first := group[0].term, EffectRow):
        start = f"{first.of}: {first.contrast}, "
        if all(row.label.startswith(start) for row in group):
            rows = [replace(row, label=row.label.removeprefix(start)) for row in group]
            return f" of {first.of}, {first.contrast}", rows
    return "", group


def _are_side_by_side(group: Sequence[Row]) -> bool:
    """Whether several models share a row, and each has one place in the grid."""
    places = {(row.model, row.label) for row in group}
    is_grid = len({row.label for row in group}) < len(places) == len(group)
    return is_grid and all(row.model and row.family is None and row.section != "predictions" for row in group)


def _side_by_side(title: str, group: Sequence[Row], spec: Spec) -> Sheet:
    cells = {(row.label, row.model or ""): _estimate_and_interval(row) for row in group}
    present = {row.model for row in group}
    down = list(dict.fromkeys(row.label for row in group))
    across, corner = [name for name in spec.by_model() if name in present], "term"
    if len(across) > max(_MOST_MODELS_ACROSS, len(down)):
        cells = {(model, label): cell for (label, model), cell in cells.items()}
        down, across, corner = across, down, "model"
    rows = []
    for name in down:
        estimates, spans = zip(*(cells.get((name, column), ("", "")) for column in across), strict=True)
        rows += [(name, *estimates), ("", *spans)]
    return Sheet(f"{title}, with {share(spec.level)} intervals", (corner, *across), rows)


def _estimate_and_interval(row: Row) -> tuple[str, str]:
    if ratio := row.ratio:
        own = digits.of_ratio(ratio)
        return own.number(ratio.estimate), own.span(ratio)
    own = digits.of(row.term)
    return own.number(row.term.estimate), own.span(row.term.intervals[row.term.recommended])


def _listing(title: str, group: Sequence[Row], result: Result, spec: Spec) -> Sheet:
    families = {row.family for row in group} - {None}
    are_predictions = all(row.section == "predictions" for row in group)
    scales = (predicted_scale(row.term, result) for row in group if isinstance(row.term, Prediction))
    first = "new row" if are_predictions else "term"
    estimate = " or ".join(dict.fromkeys(scales)) if are_predictions else group[0].ratio_name or "estimate"
    rows = []
    for row in group:
        cells = _ratio_cells(row.term, row.ratio, spec) if row.ratio else _cells(row.term, spec)
        cells = {first: row.name, estimate: cells.pop("estimate"), **cells}
        if families:
            for heading in ("percentile", "SD", "coefficient"):
                cells.pop(heading, None)
            cells |= _together(row)
        if len(families) > 1:
            cells["family"] = str(row.family or "")
        rows.append(cells)
    return _sheet(title, rows)


def _cells(term: Term, spec: Spec) -> dict[str, str]:
    own = digits.of(term)
    return {
        "estimate": own.number(term.estimate),
        f"{share(spec.level)} interval": own.span(term.intervals[term.recommended]),
        "percentile": own.span(term.intervals["percentile"]),
        "SD": _sd(term),
        "p": "" if isinstance(term, Prediction) else _p_against(term),
        "new observation": _new_observation(term),
    }


def _sd(term: Term) -> str:
    shown = digits.of(term).number(term.sd)
    return number(term.sd, 2) if term.sd and not shown.strip("0.") else shown


def _new_observation(term: Term) -> str:
    if not isinstance(term, Prediction):
        return ""
    return digits.supported(term.estimate, term.prediction_interval).span(term.prediction_interval)


def _ratio_cells(term: Term, ratio: Ratio, spec: Spec) -> dict[str, str]:
    own = digits.of_ratio(ratio)
    return {
        "estimate": own.number(ratio.estimate),
        f"{share(spec.level)} interval": own.span(ratio),
        "percentile": own.span(_exponential(term.intervals["percentile"])),
        "coefficient": digits.of(term).number(term.estimate),
        "p": _p_against(term),
    }


def _together(row: Row) -> dict[str, str]:
    if not (together := row.term.simultaneous):
        return {"together": "", "adjusted p": ""}
    if row.ratio:
        ends = digits.of_ratio(row.ratio).span(_exponential(together))
    else:
        ends = digits.of(row.term).span(together)
    adjusted = p_value(together.p_value, row.term.p_value_is_bound)
    return {"together": ends, "adjusted p": "" if row.section == "predictions" else adjusted}


def _exponential(bounds: Bounds) -> Bounds:
    lower, upper = (
        None if end is None or end > _LARGEST_EXPONENT else math.exp(end)
        for end in (bounds.lower, bounds.upper)
    )
    return Bounds(lower=lower, upper=upper)


def _sheet(title: str, rows: Sequence[Mapping[str, str]]) -> Sheet:
    """A column after the interval is left out if no row has a value for it."""
    headings = [
        heading
        for at, heading in enumerate(rows[0])
        if at < 3 or any(row[heading] not in ("", MISSING) for row in rows)
    ]
    return Sheet(title, headings, [[row[heading] for heading in headings] for row in rows])


def _p_against(term: Term) -> str:
    shown = p_value(term.p_value, term.p_value_is_bound)
    return f"{shown} (against {term.against:g})" if term.against and term.p_value is not None else shown
