"""Which models, schemes, intervals and tests go together. Anything else is refused at submission."""

from dataclasses import dataclass, replace

from bootfit.errors import SpecError
from bootfit.formula import Model
from bootfit.spec import IntervalName, SchemeName, Spec, Test, TestMethod
from bootfit.stats.groups import MANY_LEVELS, SmallGroups


@dataclass(frozen=True)
class Support:
    """The first interval and test are those to suggest."""

    fields: tuple[str, ...]
    intervals: tuple[IntervalName, ...]
    tests: tuple[TestMethod, ...]


_ANY: tuple[IntervalName, ...] = ("studentized", "percentile", "basic", "normal", "envelope")
_INDEPENDENT: tuple[IntervalName, ...] = ("jackknife", "inverted", "bca", *_ANY)
_RESAMPLED: tuple[TestMethod, ...] = ("studentized", "envelope")
_ALL_TESTS: tuple[TestMethod, ...] = ("wild", "permutation", "jackknife", *_RESAMPLED)
_LOGISTIC: tuple[IntervalName, ...] = ("profile", "saddlepoint", "jackknife", "bca", *_ANY)
_LOGISTIC_TESTS: tuple[TestMethod, ...] = ("jackknife", "profile", "saddlepoint", "score", *_RESAMPLED)

SUPPORT: dict[tuple[str, SchemeName], Support] = {
    ("linear", "pairs"): Support(("cluster", "strata"), (*_INDEPENDENT, "calibrated"), _ALL_TESTS),
    ("linear", "rescaled"): Support(("cluster", "strata"), _INDEPENDENT, _ALL_TESTS),
    ("linear", "wild"): Support(("cluster",), (*_INDEPENDENT, "calibrated"), _ALL_TESTS),
    ("linear", "bayesian"): Support(("cluster",), _INDEPENDENT, _ALL_TESTS),
    ("linear", "residual"): Support((), (*_INDEPENDENT, "calibrated"), _ALL_TESTS),
    ("linear", "block"): Support(("block_type", "block_length"), _ANY, _RESAMPLED),
    ("linear", "sieve"): Support((), _ANY, _RESAMPLED),
    ("logistic", "pairs"): Support(("cluster", "strata"), (*_LOGISTIC, "calibrated"), _LOGISTIC_TESTS),
    ("logistic", "rescaled"): Support(("cluster", "strata"), _LOGISTIC, _LOGISTIC_TESTS),
    ("logistic", "bayesian"): Support(("cluster",), _LOGISTIC, _LOGISTIC_TESTS),
    ("logistic", "block"): Support(("block_type", "block_length"), _ANY, _RESAMPLED),
}
_KIND_FIELDS = {"criterion": "selection", "hierarchy": "selection", "holdout": "validation"}
ORDERED = ("block", "sieve")
_JOINT: tuple[TestMethod, ...] = ("wild", "permutation", "studentized", "jackknife", "envelope", "score")
_FOR_INDEPENDENT_ROWS = ("profile", "saddlepoint", "score")


def with_defaults(spec: Spec, model: Model) -> Spec:
    """The spec with the defaults that need no rows, once all is known to fit together."""
    lags_response, scheme = bool(model.response_lags), spec.scheme or _default_scheme(spec, model)
    if spec.panel and scheme in ORDERED and not spec.subset:
        cause = f"The {scheme} scheme is for one series, but panel names several."
        raise SpecError(cause, hint="Leave scheme out to resample whole series, or pick one with subset.")
    if spec.counts and spec.scheme in ORDERED:
        cause = f"counts cannot be used with the {scheme} scheme: the copies of a row have no order."
        raise SpecError(cause, hint="For a series of averages, use weights.")
    if not (support := SUPPORT.get((spec.model, scheme))):
        cause = (
            f"The {scheme} scheme adds errors to fitted values, which a logistic model's 0 and 1 cannot take."
        )
        raise SpecError(cause, hint=f"Use scheme: {'block' if scheme == 'sieve' else 'pairs'}.")
    if spec.panel and not spec.cluster and "cluster" in support.fields:
        spec = spec.model_copy(update={"cluster": spec.panel})
    if lags_response and spec.model == "linear" and not (spec.cluster or spec.panel or scheme in ORDERED):
        support = replace(support, intervals=(*support.intervals, "grid"), tests=(*support.tests, "grid"))
    _check_fields(spec, scheme, support)
    if scheme == "sieve" and lags_response:
        cause = "The sieve scheme holds the predictors fixed, so it cannot have a lag of the response."
        raise SpecError(cause, hint="Use scheme: pairs, or block if the residuals are still correlated.")
    for name in spec.intervals or ():
        _check_offered(f"The {name} interval", name, support.intervals, spec, scheme)
    for test in spec.tests or ():
        _check_test(spec, test, scheme, support)
    block_type = spec.block_type or ("stationary" if scheme == "block" else None)
    waits = not spec.scheme and scheme == "pairs" and model.may_have_levels(MANY_LEVELS)
    spec = spec.model_copy(update={"scheme": scheme, "block_type": block_type})
    _check_options(spec)
    if model.formula.absorbed:
        _check_absorbing(spec)
    if waits and _may_leave_pairs(spec):
        spec = spec.model_copy(update={"scheme": None})
    if spec.kind == "selection":
        return spec.model_copy(
            update={"criterion": spec.criterion or "aic", "hierarchy": spec.hierarchy is not False}
        )
    return spec


def scheme_for(spec: Spec, groups: SmallGroups | None) -> SchemeName:
    """The scheme, which `with_defaults` leaves open where it depends on the sizes of a factor's levels."""
    if spec.scheme or not groups:
        return spec.scheme or "pairs"
    if not (spec.cluster or spec.compare):
        return "wild"
    return "rescaled" if groups.drawn_whole else "pairs"


def _default_scheme(spec: Spec, model: Model) -> SchemeName:
    if spec.order_by and not (spec.cluster or spec.panel or model.response_lags):
        return "sieve" if spec.model == "linear" else "block"
    return "rescaled" if spec.strata and "calibrated" not in (spec.intervals or ()) else "pairs"


def _may_leave_pairs(spec: Spec) -> bool:
    plain = spec.model == "linear" and spec.kind == "bootstrap"
    return plain and not spec.strata and "calibrated" not in (spec.intervals or ())


def uses_wild_weights(spec: Spec) -> bool:
    """Given `wild_weights`, a test that names no method is a wild one."""
    methods = {test.method for test in spec.tests or ()} | ({None} if spec.compare else set())
    if spec.scheme in ORDERED or spec.model == "logistic":
        return False
    return spec.scheme == "wild" or "inverted" in (spec.intervals or ()) or bool(methods & {"wild", None})


def _check_fields(spec: Spec, scheme: SchemeName, support: Support) -> None:
    for field in ("cluster", "strata", "block_type", "block_length"):
        if getattr(spec, field) is not None and field not in support.fields:
            others = [
                name
                for (model, name), each in SUPPORT.items()
                if model == spec.model and field in each.fields
            ]
            hint = f"Use scheme: {' or '.join(others)}, or drop {field}."
            raise SpecError(f"{field} has no meaning with the {scheme} scheme.", hint=hint)


def _check_offered(what: str, name: str, offered: tuple[str, ...], spec: Spec, scheme: SchemeName) -> None:
    if name == "grid" and name not in offered:
        cause = (
            f"{what} is for a lag of the response in one series, under a scheme that draws rows or errors."
        )
        raise SpecError(cause, hint="Leave the choice to bootfit.")
    if name in _FOR_INDEPENDENT_ROWS and name in offered and spec.cluster is not None:
        raise SpecError(
            f"{what} takes rows as independent, so it is not valid with clusters.", hint="Use jackknife."
        )
    if name not in offered:
        hint = f"Use {offered[0]}, or leave the choice to bootfit. The others are {', '.join(offered[1:])}."
        raise SpecError(f"{what} is not valid for a {spec.model} model under the {scheme} scheme.", hint=hint)


def _check_test(spec: Spec, test: Test, scheme: SchemeName, support: Support) -> None:
    if not test.hypotheses:
        raise SpecError("A test has an empty list of hypotheses.", hint='Give one such as "x = 0".')
    if test.method:
        _check_offered(f"The {test.method} test", test.method, support.tests, spec, scheme)
    if test.method == "permutation" and spec.cluster is not None:
        raise SpecError("Permuting rows would break up the clusters.", hint="Use method: wild.")
    if len(test.hypotheses) > 1 and test.alternative != "two-sided":
        raise SpecError("A joint test has no sides.", hint="Drop alternative, or test each hypothesis alone.")
    if len(test.hypotheses) > 1 and test.method not in (*_JOINT, None):
        raise SpecError(
            f"The {test.method} test takes one hypothesis.", hint=f"Use method: {support.tests[0]}."
        )


def _check_options(spec: Spec) -> None:
    for field, kind in _KIND_FIELDS.items():
        if getattr(spec, field) is not None and spec.kind != kind:
            raise SpecError(
                f"{field} has no meaning outside a {kind}.", hint=f"Add kind: {kind}, or drop {field}."
            )
    if spec.kind == "selection" and spec.model != "linear":
        raise SpecError(
            "A selection searches linear models only.", hint="Test a smaller logistic model with compare."
        )
    if spec.wild_weights and not uses_wild_weights(spec):
        hint = "Add scheme: wild, a wild test or the inverted interval; or drop wild_weights."
        raise SpecError("Nothing in this job uses wild_weights.", hint=hint)
    if spec.block_length and spec.block_type != "stationary" and not spec.block_length.is_integer():
        hint = "Round it, or use block_type: stationary, whose length is a mean."
        raise SpecError(f"A {spec.block_type} block has a whole number of rows.", hint=hint)


def _check_absorbing(spec: Spec) -> None:
    """These need the levels' own effects, or a standard error in each reweighted refit."""
    methods = {*(spec.intervals or ()), *(test.method for test in spec.tests or ())}
    studentizes = "studentized" in methods and spec.scheme in ("pairs", "rescaled", "bayesian")
    refused = {
        "a logistic model": spec.model == "logistic",
        f"a {spec.kind}": spec.kind != "bootstrap",
        "predict": bool(spec.predict),
        f"a bootstrap-t under the {spec.scheme} scheme": studentizes,
    }
    if spec.scheme in ORDERED:
        cause = f"The {spec.scheme} scheme is for one series, not for a panel with absorbed effects."
        raise SpecError(cause, hint="Set panel to the column that names each series.")
    for what in (what for what, asked in refused.items() if asked):
        raise SpecError(
            f"Absorbed effects do not go with {what}.", hint="Write them as terms: + factor(firm)."
        )
