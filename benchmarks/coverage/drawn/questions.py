"""What a drawn design asks. A spec speaks of `y`, `x` and so on, which stand for the table's variables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from numpy.random import Generator

from benchmarks.coverage.drawn.populations import Population

ARM = "arm"
Option = TypeVar("Option")


def pick(random: Generator, options: Sequence[Option]) -> Option:
    return options[random.integers(len(options))]


@dataclass(frozen=True)
class Question:
    text: str
    variables: dict[str, str]
    """The table's variable for each of the spec's columns."""
    fields: dict[str, Any]
    term: str = "it"
    is_slope_of_mean: bool = False
    is_total: bool = False


@dataclass
class Variables:
    """Deals a table's variables at random, each at most once."""

    random: Generator
    population: Population
    has_arm: bool
    dealt: set[str] = field(default_factory=set)

    def deal(self, options: Sequence[str], may_log: bool = False) -> str:
        """With `may_log`, an amount is logged half the time."""
        name = pick(self.random, [option for option in options if option not in self.dealt])
        self.dealt.add(name)
        logged = may_log and name in self.population.amounts and self.random.random() < 0.5
        return f"log({name})" if logged else name

    def response(self, model: str) -> str:
        table = self.population
        options = {"logistic": table.flags, "poisson": table.counts}.get(model, table.amounts)
        return self.deal(options, may_log=model in ("linear", "quantile"))

    def group(self) -> str:
        return ARM if self.has_arm else self.deal(self.population.flags)

    def predictor(self) -> str:
        return ARM if self.has_arm else self.covariate()

    def covariate(self) -> str:
        return self.deal(self.population.numbers + self.population.flags, may_log=True)

    def controls(self, count: int) -> dict[str, str]:
        return {f"z{number}": self.covariate() for number in range(count)}


def _formula(variables: dict[str, str]) -> tuple[str, str]:
    """The formula of the first variable on the rest: for the spec, and in the table's own names."""
    response, *terms = variables
    shown = " + ".join(
        f"({variables[term]})" if " " in variables[term] else variables[term] for term in terms
    )
    return f"{response} ~ {' + '.join(terms)}", f"`{variables[response]} ~ {shown}`"


def coefficient(model: str, deck: Variables) -> Question:
    variables = {"y": deck.response(model), "x": deck.predictor()}
    variables |= deck.controls(pick(deck.random, (0, 0, 1, 2, 4)))
    formula, shown = _formula(variables)
    fields: dict[str, Any] = {"formula": formula, "model": model}
    name = model
    if model == "quantile":
        fields["quantile"] = pick(deck.random, (0.25, 0.5, 0.5, 0.75, 0.9))
        name = f"{fields['quantile']} quantile"
    return Question(f"first slope of {name} {shown}", variables, fields, "x", model != "quantile")


def average_effect(deck: Variables) -> Question:
    model = pick(deck.random, ("logistic", "logistic", "poisson", "gamma", "linear"))
    scale = "difference" if model == "linear" else pick(deck.random, ("difference", "ratio"))
    variables = {"y": deck.response(model), "x": deck.group() if scale == "ratio" else deck.predictor()}
    variables |= deck.controls(pick(deck.random, (1, 2)))
    formula, shown = _formula(variables)
    if model == "linear":
        formula, shown = f"{formula} + x:z0", f"{shown}, whose first two terms interact"
    fields = {"formula": formula, "model": model, "effects": [{"of": "x", "scale": scale, "name": "it"}]}
    text = f"average effect ({scale}) of the first term of {model} {shown}"
    return Question(text, variables, fields, is_slope_of_mean=True)


def product(deck: Variables) -> Question:
    y, m, x = deck.response("linear"), deck.deal(deck.population.numbers, may_log=True), deck.predictor()
    fields = {"models": {"first": "m ~ x", "second": "y ~ x + m"}, "derived": {"it": "first$x * second$m"}}
    return Question(f"indirect effect of `{x}` on `{y}` through `{m}`", {"y": y, "m": m, "x": x}, fields)


def _statistic(text: str, expression: str, is_total: bool = False, **variables: str) -> Question:
    return Question(text.format(**variables), variables, {"derived": {"it": expression}}, is_total=is_total)


def _outcome(deck: Variables) -> str:
    return deck.deal(deck.population.amounts + deck.population.counts + deck.population.flags)


def two_means(name: str, sign: str, deck: Variables) -> Question:
    text, expression = name + " of means of `{y}` by `{x}`", f"mean(y[x == 1]) {sign} mean(y[x == 0])"
    return _statistic(text, expression, y=_outcome(deck), x=deck.group())


def two_quantiles(deck: Variables) -> Question:
    share = pick(deck.random, (0.5, 0.5, 0.75, 0.9))
    text = f"difference of {share} quantiles of `{{y}}` by `{{x}}`"
    expression = f"quantile(y[x == 1], {share}) - quantile(y[x == 0], {share})"
    return _statistic(text, expression, y=deck.deal(deck.population.amounts), x=deck.group())


def mean(deck: Variables) -> Question:
    return _statistic("mean of `{y}`", "mean(y)", y=_outcome(deck))


def total(deck: Variables) -> Question:
    return _statistic("total of `{y}`", "sum(y)", is_total=True, y=_outcome(deck))


def ratio_of_sums(deck: Variables) -> Question:
    y, x = deck.deal(deck.population.amounts), deck.deal(deck.population.amounts + deck.population.counts)
    return _statistic("sum of `{y}` over sum of `{x}`", "sum(y) / sum(x)", y=y, x=x)


def quantile(deck: Variables) -> Question:
    share = pick(deck.random, (0.1, 0.25, 0.5, 0.5, 0.75, 0.9))
    y = deck.deal(deck.population.amounts)
    return _statistic(f"{share} quantile of `{{y}}`", f"quantile(y, {share})", y=y)


def correlation(deck: Variables) -> Question:
    y, x = (deck.deal(deck.population.numbers, may_log=True) for _ in range(2))
    return _statistic("correlation of `{y}` and `{x}`", "cor(x, y)", y=y, x=x)


def sd(deck: Variables) -> Question:
    return _statistic("SD of `{y}`", "sd(y)", y=deck.deal(deck.population.numbers, may_log=True))


_MODELS = ("linear", "linear", "linear", "logistic", "logistic", "poisson", "gamma", "quantile")
COMPARISONS: list[Callable[[Variables], Question]] = [
    *(partial(coefficient, model) for model in _MODELS),
    average_effect,
    average_effect,
    product,
    partial(two_means, "difference", "-"),
    partial(two_means, "ratio", "/"),
    two_quantiles,
]
"""A question that is listed twice is drawn twice as often."""
SUMMARIES: list[Callable[[Variables], Question]] = [mean, total, ratio_of_sums, quantile, correlation, sd]


def draw_question(random: Generator, population: Population, has_arm: bool) -> Question:
    """An experiment always asks about its arm."""
    ask = pick(random, COMPARISONS if has_arm else COMPARISONS + SUMMARIES)
    return ask(Variables(random, population, has_arm))
