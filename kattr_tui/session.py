"""What the user has chosen, and the latest snapshot. Panes share this, and never reach into one another."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, TypeVar

from textual.dom import DOMNode

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.lab.lab import Lab
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Neuron
from kattr.engine.scoring.approximation import is_approximate
from kattr.engine.scoring.settings import Settings
from kattr.engine.views import VIEWS
from kattr.engine.views.view import View
from kattr.prompts.errors import KattrError
from kattr_tui.background import Background, guarded, is_alive, tell
from kattr_tui.keys import key
from kattr_tui.snapshot import Snapshot, SnapshotReader
from kattr_tui.viewpoint import FIRST_VIEW, Viewpoint, read_marks

T = TypeVar("T")
CHOICES = "app settings"
_MARKS = "marked sets"


class Session:
    def __init__(self, owner: DOMNode, lab: Lab, settings: Settings, device: str) -> None:
        self._lab = lab
        self.settings = settings
        self.device = device
        marks = read_marks(lab.store.preferences.get(_MARKS), FIRST_VIEW.name)
        self.viewpoint = Viewpoint(marks=FIRST_VIEW.examples if marks is None else marks)
        self.snapshot = Snapshot()
        self.loaded = False
        self.current_set: StoredSet | None = None
        self.picks: dict[str, tuple[Neuron, ...]] = {}  # by model, since a neuron's number is specific to one
        self.picked_group: NeuronGroup | None = None  # the named group that was last picked
        self.asked = ""  # the last prompt that was asked about
        self.wants_words = False  # whether the model may be loaded just to read the words that neurons promote
        self._watchers: list[tuple[DOMNode, Callable[[], object]]] = []
        self._owner = owner
        self._snapshots = SnapshotReader()
        self._last_problem = ""
        self._polling = Background(owner, latest_only=True)
        self._changes = Background(owner, latest_only=False)
        self._unshown = 0
        self._run_to_show: int | None = None
        self._present = self.viewpoint  # restored when a past run is closed

    @property
    def lab(self) -> Lab:
        """A Lab with the current settings, adjusted to what the view needs."""
        return self._lab.with_settings(self.view.settings_for(self.settings), self.device)

    @property
    def is_current(self) -> bool:
        """Whether the snapshot matches the settings. It is false from a change of settings until the next poll."""
        return bool(self.opened) or self.snapshot.settings == self.lab.settings

    @property
    def view(self) -> View:
        return VIEWS[self.viewpoint.view]

    @property
    def parameters(self) -> Parameters:
        return self.viewpoint.parameters

    @property
    def opened(self) -> Run | None:
        """The past run whose frozen sets are shown, if any."""
        return self.snapshot.opened

    @property
    def shown_settings(self) -> Settings:
        return Settings.of(self.opened) if self.opened else self.lab.settings

    @property
    def picked(self) -> tuple[Neuron, ...]:
        """The neurons that the user has picked in the shown model."""
        return self.picks.get(self.shown_settings.model, ())

    def pick(self, neurons: tuple[Neuron, ...]) -> None:
        self.update(picks=self.picks | {self.shown_settings.model: neurons})

    @property
    def approximate(self) -> bool:
        """Whether the shown scores are approximate."""
        return is_approximate(self.snapshot.scope)

    def choose(self, settings: Settings, device: str) -> None:
        """Changes the current settings and device, and saves them for the next time that the app opens."""
        self.update(settings=settings, device=device)
        self.perform(lambda: self.lab.store.preferences.set(CHOICES, asdict(settings) | {"device": device}))

    def settings_for_work(self, past: Run | None) -> Settings:
        """Returns a past run's settings, or the current ones. It raises if the edit that the run used is gone."""
        return self._lab.workspace.settings_to_repeat(past) if past else self.lab.settings

    def lab_for_work(self, past: Run | None) -> Lab:
        return self._lab.with_settings(self.settings_for_work(past), self.device)

    @property
    def examples(self) -> tuple[str, ...]:
        return self.view.examples_for(self.snapshot.causal)

    @property
    def marked(self) -> list[StoredSet]:
        by_name = {each.name: each for each in self.snapshot.sets}
        return [by_name[name] for name in self.viewpoint.marks if name in by_name]

    @property
    def selection(self) -> list[StoredSet]:
        """The marked sets and the one under the cursor. Only the user changes them, and no view does."""
        return [*dict.fromkeys([*self.marked, *filter(None, [self.current_set])])]

    @property
    def charted(self) -> list[StoredSet]:
        """The sets that the current view draws."""
        if self.view.of_one_set:
            is_listed = self.current_set in self.snapshot.sets
            return [self.current_set] if self.current_set and is_listed else self.marked[:1]
        return self.view.with_control(self.marked, self.snapshot.sets, self.snapshot.is_scored)

    def update(self, **choices: Any) -> None:
        """Sets attributes of the session, and calls every watcher."""
        for name, value in choices.items():
            setattr(self, name, value)
        self._watchers = [(node, callback) for node, callback in self._watchers if is_alive(node)]
        for _, callback in self._watchers:
            with guarded(self._owner):
                callback()

    def watch(self, node: DOMNode, callback: Callable[[], object]) -> None:
        """Calls back on each update while the node lives. Unlike with a Textual Signal, it may call `update`."""
        self._watchers.append((node, callback))

    def set_viewpoint(self, viewpoint: Viewpoint) -> None:
        """Changes the viewpoint. It is saved with the opened run; with none open, only the marks are saved."""
        before = self.viewpoint
        self.update(viewpoint=viewpoint)
        if not self.is_current:
            self.poll()
        if run := self.opened:
            self._changes.request(lambda: self.lab.store.runs.remember_view(run.id, asdict(viewpoint)))
        elif viewpoint.marks != before.marks:
            self._changes.request(lambda: self.lab.store.preferences.set(_MARKS, viewpoint.marks))

    def mark(self, names: Sequence[str]) -> None:
        self.set_viewpoint(self.viewpoint.marking(names))

    def compare_models(self, models: tuple[str, ...] | None) -> None:
        """Opens the Models view on these models, unless they are None."""
        if models is not None:
            parameters = replace(self.parameters, models=models)
            self.set_viewpoint(replace(self.viewpoint, view="models", parameters=parameters))

    def open_run(self, run: Run | None) -> None:
        """Shows a past run's frozen sets, or with None the current sets."""
        self._run_to_show = run.id if run else None
        self.poll()

    def can_edit(self) -> bool:
        """Returns whether the shown sets can be changed, and tells the user if they cannot."""
        if self.opened:
            ways = f"{key('sets.duplicate')} keeps a set of it, and {key('main.back')} goes back."
            tell(self._owner, f"A past run cannot change. {ways}")
        return not self.opened

    def perform(
        self,
        change: Callable[[], T],
        then: Callable[[T], object] = lambda result: None,
        otherwise: Callable[[KattrError], object] | None = None,
    ) -> None:
        """Changes the workspace in the background, in the order asked. `then` runs once the snapshot has the change."""

        def done(result: T) -> None:
            def shown(snapshot: Snapshot) -> None:
                self._unshown -= 1
                self._show(snapshot)
                then(result)

            self._unshown += 1
            self._polling.request(self._read_snapshot, shown, lambda error: shown(self.snapshot), keep=True)

        self._changes.request(change, done, otherwise)

    async def wait_for_changes(self) -> None:
        """Waits until the snapshot has every change, so that a quick second key cannot act on a deleted row."""
        while self._changes.busy or self._unshown:
            await asyncio.sleep(0.005)

    def poll(self) -> None:
        self._polling.request(self._read_snapshot, self._show, self._report_once)

    def _read_snapshot(self) -> Snapshot:
        run = None
        with suppress(KattrError):  # it was deleted
            run = self.lab.runs.get(self._run_to_show) if self._run_to_show else None
        return self._snapshots.snapshot(self.lab, run)

    def _show(self, snapshot: Snapshot) -> None:
        was, now = (run.id if run else None for run in (self.opened, snapshot.opened))
        if was != now:
            if not was:
                self._present = self.viewpoint
            self.viewpoint = _viewpoint_of(snapshot.opened, snapshot.sets) if snapshot.opened else self._present
        if snapshot != self.snapshot or not self.loaded:
            self.update(snapshot=snapshot, loaded=True)

    def _report_once(self, error: KattrError) -> None:
        if str(error) != self._last_problem:
            self._last_problem = str(error)
            tell(self._owner, str(error), problem=True)


def _viewpoint_of(run: Run, sets: Sequence[StoredSet]) -> Viewpoint:
    """Returns the viewpoint that a run was left in. If that marks none of its sets, the likeliest are marked."""
    viewpoint = Viewpoint.from_record(run.view)
    if any(each.name in viewpoint.marks for each in sets):
        return viewpoint
    return replace(viewpoint, marks=tuple(each.name for each in VIEWS[viewpoint.view].default_sets(sets)))
