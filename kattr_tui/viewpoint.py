"""The user's choice of view, of its parameters and of the marked sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.views import VIEWS
from kattr.prompts.errors import KattrError


@dataclass(frozen=True)
class Viewpoint:
    view: str = next(iter(VIEWS))
    parameters: Parameters = field(default_factory=Parameters)
    marks: dict[str, list[str]] = field(default_factory=dict)  # by family of views

    @classmethod
    def from_record(cls, record: Any) -> "Viewpoint":
        """Reads the viewpoint that a run saved. Returns the default if there is none, or if it cannot be read."""
        try:
            marks = {str(family): [str(name) for name in names] for family, names in record["marks"].items()}
            return cls(VIEWS[record["view"]].name, Parameters(**record["parameters"]), marks)
        except (LookupError, TypeError, AttributeError, KattrError):
            return cls()

    @property
    def marked(self) -> list[str] | None:
        """The names of the sets marked for this view, or None if the user has not marked any yet."""
        return self.marks.get(self._family)

    def marking(self, names: Sequence[str]) -> "Viewpoint":
        return replace(self.opening(""), marks=self.marks | {self._family: list(names)})

    def opening(self, fact: str) -> "Viewpoint":
        """Returns the viewpoint with one fact opened, or with all the facts if the name is empty."""
        return replace(self, parameters=replace(self.parameters, fact=fact))

    def renaming(self, old: str, new: str) -> "Viewpoint":
        """Returns the viewpoint with a set's new name marked. The old name stays marked, in case the user undoes it."""
        marks = {family: list(view.examples) for family, view in _families().items()} | self.marks
        changed = {
            family: list(dict.fromkeys(each for name in names for each in ([old, new] if name == old else [name])))
            for family, names in marks.items()
            if old in names
        }
        return replace(self, marks=self.marks | changed)

    @property
    def _family(self) -> str:
        return next(name for name, view in _families().items() if view.examples == VIEWS[self.view].examples)


def _families() -> dict[str, Any]:
    """Returns one view for each family, by name. A family is the views with the same examples, which share marks."""
    firsts = {view.examples: view for view in sorted(reversed(VIEWS.values()), key=lambda view: not view.of_one_set)}
    return {view.name: view for view in firsts.values()}
