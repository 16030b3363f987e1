"""What the user has chosen, and the latest snapshot. Panes share this, and never reach into one another."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from textual.dom import DOMNode
from textual.signal import Signal

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.view import View
from kattr.engine.analysis.views import VIEWS
from kattr.engine.settings import Settings
from kattr.engine.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.store.sets import StoredSet
from kattr_tui.background import Background, tell
from kattr_tui.snapshot import Observer, Snapshot

T = TypeVar("T")
_MARKS = "marked sets"


class Session:
    def __init__(self, owner: DOMNode, workspace: Workspace, settings: Settings, device: str) -> None:
        self.workspace, self.settings, self.device = workspace, settings, device
        self.view: View = next(iter(VIEWS.values()))
        self.parameters = Parameters()
        self.snapshot = Snapshot()
        self.loaded = False
        self.current_set: StoredSet | None = None
        self.changed: Signal[None] = Signal(owner, "session changed")
        self._owner, self._observer, self._last_problem = owner, Observer(workspace), ""
        self._marks: dict[str, list[str]] = workspace.store.preferences.get(_MARKS, {})
        self._polling, self._changes = Background(owner, latest_only=True), Background(owner, latest_only=False)

    @property
    def marked(self) -> list[StoredSet]:
        by_name = {each.name: each for each in self.snapshot.sets}
        return [by_name[name] for name in self._marks.get(self._family, self.view.examples) if name in by_name]

    @property
    def charted(self) -> list[StoredSet]:
        return self.view.with_control(self.marked, self.snapshot.sets)

    def update(self, **choices: Any) -> None:
        for name, value in choices.items():
            setattr(self, name, value)
        self.changed.publish(None)

    def mark(self, names: Sequence[str]) -> None:
        self.update(_marks=self._marks | {self._family: list(names)})
        self.perform(lambda: self.workspace.store.preferences.set(_MARKS, self._marks))

    def perform(
        self,
        change: Callable[[], T],
        then: Callable[[T], object] = lambda result: None,
        otherwise: Callable[[KattrError], object] | None = None,
    ) -> None:
        """Changes the workspace in the background, in the order asked, and shows the outcome."""

        def done(result: T) -> None:
            then(result)
            self.poll()

        self._changes.request(change, done, otherwise)

    def poll(self) -> None:
        self._polling.request(self._observe, self._show, self._report_once)

    @property
    def _family(self) -> str:
        """Views with the same examples suit the same sets, so they share their marks."""
        return next(view.name for view in VIEWS.values() if view.examples == self.view.examples)

    def _observe(self) -> Snapshot:
        return self._observer.snapshot(self.workspace.store.sets.all(), self.workspace.scope(self.settings))

    def _show(self, snapshot: Snapshot) -> None:
        if snapshot != self.snapshot or not self.loaded:
            self.update(snapshot=snapshot, loaded=True)

    def _report_once(self, error: KattrError) -> None:
        if str(error) != self._last_problem:
            self._last_problem = str(error)
            tell(self._owner, str(error), problem=True)
