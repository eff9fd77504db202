"""R's formulas: text and a table's columns to a design."""

from bootfit.formula.builder import build, condition
from bootfit.formula.coding import Term
from bootfit.formula.coefficients import Coefficients, Expression
from bootfit.formula.design import Design
from bootfit.formula.model import absorbs, lags_response
from bootfit.formula.new_rows import NewRows
from bootfit.formula.submission import check
from bootfit.formula.values import Value

__all__ = [
    "Coefficients",
    "Design",
    "Expression",
    "NewRows",
    "Term",
    "Value",
    "absorbs",
    "build",
    "check",
    "condition",
    "lags_response",
]
