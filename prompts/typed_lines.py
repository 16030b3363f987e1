"""Prompts as people type or paste them, one to a line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kattr.prompts.errors import KattrError
from kattr.prompts.items import ANY_MASK, MASK, ROW_FIELDS, Continues, Item, make_item, never

_SEPARATORS = "\t|"
_IN_BRACKETS = re.compile(r"\[([^\[\]]+)\]")


def items_from_lines(text: str, defaults: dict[str, str], continues: Continues = never) -> list[Item]:
    """A line is `prompt | target | foil | twin`, with tabs or bars, or a sentence with its [answer] or [good/bad]."""
    items = []
    for line, content in numbered_lines(text):
        if [cell.lower() for cell in columns(content, _SEPARATORS)[:2]] != ["prompt", "target"]:
            with at_line("Prompts", line):
                items.append(item_from_line(content, defaults, continues))
    if not items:
        raise KattrError("Paste or type at least one prompt.")
    return items


def item_from_line(content: str, defaults: dict[str, str], continues: Continues) -> Item:
    cells = columns(content, _SEPARATORS)
    if len(cells) > len(ROW_FIELDS):
        raise KattrError("there are more columns than prompt, target, foil and twin")
    if len(cells) == len(ROW_FIELDS) and cells[-1] and not _is_like_prompt(cells[-1], cells[0]):
        raise KattrError("the fourth column is the twin, and this one is not a prompt like the first")
    values = dict(zip(ROW_FIELDS, cells, strict=False))
    marked = _IN_BRACKETS.findall(content)
    if len(cells) == len(marked) == 1 and not ANY_MASK.search(content):
        target, _, foil = marked[0].partition("/")
        if "/" in foil:
            raise KattrError("a slash in brackets parts the answer from its foil; write 'It is [MASK]. | a/b/c'")
        values = {"prompt": _IN_BRACKETS.sub(MASK, content), "target": target, "foil": foil}
    if "target" not in values and not defaults.get("target"):
        raise KattrError("the target is missing; write 'It is [answer].' or 'It is [MASK]. | answer'")
    return make_item(defaults | {name: value for name, value in values.items() if value}, continues)


def _is_like_prompt(twin: str, prompt: str) -> bool:
    """A spreadsheet's column of notes must not be taken for twins that end in their answer."""
    return bool(ANY_MASK.search(twin)) == bool(ANY_MASK.search(prompt))


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    return ((line, content.strip()) for line, content in enumerate(text.splitlines(), 1) if content.strip())


def columns(text: str, separators: str) -> list[str]:
    """Split at the first of the separators that the text holds."""
    separator = next((each for each in separators if each in text), separators[0])
    return [cell.strip() for cell in text.split(separator)]


@contextmanager
def at_line(box: str, line: int) -> Iterator[None]:
    try:
        yield
    except KattrError as error:
        raise KattrError(f"{box}, line {line}: {error}.") from None
