"""A table of typed columns, and the profile that describes it without its values."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from numpy.typing import NDArray

from bootfit.arrays import Ints
from bootfit.contract.results import Answer, Note
from bootfit.contract.spec import ReadOptions

ColumnType = Literal["number", "boolean", "date", "text"]
SEVERAL_ZONES, UNSTATED_ZONE = "several", "unstated"
TILE_ROWS = 2**18


class Notation(Answer):
    """How a column's cells were written, so that rows added later are read the same way."""

    missing: list[str] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    unit: str | None = None
    as_labels: bool = False
    """The labels are taken as they are, by an option or by the file's own types."""
    merged: dict[str, dict[str, int]] = {}  # noqa: RUF012
    """For a level that had several spellings, how many rows had each."""


class ColumnProfile(Answer):
    name: str
    type: ColumnType
    missing: int
    distinct: int | None = None
    """The count of a text column's levels."""
    levels: list[str] | None = None
    """The levels in order, where the file declares one."""
    row_names: bool = False
    """The column labels the rows, so `.` leaves it out."""
    problem: str | None = None
    """Why no job may use the column, and the way out."""
    case_clash: tuple[str, str] | None = None
    """Two short codes that differ only in case: a formula must choose `tolower(x)` or `factor(x)`."""
    number_clash: tuple[str, str] | None = None
    """Two spellings of one number, such as 1.1 and 1.10, which as labels of groups may be two."""
    codes: dict[str, float] | None = None
    """The number behind each label, where the file holds numbers with value labels."""
    zone: str | None = None
    """The offset or time zone that the times were written in, `SEVERAL_ZONES` or `UNSTATED_ZONE`."""
    notes: list[Note] = []  # noqa: RUF012
    """What a job that uses the column must tell its user."""
    notation: Notation = Notation()


class Profile(Answer):
    rows: int
    columns: list[ColumnProfile]
    preview: list[dict[str, float | bool | str | None]]
    """The first rows, as they were understood."""
    options: ReadOptions = ReadOptions.parse({})
    """Those that it was read with, which its next version starts from."""
    encoding: str | None = None


@dataclass(frozen=True)
class Column:
    """Numbers, booleans (0 and 1) and dates (days since 1970) are float64, with NaN for missing.

    Text is int32 codes into `levels`, with -1 for missing. The levels are in the order that a model uses.
    """

    profile: ColumnProfile
    values: NDArray[Any]
    levels: tuple[str, ...] = ()

    def take(self, rows: Ints | slice) -> "Column":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Table:
    """`columns` holds those of the profile's columns that were loaded."""

    profile: Profile
    columns: Mapping[str, Column]
    frame: Any = None
    """The pandas frame that it was made from, if a function is to get that."""
    copies: NDArray[Any] | None = None
    """If a job has cut down its `counts`: how many true rows each one that is left stands for."""
    start: int | None = None
    """If it is a tile of a longer table: how many rows come before it."""

    @classmethod
    def tile(cls, profile: Profile, columns: Iterable[Column], start: int) -> "Table":
        rows = min(TILE_ROWS, profile.rows - start)
        named = {column.profile.name: column for column in columns}
        return cls(profile.model_copy(update={"rows": rows}), named, start=start)

    def only(self, names: Iterable[str]) -> "Table":
        return Table(self.profile, {name: self.columns[name] for name in names})

    def tiles(self, names: Collection[str]) -> Iterator["Table"]:
        for start in range(0, self.profile.rows, TILE_ROWS):
            columns = (self.columns[name].take(slice(start, start + TILE_ROWS)) for name in names)
            yield self.tile(self.profile, columns, start)
