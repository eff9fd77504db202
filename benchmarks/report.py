"""A benchmark's finding, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    ratio: float
    target: float
    at_most: bool = False
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.ratio <= self.target if self.at_most else self.ratio >= self.target

    def __str__(self) -> str:
        target = f"{'≤' if self.at_most else '≥'} {self.target:g}{'' if self.met else ', missed'}"
        return f"| {self.what} | {self.ratio:,.{2 if self.ratio < 10 else 0}f} | {target} | {self.detail} |"


def seconds(action: Callable[[], object], repeats: int = 3) -> float:
    """The best time of several, which is the one least disturbed by other work."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)
