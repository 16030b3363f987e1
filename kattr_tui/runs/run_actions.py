"""What can be done with a run. The runs pane, the history and a report all offer these."""

from collections.abc import Callable, Sequence
from functools import partial

from rich.console import Group, RenderableType
from rich.text import Text
from textual.dom import DOMNode

from kattr.engine.lab.lab import Lab
from kattr.engine.records.runs import UNFINISHED, Run
from kattr_tui.actions import Action
from kattr_tui.background import tell
from kattr_tui.clipboard import copy
from kattr_tui.experiments.forms import again_form
from kattr_tui.runs import history_forms
from kattr_tui.runs.facts import run_facts
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.dialog import Notice, labelled

_FAILURES_SHOWN = 200


class RunActions:
    def __init__(
        self,
        node: DOMNode,
        session: Session,
        current: Callable[[], Run | None],
        marked: Callable[[], Sequence[Run]] = tuple,
        opens_reports: bool = False,
    ) -> None:
        """With `opens_reports`, an experiment's details are its report."""
        self._node = node
        self._session = session
        self._current = current
        self._marked = marked
        self._opens_reports = opens_reports

    @property
    def name(self) -> str:
        run = self._current()
        return f"#{run.id} {run.title}" if run else ""

    def offers(self, action: Action) -> bool:
        run = self._current()
        if action.method == "stop_worker":
            return bool(self._session.snapshot.workers)
        if run is None:
            return False
        if action.method in ("pause", "cancel"):
            return run.state in UNFINISHED
        return action.method != "retry" or run.done - run.failed < run.total

    def action_details(self) -> None:
        run = self._current()
        if run and run.job and self._opens_reports and not run.error:
            self._session.show_run(run)
        elif run:
            self._node.app.push_screen(Notice(f"Run {run.id}", _details(self._session.lab, run)))

    def action_again(self, run: Run | None = None) -> None:
        app = self._node.app
        session = self._session

        def started(new: Run | None) -> None:
            if new:
                session.show_run(new, is_new=True)

        if past := run or self._current():
            recipe = partial(session.lab.runs.recipe, past, strict=False)
            session.perform(recipe, lambda own: app.push_screen(again_form(session, past, own), started))

    def action_pause(self) -> None:
        runs = self._session.lab.runs
        self._change(lambda run: runs.resume(run) if run.state == "paused" else runs.pause(run))

    def action_cancel(self) -> None:
        self._change(self._session.lab.runs.cancel)

    def action_retry(self) -> None:
        self._change(self._session.lab.runs.retry)

    def action_stop_worker(self) -> None:
        supervisor = self._session.lab.workspace.supervisor
        self._session.perform(supervisor.stop, lambda _: tell(self._node, "The worker is stopped."))

    def action_name(self) -> None:
        if run := self._current():
            self._node.app.push_screen(history_forms.naming_form(self._session, run))

    def action_methods(self) -> None:
        def show(paragraph: str) -> None:
            self._node.app.push_screen(Notice("Methods", plain(paragraph)))
            copy(self._node, paragraph, "the paragraph")

        if run := self._current():
            self._session.perform(lambda: self._session.lab.runs.methods(run), show)

    def action_script(self) -> None:
        if numbers := self._numbers():
            self._node.app.push_screen(history_forms.script_form(self._session, numbers))

    def action_export(self) -> None:
        if numbers := self._numbers():
            self._node.app.push_screen(history_forms.export_form(self._session, numbers))

    def action_delete(self) -> None:
        if run := self._current():
            self._node.app.push_screen(history_forms.deletion_form(self._session, run))

    def _numbers(self) -> list[int]:
        runs = self._marked() or filter(None, [self._current()])
        return sorted(run.id for run in runs)

    def _change(self, change: Callable[[Run], Run]) -> None:
        if run := self._current():
            self._session.perform(lambda: change(run))
        else:
            tell(self._node, "There is no run yet.")


def _details(lab: Lab, run: Run) -> RenderableType:
    failures = lab.runs.failures(run, _FAILURES_SHOWN)
    parts: list[RenderableType] = [labelled(run_facts(lab, run))]
    for each in failures:
        where = plain(f"{each.set_name}, row {each.row:,}", "bold")
        parts += [Text.assemble("\n", where, "  ", plain(each.prompt[:200])), plain(each.reason, "yellow")]
    if run.failed > len(failures):
        parts.append(Text(f"\n… and {run.failed - len(failures):,} more failures."))
    return Group(*parts)
