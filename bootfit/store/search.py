"""The text that a list's `q` looks in."""

from collections.abc import Iterator

import sqlalchemy as sa


def words(*documents: object) -> str:
    """Every text value, without the names of the fields. Folded here, since SQLite folds only ASCII."""
    return "\n".join(map(_printable, _texts(list(documents)))).casefold()


def mentions(table: sa.Table, q: str | None) -> sa.ColumnElement[bool]:
    """Spaces do not count, since a formula means the same without them."""
    if not q:
        return sa.true()
    return sa.func.replace(table.c.words, " ", "").contains(words(q).replace(" ", ""), autoescape=True)


def has_part(column: sa.Column[str], part: str | None) -> sa.ColumnElement[bool]:
    return column.icontains(_printable(part), autoescape=True) if part else sa.true()


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _texts(document: object) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict | list | tuple):
        for each in document.values() if isinstance(document, dict) else document:
            yield from _texts(each)
