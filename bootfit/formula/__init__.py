"""R's formulas: text and a table's columns to a design."""

from bootfit.formula import panels
from bootfit.formula.builder import build
from bootfit.formula.coding import Term
from bootfit.formula.design import Design, largest_first
from bootfit.formula.expression import Expression
from bootfit.formula.model import Model, read_model, with_cluster_list
from bootfit.formula.new_rows import NewRows
from bootfit.formula.submission import check
from bootfit.formula.table_scope import condition
from bootfit.formula.values import Value

__all__ = [
    "Design",
    "Expression",
    "Model",
    "NewRows",
    "Term",
    "Value",
    "build",
    "check",
    "condition",
    "largest_first",
    "panels",
    "read_model",
    "with_cluster_list",
]
