"""Dialogs that import sets from a file or from the web, with a preview of what they hold."""

from dataclasses import replace
from pathlib import Path

from rich.console import Group, RenderableType

from kattr.engine.records.sets import StoredSet
from kattr.prompts.errors import KattrError
from kattr.prompts.fetching import catalogue
from kattr.prompts.formats import SUFFIXES, Imported
from kattr.prompts.formats.columns import Columns
from kattr.prompts.formats.selection import Selection
from kattr_tui.session import Session
from kattr_tui.sets.details import first_few, first_prompts
from kattr_tui.text import plain
from kattr_tui.widgets.files import FileForm
from kattr_tui.widgets.form import Field, Form, Values

Added = tuple[list[StoredSet], list[str]]  # the new sets, and notes on what was skipped
_REPLACE = "replace"
_OPTIONS = (
    Field("relations", hint="all, or some such as P36, P19"),
    Field("languages", hint="all, or some such as en, fr"),
    Field("count", hint="all facts, or a sample of this many"),
    Field("seed", "0"),
    Field("same name", choices=("refuse", _REPLACE)),
    Field("patterns", hint="all of a fact's prompts, or at most this many"),
)
_NAME = Field("name", hint="default: from the file")
_COLUMNS = Field("columns", hint="if they have other names: prompt=sentence, target=label")
_ASKING = (
    Field("template", hint=r"such as Q: {question}\nA:, or letters to list the choices"),
    Field("examples", hint="solved, before each prompt: a number, or a file"),
)
_SETS_PREVIEWED = 3


def import_form(session: Session) -> Form[Added]:
    def read(values: Values) -> Imported:
        return _read(session, Path(values["file"]).expanduser(), values)

    def preview(values: Values) -> RenderableType:
        if not values["file"].strip():
            return plain("Type a path, or pick one with ↓ and enter. A data set's folder works too.", "dim")
        imported = read(values)
        heading = f"{imported.format}. {first_few(imported.summaries(), _SETS_PREVIEWED)}"
        notes = [plain(" ".join(imported.notes), "yellow")] if imported.notes else []
        return Group(plain(heading, "bold"), *notes, *first_prompts(imported.sets[0].items, 2))

    def add(values: Values) -> Added:
        return _add(session, read(values), values)

    fields = (_NAME, _COLUMNS, *(replace(each, is_folded=True) for each in (*_OPTIONS, *_ASKING)))
    return FileForm(session, "Import prompt sets", SUFFIXES, fields, add, preview)


def fetch_form(session: Session) -> Form[Added]:
    public = catalogue()

    def add(values: Values) -> Added:
        folder = session.lab.sets.download(values["data set"])
        return _add(session, _read(session, folder, values), values)

    fields = [Field("data set", choices=list(public)), _NAME, *_OPTIONS]
    return Form(
        session, "Fetch a public data set", fields, add, "download", lambda v: plain(public[v["data set"]].credit)
    )


def _read(session: Session, path: Path, values: Values) -> Imported:
    selection = Selection.typed(
        values["relations"], values["languages"], values["count"], values["seed"], values["patterns"]
    )
    columns = Columns.typed([values.get("columns", "")])
    try:
        asking = (values.get(each.name, "") for each in _ASKING)
        return session.lab.sets.read(path, values["name"].strip() or None, selection, columns, *asking)
    except KattrError as error:
        raise KattrError(str(error).replace("as in --column ", "in 'columns', as in ")) from None


def _add(session: Session, imported: Imported, values: Values) -> Added:
    return session.lab.sets.store(imported.sets, replace=values["same name"] == _REPLACE), imported.notes
