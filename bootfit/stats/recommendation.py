"""The rule that picks each quantity's interval and each hypothesis's test, before any replicate is drawn."""

from dataclasses import dataclass

from bootfit.spec import IntervalName, Test, TestMethod
from bootfit.stats.quantities import Hypothesis
from bootfit.stats.study import Study

ENOUGH_DF = 150


@dataclass(frozen=True)
class Choice:
    interval: IntervalName
    reason: str


def recommend(study: Study, index: int) -> Choice:
    if study.spec.intervals:
        return Choice(study.spec.intervals[0], "It is the first interval that the spec asks for.")
    return by_rule(study, index)


def by_rule(study: Study, index: int) -> Choice:
    df, units = study.adjustments[index].df, "clusters" if study.clustered else "rows"
    if not study.inferable[index]:
        return Choice("percentile", "No interval can be given; a note says why.")
    if study.ordered:
        return Choice("envelope", "The rows are a series, where the percentile interval is too narrow.")
    if study.is_a_mean:
        return Choice(
            "envelope", "This is a mean, whose percentile interval falls short if the data are skewed."
        )
    if df >= ENOUGH_DF:
        return Choice("percentile", f"It rests on enough {units} ({df:,.0f} effective degrees of freedom).")
    few = f"It rests on few {units} ({df:.3g} effective degrees of freedom)"
    if study.logistic and not study.clustered and not study.quantities.function(index):
        return Choice("profile", f"{few}, where the likelihood is a better guide than resampling.")
    if study.pools_residuals and study.skew.distorts(study.quantities.loadings[index]):
        return Choice(
            "envelope", f"{few} and the errors are skewed, so the percentile interval would fall short."
        )
    if (
        study.pools_residuals
        and study.skew.concentrates(study.quantities.loadings[index])
        and study.clear_spread.features
    ):
        return Choice("envelope", f"{few}, and the spread is widest in those that matter most.")
    return Choice("jackknife", f"{few}, so the percentile interval would be too narrow.")


def test_method(study: Study, test: Test, hypothesis: Hypothesis) -> TestMethod:
    if test.method:
        return test.method
    single = len(hypothesis.indices) == 1
    if study.ordered:
        return "envelope" if single else "studentized"
    matching: dict[IntervalName, TestMethod] = {}
    if single and (study.logistic or not (study.clustered or study.spec.wild_weights)):
        matching = {"jackknife": "jackknife", "envelope": "envelope", "profile": "profile"}
    interval = by_rule(study, hypothesis.indices[0]).interval
    return matching.get(interval, "studentized" if study.logistic else "wild")
