"""Completes an inspection: it scans for the neuron's examples if the model has no scan, and finds other scores."""

from collections.abc import Callable
from functools import partial

from textual.dom import DOMNode

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.on_text.sources import NO_SCAN
from kattr.engine.export.report import Report
from kattr.engine.lab.jobs import Handle
from kattr.engine.records.runs import Run
from kattr.engine.records.space import are_heads
from kattr.prompts.errors import KattrError
from kattr_tui.background import is_alive
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.keys import key
from kattr_tui.session import Session

_SCANNING = "Scanning for all neurons' examples:"
_RUNS_CONSULTED = 200


class Inspector:
    def __init__(self, owner: DOMNode, session: Session, follow: Callable[[Run], None], is_new: bool) -> None:
        """`follow` is called with each later state of the inspection. An old one starts no scan, but uses one."""
        self._owner = owner
        self._session = session
        self._follow = follow
        self._is_new = is_new
        self._considered: int | None = None  # a run
        self._state = _SCANNING if is_new else f"{NO_SCAN} Press {key('runs.again')} and enter for examples."

    def consider(self, run: Run, report: Report | None) -> None:
        """Goes on once the inspection has shown all else, so that nothing waits behind the scan."""

        def has_scan() -> bool:
            recent = self._session.lab.store.runs.recent(_RUNS_CONSULTED)
            scans = (each for each in recent if each.kind == "scan" and each.model == run.model)
            return any(each.active or each.state == "done" for each in scans)

        def go_on(may_go_on: bool) -> None:
            if may_go_on:
                # The inspection has the data of its own time, and the model may have a scan by now.
                self._inspect(run, partial(self._scan_unless_renewed, run))

        if report and _lacks_scan(run, report) and run.state == "done" and run.id != self._considered:
            self._considered = run.id
            self._session.perform(lambda: self._is_new or has_scan(), go_on)

    def notes_on(self, run: Run, report: Report) -> list[str]:
        """Returns the report's notes, with what is being done about them. This runs off the UI thread."""
        notes = [*report.data.notes]
        if _lacks_scan(run, report):
            notes[notes.index(NO_SCAN)] = self._state
        if (
            run.kind == "inspection"
            and not are_heads(report.picked)
            and all(row["score"] is None for row in report.rows)
        ):
            others = self._session.lab_for_work(run).other_scores(*self._session.charted)
            if own := [each for each in others if each.settings.model == run.model]:
                notes.append(f"There are other scores: {own[0].described}. {key('runs.again')} can take those.")
        return notes

    def _inspect(self, run: Run, then: Callable[[Run], None]) -> None:
        """Inspects the neuron with what the workspace holds now. If nothing has changed, that gives the same run."""
        session = self._session

        def inspect() -> Run:
            choices = session.lab.runs.recipe(run, strict=False).choices
            return session.lab_for_work(run).check("inspect", (), choices).start().run

        def if_open(new: Run) -> None:
            if is_alive(self._owner):
                then(new)

        session.perform(inspect, if_open, partial(self._refused, run))

    def _scan_unless_renewed(self, run: Run, renewed: Run) -> None:
        if renewed.id != run.id:
            self._follow(renewed)
            return
        waiter = JobWaiter[Report](
            self._owner,
            self._session,
            lambda _: self._inspect(run, self._follow),
            partial(self._refused, run),
            lambda progress: self._say(run, f"{_SCANNING} {progress}"),
        )
        waiter.ask(partial(self._start_scan, run))

    def _start_scan(self, run: Run) -> Handle[Report]:
        """Starts no second scan beside a user's own, since the later one would take its place."""
        lab = self._session.lab_for_work(run)
        for other in lab.store.runs.unfinished():
            if other.kind == "scan" and other.model == run.model:
                return Handle(lab, EXPERIMENTS["scan"], other)
        return lab.submit("scan")

    def _refused(self, run: Run, error: KattrError) -> None:
        self._say(run, f"There are no examples. {error.sentence}")

    def _say(self, run: Run, state: str) -> None:
        if state != self._state and is_alive(self._owner):
            self._state = state
            self._follow(run)


def _lacks_scan(run: Run, report: Report) -> bool:
    return run.kind == "inspection" and NO_SCAN in report.data.notes
