"""Sets in groups by their first tag, each of which can be folded."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kattr.engine.records.sets import StoredSet

_UNTAGGED = "your sets"
# They would push a newcomer's own sets out of sight.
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
        self.chosen = chosen  # by the user, who may have folded or opened any group
        self._needed: set[str] = set()

    def reveal(self, sets: Collection[StoredSet], insist: bool = False) -> None:
        """Opens their groups, but those that the user has folded only if told to `insist`."""
        groups = set(map(group_of, sets))
        self._needed |= groups
        if insist:
            self.chosen = {name: folded for name, folded in self.chosen.items() if name not in groups}

    def rows(self, sets: Sequence[StoredSet], all_open: bool) -> list[StoredSet | Heading]:
        """A single group needs no heading."""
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
