"""Parts of a stored set, which may depend on what the model knows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from kattr.engine.analysis.errors import NotScored
from kattr.engine.lab.core import LabCore
from kattr.engine.records.sets import StoredSet
from kattr.prompts import parts
from kattr.prompts.display import counted
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import MAX_NAME_LENGTH, PromptSet, checked_name


@dataclass(frozen=True)
class Parts:
    sets: list[PromptSet]
    notes: list[str]


def parts_of(
    lab: LabCore, stored: StoredSet, name: str | None, where: Iterable[str], selection: Selection, by: str | None
) -> Parts:
    """The prompts that are wanted, as one set or split `by` a field. `name` is the set's, or starts the sets' names."""
    conditions = [parts.Condition.typed(text) for text in where if text.strip()]
    field = None if by is None else parts.checked_field(by)
    whole = lab.store.sets.load(stored)
    known = {}
    notes = []
    if parts.KNOWN in (field, *(each.field for each in conditions)):
        scored = lab.workspace.reader.scored_set(stored, lab.scope())
        if not scored.prompts:
            raise NotScored([scored])
        known = {each.item: each.known for each in scored.prompts}
        whole = replace(whole, items=[item for item in whole.items if item in known])
        if unscored := stored.size - len(whole.items):
            notes.append(f"Left out {counted(unscored, 'prompt')} without scores, which tell what the model knows.")
    if name is None:
        name = stored.name if field else lab.store.sets.unused_name(f"{stored.name[: MAX_NAME_LENGTH - 5]}-part")
    kept = replace(parts.filtered(whole, conditions, selection, known), name=checked_name(name))
    return Parts(parts.split(kept, field, known) if field else [kept], notes)
