"""A data frame from R's saveRDS. The file is parsed as data: nothing in it is run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import rdata

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables.grid import BATCH_BYTES, NESTED, Grid, Heading, as_times, enforce_shape
from bootfit.tables.table import UNSTATED_ZONE

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_PERIOD = {"minute": 60, "hour": 3600, "day": 86_400, "month": 2_629_800, "year": 31_557_600}
_DURATIONS = ("difftime", "Period", "Duration", "Interval", "ITime")
"""R's own, lubridate's three, and data.table's time of day."""
_CLASSES = ("data.frame", "factor", "Date", "POSIXct", "integer64", "haven_labelled", "labelled", *_DURATIONS)


@dataclass(frozen=True)
class Classed:
    """An R object as it is stored. rdata would build pandas objects, which lose the attributes."""

    value: Any
    attributes: Mapping[str, Any]

    def is_a(self, name: str) -> bool:
        return name in self.attributes.get("class", ())


def read_rds(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    parsed = rdata.parser.parse_data(source.read(), extension=".rds")
    encoding = options.encoding or parsed.extra.encoding or "utf-8"
    frame = rdata.conversion.convert(parsed, dict.fromkeys(_CLASSES, Classed), default_encoding=encoding)
    if not (isinstance(frame, Classed) and frame.is_a("data.frame")):
        raise TableError(
            "The R file holds no data frame.", hint="Save one with saveRDS(as.data.frame(x), file)."
        )
    names, row_names = list(map(str, frame.attributes["names"])), np.ma.asarray(frame.attributes["row.names"])
    rows = abs(int(row_names[1])) if np.ma.is_masked(row_names) else len(row_names)
    enforce_shape(rows, len(names), limits)
    columns = [_column(name, frame.value[name], rows) for name in names]
    if row_names.dtype.kind == "U":
        columns.insert(0, (Heading("", typed=True, row_names=True), pa.array(row_names.data)))
    step = max(1, BATCH_BYTES // (8 * len(columns) or 1))
    batches = ([values[start : start + step] for _, values in columns] for start in range(0, rows, step))
    return Grid([heading for heading, _ in columns], batches, encoding=encoding)


def _column(name: str, stored: Any, rows: int) -> tuple[Heading, pa.Array]:
    column = stored if isinstance(stored, Classed) else Classed(stored, {})
    heading = Heading(name, typed=True)
    if not hasattr(column.value, "dtype") or column.value.size != rows or column.value.dtype.kind == "c":
        return heading, pa.nulls(rows, NESTED)
    vector, attributes = np.ma.asarray(column.value).ravel(), column.attributes
    if column.is_a("factor"):
        levels = pa.array(np.asarray(attributes["levels"]), pa.string())
        heading = Heading(name, typed=True, levels=dict.fromkeys(levels.drop_null().to_pylist()))
        return heading, levels.take(pa.array(vector.data - 1, mask=np.ma.getmaskarray(vector)))
    if column.is_a("integer64"):
        return heading, pa.array(whole := vector.data.view(np.int64), mask=whole == np.iinfo(np.int64).min)
    if column.is_a("Date"):
        return heading, as_times(_floats(vector) * 86_400, pa.timestamp("us"))
    if column.is_a("POSIXct"):
        zone = str(np.ravel(attributes.get("tzone", ""))[0]) or UNSTATED_ZONE
        return replace(heading, zone=zone), as_times(_floats(vector), pa.timestamp("us", "UTC"))
    if any(map(column.is_a, _DURATIONS)):
        seconds = _floats(vector) * _SECONDS[attributes.get("units", ["secs"])[0]]
        seconds += sum(
            size * _floats(np.ma.asarray(attributes.get(part, 0))) for part, size in _PERIOD.items()
        )
        return heading, as_times(seconds, pa.duration("us"))
    labels = attributes.get("labels", ())
    if hasattr(labels, "dim_0"):  # From haven. rdata keeps the names of numbers only.
        pairs = zip(labels.values.tolist(), labels.dim_0.values.tolist(), strict=True)
        heading = replace(heading, value_labels=list(pairs))
    return heading, pa.array(
        vector.data, mask=np.ma.getmaskarray(vector) | _declared_missing(vector.data, attributes)
    )


def _declared_missing(values: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """SPSS's, as haven keeps them."""
    missing = np.isin(values, attributes.get("na_values", ()))
    if (bounds := attributes.get("na_range")) is not None:
        missing |= (bounds[0] <= values) & (values <= bounds[1])
    return missing


def _floats(vector: np.ma.MaskedArray) -> np.ndarray:
    return np.where(np.ma.getmaskarray(vector), np.nan, vector.data)
