"""The dialog that filters or splits a set."""

from rich.console import Group, RenderableType

from kattr.engine.analysis.errors import NotScored
from kattr.engine.lab.parts import Parts
from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.formats.selection import Selection
from kattr.prompts.parts import FIELDS
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.sets.details import first_few, first_prompts
from kattr_tui.sets.importing import Added
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values

_WHOLE = "(nothing)"
_SETS_PREVIEWED = 4
_ADVICE = "A condition is FIELD=VALUE, != or ~ (holds), with commas for 'or' and semicolons for 'and'."


def parts_form(session: Session, stored: StoredSet) -> Form[Added]:
    def made(values: Values) -> Parts:
        selection = Selection.typed("", "", values["count"], values["seed"], values["patterns"])
        by = None if values["split by"] == _WHOLE else values["split by"]
        try:
            return session.lab.sets.parts(
                stored, values["name"].strip() or None, values["where"].split(";"), selection, by
            )
        except NotScored as error:
            raise KattrError(f"{error} Scores tell what the model knows, so first press {key('sets.run')}.") from None

    def preview(values: Values) -> RenderableType:
        parts = made(values)
        sizes = [f"{each.name}: {counted(len(each.items), 'prompt')}" for each in parts.sets]
        heading = plain(first_few(sizes, _SETS_PREVIEWED), "bold")
        notes = [plain(note, "yellow") for note in parts.notes]
        return Group(heading, *notes, *first_prompts(parts.sets[0].items, 2), plain(_ADVICE, "dim"))

    def add(values: Values) -> Added:
        parts = made(values)
        return session.lab.sets.store(parts.sets), parts.notes

    fields = [
        Field("where", hint="such as answer=these,those; known=yes"),
        Field("split by", choices=(_WHOLE, *FIELDS)),
        Field("patterns", hint="all of a fact's prompts, or at most this many"),
        Field("count", hint="all facts, or a sample of this many"),
        Field("seed", "0"),
        Field("name", hint="default: from this set's"),
    ]
    return Form(session, f"Filter or split {stored.name}", fields, add, "make", preview)
