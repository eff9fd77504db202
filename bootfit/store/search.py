"""The text that a list's `q` looks in."""

from collections.abc import Iterator

import sqlalchemy as sa


def words(*documents: object) -> str:
    """Every text value, without the names of the fields. Folded here, since SQLite folds only ASCII."""
    return "\n".join("".join(filter(str.isprintable, text)) for text in _texts(list(documents))).casefold()


def mentions(table: sa.Table, q: str | None) -> sa.ColumnElement[bool]:
    return table.c.words.contains(words(q), autoescape=True) if q else sa.true()


def _texts(document: object) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict | list | tuple):
        for each in document.values() if isinstance(document, dict) else document:
            yield from _texts(each)
