"""Unfinished and recent runs, with their rate and time left."""

from rich.text import Text

from kattr.engine.records.runs import UNFINISHED, Run
from kattr_tui.background import tell
from kattr_tui.keys import key, menu_path
from kattr_tui.progress import describe, fraction_done
from kattr_tui.runs.run_actions import RunActions
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.rows import Rows


class RunsPane(Rows):
    def __init__(self, session: Session) -> None:
        super().__init__(id="runs", classes="pane")
        self._session = session
        self._runs: list[Run] = []
        self.border_title = "Runs"
        self.run_actions = RunActions(self, session, self._current, opens_reports=True)

    def on_mount(self) -> None:
        self._session.watch(self, self._update)

    def on_rows_clicked(self) -> None:
        self.run_actions.action_details()

    def _current(self) -> Run | None:
        """The run under the cursor. Away from this pane, an opened run goes first."""
        if self._session.opened and self.screen.focused is not self:
            return self._session.opened
        return self._runs[self.cursor] if self._runs else None

    def _update(self) -> None:
        snapshot = self._session.snapshot
        before = {run.id: run for run in self._runs}
        followed = self._runs[self.cursor].id if self._runs and self.screen.focused is self else None
        if self._runs and any(run.id > max(before) for run in snapshot.runs):
            followed = max(run.id for run in snapshot.runs) if followed else None
        self._runs = sorted(snapshot.runs, key=lambda run: (run.state != "running", run.state not in UNFINISHED))
        empty = f"No runs yet. Press {key('sets.run')} to score the marked sets."
        self.show(len(self._runs), self._draw, empty if self._session.loaded else "")
        # The cursor stays on the run being looked at until a new one comes, and is otherwise on the first.
        wanted = next((place for place, run in enumerate(self._runs) if run.id == followed), 0)
        if wanted != self.cursor or before.keys() != {run.id for run in self._runs}:
            self.go_to(wanted)
        unfinished = sum(run.state in UNFINISHED for run in self._runs)
        stopped = snapshot.stopped_because if any(run.active for run in self._runs) else ""
        if stranded := snapshot.stranded:
            stopped = f"Run {stranded[0].id} was started elsewhere, and has no worker."
        waiting = f"{unfinished} unfinished" if unfinished > 1 else ""
        self.border_subtitle = plain(f"{stopped} See {key('runs.retry')}." if stopped else waiting)
        self.set_class(bool(stopped or waiting), "remarking")
        for run in self._runs:
            if run.id in before and before[run.id].active and not run.active and (run.error or run.failed):
                failed = f"{run.failed:,} of run {run.id}'s prompts failed. {menu_path('runs.details')} says why."
                tell(self, run.error or failed, problem=True)
            elif run.active and run.notices != (before[run.id].notices if run.id in before else []):
                notices = " ".join(run.notices).replace("--chat", f"the setting chat ({key('main.settings')})")
                tell(self, notices, problem="trouble" in run.environment)

    def _draw(self, index: int, width: int) -> Text:
        run = self._runs[index]
        workers = self._session.snapshot.workers
        cells = max(8, width // 8)
        filled = round(fraction_done(run, workers) * cells)
        colour = "red" if run.failed or run.error else "green" if run.state == "done" else "yellow"
        return Text.assemble(
            fitted(f"#{run.id} {run.title}", max(16, width // 5)),
            " ",
            ("━" * filled, colour),
            ("─" * (cells - filled), "dim"),
            f" {run.done:,}/{run.total:,}  ",
            plain(describe(run, workers)),
        )
