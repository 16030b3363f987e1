"""The dialog that adds many prompts at once."""

from collections.abc import Callable

from rich.console import Group, RenderableType

from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import counted, shortened
from kattr.prompts.items import MASK, Item, PromptSet
from kattr.prompts.typed_lines import doubts_in, items_from_lines
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values

Save = Callable[[list[Item]], StoredSet]
_LONGEST_EXAMPLE = 200  # cells


def paste_form(session: Session, stored: StoredSet, save: Save, text: str = "") -> Form[StoredSet]:
    def parse(values: Values) -> list[Item]:
        return items_from_lines(
            values["prompts"], {k: v for k, v in values.items() if k != "prompts"}, session.lab.sets.continues
        )

    def preview(values: Values) -> RenderableType:
        if not values["prompts"].strip():
            return plain(f"One to a line: 'It is {MASK}. | answer', 'It is [answer].' or 'It [is/are] here.'", "dim")
        items = parse(values)
        first = items[0]
        pairs = sum(bool(item.foil) for item in items)
        pasted = PromptSet(stored.name, items, stored.kind_with(items))
        counts = f"{counted(len(items), 'prompt')}, {counted(pasted.fact_count, 'fact')}"
        if pairs:
            counts += f", {pairs:,} with a wrong form"
        prompt = shortened(first.prompt, _LONGEST_EXAMPLE)
        example = f"{prompt} → {first.target}" + (f", not {first.foil}" if first.foil else "")
        is_open = pasted.doubt and len({item.target for item in items}) > 1
        doubts = [plain(f"Line {line}: {note}.", "yellow") for note, line in doubts_in(values["prompts"])]
        return Group(plain(counts, "bold"), plain(pasted.doubt, "yellow") if is_open else plain(example), *doubts[:1])

    shared = [Field(name, hint="optional, for every line") for name in ("subject", "relation", "language")]
    fields = [Field("prompts", text, lines=8), Field("target", hint="for lines that have none"), *shared]
    return Form(session, f"Paste into {stored.name}", fields, lambda values: save(parse(values)), "add", preview)
