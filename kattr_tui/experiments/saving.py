"""Saves a changed model as a folder."""

from pathlib import Path
from typing import Any

from textual.app import App

from kattr.engine.lab.jobs import Handle
from kattr_tui.background import tell
from kattr_tui.experiments.forms import JobForm
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.session import Session


def save_model(app: App[Any], form: JobForm, session: Session) -> None:
    """Opens the form, and says when the model has been saved. The app owns the wait, so that it outlives any dialog."""

    def wait_for(started: Handle[Path] | None) -> None:
        if started:
            tell(app, "Saving…")
            saving = JobWaiter[Path](
                app, session, lambda path: tell(app, f"Wrote {path}"), lambda e: tell(app, e.sentence, problem=True)
            )
            saving.ask(lambda: started)

    app.push_screen(form, wait_for)
