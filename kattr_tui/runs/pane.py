"""Unfinished and recent runs, with their rate and time left."""

from collections.abc import Callable, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from kattr.engine.lab.lab import Lab
from kattr.engine.records.runs import UNFINISHED, Failure, Run
from kattr_tui.background import tell
from kattr_tui.experiments.report import ReportDialog
from kattr_tui.keys import key
from kattr_tui.progress import describe, fraction_done
from kattr_tui.runs.facts import run_facts
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.dialog import Notice, labelled
from kattr_tui.widgets.rows import Rows

_FAILURES_SHOWN = 200


class RunsPane(Rows):
    def __init__(self, session: Session) -> None:
        super().__init__(id="runs", classes="pane")
        self._session = session
        self._runs: list[Run] = []
        self.border_title = "Runs"

    def on_mount(self) -> None:
        self._session.watch(self, self._update)

    def on_rows_clicked(self) -> None:
        self.action_details()

    def action_pause(self) -> None:
        runs = self._session.lab.runs
        self._change(lambda run: runs.resume(run) if run.state == "paused" else runs.pause(run))

    def action_cancel(self) -> None:
        self._change(self._session.lab.runs.cancel)

    def action_retry(self) -> None:
        self._change(self._session.lab.runs.retry)

    def action_stop_worker(self) -> None:
        self._session.perform(
            self._session.lab.workspace.supervisor.stop, lambda _: tell(self, "The worker is stopped.")
        )

    def action_details(self) -> None:
        if self._runs:
            run = self._runs[self.cursor]
            if run.job and not run.error:
                self.app.push_screen(ReportDialog(self._session, run))
                return
            failures = self._session.lab.runs.failures(run, _FAILURES_SHOWN)
            self.app.push_screen(Notice(f"Run {run.id}", _details(self._session.lab, run, failures)))

    def _change(self, change: Callable[[Run], Run]) -> None:
        if self._runs:
            run = self._runs[self.cursor]
            self._session.perform(lambda: change(run))

    def _update(self) -> None:
        snapshot = self._session.snapshot
        before = {run.id: run for run in self._runs}
        followed = self._runs[self.cursor].id if self._runs and self.has_focus else None
        self._runs = sorted(snapshot.runs, key=lambda run: (run.state != "running", run.state not in UNFINISHED))
        empty = f"No runs yet. Press {key('sets.run')} to score the marked sets."
        self.show(len(self._runs), self._draw, empty if self._session.loaded else "")
        # The cursor stays on the run being looked at, and otherwise on the one that matters most.
        wanted = next((place for place, run in enumerate(self._runs) if run.id == followed), 0)
        if wanted != self.cursor:
            self.go_to(wanted)
        unfinished = sum(run.state in UNFINISHED for run in self._runs)
        stopped = snapshot.stopped_because if any(run.active for run in self._runs) else ""
        if stranded := snapshot.stranded:
            stopped = f"Run {stranded[0].id} was started elsewhere, and has no worker."
        waiting = f"{unfinished} unfinished" if unfinished > 1 else ""
        self.border_subtitle = plain(f"{key('runs.retry')} continues. {stopped}" if stopped else waiting)
        self.set_class(bool(stopped or waiting), "remarking")
        for run in self._runs:
            if run.id in before and before[run.id].active and not run.active and (run.error or run.failed):
                failed = f"{run.failed:,} of run {run.id}'s prompts failed. {key('runs.details')} says why."
                tell(self, run.error or failed, problem=True)
            elif run.active and run.notices != (before[run.id].notices if run.id in before else []):
                notices = " ".join(run.notices).replace("--chat", f"chat, under {key('main.settings')},")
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


def _details(lab: Lab, run: Run, failures: Sequence[Failure]) -> RenderableType:
    parts: list[RenderableType] = [labelled(run_facts(lab, run))]
    for each in failures:
        where = plain(f"{each.set_name}, row {each.row:,}", "bold")
        parts += [Text.assemble("\n", where, "  ", plain(each.prompt[:200])), plain(each.reason, "yellow")]
    if run.failed > len(failures):
        parts.append(Text(f"\n… and {run.failed - len(failures):,} more failures."))
    return Group(*parts)
