"""The names of a job's stages and their arrays. Stored jobs depend on them, so none may change."""

from bootfit.contract.results import RowSection

REPLICATES = "replicates"
"""The stage that users download. Its array `COEFFICIENTS` has a row a replicate and a column a term."""
COEFFICIENTS, OTHERS = "coefficients", "others"
SECTION_ARRAYS: dict[RowSection, str] = {
    "terms": COEFFICIENTS,
    "derived": "derived",
    "effects": "effects",
    "standardized": "standardized",
    "predictions": "predictions",
    "adoption": "adoption",
    "components": "components",
}
"""The replicates of each section of the result. `OTHERS` has the quantities that it does not show."""
DITHERED = "dithered "
"""Put before the name of an array of replicates, for those found with the ties spread out."""
UNCONVERGED = "unconverged"
"""It is 1 in each replicate for which some model's fit did not converge."""
PIVOTS, TANGENT_PIVOTS, WALD = "pivots", "tangent_pivots", "wald"

FAILURES, JACKKNIFE = "failures", "jackknife"
"""For the functions of one's own: why each gave no value in a replicate, and the stage of their jackknife."""

CALIBRATION, INVERSION, GRID_STAGE = "calibration", "inversion", "grid"
VALUES = "values"
"""The one array of most other stages."""


SMALLER, LARGER = "smaller model", "larger"
"""A comparison's stage, and its array for the larger model where the replicates will not serve."""
