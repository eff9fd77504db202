"""Which column a name means."""

import re
from collections import defaultdict
from collections.abc import Iterator

from bootfit.errors import did_you_mean, near_or_all
from bootfit.formula.deparse import make_name
from bootfit.formula.tree import Computed, Name, Node
from bootfit.tables.table import ColumnProfile, Profile

CONSTANTS = ("pi", "np.pi", "T", "F")
_AFTER_EQUALS = re.compile(r"([=!]=|%in%(\s*c\([^()]*)?|\bref\s*=)\s*$")


class ComputedProfile(ColumnProfile):
    """That of a column which the job adds to the table."""


class Columns:
    """Finds a column by its exact name, else by the one name that matches but for case or make.names."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.exact = {column.name: column for column in profile.columns}
        self._tidied: dict[str, list[ColumnProfile]] = defaultdict(list)
        self._folded: dict[str, list[ColumnProfile]] = defaultdict(list)
        for column in profile.columns:
            self._tidied[make_name(column.name)].append(column)
            self._folded[make_name(column.name).casefold()].append(column)

    def find(self, name: str) -> ColumnProfile | None:
        if name in self.exact:
            return self.exact[name]
        matches = self._matches(name)
        return matches[0] if len(matches) == 1 else None

    def why_not(self, name: str) -> str:
        if matches := self._matches(name):
            choices = " or ".join(repr(column.name) for column in matches[:5])
            return f"The name {name!r} could mean {choices}. Write the exact name, in backticks in a formula."
        return f"There is no column {name!r:.80}. {near_or_all(name, self.exact, 'columns')}"

    def named(self, node: Name) -> ColumnProfile | None:
        """The column of a name in a formula, or None for one of R's constants."""
        if isinstance(node, Computed):
            return ComputedProfile(name=node.name, type="number", missing=0)
        if node.name in CONSTANTS and node.name not in self.exact:
            return None
        if column := self.find(node.name):
            return column
        if node.name == ".":
            raise node.error("A dot stands for the other columns only as a term of the right side.")
        if node.name in ("True", "False"):
            raise node.error(f"There is no column {node.name!r}.", f"R writes {node.name.upper()}.")
        compared = _AFTER_EQUALS.search(node.source[max(node.position - 500, 0) : node.position])
        if compared and not self._matches(node.name):
            hint = f'If it is a label, put it in quotes: "{node.name:.80}".'
            near = did_you_mean(node.name, self.exact)
            raise node.error(f"There is no column {node.name!r:.80}.", f"{hint} {near}")
        raise node.error(self.why_not(node.name))

    def within(self, tree: Node) -> Iterator[ColumnProfile]:
        for node in tree.walk():
            if isinstance(node, Name) and (column := self.named(node)):
                yield column

    def _matches(self, name: str) -> list[ColumnProfile]:
        return self._tidied.get(name) or self._folded.get(make_name(name).casefold(), [])
