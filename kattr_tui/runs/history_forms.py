"""Dialogs that name, export, import and delete runs, and that free disk space."""

from pathlib import Path

from rich.console import Group

from kattr.engine import archive
from kattr.prompts.display import size_text
from kattr.prompts.items import as_text
from kattr.store.garbage import Sweep
from kattr.store.run import Run
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.files import FileForm
from kattr_tui.widgets.form import Destination, Field, Form, Values


def naming_form(session: Session, run: Run) -> Form[Run]:
    def save(values: Values) -> Run:
        return session.workspace.store.runs.annotate(
            run, as_text("name", values["name"]), as_text("note", values["notes"])
        )

    return Form(session, f"Name run {run.id}", [Field("name", run.name), Field("notes", run.notes)], save)


def export_form(session: Session, run: Run) -> Form[Path]:
    destination = Destination()

    def export(values: Values) -> Path:
        path = destination(values["file"])
        archive.export_run(session.workspace.store, run, path)
        return path

    return Form(session, f"Export run {run.id}", [Field("file", f"run-{run.id}{archive.SUFFIX}")], export, "export")


def import_form(session: Session) -> Form[Run]:
    def add(values: Values) -> Run:
        return archive.import_run(session.workspace.store, Path(values["file"]).expanduser())

    return FileForm(session, "Import a run", [archive.SUFFIX], [], add)


def deletion_form(session: Session, run: Run) -> Form[None]:
    warning = plain(f"'{run.title}' leaves the history for good. Its scores stay cached until you free space.")
    runs = session.workspace.store.runs
    return Form(session, f"Delete run {run.id}?", [], lambda _: runs.remove(run.id), "delete", lambda _: warning)


def collection_form(session: Session, sweep: Sweep) -> Form[int]:
    garbage = session.workspace.store.garbage
    heading = plain(f"The workspace takes {size_text(garbage.disk_use())}. This removes, for good:")
    listing = Group(heading, *(plain(f"  • {line}") for line in sweep.lines()))
    return Form(session, "Free disk space?", [], lambda _: garbage.collect(sweep), "remove", lambda _: listing)
