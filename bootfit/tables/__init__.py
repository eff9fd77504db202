"""Bytes to typed columns."""

from bootfit.tables.appending import append
from bootfit.tables.frames import frame_to_parquet
from bootfit.tables.parts import Parts, load
from bootfit.tables.table import Column, ColumnProfile, Profile, Table
from bootfit.tables.upload import Upload, from_frame, ingest, open_file, read, records_of

__all__ = [
    "Column",
    "ColumnProfile",
    "Parts",
    "Profile",
    "Table",
    "Upload",
    "append",
    "frame_to_parquet",
    "from_frame",
    "ingest",
    "load",
    "open_file",
    "read",
    "records_of",
]
