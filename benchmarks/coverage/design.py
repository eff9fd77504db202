"""One row of the study."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.coverage.simulators import Sampler, Simulator


@dataclass(frozen=True)
class Design:
    name: str
    simulate: Simulator
    formula: str | None = "y ~ x"
    fields: dict[str, Any] = field(default_factory=dict)
    term: str = "x"
    truth: float = 0.0
    """NaN where the design's table is not at hand."""
    new_observation: Sampler | None = None
    joint: list[str] | None = None
    """Hypotheses to test together, in place of the term's own."""
    together: bool = False
    """Whether all the simultaneous intervals must cover. Each truth is then `truth`."""
    earlier_periods: bool = False
    """Whether the test is the one that `adoption` makes of its earlier periods."""

    @property
    def is_joint(self) -> bool:
        return bool(self.joint or self.earlier_periods)


def jointly(name: str, simulate: Simulator, arms: int, formula: str = "y ~ x", **fields: object) -> Design:
    joint = [f"`factor(arm){level}` = 0" for level in range(1, arms)]
    return Design(name, simulate, f"{formula} + factor(arm)", fields, "factor(arm)1", joint=joint)


def statistic(name: str, simulate: Simulator, text: str, truth: float, **fields: object) -> Design:
    return Design(name, simulate, None, {"derived": {"it": text}, **fields}, "it", truth)
