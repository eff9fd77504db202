"""How strong the instruments are, and whether they agree."""

from collections.abc import Iterator, Sequence

import numpy as np

from bootfit.contract.results import FirstStageRow, Note
from bootfit.stats.resampling.variance import hotelling
from bootfit.stats.study import Study
from bootfit.stats.variance.reduced_form import first_stage_statistics, instrumented_columns

WEAK, _DISAGREE = 10, 0.01


def first_stage(study: Study) -> list[FirstStageRow] | None:
    if not study.fit.first_stage:
        return None
    rows = zip(instrumented_columns(study.fit), first_stage_statistics(study.fit), strict=True)
    return [
        FirstStageRow(term=study.qualified(study.design.names[j]), statistic=statistic)
        for j, statistic in rows
    ]


def instrument_notes(study: Study, rows: Sequence[FirstStageRow] | None) -> Iterator[Note]:
    if not rows:
        return
    form = study.reduced_form
    if study.spec.bias_correction == "leave_one_out" and not study.sampling.clustered:
        message = (
            "The leave-one-out instrument links rows that are resampled apart, so with weak instruments the "
            "interval is a little narrow. If the instruments are groups, set cluster to those."
        )
        yield Note(code="linked_rows", message=message)
    if weak := [row for row in rows if row.statistic is not None and row.statistic < WEAK]:
        found = ", ".join(f"{stage.term} (F = {stage.statistic:.3g})" for stage in weak)
        holds = " The recommended interval of an instrumented coefficient still holds." * bool(form)
        message = f"The instruments are weak for {found:.200}, so the estimates and SDs may mislead."
        yield Note(code="weak_instruments", message=message + holds)
    if not form:
        message = (
            "The instruments are too many, or rest on too few rows or clusters, for an interval that holds "
            "if they are weak. Many weak ones pull the estimate towards least squares: keep the strongest."
        )
        yield Note(code="many_instruments", message=message)
    elif form.spare:
        # Hansen's J: the least that the instruments explain of the residuals, on their own covariance.
        whitened = np.linalg.solve(np.linalg.cholesky(form.covariances[0, 0]), form.coefficients)
        statistic = np.linalg.qr(np.roll(whitened, -1, axis=1)).R[-1, -1] ** 2
        if (p_value := float(hotelling(statistic, form.spare, form.df))) < _DISAGREE:
            message = (
                f"The instruments disagree (Hansen's J, p = {max(p_value, 1e-16):.2g}). Some may be invalid, "
                "or each may move rows with other effects. Fit each alone in models to see."
            )
            yield Note(code="instruments_disagree", message=message)
