"""Parts of a stored set, which may depend on what the model knows or replies."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from kattr.engine.analysis.errors import NotScored
from kattr.engine.analysis.scored import KNOWN_IN_A_CHAT
from kattr.engine.experiments.on_text.evaluation.behaviour import latest_evaluation
from kattr.engine.lab.core import LabCore
from kattr.engine.records.sets import StoredSet
from kattr.prompts import parts
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import MAX_NAME_LENGTH, Item, PromptSet, checked_name


@dataclass(frozen=True)
class Parts:
    sets: list[PromptSet]
    notes: list[str]
    lacks_scores: bool  # whether some prompts were left out for that


def parts_of(
    lab: LabCore, stored: StoredSet, name: str | None, where: Iterable[str], selection: Selection, by: str | None
) -> Parts:
    """The prompts that are wanted, as one set or split `by` a field. `name` is the set's, or starts the sets' names."""
    conditions = [parts.Condition.typed(text) for text in where if text.strip()]
    field = None if by is None else parts.checked_field(by)
    whole = lab.store.sets.load(stored)
    found: dict[str, dict[Item, str]] = {}
    notes = []
    lacks_scores = False
    named = {field, *(each.field for each in conditions)}
    for asked in (each for each in parts.FOUND_VALUES if each in named):
        found[asked], source = _known(lab, stored) if asked == parts.KNOWN else _evaluated(lab, stored, asked)
        size = len(whole.items)
        whole = replace(whole, items=[item for item in whole.items if item in found[asked]])
        if asked != parts.KNOWN:
            notes.append(f"Each prompt's '{asked}' is that of {source}.")
        elif lab.settings.chat:
            notes.append(KNOWN_IN_A_CHAT)
        if len(whole.items) < size:
            notes.append(f"Left out {counted(size - len(whole.items), 'prompt')} without {source}.")
            lacks_scores |= asked == parts.KNOWN
    if name is None:
        name = stored.name if field else lab.store.sets.unused_name(f"{stored.name[: MAX_NAME_LENGTH - 5]}-part")
    kept = replace(parts.filtered(whole, conditions, selection, found), name=checked_name(name))
    return Parts(parts.split(kept, field, found) if field else [kept], notes, lacks_scores)


def _known(lab: LabCore, stored: StoredSet) -> tuple[dict[Item, str], str]:
    scored = lab.workspace.reader.scored_set(stored, lab.scope())
    if not scored.prompts:
        raise NotScored([scored])
    known = {each.item: "yes" if each.known else "no" for each in scored.prompts}
    return known, "scores, which tell what the model knows"


def _evaluated(lab: LabCore, stored: StoredSet, field: str) -> tuple[dict[Item, str], str]:
    model = lab.workspace.model_named(lab.identified().settings.model)
    run, judge, behaviour = latest_evaluation(lab.store, model, stored.name)
    values = {item: getattr(each, field) for item, each in behaviour.items()}
    if not all(values.values()):
        raise KattrError(f"Run {run.id}, the latest evaluation of '{stored.name}', changed no neuron.")
    return values, f"a reply in run {run.id}, judged by {judge}"
