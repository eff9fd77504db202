"""Keeps a long job moving while short ones pass it."""

from dataclasses import dataclass

from bootfit.store.leases import Unit

MIN_PATIENCE_SECONDS = 0.5


@dataclass
class Fairness:
    """A thread that has passed over the oldest unit for a while takes it next.

    A job shorter than the patience is never held up, and the oldest gets up to a quarter of the thread.
    """

    passed_seconds: float = 0
    patience: float = MIN_PATIENCE_SECONDS

    @property
    def owes_the_oldest(self) -> bool:
        return self.passed_seconds >= self.patience

    def record(self, unit: Unit, seconds: float) -> None:
        if unit.oldest_waiting is not None and unit.oldest_waiting < unit.id:
            self.passed_seconds += seconds
        else:
            self.passed_seconds, self.patience = 0, max(MIN_PATIENCE_SECONDS, 3 * seconds)
