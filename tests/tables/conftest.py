import io
import math

import pytest

from bootfit.contract.spec import ReadOptions
from bootfit.settings import Limits
from bootfit.tables import ingest, load


@pytest.fixture(scope="session")
def table_of():
    def table_of(content, limits=None, **options):
        source = io.BytesIO(content.encode() if isinstance(content, str) else content)
        with ingest(source, ReadOptions(**options), limits or Limits()) as upload:
            return load(upload.profile, upload.parts(), [column.name for column in upload.profile.columns])

    return table_of


@pytest.fixture(scope="session")
def values_in():
    """A table as plain lists, with None for missing. No column may have a problem."""

    def values(column):
        assert column.profile.problem is None
        if column.profile.type == "text":
            return [column.levels[code] if code >= 0 else None for code in column.values]
        return [None if math.isnan(value) else value for value in column.values.tolist()]

    return lambda table: {name: values(column) for name, column in table.columns.items()}
