"""The jobs to time. A model, scheme, interval or test joins by being in the spec."""

from typing import Any, get_args

from benchmarks.everything.table import TERMS
from bootfit.contract.spec import TestMethod
from bootfit.stats.intervals.method import INTERVALS
from bootfit.stats.models.estimator import MODELS
from bootfit.stats.resampling.scheme import SCHEMES

Fields = dict[str, Any]

PLAIN = "linear"
_LINEAR, _LOGISTIC = {"formula": f"y ~ {TERMS}"}, {"formula": f"event ~ {TERMS}", "model": "logistic"}
_COX, _ORDINAL = (
    {"formula": f"Surv(days, event) ~ {TERMS}"},
    {"formula": f"grade ~ {TERMS}", "model": "ordinal"},
)
_OTHERS = TERMS.removeprefix("x + ")
RESPONSES = {
    "logistic": "event",
    "probit": "event",
    "poisson": "visits",
    "negative_binomial": "visits",
    "gamma": "revenue",
    "cox": "Surv(days, event)",
    "ordinal": "grade",
}
_PUBLISHED: Fields = {"weights": "weight", "replicate_weights": {"columns": "rep*", "type": "jk1"}}
_PROPENSITY = {"propensity": "treated ~ x + size + region + skewed + heavy + share"}
_TOTALS = {"region": {"east": 4000, "north": 3000, "south": 2000, "west": 1000}, "share": 5000}
_HOMES: dict[str, Fields] = {
    "profile": _LOGISTIC,
    "saddlepoint": _LOGISTIC,
    "score": _LOGISTIC,
    "envelope": {"formula": f"revenue ~ {TERMS}"},
    "grid": {"formula": f"y ~ lag(y) + {TERMS}", "order_by": "time"},
    "stretched": {"derived": {"x": "cor(x, y)"}},
    "order": {"derived": {"x": "median(revenue)"}},
    "anderson_rubin": {"formula": f"y ~ {_OTHERS} | x ~ z1"},
    "conditional": {"formula": f"y ~ {_OTHERS} | x ~ z1 + z2"},
    "dithered": {"formula": f"visits ~ {TERMS}", "model": "quantile"},
    "multinomial": {"formula": "event ~ treated + region"},
    "supplied": _LINEAR | _PUBLISHED,
    "t": _LINEAR | _PUBLISHED,
    "placebo": {"formula": "y ~ pilot + x | unit + period"},
}
"""The job in which a method is timed, unless that is the plain one."""

_LIFT = "mean(revenue[treated == 1]) / mean(revenue[treated == 0]) - 1"
_DESIGNS: dict[str, Fields] = {
    "a skewed response": _HOMES["envelope"],
    "weights": _LINEAR | {"weights": "weight"},
    "clusters": _LINEAR | {"cluster": "firm"},
    "two-way clusters": _LINEAR | {"cluster": ["firm", "year"]},
    "a survey": _LINEAR | {"cluster": "firm", "strata": "stratum", "weights": "weight"},
    "a finite population": _LINEAR | {"strata": "stratum", "population": "people"},
    "calibration": _LINEAR | {"weights": "weight", "calibrate": _TOTALS},
    "replicate weights, logistic": _LOGISTIC | _PUBLISHED,
    "propensity weights": {"formula": "y ~ treated"} | _PROPENSITY,
    "staggered adoption": {"formula": "y ~ adopted + x | unit + period"},
    "a large factor": {"formula": f"y ~ {TERMS} + factor(zip)"},
    "a large factor, by cluster": {"formula": f"y ~ {TERMS} + factor(zip)", "cluster": "firm"},
    "a large factor, logistic": _LOGISTIC | {"formula": f"event ~ {TERMS} + factor(zip)"},
    "absorbed firms": {"formula": f"y ~ {TERMS} | firm"},
    "absorbed firms and years, by cluster": {"formula": f"y ~ {TERMS} | firm + year", "cluster": "firm"},
    "absorbed workers and firms": {"formula": f"y ~ {TERMS} | worker + firm", "cluster": "worker"},
    "absorbed firms, Poisson": {"formula": f"visits ~ {TERMS} | firm", "model": "poisson", "cluster": "firm"},
    "an event study": {"formula": "y ~ i(year, treated, ref = 5) | firm + year", "cluster": "firm"},
    "trials as units": {"formula": f"cbind(event, visits) ~ {TERMS}", "model": "logistic", "units": "trials"},
    "logistic by cluster": _LOGISTIC | {"cluster": "firm"},
    "Cox with strata": {"formula": f"Surv(days, event) ~ {TERMS} + strata(stratum)"},
    "Cox with start and stop times": {"formula": f"Surv(days %/% 2, days, event) ~ {TERMS}"},
    "Cox with propensity weights": {"formula": "Surv(days, event) ~ treated"} | _PROPENSITY,
    "random intercepts": {"formula": f"y ~ {TERMS} + (1 | firm)"},
    "random slopes": {"formula": f"y ~ {TERMS} + (1 + x | firm)"},
    "conditional logit": _LOGISTIC | {"formula": f"event ~ {TERMS} | worker"},
    "leave-one-out instruments": {
        "formula": f"y ~ {_OTHERS} | x ~ z1 + z2",
        "bias_correction": "leave_one_out",
    },
}
_QUESTIONS: dict[str, Fields] = {
    "a ratio of coefficients": _LINEAR | {"derived": {"ratio": "treated / x"}},
    "a lift": {"derived": {"lift": _LIFT}},
    "an AUC": {"derived": {"auc": "auc(event, x)"}},
    "a Gini coefficient by group": {"derived": {"gini": "gini(revenue)"}, "by": "region"},
    "a capped mean": {"derived": {"capped": "mean(pmin(revenue, quantile(revenue, 0.99)))"}},
    "a control function": {"models": {"first": "x ~ z1", "m": "y ~ x + residuals(first)"}},
    "a correlation": {"derived": {"r": "cor(x, y)"}},
    "predictions": _LINEAR
    | {"predict": [{"x": 1, "size": 2, "treated": 1, "region": "east", "skewed": 1, "heavy": 0, "share": 0}]},
    "linear effects": _LINEAR | {"effects": ["treated", "x"]},
    "logistic effects": _LOGISTIC | {"effects": ["treated", "x"]},
    "ordinal effects": _ORDINAL | {"effects": ["treated"]},
    "adjusted survival": _COX | {"effects": [{"of": "treated", "time": 100}]},
    "adjusted restricted means": _COX | {"effects": [{"of": "treated", "time": 100, "scale": "rmst"}]},
    "a restricted mean by group": {"derived": {"rmst": "rmst(days, event, 100)"}, "by": "treated"},
    "a median survival": {"derived": {"half": "median_survival(days, event)"}},
    "a concordance": {"derived": {"c": "concordance(days, event, x)"}},
    "a doubly robust risk ratio": _LOGISTIC
    | _PROPENSITY
    | {"effects": [{"of": "treated", "scale": "ratio"}]},
    "a median with propensity weights": {"derived": {"it": "median(y[treated == 1])"}} | _PROPENSITY,
    "mediation": {
        "models": {"m": f"x ~ {_OTHERS}", "y": f"y ~ {TERMS}"},
        "derived": {"indirect": "m$treated * y$x"},
    },
    "simultaneous intervals": _LINEAR | {"simultaneous": True},
    "a joint test": _LINEAR | {"tests": ["region"]},
    "a comparison": _LINEAR | {"compare": f"y ~ {_OTHERS}"},
    "selection": _LINEAR | {"kind": "selection"},
    "validation": _LINEAR | {"kind": "validation"},
    "logistic validation": _LOGISTIC | {"kind": "validation"},
}


def jobs() -> dict[str, Fields]:
    found: dict[str, Fields] = {
        model: {"formula": f"{RESPONSES.get(model, 'y')} ~ {TERMS}", "model": model} for model in MODELS
    }
    for scheme in SCHEMES:
        found[f"{scheme} scheme"] = _HOMES.get(scheme, _LINEAR) | {"scheme": scheme}
    for interval in INTERVALS:
        found[f"{interval} interval"] = _HOMES.get(interval, _LINEAR) | {"intervals": [interval]}
    for method in get_args(TestMethod):
        test = {"hypothesis": "adoption$average = 0" if method == "placebo" else "x = 0", "method": method}
        found[f"{method} test"] = _HOMES.get(method, _LINEAR) | {"tests": [test]}
    return found | _DESIGNS | _QUESTIONS
