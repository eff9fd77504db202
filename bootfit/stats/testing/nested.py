"""A smaller model as a linear hypothesis about a larger one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.errors import FitError
from bootfit.formula import Design
from bootfit.stats.models.fit import Fit

_OUTSIDE = 1e-7


@dataclass(frozen=True)
class Nested:
    design: Design
    fit: Fit
    contrasts: Floats
    values: Floats
    """The smaller model is the larger with contrasts · β = values."""

    @classmethod
    def within(cls, larger: Fit, design: Design, fit: Fit) -> Self:
        places = np.column_stack([_place(larger, fit.sample.x[:, j], design.names[j]) for j in fit.kept])
        if len(fit.kept) >= len(larger.kept):
            cause = (
                "The formula in compare fits exactly what the larger one does, so there is nothing to test."
            )
            raise FitError(cause, hint="Leave a term out of it.")
        offsets = [
            np.zeros(len(design.rows)) if model.sample.offset is None else model.sample.offset
            for model in (fit, larger)
        ]
        moved = larger.transform @ _place(larger, offsets[0] - offsets[1], "an offset that differs")
        contrasts = np.zeros((len(larger.kept) - len(fit.kept), len(larger.coefficients)))
        terms = slice(larger.rank - len(larger.kept), None)  # past the directions of any absorbed dummies
        dropped = np.linalg.qr(places[terms], mode="complete")[0][:, len(fit.kept) :]
        contrasts[:, larger.kept] = np.linalg.solve(larger.transform[larger.kept, terms].T, dropped).T
        return cls(design, fit, contrasts, contrasts @ moved)


def _place(larger: Fit, column: Floats, name: str) -> Floats:
    """The column in the coordinates of the larger fit's Q."""
    column = column * larger.root_weights
    if larger.levels:
        column = larger.levels.within(column)
    place = column @ larger.q
    if np.linalg.norm(column - larger.q @ place) > _OUTSIDE * np.linalg.norm(column):
        cause = f"The formulas are not nested: compare has {name}, which the larger formula cannot express."
        raise FitError(
            cause, hint="Make compare the same formula with some terms left out, and keep any offset."
        )
    return place
