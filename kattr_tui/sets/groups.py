"""Groups sets by their first tag, and tracks which groups are folded."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kattr.engine.records.sets import StoredSet

_UNTAGGED = "your sets"
# These built-in groups start folded, or they would push a newcomer's own sets out of sight.
_FOLDED_AT_FIRST = ("capitals", "other facts", "languages", "controls", "grammar")


@dataclass(frozen=True)
class Heading:
    name: str
    sets: tuple[StoredSet, ...]
    folded: bool


def group_of(stored: StoredSet) -> str:
    return stored.tags[0] if stored.tags else _UNTAGGED


class Folds:
    def __init__(self, chosen: dict[str, bool]) -> None:
        self.chosen = chosen  # by group name: True if the user folded it, False if the user opened it
        self._needed: set[str] = set()

    def reveal(self, sets: Collection[StoredSet], insist: bool = False) -> None:
        """Opens the groups of these sets. A group that the user has folded opens only with `insist`."""
        groups = set(map(group_of, sets))
        self._needed |= groups
        if insist:
            self.chosen = {name: folded for name, folded in self.chosen.items() if name not in groups}

    def rows(self, sets: Sequence[StoredSet], all_open: bool) -> list[StoredSet | Heading]:
        """Returns each group's heading, followed by its sets unless it is folded. A single group has no heading."""
        groups = defaultdict(list)
        for each in sets:
            groups[group_of(each)].append(each)
        if len(groups) < 2:
            return [*sets]
        rows: list[StoredSet | Heading] = []
        for name, members in groups.items():
            folded = not all_open and self.chosen.get(name, name in _FOLDED_AT_FIRST and name not in self._needed)
            rows.append(Heading(name, tuple(members), folded))
            if not folded:
                rows += members
        return rows
