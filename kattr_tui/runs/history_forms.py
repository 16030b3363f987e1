"""Dialogs that name, export, import and delete runs, and that free disk space."""

from pathlib import Path

from rich.console import Group

from kattr.engine.lab.runs import ImportedRuns
from kattr.engine.records.garbage import UnusedData
from kattr.engine.records.runs import RUN_FILE_SUFFIX, Run, run_file_name
from kattr.prompts.display import size_text
from kattr.prompts.saving import save
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.files import FileForm
from kattr_tui.widgets.form import ExportForm, Field, Form, Values


def naming_form(session: Session, run: Run) -> Form[Run]:
    def name(values: Values) -> Run:
        return session.lab.runs.name(run, values["name"], values["notes"])

    return Form(session, f"Name run {run.id}", [Field("name", run.name), Field("notes", run.notes)], name)


def export_form(session: Session, numbers: list[int]) -> Form[Path]:
    def export(path: Path, _values: Values) -> None:
        session.lab.runs.export([*numbers], path)

    heading = f"Export run {numbers[0]}" if len(numbers) == 1 else f"Export {len(numbers):,} runs"
    return ExportForm(session, heading, [Field("file", run_file_name(numbers))], export)


def script_form(session: Session, numbers: list[int]) -> Form[Path]:
    def write(path: Path, _values: Values) -> None:
        save(path, session.lab.runs.script(numbers).encode())

    advice = "The script holds the sets, groups, seeds and the model's commit. Run it with sh."
    name = run_file_name(numbers).removesuffix(RUN_FILE_SUFFIX) + ".sh"
    return ExportForm(session, "Write a script", [Field("file", name, is_suggestion=True)], write, advice)


def import_form(session: Session) -> Form[ImportedRuns]:
    def add(values: Values) -> ImportedRuns:
        return session.lab.runs.import_with_notes(values["file"])

    return FileForm(session, "Import runs", [RUN_FILE_SUFFIX], [], add)


def deletion_form(session: Session, run: Run) -> Form[None]:
    warning = plain(f"'{run.title}' leaves the history for good. Its scores stay cached until you free space.")
    runs = session.lab.runs
    return Form(session, f"Delete run {run.id}?", [], lambda _: runs.remove(run.id), "delete", lambda _: warning)


def collection_form(session: Session, unused: UnusedData) -> Form[int]:
    garbage = session.lab.store.garbage
    heading = plain(f"The workspace takes {size_text(garbage.disk_use())}. This removes, for good:")
    listing = Group(heading, *(plain(f"  • {line}") for line in unused.lines()))
    return Form(session, "Free disk space?", [], lambda _: garbage.collect(unused), "remove", lambda _: listing)
