"""The designs. Unless one says otherwise, the quantity is the slope of x, and it is truly 0."""

import numpy as np

from benchmarks.coverage import (
    adoption,
    check_loss,
    crossed,
    econometrics,
    families,
    hard_cases,
    likelihoods,
    quantities,
    repeats,
    steps,
    weighting,
)
from benchmarks.coverage.design import Design, jointly
from benchmarks.coverage.samples import AMES, KING_COUNTY, Population, matched_pairs, survey, weighted_events
from benchmarks.coverage.simulators import (
    Sampler,
    Simulator,
    autoregression,
    clustered_events,
    clusters,
    differences,
    dynamic_panel,
    events,
    exponential,
    group,
    heavy,
    itself,
    lagged,
    lognormal,
    many_terms,
    normal,
    panel,
    parabola,
    pareto,
    rare,
    revenue,
    rows,
    several,
    skewed,
    skewed_changes,
    skewed_clusters,
    small_groups,
    trend,
    two_slopes,
    uniform,
    with_arms,
)

BY_CLUSTER, IN_ORDER = {"cluster": "g"}, {"order_by": "t"}
LOGISTIC = {"model": "logistic"}
BY_STRATUM, PANEL = {"strata": "s"}, {"panel": "g", "order_by": "t"}
SURVEY, WEIGHTED = BY_STRATUM | BY_CLUSTER, LOGISTIC | {"weights": "w"}
DOMINATED = [190, *[10] * 19]
UNEQUAL = [4, 5, 6, 8, 10, 12, 15, 19, 24, 30, 38, 48]
AR = autoregression(0.76)


def _series(name: str, simulate: Simulator, **fields: object) -> Design:
    return Design(name, simulate, fields=IN_ORDER | fields)


def _derived(name: str, simulate: Simulator, formula: str, expression: str, truth: float) -> Design:
    return Design(name, simulate, formula, {"derived": {"it": expression}}, "it", truth)


def _new(name: str, simulate: Simulator, x: float, errors: Sampler, spread: float = 1) -> Design:
    return Design(
        name,
        simulate,
        fields={"predict": [{"x": x}]},
        term="row 1",
        new_observation=lambda random, n: spread * errors(random, n),
    )


def _real(name: str, population: Population, *sizes: int) -> list[Design]:
    fields, unit = (BY_CLUSTER, "{:,} clusters") if population.cluster else ({}, "n = {:,}")
    truth = population.slope() if population.path.exists() else np.nan
    return [
        Design(f"{name}, {unit.format(n)}", population.sample(n), fields=fields, truth=truth) for n in sizes
    ]


DESIGNS = [
    Design("normal errors, n = 15", rows(15)),
    Design("normal errors, n = 500", rows(500)),
    Design("t₃ errors, n = 50", rows(50, errors=heavy)),
    Design("lognormal x, even spread, n = 30", rows(30, lognormal)),
    Design("spread grows with a lognormal x, n = 30", rows(30, lognormal, spread=itself)),
    Design("the same, n = 2,000", rows(2000, lognormal, spread=itself)),
    Design("spread grows with a normal x, K near 130", rows(400, spread=np.abs)),
    Design("the same with t₃ errors, n = 5,000", rows(5000, errors=heavy, spread=np.abs)),
    Design("5 correlated predictors, n = 25", several(25, 4), "y ~ ."),
    Design("5 lognormal predictors, uneven spread, n = 100", several(100, 4, lognormal, 1), "y ~ ."),
    Design("a level with 3 of 40 rows", rows(40, group(3))),
    Design("3 treated rows of low variance, n = 40", rows(40, group(3), spread=lambda x: 1 - 0.8 * x)),
    Design("lognormal errors, a group of 10 in 60", rows(60, group(10), skewed)),
    Design("exponential errors, a group of 8 in 40", rows(40, group(8), exponential)),
    Design(
        "lognormal errors, 20 in 200 with 3 times the spread",
        rows(200, group(20), skewed, lambda x: 1 + 2 * x),
    ),
    Design(
        "lognormal errors, 10 in 60 with 3 times the spread", rows(60, group(10), skewed, lambda x: 1 + 2 * x)
    ),
    Design(
        "exponential errors that grow with a lognormal x, n = 100", rows(100, lognormal, exponential, itself)
    ),
    Design("lognormal errors that grow with a lognormal x, n = 30", rows(30, lognormal, skewed, itself)),
    Design("the mean of a lognormal, n = 30", rows(30, errors=skewed), "y ~ 1", term="(Intercept)"),
    Design("6 equal clusters", clusters([20] * 6), fields=BY_CLUSTER),
    Design("12 unequal clusters, 4 treated", clusters(UNEQUAL, 4), fields=BY_CLUSTER),
    Design("12 unequal clusters, 2 treated", clusters(UNEQUAL, 2), fields=BY_CLUSTER),
    Design("50 clusters", clusters([10] * 50), fields=BY_CLUSTER),
    Design(
        "difference in differences, 5 of 20 states treated",
        differences(20, 5, 6),
        "y ~ x + factor(g) + factor(t)",
        BY_CLUSTER,
    ),
    _series("AR(1) errors and x at 0.76, n = 100", rows(100, AR, AR)),
    _series("AR(1) errors at 0.76 on a trend, n = 100", rows(100, trend, AR)),
    _series("AR(1) errors and x at 0.76, n = 100, by blocks", rows(100, AR, AR), scheme="block"),
    _series("AR(2) errors at 0.5 and 0.3, n = 100", rows(100, AR, autoregression(0.5, 0.3))),
    _series("AR(1) errors at 0.9 on a trend, n = 50", rows(50, trend, autoregression(0.9))),
    _series("AR(1) errors whose spread changes with x, n = 100", rows(100, AR, AR, np.abs)),
    _series("independent errors taken as a series, n = 50", rows(50)),
    Design("a lagged response at 0.5, n = 100", lagged(0.5), "y ~ lag(y)", IN_ORDER, "lag(y)", 0.5),
    _derived("a ratio of coefficients, n = 50", two_slopes(50), "y ~ x + z", "x / z", 0.5),
    _derived("a turning point, n = 60", parabola, "y ~ x + I(x^2)", "-x / (2 * I(x^2))", 7),
    _derived("the exponential of a slope, n = 20", two_slopes(20), "y ~ x + z", "exp(x)", np.e),
    _new("a new observation, n = 30", rows(30), 1, normal),
    _new("a new observation with lognormal errors, n = 200", rows(200, errors=skewed), 1, skewed),
    _new(
        "a new observation at the wide end of a fan, n = 200", rows(200, uniform, spread=itself), 9, normal, 9
    ),
    _new("a new observation at its narrow end", rows(200, uniform, spread=itself), 2, normal, 2),
    Design("logistic, n = 60", events(60), fields=LOGISTIC, truth=1),
    Design("logistic, 10 treated of 60", events(60, group(10), -0.5), fields=LOGISTIC, truth=1),
    Design("logistic, rare events, n = 300", events(300, base=-3), fields=LOGISTIC, truth=1),
    Design("logistic, 30 clusters", clustered_events(30, 8), fields=LOGISTIC | BY_CLUSTER),
    Design("logistic, 12 clusters, 4 treated", clustered_events(12, 20, 4), fields=LOGISTIC | BY_CLUSTER),
    Design("revenue, a 90/10 split, n = 2,000", rows(2000, group(200), revenue)),
    Design("revenue, a 90/10 split, n = 20,000", rows(20_000, group(2000), revenue)),
    Design("revenue, a 50/50 split, n = 1,000", rows(1000, group(500), revenue)),
    Design("Pareto 1.5, a 90/10 split, n = 4,000", rows(4000, group(400), pareto)),
    Design("a 0/1 response at 8%, a 90/10 split, n = 1,000", rows(1000, group(100), rare)),
    Design(
        "200 clusters with skewed effects, 20 treated",
        skewed_clusters(200, 20, skewed, normal),
        fields=BY_CLUSTER,
    ),
    Design(
        "skewed changes from before to after, 15 of 120 treated",
        skewed_changes(120, 15),
        "y ~ x + t + arm",
        BY_CLUSTER,
    ),
    Design(
        "revenue in 1,000 clusters, 100 treated",
        skewed_clusters(1000, 100, revenue, revenue),
        fields=BY_CLUSTER,
    ),
    Design("one of 20 clusters holds half the rows", clusters(DOMINATED), fields=BY_CLUSTER),
    Design("the same, with 10 clusters treated", clusters(DOMINATED, 10), fields=BY_CLUSTER),
    Design("absorbed effects, 300 groups of 2 rows", small_groups(300, 2), "y ~ x | g"),
    Design("dummies for 40 groups of 3 rows", small_groups(40, 3), "y ~ x + factor(g)"),
    Design("300 strata of 2 clusters", survey(300, 2, 4), fields=SURVEY),
    Design("80 strata of 3 clusters", survey(80, 3, 4), fields=SURVEY),
    Design("8 strata of 2 clusters", survey(8, 2, 10), fields=SURVEY),
    Design("a stratified mean, 10 strata of 20", survey(10, 20), "y ~ 1", BY_STRATUM, "(Intercept)"),
    Design("the same, with 40 strata of 2 clusters", survey(40, 2, 4), "y ~ 1", SURVEY, "(Intercept)"),
    Design(
        "a stratified mean with lognormal errors",
        survey(10, 20, errors=skewed),
        "y ~ 1",
        BY_STRATUM,
        "(Intercept)",
    ),
    Design("30 matched pairs as strata, with their effects", matched_pairs(30, 1), "y ~ x | s", BY_STRATUM),
    Design("the same, with pairs of clusters", matched_pairs(30, 5), "y ~ x | s", SURVEY),
    Design("logistic, 22 terms, n = 500", many_terms(500, 20), "y ~ .", LOGISTIC, truth=1),
    Design(
        "logistic with sampling weights, n near 500", weighted_events(500, 20_000), fields=WEIGHTED, truth=1
    ),
    Design("the same, scaled to a mean near 1", weighted_events(500, 500), fields=WEIGHTED, truth=1),
    Design("lag(x) in a panel with 10% gaps", panel(60, 8, 0.1), "y ~ lag(x)", PANEL, "lag(x)", 1),
    Design("the same, with effects for the firms", panel(60, 8, 0.1), "y ~ lag(x) | g", PANEL, "lag(x)", 1),
    Design("a panel with no cluster named", clusters([8] * 60), fields={"panel": "g"}),
    Design(
        "lag(y) in a series with 20% gaps, n = 300",
        lagged(0.5, 300, 0.2),
        "y ~ lag(y)",
        IN_ORDER,
        "lag(y)",
        0.5,
    ),
    Design("a lagged response at 0.95, n = 100", lagged(0.95), "y ~ lag(y)", IN_ORDER, "lag(y)", 0.95),
    Design("the same, with a trend", lagged(0.95), "y ~ lag(y) + t", IN_ORDER, "lag(y)", 0.95),
    Design("a random walk, n = 100", lagged(1), "y ~ lag(y)", IN_ORDER, "lag(y)", 1),
    *(
        Design(
            f"lag(y) with effects for 50 firms, {years} periods",
            dynamic_panel(50, years),
            "y ~ lag(y) | g",
            PANEL,
            "lag(y)",
            0.5,
        )
        for years in (10, 30)
    ),
    *(
        Design(f"lag(y) with effects for {name}", simulate, "y ~ lag(y) | g", PANEL, "lag(y)", truth)
        for name, simulate, truth in (
            ("500 firms, 6 periods, at 0.8", dynamic_panel(500, 6, 0.8), 0.8),
            ("200 firms, 10 periods, far from their means", dynamic_panel(200, 10, settled=False), 0.5),
        )
    ),
    Design(
        "a panel ordered by time, with neither panel nor cluster", panel(60, 8), "y ~ x", IN_ORDER, truth=0.5
    ),
    jointly(
        "jointly: logistic, 5 dummies, n = 240", with_arms(events(240, base=-1.5), [1 / 6] * 6), 6, **LOGISTIC
    ),
    jointly(
        "jointly: the same in 30 clusters",
        with_arms(clustered_events(30, 8), [1 / 6] * 6),
        6,
        **LOGISTIC,
        **BY_CLUSTER,
    ),
    jointly(
        "jointly: logistic with sampling weights",
        with_arms(weighted_events(500, 500), [1 / 6] * 6),
        6,
        **WEIGHTED,
    ),
    jointly(
        "jointly: revenue in arms of 80, 10 and 10%",
        with_arms(rows(2000, errors=revenue), [0.8, 0.1, 0.1]),
        3,
    ),
    jointly(
        "jointly: 3 arms of 20 clusters, one with half the rows",
        with_arms(clusters(DOMINATED), [1 / 3] * 3, True),
        3,
        **BY_CLUSTER,
    ),
    jointly(
        "jointly: 4 arms, 40 strata of 2 clusters",
        with_arms(survey(40, 2, 4), [1 / 4] * 4, True),
        4,
        **SURVEY,
    ),
    jointly(
        "jointly: 3 arms of 30 equal clusters",
        with_arms(clusters([10] * 30), [1 / 3] * 3, True),
        3,
        **BY_CLUSTER,
    ),
    jointly(
        "jointly: 4 arms within 15 clusters", with_arms(clusters([20] * 15), [1 / 4] * 4), 4, **BY_CLUSTER
    ),
    jointly(
        "jointly: 200 skewed clusters in arms of 80, 10 and 10%",
        with_arms(skewed_clusters(200, 100, skewed, normal), [0.8, 0.1, 0.1], True),
        3,
        **BY_CLUSTER,
    ),
    *_real("Ames: price on area", Population(AMES, "price", "area"), 50, 200, 1000, 20_000),
    *_real("Ames: the same in logs", Population(AMES, "log(price)", "log(area)"), 50, 1000),
    *_real("Ames: price by central air", Population(AMES, "price", "central_air == 'N'"), 200, 2000),
    *_real("Ames: price on area", Population(AMES, "price", "area", "neighborhood"), 28),
    *_real(
        "King County: price on area", Population(KING_COUNTY, "price", "sqft_living"), 50, 200, 1000, 20_000
    ),
    *_real(
        "King County: the same in logs",
        Population(KING_COUNTY, "log(price)", "log(sqft_living)"),
        50,
        200,
        1000,
    ),
    *families.DESIGNS,
    *quantities.DESIGNS,
    *econometrics.DESIGNS,
    *crossed.DESIGNS,
    *check_loss.DESIGNS,
    *hard_cases.DESIGNS,
    *steps.DESIGNS,
    *weighting.DESIGNS,
    *adoption.DESIGNS,
    *likelihoods.DESIGNS,
    *repeats.DESIGNS,
]
