"""Completes an inspection: it scans for the neuron's examples if the model has no scan, and finds other scores."""

from collections.abc import Callable

from textual.dom import DOMNode

from kattr.engine.experiments.on_text.sources import NO_SCAN
from kattr.engine.export.report import Report
from kattr.engine.lab.jobs import Handle
from kattr.engine.records.runs import Run
from kattr.prompts.errors import KattrError
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.keys import key
from kattr_tui.session import Session


class Inspector:
    def __init__(self, owner: DOMNode, session: Session, follow: Callable[[Run], None], may_scan: bool) -> None:
        """`follow` is called with each later state of the inspection. An old one is shown as it was: no `may_scan`."""
        self._session = session
        self._follow = follow
        self._may_scan = may_scan
        self._run: Run | None = None
        self._state = ""
        self._scan = JobWaiter[Report](owner, session, self._scanned, self._refused, self._waiting)

    def consider(self, run: Run, report: Report | None) -> None:
        """Starts the scan once the inspection has shown all else, so that nothing waits behind it."""
        if self._may_scan and report and _lacks_scan(run, report) and run.state == "done":
            self._may_scan = False
            self._run = run
            self._waiting("queued")
            self._scan.ask(lambda: self._start_scan(run))

    def notes_on(self, run: Run, report: Report) -> list[str]:
        """Returns the report's notes, with what is being done about them. This runs off the UI thread."""
        notes = [*report.data.notes]
        if _lacks_scan(run, report):
            remedy = f"{NO_SCAN} {key('main.scan')} does that, and {key('runs.again')} then inspects it again."
            notes[notes.index(NO_SCAN)] = self._state or ("Its examples will follow." if self._may_scan else remedy)
        if run.kind == "inspection" and all(row["score"] is None for row in report.rows):
            others = self._session.lab_for_work(run).other_scores(*self._session.charted)
            if own := [each for each in others if each.settings.model == run.model]:
                notes.append(
                    f"There are scores with {own[0].described}. {key('runs.again')} can inspect it with those."
                )
        return notes

    def _start_scan(self, run: Run) -> Handle[Report]:
        lab = self._session.lab_for_work(run)
        if any(each.kind == "scan" and each.model == run.model and each.active for each in lab.store.runs.unfinished()):
            raise KattrError(f"A scan is under way. When it has ended, {key('runs.again')} adds the neuron's examples.")
        return lab.submit("scan")

    def _waiting(self, state: str) -> None:
        self._say(f"Scanning the workspace's prompts for examples, once for all neurons ({state}).")

    def _refused(self, error: KattrError) -> None:
        self._say(error.sentence)

    def _say(self, state: str) -> None:
        assert self._run
        if state != self._state:
            self._state = state
            self._follow(self._run)

    def _scanned(self, _report: Report) -> None:
        session = self._session
        earlier = self._run
        assert earlier

        def inspect() -> Run:
            choices = session.lab.runs.recipe(earlier).choices
            return session.lab_for_work(earlier).check("inspect", (), choices).start().run

        session.perform(inspect, self._follow, self._refused)


def _lacks_scan(run: Run, report: Report) -> bool:
    return run.kind == "inspection" and NO_SCAN in report.data.notes
