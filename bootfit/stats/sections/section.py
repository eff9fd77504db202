"""What every optional part of a result offers."""

from abc import ABC, abstractmethod
from typing import ClassVar

from bootfit.results import Answer, Note
from bootfit.stats.draws import Chunks
from bootfit.stats.inference import Inference
from bootfit.stats.work import Work


class Section(ABC):
    field: ClassVar[str]
    """Its place in the result."""

    def __init__(self, inference: Inference) -> None:
        self.inference, self.study = inference, inference.study

    @abstractmethod
    def works(self) -> list[Work]: ...

    @abstractmethod
    def conclude(self, chunks: Chunks, notes: list[Note]) -> Answer:
        """Adds to `notes`."""
