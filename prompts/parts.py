"""New sets from parts of one: the prompts that meet conditions, or a set for each value of a field."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.selection import Selection
from kattr.prompts.forms import as_cell
from kattr.prompts.items import ITEM_FIELDS, MAX_NAME_LENGTH, Item, PromptSet, checked_name, clean_tags
from kattr.prompts.names import composed

KNOWN = "known"
# These fields are not an item's own, but what the model was found to do with it.
FOUND_VALUES = {KNOWN: ("yes", "no"), "reply": ("right", "wrong"), "change": ("kept", "lost", "gained", "missed")}
FIELDS = ("answer", *FOUND_VALUES, *(name for name in ITEM_FIELDS if name != "target"))
MOST_PARTS = 200
Found = Mapping[str, Mapping[Item, str]]  # by field
_CONDITION = re.compile(r"\s*(\w+)\s*(!=|=|~)(.*)", re.DOTALL)
_YES_OR_NO = {"true": "yes", "false": "no"}
_LONGEST_VALUE = 40  # in a set's name


@dataclass(frozen=True)
class Condition:
    field: str
    test: str  # =, != or ~
    text: str

    @classmethod
    def typed(cls, text: str) -> "Condition":
        parts = _CONDITION.fullmatch(text)
        if not parts:
            raise KattrError(f"'{text}' is not a condition. Write FIELD=VALUE, FIELD!=VALUE or FIELD~TEXT.")
        field = checked_field(parts[1])
        whole = _folded(parts[3])
        if field == KNOWN:
            whole = _YES_OR_NO.get(whole, whole)
        if field in FOUND_VALUES and not {each.strip() for each in whole.split(",")} <= set(FOUND_VALUES[field]):
            raise KattrError(f"Write {' or '.join(f'{field}={each}' for each in FOUND_VALUES[field])}.")
        return cls(field, parts[2], whole)

    def holds(self, items: Sequence[Item], found: Found) -> list[bool]:
        """Each item is tested. Commas part several values, unless the whole text is one value, as 1,000 may be."""
        values = [_folded(_value(item, self.field, found)) for item in items]
        if self.test == "~":
            return [self.text in value for value in values]
        wanted = {self.text} if self.text in values else {*filter(None, map(str.strip, self.text.split(",")))}
        return [(value in wanted) == (self.test == "=") for value in values]


def checked_field(name: str) -> str:
    field = name.strip().lower().replace("target", "answer")
    if field not in FIELDS:
        raise KattrError(f"'{name}' is not a field. Use one of {', '.join(FIELDS)}.")
    return field


def filtered(whole: PromptSet, conditions: Iterable[Condition], selection: Selection, found: Found) -> PromptSet:
    """Every condition must hold, but two that give one field a value are alternatives."""
    either = defaultdict(list)
    for place, condition in enumerate(conditions):
        either[condition.field if condition.test == "=" else place].append(condition.holds(whole.items, found))
    items = [
        item for at, item in enumerate(whole.items) if all(any(holds[at] for holds in own) for own in either.values())
    ]
    if not items:
        raise KattrError(f"No prompt of '{whole.name}' meets those conditions.")

    def fact_of(item: Item) -> tuple[str, ...]:
        return item.fact_key_in(whole.kind)

    facts = selection.sampled_facts((fact_of(item), item.language) for item in items)
    return replace(whole, items=selection.capped([item for item in items if fact_of(item) in facts], fact_of))


def split(whole: PromptSet, field: str, found: Found) -> list[PromptSet]:
    """Each part is named after its value. Its first tag is the whole set's name, so the parts fold together."""
    groups = defaultdict(list)
    for item in whole.items:
        groups[_folded(_value(item, field, found))].append(item)
    if len(groups) > MOST_PARTS:
        raise KattrError(f"That would make {len(groups):,} sets; the limit is {MOST_PARTS}. Filter the set first.")
    if len(groups) < 2:
        raise KattrError(f"Every prompt of '{whole.name}' is alike in '{field}', so there is nothing to split.")
    names = _names(whole.name, [_label(items[0], field, found) for items in groups.values()])
    tags = clean_tags([whole.name.replace(",", " "), *whole.tags])
    return [
        replace(whole, name=name, items=items, tags=tags) for name, items in zip(names, groups.values(), strict=True)
    ]


def _value(item: Item, field: str, found: Found) -> str:
    if field in found:
        return found[field][item]
    value = getattr(item, "target" if field == "answer" else field)
    return "" if value is None else as_cell(value)


def _label(item: Item, field: str, found: Found) -> str:
    if field == KNOWN:
        return "known" if found[field][item] == "yes" else "unknown"
    return "-".join(_value(item, field, found).split())[:_LONGEST_VALUE] or f"no-{field}"


def _names(prefix: str, labels: Sequence[str]) -> list[str]:
    """Labels that were cut alike are numbered."""
    start = prefix[: MAX_NAME_LENGTH - _LONGEST_VALUE - 5]
    numbered = (label if labels.count(label) == 1 else f"{label}-{place}" for place, label in enumerate(labels, 1))
    return [checked_name(f"{start}-{label}") for label in numbered]


def _folded(text: str) -> str:
    return composed(text.strip().casefold())
