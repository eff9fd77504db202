"""How a job's rows are resampled, once its fits have settled what the spec left open."""

from collections.abc import Collection, Mapping

import numpy as np

from bootfit.contract.spec import Spec
from bootfit.formula.shared_rows import SharedRows
from bootfit.settings import Limits
from bootfit.stats.job.models import FittedModels
from bootfit.stats.job.repeats import find_repeats, may_repeat
from bootfit.stats.job.schemes import may_leave_pairs, scheme_for
from bootfit.stats.job.surveys import finite_resampling, supplied_resampling
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.fitting import fit_frame
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.models.small_groups import MANY_LEVELS, SmallGroups
from bootfit.stats.resampling.block import block_length
from bootfit.stats.resampling.multinomial import Multinomial
from bootfit.tables import Table

_SHORTEST = 8


def choose_resampling(
    fitted: FittedModels, whole: Mapping[str, SmallGroups | None], needs_copies: bool, limits: Limits
) -> tuple[Spec, SharedResampling]:
    """Also gives the spec with its scheme. The `whole` models have every row, and each its small groups."""
    spec, reading, table, frame = fitted.spec, fitted.reading, fitted.table, fitted.rows.frame
    name = min(whole, key=lambda name: not whole[name], default=None)
    lead, groups = (fit_frame(spec, frame), None) if name is None else (fitted.fits[name], whole[name])
    has_levels = any(model.may_have_levels(MANY_LEVELS) for model in reading.models.values())
    groups_matter = spec.scheme or (has_levels and may_leave_pairs(spec))
    needs_rows = reading.resamples_rows or bool(spec.effects)
    scheme = scheme_for(spec, groups if groups_matter else None, needs_rows, needs_copies)
    is_open = scheme == "pairs" and not spec.scheme and may_repeat(spec, reading, table.profile)
    if scheme == "multinomial" or frame.copies is not None or is_open:
        repeats = find_repeats(reading, table, frame, fitted.designs, asked=bool(spec.scheme))
        if repeats:
            merged = SharedResampling(
                lead, lead, Multinomial(lead, repeats, frame.copies), copies=frame.copies
            )
            return spec.model_copy(update={"scheme": "multinomial"}), merged
    spec = spec.model_copy(update={"scheme": scheme})
    if spec.replicate_weights:
        return spec, supplied_resampling(spec, lead, frame, table, limits)
    if spec.population:
        return spec, finite_resampling(spec, lead, frame, table)
    with_length = _with_block_length(spec, fitted.fits.values(), fitted.rows, table)
    return spec, SharedResampling.of(with_length, lead, groups)


def _with_block_length(spec: Spec, fits: Collection[Fit], rows: SharedRows, table: Table) -> Spec:
    """Several series share the longest block that any of them suggests. A function may read any column."""
    if spec.block_length or not spec.block_type:
        return spec
    series = [fit.residuals for fit in fits]
    series += [
        column[picked_rows.rows]
        for picked_rows in rows.picked.values()
        for column in picked_rows.columns
        if picked_rows.rows.sum() > _SHORTEST
    ]
    for name, column in table.columns.items() if spec.functions else ():
        values = column.values[rows.frame.rows]
        if name != spec.order_by and column.profile.type in ("number", "boolean"):
            series += [values[np.isfinite(values)]] if np.isfinite(values).sum() > _SHORTEST else []
    longest = max((block_length(column, spec.block_type) for column in series), default=1)
    return spec.model_copy(update={"block_length": float(round(longest))})
