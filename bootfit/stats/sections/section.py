"""What every optional part of a result offers."""

from abc import ABC, abstractmethod
from typing import ClassVar

from bootfit.contract.results import Answer, Note
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study


class Section(ABC):
    field: ClassVar[str]
    """Its place in the result."""

    def __init__(self, study: Study) -> None:
        self.study = study

    @abstractmethod
    def works(self) -> list[Work]: ...

    @abstractmethod
    def conclude(self, chunks: Chunks, notes: list[Note]) -> Answer:
        """Adds to `notes`."""
