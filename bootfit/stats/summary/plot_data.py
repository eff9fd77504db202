"""From a study to the bounded data behind its plots."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
from scipy.special import ndtri

from bootfit.arrays import Floats, Ints
from bootfit.contract.sketch import FitSketch, Histogram, LevelSet, Line, Lines, Variable
from bootfit.errors import BootfitError
from bootfit.formula import Design, Value
from bootfit.formula.deparse import deparse
from bootfit.formula.factors import label_of
from bootfit.formula.levels import term_levels
from bootfit.stats.capabilities import Capability
from bootfit.stats.corrections import over_leverage
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.study import Study

BAND_REPLICATES = 1000
_BINS = 40
_PARTIALS, _PREDICTORS = 40, 8
_POINTS, _FEWEST_ROWS, _MOST_ROWS, _EXTREMES = 24_000, 600, 2000, 10
_MOST_LEVELS, _MOST_GROUPINGS, _MOST_AXES, _GRID = 8, 3, 4, 30
_MOST_LEVEL_SETS, _MOST_ON_AN_AXIS = 6, 60
_GOLDEN = (np.sqrt(5) - 1) / 2


def histogram(draws: Draws) -> Histogram | None:
    """Of the middle 99.8%, so that a few wild replicates do not squash the rest."""
    finite = draws.ordered[np.isfinite(draws.ordered)]
    if not len(finite) or finite[0] == finite[-1]:
        return None
    low, high = finite[len(finite) // 1000], finite[-1 - len(finite) // 1000]
    bins = min(_BINS, 2 + int(np.sqrt(len(finite))))
    counts = np.diff(np.searchsorted(finite, np.linspace(low, np.nextafter(high, np.inf), bins + 1)))
    return Histogram(low=low, high=high, counts=counts.tolist())


def sketch(study: Study, replicates: Floats) -> FitSketch:
    if study.excerpt:
        return sketch(study.excerpt, replicates).model_copy(update={"of_excerpt": True})
    design, fit = study.design, study.fit
    if study.estimator.outcomes or study.offers(Capability.CONDITIONAL):
        return FitSketch(levels=list(islice(_level_sets(design), _MOST_LEVEL_SETS)))
    plain = {term.columns[0] for term in design.terms if len(term.columns) == 1}
    columns = sorted(sorted(fit.kept[int(design.intercept) :], key=lambda j: j not in plain)[:_PARTIALS])
    rows, fitted = (
        _sample(study, int(np.clip(_POINTS // (len(columns) + 1), _FEWEST_ROWS, _MOST_ROWS))),
        fit.fitted,
    )
    loadings = fit.transform[columns]
    partials = (loadings / np.square(loadings).sum(axis=1, keepdims=True)) @ fit.q[rows].T
    inputs = design.inputs(rows)
    has_lines = not design.absorbed and study.spec.bias_correction in (None, "none")
    lines = list(_all_lines(study, rows, inputs, replicates)) if has_lines else []
    shown = dict.fromkeys([*list(inputs)[:_PREDICTORS], *(line.x for line in lines)])
    return FitSketch(
        rows=design.rows[rows].astype(np.int32) + 1,
        response=Variable(name=_response_label(design), values=design.response[rows]),
        fitted=fitted[rows],
        residuals=fit.residuals[rows].astype(np.float32),
        weighted=design.weights is not None,
        quantiles=_normal_quantiles(over_leverage(fit.residuals, fit.leverage, 0.5) / fit.sigma),
        bins=_binned(fitted, design.response, fit.quantile),
        predictors=[_variable(name, inputs[name]) for name in shown],
        partials={int(j): partial.astype(np.float32) for j, partial in zip(columns, partials, strict=True)},
        lines=lines,
        levels=list(islice(_level_sets(design), _MOST_LEVEL_SETS)),
    )


def _level_sets(design: Design) -> Iterator[LevelSet]:
    for level in term_levels(design):
        if level.of_indicators or 2 < len(level.columns) <= _MOST_ON_AN_AXIS:
            yield LevelSet(title=level.title, factor=level.factor, columns=list(level.columns.items()))


def across_quantiles(studies: Iterable[Study]) -> list[dict[str, float]]:
    families: dict[tuple[str | None, ...], dict[str, float]] = {}
    for study in studies:
        if quantile := study.fit.quantile:
            spec = study.spec
            families.setdefault((spec.formula, spec.subset, spec.weights), {})[study.name] = quantile
    return [family for family in families.values() if len(set(family.values())) > 1]


def _response_label(design: Design) -> str:
    if design.trials is None:
        return design.response_name
    return f"share of {deparse(design.model.formula.variables[design.response_name].children[0])}"


def _sample(study: Study, size: int) -> Ints:
    """Rows spread evenly but with no period, and the most extreme, which a sample would miss."""
    fit, count = study.fit, len(study.design.rows)
    if count <= size:
        return np.arange(count)
    extremes = (
        np.argpartition(-sizes, _EXTREMES)[:_EXTREMES] for sizes in (np.abs(fit.residuals), fit.leverage)
    )
    return np.unique(np.concatenate([(np.arange(size) * _GOLDEN % 1 * count).astype(int), *extremes]))


def _variable(name: str, value: Value) -> Variable:
    if value.coded:
        value = value.without_unused_levels()
    levels = ("FALSE", "TRUE") if value.kind == "boolean" else value.levels
    return Variable(name=name, values=value.data, levels=list(levels), is_date=value.kind == "date")


def _normal_quantiles(residuals: Floats) -> Floats:
    ranks = np.unique(np.geomspace(1, (len(residuals) + 1) / 2, 120).round().astype(int)) - 1
    ranks = np.unique([ranks, len(residuals) - 1 - ranks])
    return np.array([ndtri((ranks + 0.5) / len(residuals)), np.sort(residuals)[ranks]], np.float32)


def _binned(fitted: Floats, response: Floats, quantile: float | None) -> Floats:
    """Each bin's mean fitted value, and that plus its residuals' mean or quantile."""
    count = int(np.clip(len(fitted) // 30, 1, 20))
    cuts = np.quantile(fitted[:: 1 + len(fitted) // 50_000], np.arange(1, count) / count)
    places = np.searchsorted(cuts, fitted)
    sizes = np.bincount(places)
    bins = np.array(
        [np.bincount(places, value)[sizes > 0] / sizes[sizes > 0] for value in (fitted, response)]
    )
    if quantile:
        residuals = response - fitted
        bins[1] = bins[0] + [
            np.quantile(residuals[places == value], quantile) for value in np.flatnonzero(sizes)
        ]
    return bins


def _all_lines(study: Study, rows: Ints, inputs: dict[str, Value], replicates: Floats) -> Iterator[Lines]:
    """For the first few predictors and factors, with those that interact first."""
    design = study.design
    crossed = {label for term in design.terms if len(term.variables) > 1 for label in term.variables}
    labels = sorted(design.variables, key=lambda label: label not in crossed)
    factors = [label for label in labels if design.variables[label].coded]
    in_factors = {name for label in factors for name in design.encoder.inputs_behind(label)}
    axes = dict.fromkeys(name for label in labels for name in design.encoder.inputs_behind(label))
    groupings: list[str | None] = [
        label for label in factors if len(design.variables[label].levels) <= _MOST_LEVELS
    ]
    for x in islice(
        (name for name in axes if name not in in_factors and inputs[name].kind in ("number", "date")),
        _MOST_AXES,
    ):
        for by in groupings[:_MOST_GROUPINGS] or [None]:
            with suppress(BootfitError):  # a term may be undefined between the values that x takes
                yield _lines(study, rows, inputs, replicates, x, by)


def _lines(
    study: Study, rows: Ints, inputs: dict[str, Value], replicates: Floats, x: str, by: str | None
) -> Lines:
    design = study.design
    groups = _variable(by, design.variables[by].take(rows)) if by else None
    codes = np.zeros(len(rows), int) if groups is None else groups.values
    members = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    own = design.encoder.inputs_behind(by) if by else []
    typical = {name: _typical_row(value) for name, value in inputs.items() if name != x and name not in own}
    firsts = np.repeat([member[0] for member in members], _GRID)
    given = {
        name: value.take(np.full(len(firsts), typical[name]) if name in typical else firsts)
        for name, value in inputs.items()
    }
    along = np.concatenate(
        [
            np.linspace(np.nanmin(inputs[x].data[member]), np.nanmax(inputs[x].data[member]), _GRID)
            for member in members
        ]
    )
    new = design.encode_values(given | {x: Value(inputs[x].kind, along)}, len(along))
    curves = np.vstack([along, _band(study, new.matrix, replicates, 0 if new.offset is None else new.offset)])
    lines = [Line(level=code, curve=curve) for code, curve in enumerate(np.hsplit(curves, len(members)))]
    adjusted, link = None, study.estimator.link
    if (
        new.offset is not None
        and design.offset is not None
        and not (np.ptp(new.offset) or study.offers(Capability.BINARY))
    ):
        adjusted = link.mean(link.predictor(design.response[rows]) - design.offset[rows] + new.offset[0])
    return Lines(
        x=x,
        by=groups,
        adjusted=adjusted,
        held={name: _label(inputs[name], row) for name, row in typical.items()},
        lines=lines,
    )


def _band(study: Study, matrix: Floats, replicates: Floats, offset: Floats | float) -> Floats:
    """The fitted values, and their pointwise percentile band from the replicates that identify them."""
    fit, level = study.fit, study.spec.level
    needed = fit.kept[matrix[:, fit.kept].any(axis=0)]
    usable = replicates[:, needed][np.isfinite(replicates[:, needed]).all(axis=1)]
    band = np.full((2, len(matrix)), np.nan)
    if len(usable) > 1 and not any(map(study.coefficients.rests_on_one, needed)):
        band = np.quantile(matrix[:, needed] @ usable.T, [(1 - level) / 2, (1 + level) / 2], axis=1)
    curves = np.where(fit.identifies(matrix), np.vstack([matrix @ fit.coefficients, band]) + offset, np.nan)
    return np.asarray(study.estimator.link.mean(curves))


def _typical_row(value: Value) -> int:
    """A row with the commonest level, or the median."""
    if value.coded:
        return int((value.data == np.bincount(value.data + 1).argmax() - 1).argmax())
    return int(np.argsort(value.data)[np.isfinite(value.data).sum() // 2])


def _label(value: Value, row: int) -> str:
    if value.gaps()[row]:
        return "NA"
    return value.levels[int(value.data[row])] if value.coded else label_of(value.data[row], value)
