"""The chart pane: the views as tabs, redrawn in the background whenever a choice or a result changes."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from textual.app import ComposeResult

from kattr.engine.analysis.data import Chart, Table
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.scoring.settings import Settings
from kattr.engine.views import TABS
from kattr_tui.actions import Action
from kattr_tui.background import Background, is_alive, tell
from kattr_tui.charts.panel import has_room_for_intervals
from kattr_tui.runs.settings_forms import models_form
from kattr_tui.session import Session
from kattr_tui.views.board import Board
from kattr_tui.views.drawing import Drawing, draw, longer_list, while_reading
from kattr_tui.views.request import DrawRequest
from kattr_tui.views.tabs import ViewTabs, main_tabs
from kattr_tui.views.unscored import why_unscored, why_unscored_by_any_model
from kattr_tui.views.words import WordReader
from kattr_tui.widgets.menu import Entry, Menu, Page, act_on

_FIRST_ABSOLUTE_T = 0.01
_OF_SOME_VIEWS = ("per_probability", "absolute", "unequal", "measure", "pool")
_SECONDS_BETWEEN_PROGRESS = 0.25


class ViewPane(Board):
    def __init__(self, session: Session) -> None:
        super().__init__(session, id="views", classes="pane")
        self._drawing_thread = Background(self, latest_only=True)
        self._requested: DrawRequest | None = None
        self._places: dict[tuple[str, bool], int] = {}  # the current panel of each view, and of a fact opened in it
        self._intervals: bool | None = None
        self._tabs = ViewTabs(self.action_open)
        self._words = WordReader(self, session, self._redraw)
        self.drawing: Drawing | None = None

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield from super().compose()

    def on_unmount(self) -> None:
        self._words.abandon()

    def on_mount(self) -> None:
        self._session.watch(self, self._redraw)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw())

    def on_resize(self) -> None:
        self._redraw()

    def on_board_changed(self) -> None:
        self._redraw()

    def on_board_open_fact(self, message: Board.OpenFact) -> None:
        self._session.set_viewpoint(self._session.viewpoint.opening(message.name))

    def action_open(self, name: str) -> None:
        self._session.set_viewpoint(replace(self._session.viewpoint.opening(""), view=name))

    def offers(self, action: Action) -> bool:
        name = action.id.partition(".")[2]
        if name == "other_scores":
            return bool(self.drawing and self.drawing.others)
        if name == "choose_models":
            return bool(self._session.view.across_models)
        return name not in _OF_SOME_VIEWS or name in self._session.view.uses

    def action_turn(self, views: int) -> None:
        names = [view.name for own in TABS.values() for view in own]
        self.action_open(names[(names.index(self._session.view.name) + views) % len(names)])

    def action_step(self, panels: int) -> None:
        self.go_to_chart(self._places.get(self._page, 0) + panels)

    def go_to_chart(self, place: int) -> None:
        self._places[self._page] = place
        self._redraw()

    def action_other_scores(self) -> None:
        session = self._session

        def switch(settings: Settings) -> None:
            # What the view itself changes, such as the tokens, must not stay for the other views.
            session.choose(replace(session.settings, **settings.changes_from(session.lab.settings)), session.device)

        others = enumerate(self.drawing.others if self.drawing else (), 1)
        entries = [Entry(str(place), each.described, "", partial(switch, each.settings)) for place, each in others]
        if entries:
            self.app.push_screen(Menu([Page("", "Switch to the settings that have scores", entries)]), act_on)
        else:
            tell(self, "These sets have no more scores under other settings.")

    def lengthener(self, listed: Table) -> Callable[[int], Table]:
        assert self.drawing
        return partial(longer_list, self._session.lab, self.drawing.request, listed)

    def action_move_t(self, hundredths: int) -> None:
        if self._session.view.by_token and self.move_cursor(1 if hundredths > 0 else -1, 0):
            return
        t = self._session.parameters.t
        if self._session.parameters.absolute:
            # Scores span orders of magnitude, so an absolute t moves by a factor.
            self._set(t=float(f"{min(1e6, max(1e-30, t * 1.05**hundredths)):.3g}"))
        else:
            self._set(t=min(1, max(0, round(t + hundredths / 100, 2))))

    def action_move_p(self, hundredths: int) -> None:
        self._set(p=min(0.9, max(0, round(self._session.parameters.p + hundredths / 100, 2))))

    def action_flip(self, name: str) -> None:
        value = not getattr(self._session.parameters, name)
        reset = {"t": _FIRST_ABSOLUTE_T if value else Parameters.t} if name == "absolute" else {}
        self._set(**{name: value}, **reset)

    def action_measure(self) -> None:
        names = list(MEASURES)
        self._set(measure=names[(names.index(self._session.parameters.measure) + 1) % len(names)])

    def action_pool(self) -> None:
        shown = self.drawing and self.drawing.data and self.drawing.data.summary.get("pooled_by")
        if shown:
            self._set(pool="role" if shown == "position" else "position")
        else:
            tell(self, "This lines up the tokens in the Tokens view.")

    def action_choose_models(self) -> None:
        self.app.push_screen(models_form(self._session), self._session.compare_models)

    def action_intervals(self) -> None:
        panel = self.panel
        if self._intervals is None:
            self._intervals = isinstance(panel, Chart) and has_room_for_intervals(panel)
        self._intervals = not self._intervals
        self._redraw()

    @property
    def _page(self) -> tuple[str, bool]:
        return self._session.view.name, bool(self._session.parameters.fact)

    def _set(self, **changes: Any) -> None:
        self._session.set_viewpoint(
            replace(self._session.viewpoint, parameters=replace(self._session.parameters, **changes))
        )

    def _redraw(self) -> None:
        session = self._session
        width, height = self.content_size
        if not (session.loaded and session.is_current and width and height > 1):
            return
        explain = why_unscored_by_any_model if session.view.across_models else why_unscored
        request = DrawRequest(
            view=session.view,
            sets=tuple(session.charted),
            scope=session.snapshot.scope,
            parameters=session.parameters,
            scoring=_being_scored(session),
            panel=self._places.get(self._page, 0),
            width=width,
            height=height - 1,
            dark=self.app.current_theme.dark,
            intervals=self._intervals,
            experiments=tuple(
                (run.id, run.done)
                for run in session.snapshot.runs
                if run.kind == session.view.experiment or session.view.across_models
            ),
            why_unscored=explain(session.snapshot, session.charted, session.shown_settings),
            is_past=bool(session.opened),
            selection=tuple(each.name for each in session.selection if each.size),
            examples=() if session.viewpoint.marks == session.examples else session.examples,
            ended=max((run.finished or 0 for run in session.snapshot.runs), default=0),
            words=self._words.state,
            cursor=self.cursor,
        )
        if request != self._requested:
            self._requested = request
            self.border_title = main_tabs(session.view, width - 4)
            self._tabs.show(request)
            on_reading = self._progress_of(request)
            self._drawing_thread.request(lambda: draw(session.lab, request, on_reading), self._show)
        else:
            self._read_words()

    def _read_words(self) -> None:
        """Asks for the words that the drawn neurons promote, unless their set is still being scored."""
        drawing = self.drawing
        if drawing and drawing.report and drawing.request == self._requested:
            is_growing = drawing.request.scoring & set(drawing.report.data.unscored)
            if not is_growing:
                self._words.consider(drawing.report)

    def _progress_of(self, request: DrawRequest) -> Callable[[float], None]:
        """Returns a progress callback for the drawing thread. The event loop shows its reports before the drawing."""
        loop = asyncio.get_running_loop()
        last = time.monotonic()

        def show(share: float) -> None:
            if is_alive(self):
                self._paint(while_reading(request, self.drawing, share))

        def on_reading(share: float) -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_PROGRESS:
                last = time.monotonic()
                loop.call_soon_threadsafe(show, share)

        return on_reading

    def _show(self, drawing: Drawing) -> None:
        self.drawing = drawing
        self._paint(drawing)
        self._read_words()

    def _paint(self, drawing: Drawing) -> None:
        self.show(drawing.page, drawing.report, drawing.panel)


def _being_scored(session: Session) -> frozenset[str]:
    """Returns the sets to which active runs are adding what the view shows."""
    view = session.view
    settings = session.shown_settings
    runs = [run for run in session.snapshot.runs if run.active and run.settings == settings.text]
    if not view.across_models:
        runs = [run for run in runs if run.model == settings.model]
    return frozenset(name for run in runs if run.kind == (view.experiment or "attribution") for name in run.set_names)
