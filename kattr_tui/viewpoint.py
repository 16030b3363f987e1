"""The user's choice of view, of its parameters and of the marked sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.views import VIEWS
from kattr.prompts.errors import KattrError

FIRST_VIEW = next(iter(VIEWS.values()))


@dataclass(frozen=True)
class Viewpoint:
    view: str = FIRST_VIEW.name
    parameters: Parameters = field(default_factory=Parameters)
    marks: tuple[str, ...] = ()  # the names of the sets that every view shows

    @classmethod
    def from_record(cls, record: Any) -> "Viewpoint":
        """Reads the viewpoint that a run saved. Returns the default if there is none, or if it cannot be read."""
        try:
            view = VIEWS[record["view"]]
            marks = read_marks(record["marks"], view.name) or ()
            return cls(view.name if view.tab else FIRST_VIEW.name, Parameters(**record["parameters"]), marks)
        except (LookupError, TypeError, AttributeError, KattrError):
            return cls()

    def marking(self, names: Sequence[str]) -> "Viewpoint":
        return replace(self.opening(""), marks=tuple(names))

    def opening(self, fact: str) -> "Viewpoint":
        """Returns the viewpoint with one fact opened, or with all the facts if the name is empty."""
        return replace(self, parameters=replace(self.parameters, fact=fact))

    def renaming(self, old: str, new: str) -> "Viewpoint":
        """Returns the viewpoint with a set's new name marked. The old name stays marked, in case the user undoes it."""
        names = (each for name in self.marks for each in ([old, new] if name == old else [name]))
        return replace(self, marks=tuple(dict.fromkeys(names)))


def read_marks(stored: Any, view: str) -> tuple[str, ...] | None:
    """Reads stored marks. Format 6 and before kept a list for each family of views, of which this takes the view's."""
    if isinstance(stored, dict):
        own = (names for family, names in stored.items() if VIEWS[family].examples == VIEWS[view].examples)
        stored = next(own, None)
    return None if stored is None else tuple(map(str, stored))
