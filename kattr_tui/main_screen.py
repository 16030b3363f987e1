"""Composes the panes and routes keys to them."""

from collections.abc import Iterator
from functools import partial

from textual import events
from textual.app import ComposeResult, SystemCommand
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr_tui.actions import PANE_TITLES, Action, actions_on
from kattr_tui.ask import Ask
from kattr_tui.background import Background, is_alive, tell
from kattr_tui.experiments.edits import EditsDialog
from kattr_tui.experiments.groups import GroupsDialog
from kattr_tui.experiments.report import ask_and_report, open_inspector
from kattr_tui.help.dialog import Help
from kattr_tui.keys import action_for, keys_of, shown_keys
from kattr_tui.runs.history import History
from kattr_tui.runs.pane import RunsPane
from kattr_tui.runs.settings_forms import settings_form
from kattr_tui.session import Session
from kattr_tui.sets.pane import SetsPane
from kattr_tui.sets.prompts import PromptsPane
from kattr_tui.views.board import Board
from kattr_tui.views.pane import ViewPane
from kattr_tui.views.reproducing import Reproducer
from kattr_tui.widgets.bars import KeyHints, StatusBar
from kattr_tui.widgets.binding import bind_actions

_POLL_SECONDS = 0.4


class MainScreen(Screen[None]):
    ALLOW_IN_MAXIMIZED_VIEW = "StatusBar, KeyHints"
    VERTICAL_BREAKPOINTS = [(0, "short"), (32, "tall")]  # noqa: RUF012

    def __init__(self, session: Session) -> None:
        super().__init__(id="main")
        bind_actions(self, "main")
        self._session = session
        self._hub = Background(self, latest_only=True)  # not the session's queue, which would make keys wait

    def compose(self) -> ComposeResult:
        yield StatusBar(self._session)
        with Horizontal(id="middle"):
            with Vertical(id="left"):
                yield SetsPane(self._session)
                yield PromptsPane(self._session)
            yield ViewPane(self._session)
        yield RunsPane(self._session)
        yield KeyHints(self._session)
        yield Reproducer(self._session)

    def on_mount(self) -> None:
        self._session.perform(self._session.lab.workspace.supervisor.wake)
        self.set_interval(_POLL_SECONDS, self._session.poll)

    def on_descendant_focus(self) -> None:
        hints = self.query_one(KeyHints)
        hints.pane = self._focused_pane()
        hints.refresh()

    def commands(self) -> Iterator[SystemCommand]:
        """Yields the main screen's actions for the command palette."""
        for action in actions_on("main"):
            where = PANE_TITLES[action.pane] + (f" · key {shown_keys(action)}" if keys_of(action) else "")
            yield SystemCommand(action.title, where.replace("[", "\\["), partial(self.carry_out, action))

    async def action_key(self, key: str) -> None:
        if action := action_for(key, self._focused_pane()):
            await self.carry_out(action)

    async def carry_out(self, action: Action) -> None:
        if action.pane != "views":
            await self._session.wait_for_changes()
        if not is_alive(self):  # the app closed meanwhile
            return
        await self.app.run_action(action.method, self if action.pane == self.id else self.query_one(f"#{action.pane}"))

    def on_paste(self, event: events.Paste) -> None:
        self.query_one(PromptsPane).action_paste(event.text)

    def on_board_inspect(self, message: Board.Inspect) -> None:
        open_inspector(self, self._session, message.neuron)

    def action_ask(self) -> None:
        def asked(run: Run | None) -> None:
            if run:
                self._session.wants_words = True
                self._session.open_run(run)

        self.app.push_screen(Ask(self._session), asked)

    def action_job(self, name: str) -> None:
        ask_and_report(self, self._session, name, self._session.picked)

    def action_groups(self) -> None:
        self.app.push_screen(GroupsDialog(self._session))

    def action_edits(self) -> None:
        self.app.push_screen(EditsDialog(self._session))

    def action_settings(self) -> None:
        def chosen(choice: tuple[Settings, str] | None) -> None:
            if choice:
                self._session.choose(*choice)
                self._session.open_run(None)

        self.app.push_screen(settings_form(self._session), chosen)

    def action_pin(self) -> None:
        tell(self, "Asking the hub…")
        self._hub.request(self._session.lab.pin, lambda pinned: tell(self, pinned.sentence))

    def action_history(self) -> None:
        self.app.push_screen(History(self._session), lambda run: self._session.open_run(run) if run else None)

    def action_back(self) -> None:
        if self._session.parameters.fact:
            self._session.set_viewpoint(self._session.viewpoint.opening(""))
        elif self._session.opened or not self._session.picked:
            self._session.open_run(None)
        else:
            self._session.pick(())
            self.query_one(ViewPane).fill_table()
            tell(self, "No neuron is picked now.")

    def action_zoom(self) -> None:
        self.minimize()
        self.toggle_class("zoomed")
        if not self.has_class("zoomed"):
            self.query_one(SetsPane).focus()

    def action_maximise(self) -> None:
        if self.maximized:
            self.minimize()
        elif pane := self._focused_pane():
            self.maximize(self.query_one(f"#{pane}"), container=False)

    def action_help(self) -> None:
        self.app.push_screen(Help(self._focused_pane() or "sets", self._session.view))

    def action_leave(self) -> None:
        self.app.exit()

    def _focused_pane(self) -> str | None:
        around = self.focused.ancestors_with_self if self.focused else []
        return next((node.id for node in around if node.has_class("pane")), None)
