"""Dialogs that make, describe and export whole sets."""

from pathlib import Path

from rich.console import Group, RenderableType

from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import counted
from kattr.prompts.items import KINDS, PromptSet, make_set
from kattr.prompts.templates import from_templates
from kattr_tui.session import Session
from kattr_tui.sets.details import first_prompts
from kattr_tui.text import plain
from kattr_tui.widgets.form import ExportForm, Field, Form, Values

_ONE = "this set"
_MARKED = "the marked sets"


def details_form(session: Session, stored: StoredSet | None) -> Form[StoredSet]:
    """Edits a set's details, or starts an empty one."""
    sets = session.lab.sets
    shown = stored or PromptSet("", [])

    def save(values: Values) -> StoredSet:
        made = make_set(values["name"], [], values["kind"], values["description"], [values["tags"]])
        if stored is None:
            return sets.create(made)
        return sets.describe(stored, made)

    fields = [
        Field("name", shown.name),
        Field("tags", ", ".join(shown.tags), "separated by commas"),
        Field("kind", shown.kind, choices=KINDS),
        Field("description", shown.description),
    ]
    return Form(session, f"Edit {stored.name}" if stored else "New set", fields, save)


def template_form(session: Session) -> Form[StoredSet]:
    def build(values: Values) -> PromptSet:
        items = from_templates(values["patterns"], values["pairs"], values["relation"], values["language"])
        return make_set("new", items)

    def preview(values: Values) -> RenderableType:
        if not (values["patterns"].strip() and values["pairs"].strip()):
            return plain("One to a line. In a pattern, [X] is the subject and [Y] the answer.", "dim")
        built = build(values)
        counts = f"{counted(len(built.items), 'prompt')} for {counted(built.fact_count, 'fact')}"
        return Group(plain(counts, "bold"), *first_prompts(built.items, 2))

    def save(values: Values) -> StoredSet:
        return session.lab.sets.create(make_set(values["name"], build(values).items))

    fields = [
        Field("name"),
        Field("patterns", hint="The capital of [X] is [Y].", lines=4),
        Field("pairs", hint="France | Paris", lines=4),
        Field("relation", hint="optional"),
        Field("language", hint="optional"),
    ]
    return Form(session, "Build a set from templates", fields, save, "build", preview)


def export_form(session: Session, stored: StoredSet) -> Form[Path]:
    marked = session.marked

    def export(path: Path, values: Values) -> None:
        chosen = [stored] if values["export"] == _ONE else marked
        session.lab.sets.export(path, *chosen)

    name = "".join(c if c.isalnum() or c in "-_" else "-" for c in stored.name)
    fields = [
        Field("file", f"{name}.toml", is_suggestion=True),
        Field("export", choices=(_ONE, _MARKED) if marked else (_ONE,)),
    ]
    advice = "The name's ending picks the format: toml, csv, tsv or jsonl."
    return ExportForm(session, f"Export {stored.name}", fields, export, advice)
