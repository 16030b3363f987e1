"""Composes the panes, and tells which of them has the focus."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.prompts.items import MASK, Item
from kattr_tui.background import Background, tell
from kattr_tui.experiments.edits import EditsDialog
from kattr_tui.experiments.groups import GroupsDialog
from kattr_tui.experiments.launching import Launching
from kattr_tui.experiments.report import ReportDialog
from kattr_tui.help.dialog import Help
from kattr_tui.runs.history import History
from kattr_tui.runs.pane import RunsPane
from kattr_tui.runs.settings_forms import settings_form
from kattr_tui.session import Session
from kattr_tui.sets.pane import SetsPane
from kattr_tui.sets.prompt_editor import PromptEditor
from kattr_tui.sets.prompts import PromptsPane
from kattr_tui.text import plain
from kattr_tui.viewpoint import FIRST_VIEW
from kattr_tui.views.pane import ViewPane
from kattr_tui.views.reproducing import Reproducer
from kattr_tui.widgets.bars import KeyHints, StatusBar
from kattr_tui.widgets.dialog import Popup

_POLL_SECONDS = 0.4
_THINGS = {"sets": "Set", "prompts": "Prompt", "views": "Chart", "runs": "Run"}


class MainScreen(Launching):
    ALLOW_IN_MAXIMIZED_VIEW = "StatusBar, KeyHints"
    VERTICAL_BREAKPOINTS = [(0, "short"), (32, "tall")]  # noqa: RUF012

    def __init__(self, session: Session) -> None:
        super().__init__(id="main")
        self.bind_keys()
        self.session = session
        session.show_run = self._show_run
        self.board = ViewPane(session)
        self._sets = SetsPane(session)
        self._prompts = PromptsPane(session)
        self._runs = RunsPane(session)
        self._reproducer = Reproducer(session)
        self._hub = Background(self, latest_only=True)  # not the session's queue, which would make keys wait

    def compose(self) -> ComposeResult:
        yield StatusBar(self.session)
        with Horizontal(id="middle"):
            with Vertical(id="left"):
                yield self._sets
                yield self._prompts
            yield self.board
        yield self._runs
        yield KeyHints(self.session)
        yield self._reproducer

    def on_mount(self) -> None:
        self.session.perform(self.session.lab.workspace.supervisor.wake)
        self.set_interval(_POLL_SECONDS, self.session.poll)

    def on_descendant_focus(self) -> None:
        self.query(KeyHints).refresh()

    def on_paste(self, event: events.Paste) -> None:
        self._prompts.action_paste(event.text)

    def owners(self) -> Mapping[str, object]:
        panes = {"sets": self._sets, "prompts": self._prompts, "views": self.board, "runs": self._runs.run_actions}
        return panes | {"reproducer": self._reproducer, "main": self}

    def focused_owners(self) -> Sequence[str]:
        around = self.focused.ancestors_with_self if self.focused else []
        return [str(node.id) for node in around if node.has_class("pane")]

    def focused_thing(self) -> str:
        pane = next(iter(self.focused_owners()), "views")
        return "Neurons" if pane == "views" and self.board.unit_in_focus else _THINGS[pane]

    def name_of(self, thing: str) -> str:
        current = self.session.current_set
        names = {
            "Set": current.name if current else "",
            "Prompt": self._prompts.item.prompt if self._prompts.item else "",
            "Run": self._runs.run_actions.name,
        }
        return names.get(thing) or super().name_of(thing)

    def prompt_in_focus(self) -> Item | None:
        return self._prompts.item

    def _show_run(self, run: Run, is_new: bool = False) -> None:
        if run.job:
            self.app.push_screen(ReportDialog(self.session, run, is_new))
            return
        for screen in reversed(self.app.screen_stack):
            if isinstance(screen, Popup):
                screen.leave()
        self.session.open_run(run)

    def action_ask(self) -> None:
        session = self.session
        viewpoint = asdict(replace(session.viewpoint.marking(()), view=FIRST_VIEW.name))

        def score(item: Item) -> Run:
            run = session.lab.runs.start_item(item, item.prompt.replace(MASK, f"[{item.target}]"))
            session.lab.store.runs.remember_view(run.id, viewpoint)
            return run

        def asked(run: Run | None) -> None:
            if run:
                session.wants_words = True
                session.open_run(run)

        heading = f"Ask {session.settings.model}"
        self.app.push_screen(PromptEditor(session, heading, {"prompt": session.asked}, score, is_question=True), asked)

    def action_groups(self) -> None:
        self.app.push_screen(GroupsDialog(self.session))

    def action_edits(self) -> None:
        self.app.push_screen(EditsDialog(self.session))

    def action_settings(self) -> None:
        """Chooses today's settings. An opened run's own cannot change, so there it offers to repeat the run."""

        def chosen(choice: tuple[Settings, str] | None) -> None:
            if choice:
                self.session.choose(*choice)

        if self.session.opened:
            self._runs.run_actions.action_again(self.session.opened)
        else:
            self.app.push_screen(settings_form(self.session), chosen)

    def action_pin(self) -> None:
        tell(self, "Asking the hub…")
        self._hub.request(self.session.lab.pin, lambda pinned: tell(self, pinned.sentence))

    def action_history(self) -> None:
        self.app.push_screen(History(self.session))

    def action_back(self) -> None:
        session = self.session
        if self.board.has_class("as-table") and not session.picked:
            self.board.action_table()
        elif session.parameters.fact:
            session.set_viewpoint(session.viewpoint.opening(""))
        elif session.picked:
            session.pick(())
            self.board.fill_table()
        else:
            session.open_run(None)

    def action_zoom(self) -> None:
        self.minimize()
        self.toggle_class("zoomed")
        if not self.has_class("zoomed"):
            self._sets.focus()

    def action_maximise(self) -> None:
        if self.maximized:
            self.minimize()
        elif panes := self.focused_owners():
            self.maximize(self.query_one(f"#{panes[0]}"), container=False)

    def action_help(self) -> None:
        self.app.push_screen(Help(self.session.view.name, self.actions()))

    def action_leave(self) -> None:
        self.app.exit(message=plain(farewell(self.session.snapshot.runs)) or None)


def farewell(runs: Sequence[Run]) -> str:
    """Says what becomes of the unfinished runs when the app closes."""
    going = [f"Run {run.id} ({run.title}) goes on, at {run.done:,} of {run.total:,}." for run in runs if run.active]
    paused = [f"Run {run.id} ({run.title}) stays paused." for run in runs if run.state == "paused"]
    if not (going or paused):
        return ""
    return " ".join([*going, *paused, "'kattr status' shows the progress, and 'kattr cancel' ends a run."])
