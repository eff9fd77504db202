"""The likely mistake behind text that cannot be read, and what to write instead."""

import re
from collections.abc import Iterable

from bootfit.errors import did_you_mean
from bootfit.formula.signatures import COMPUTED

MARK = "\0"
"""Put in the text where reading stopped, for the patterns to find."""
_NO_SEPARATORS = "Write a number without commas, and with a point for its decimals: 2000 or 2.5."
_UNCLOSED = "Close the quote, and write a backslash within it as \\\\."
_IN_FORMULAS = {
    r"^\s*[\w.:]+\([^~]*\0~": "Give the formula alone, without a function such as lm() round it.",
    r"^\s*\0~": "Put the response before the ~. For a mean, write y ~ 1.",
    r"^[^~]*\0(=|<-|,)": "A formula has ~ after its response, as in y ~ x.",
    r"^[^~]*\0[^~]*$": "Write it as response ~ terms.",
    r"[-+*:|~]\s*\0$": "Add a term after that sign, or take it away.",
    r"\0~": "A formula has a ~ after its response, and another only before instruments: y ~ x | d ~ z.",
    r"(?<!\d)\0,|\0,(?!\d)": "Join terms with +. The data and the options go apart from the formula.",
}
_ANYWHERE = {
    r"\d\0,\d": _NO_SEPARATORS,
    r"\0(and|AND|or|OR)\b": "R writes & for and, and | for or.",
    r"\0in\b": 'R writes x %in% c("a", "b").',
    r"<\0>": "R writes != for unequal.",
    r"=\0[<>]|\0=[<>]": "R writes <= and >=.",
    r"\0=": "To compare, write ==.",
    r"\0<-": "To compare with a negative number, put a space after <.",
    r"[<>=]=?[^&|(]*\0[<>]": "Join two comparisons with &, as in x > 1 & x < 2.",
    r"[=!]=\s*[\w.]+\s+\0\w": 'Put a label in quotes, as in town == "New York".',
    r"\b(log|log10|sqrt|exp|factor|scale)\s+\0\w": "Put a function's argument in brackets, as in log(x).",
    r"\0&": "Write a single &.",
    r"\0\|": "Write a single |.",
    r"\0\$": "Name the column alone, without its table.",
    r"\0~": "Only a formula has a ~.",
    r"\d\s*\0%(?![\w/%])": "Write a share as a number: 0.05, not 5%.",
    r"\0%": "The operators with % are %%, %/% and %in%.",
    r"\0[×·÷−–—≤≥≠]": "Use the keyboard's signs: * / - <= >= !=.",
    r"\0[“”‘’]": "Use straight quotes.",
    r"""\0("(?![^"]*")|'(?![^']*')|`(?![^`]*`)|["'`][^"'`]*\\)""": _UNCLOSED,
}
_ROW_BY_ROW = (
    "qnorm pnorm dnorm tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh arcsinh expm1 sign trunc "
    "signif gamma lgamma toupper nchar substr substring paste paste0 grepl sub gsub trimws startswith "
    "endswith as.integer as.character as.logical as.date year month day hour weekdays difftime case_when "
    "coalesce between xor"
)
_HELD_FIXED = "A column that is learnt beforehand stays fixed in every resample, so the SD would be wrong."
_OTHER_ROWS = "Build it in columns, or bootstrap a function of your own."
_UNKNOWN = f"If it depends on one row alone, add it to the table as a column. {_HELD_FIXED} {_OTHER_ROWS}"
_FUNCTIONS = {
    "plogis expit logistic invlogit": "Write 1 / (1 + exp(-x)). For probabilities, use effects or predict.",
    "qlogis logit": "Write log(p / (1 - p)).",
    "ln": "The natural logarithm is log().",
    "min max": "Row by row, write pmin() or pmax(). For a column's tail, use quantile() in derived.",
    "s te spline rcs": "For a smooth curve, write ns(x, df = 4).",
    "interaction": "Write a:b, or after the | a^b.",
    "pow power square": "Write I(x^2).",
    "avg average": "Write mean(x).",
    "std stdev": "Write sd(x).",
    "iqr": "Write IQR(x).",
    "weighted.mean": "In derived, write sum(w * x) / sum(w).",
    "count n nrow": "In derived, length(x) counts rows.",
    "if if_else iif": "Write ifelse(test, yes, no).",
    "diff d": "Write I(x - lag(x)).",
    "l": "Write lag(x, k), and set panel and order_by.",
    "sunab": "For staggered starts, write y ~ d | unit + year, where d is 1 once a unit is treated. "
    "It gets the adoption rows.",
    "sw sw0 csw csw0": "Give each formula in models.",
    "cluster": "That is a field of the spec, not a term.",
    "strata": (
        "It is a term only in Cox's model. For matched sets write y ~ x | set; for a survey, set strata."
    ),
    _ROW_BY_ROW: "It depends on one row alone, so compute it beforehand, as a column of the table.",
    "fitted.values lm glm propensity pscore ipw": "Name the model in models, and write fitted(m).",
    "resid rstandard rstudent": "Name the model in models, and write residuals(m).",
    "rankdata percent_rank dense_rank min_rank cume_dist ecdf ntile qcut": "Write rank(x).",
    "roc roc_auc roc_auc_score": "In derived, write auc(outcome, score).",
    f"{' '.join(COMPUTED).lower()} cohens_d": "It is computed again in each resample, so it cannot be "
    "used here. It may be in derived and, but for cohens_d, in columns or a formula.",
    "coxph survfit": (
        "For Cox's model write Surv(time, event) ~ x. In derived, write survival(time, event, t)."
    ),
    "ave demean": f"{_HELD_FIXED} To take out the groups' means, absorb them: y ~ x | group.",
    "winsorize winsorise trim": "Write pmin(x, quantile(x, 0.99)), or mean(x, trim = 0.1).",
    "prcomp princomp pca kmeans impute mice loess lowess": f"{_HELD_FIXED} {_OTHER_ROWS}",
}
SEPARATED_THOUSANDS = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|(?<![\w.])\d{1,3}(,)0\d\d(?![\w.])""")
"""As in pmin(x, 10,000), which R would read as three arguments. The group is the comma."""


def way_out(text: str, position: int, is_formula: bool) -> str:
    before, after = (part.replace(MARK, "") for part in (text[:position], text[position:]))
    near = f"{before[-300:]}{MARK}{after[:300]}"
    for patterns, marked in ((_IN_FORMULAS if is_formula else {}, before + MARK + after), (_ANYWHERE, near)):
        for pattern, hint in patterns.items():
            if re.search(pattern, marked):
                return hint
    if not after:
        return "Write a whole condition." if not is_formula else "Write it as response ~ terms."
    joining = "Join terms with +, and put" if is_formula else "Put"
    return f"{joining} backticks round a name with spaces or signs: `floor area`."


def instead_of_function(name: str, known: Iterable[str]) -> str:
    bare = name.removeprefix("np.").rpartition(":")[2]
    special = next((hint for names, hint in _FUNCTIONS.items() if bare.lower() in names.split()), None)
    return special or did_you_mean(bare, known) or _UNKNOWN
