"""The values that pass between a job's steps and whatever runs them."""

from dataclasses import dataclass

from bootfit.contract.spec import Spec


@dataclass(frozen=True)
class Stage:
    """Draws `start` to `stop` of the stream `name`, to be computed `chunk` at a time."""

    name: str
    start: int
    stop: int
    chunk: int

    def chunks(self) -> list[range]:
        return [range(at, min(at + self.chunk, self.stop)) for at in range(self.start, self.stop, self.chunk)]


@dataclass(frozen=True)
class Plan:
    """The stages to run next, and the spec with the defaults that the data chose."""

    spec: Spec
    stages: tuple[Stage, ...]
