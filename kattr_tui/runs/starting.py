"""Scores sets. A large run first opens its form, with an estimate."""

from collections.abc import Sequence
from dataclasses import asdict

from textual.widget import Widget

from kattr.engine.lab.lab import Lab
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr_tui.background import tell
from kattr_tui.experiments.forms import scoring_form
from kattr_tui.session import Session


class Scoring:
    """Scores sets with the shown settings. A run with others is opened, and the app's own stay as they are."""

    def __init__(self, pane: Widget, session: Session, sets: Sequence[StoredSet], **changes: str) -> None:
        self._pane = pane
        self._session = session
        self._sets = [each for each in sets if each.size]
        self._changes = changes
        self._shown = session.shown_settings
        self._viewpoint = asdict(session.viewpoint)
        # If everything is scored, the user must want the scores that a sweep did not keep.
        is_complete = not changes and all(map(session.snapshot.is_scored, self._sets))
        self._keep = "all" if is_complete else None

    def start(self) -> None:
        def estimate() -> tuple[Lab, Estimate]:
            lab = self._lab()
            return lab, lab.runs.estimate(self._sets, self._keep)

        def estimated(found: tuple[Lab, Estimate]) -> None:
            lab, expected = found
            if expected.is_long:
                self.ask("Start a large run?", ["rule"])
            else:
                self._session.perform(lambda: self._submit(lab, self._sets), self._started)

        self._session.perform(estimate, estimated)

    def ask(self, heading: str, shown: Sequence[str]) -> None:
        """Opens the run's form, with rows for the `shown` settings."""

        def show(lab: Lab) -> None:
            form = scoring_form(self._session, heading, self._sets, lab, self._submit, self._keep_with, shown)
            self._pane.app.push_screen(form, self._started)

        self._session.perform(self._lab, show)

    def _lab(self) -> Lab:
        lab = self._session.lab_for_work(self._session.opened)
        return lab.using(**self._changes) if self._changes else lab

    def _keep_with(self, lab: Lab, sets: Sequence[StoredSet]) -> str | None:
        return self._keep if (lab.settings, [*sets]) == (self._shown, self._sets) else None

    def _submit(self, lab: Lab, sets: Sequence[StoredSet]) -> Run:
        run = lab.run(*sets, keep=self._keep_with(lab, sets), wait=False)
        lab.store.runs.remember_view(run.id, self._viewpoint)
        return run

    def _started(self, run: Run | None) -> None:
        session = self._session
        if not run:
            return
        if Settings.of(run) != self._shown:
            session.open_run(run)
        session.update(wants_words=session.view.name == "overview")
        if not run.active:
            tell(self._pane, "Already scored, so there were no scores to compute.")
