"""Lists sets under their first tags, and tracks which of those are folded."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kattr.engine.records.sets import StoredSet

_UNTAGGED = "your sets"
# These built-in tags start folded, or they would push a newcomer's own sets out of sight.
_FOLDED_AT_FIRST = ("capitals", "other facts", "languages", "controls", "grammar")


@dataclass(frozen=True)
class Heading:
    name: str
    sets: tuple[StoredSet, ...]
    folded: bool


def tag_of(stored: StoredSet) -> str:
    return stored.tags[0] if stored.tags else _UNTAGGED


class Folds:
    def __init__(self, chosen: dict[str, bool]) -> None:
        self.chosen = chosen  # by tag: True if the user folded it, False if the user opened it
        self._needed: set[str] = set()

    def reveal(self, sets: Collection[StoredSet], insist: bool = False) -> None:
        """Opens the headings of these sets. One that the user has folded opens only with `insist`."""
        tags = set(map(tag_of, sets))
        self._needed |= tags
        if insist:
            self.chosen = {name: folded for name, folded in self.chosen.items() if name not in tags}

    def rows(self, sets: Sequence[StoredSet], all_open: bool) -> list[StoredSet | Heading]:
        """Returns each tag's heading, followed by its sets unless it is folded. A single tag has no heading."""
        tags = defaultdict(list)
        for each in sets:
            tags[tag_of(each)].append(each)
        if len(tags) < 2:
            return [*sets]
        rows: list[StoredSet | Heading] = []
        for name, members in tags.items():
            folded = not all_open and self.chosen.get(name, name in _FOLDED_AT_FIRST and name not in self._needed)
            rows.append(Heading(name, tuple(members), folded))
            if not folded:
                rows += members
        return rows
