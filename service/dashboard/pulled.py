"""Which table a dataset was read from."""

from collections.abc import Iterable

from bootfit.contract.resources import Dataset, Pull
from bootfit.service.http.routing import service


def origin(versions: Iterable[Dataset]) -> Pull | None:
    """That of the first one that came from a source which is still offered."""
    sources = service().source_names()
    for dataset in versions:
        source, _, table = dataset.filename.partition(":")
        if table and source in sources:
            return Pull(source=source, table=table)
    return None
