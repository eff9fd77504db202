"""Whether the absorbed factors after the largest are dummies, or are solved for by iteration."""

from bootfit.contract.spec import Spec
from bootfit.errors import SpecError
from bootfit.formula import Design, largest_first

MOST_COLUMNS, MOST_CELLS = 1_000, 250_000_000
"""Dummies give exact leverages, so they are used while the design stays within these."""


def iterates(spec: Spec, design: Design) -> bool:
    """Refuse dummies that would pass a limit, and what iteration cannot give."""
    dummies = sum(int(codes.max()) for codes in largest_first(design.absorbed)[1:])
    if not dummies:
        return False
    columns = len(design.names) + dummies
    cells, limits = len(design.rows) * columns, design.encoder.limits
    if columns > MOST_COLUMNS or cells > MOST_CELLS:
        _refuse_determinants(spec)
        return True
    cause = f"All but the largest absorbed factor enter as dummies, which makes {columns:,} columns"
    limits.enforce("max_terms", columns, f"{cause}.")
    limits.enforce("max_design_cells", cells, f"{cause} and {cells:,} cells.")
    return False


def _refuse_determinants(spec: Spec) -> None:
    if "saddlepoint" in (*(spec.intervals or ()), *(test.method for test in spec.tests or ())):
        raise SpecError(
            "The saddlepoint needs the information of all the absorbed effects, and they are too many.",
            hint="Use profile, or leave the choice to bootfit.",
        )
