"""Prompts from patterns, in which [X] is the subject and [Y] the answer."""

import re
from collections.abc import Iterator

from kattr.prompts.cells import row_at, tabbed_row_at
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, MAX_ITEMS, Item, make_item
from kattr.prompts.lines import at_line, numbered_lines

_SLOT = re.compile(r"\[([XY])\]", re.IGNORECASE)
_IN_QUOTES = re.compile(r'"[^"]*"')
_HEADER = re.compile(r"subject (answer|target|object)", re.IGNORECASE)


def check_pattern(pattern: str) -> None:
    slots = [slot.upper() for slot in _SLOT.findall(pattern)]
    if "X" not in slots or slots.count("Y") != 1:
        raise KattrError("a pattern needs [X] for the subject and one [Y] for the answer")


def fill(pattern: str, subject: str) -> str:
    """Both slots are filled in one pass, so that a [Y] within the subject stays text."""
    return _SLOT.sub(lambda slot: subject if slot[1] in "Xx" else MASK, pattern)


def from_templates(patterns: str, pairs: str, relation: str = "", language: str = "") -> list[Item]:
    """Every pattern for every pair. Each text has one to a line, and a pair is a subject and its answer."""
    frames = list(numbered_lines(patterns))
    for line, pattern in frames:
        with at_line("Patterns", line):
            check_pattern(pattern)
    facts = list(_facts(pairs))
    if not frames or not facts:
        raise KattrError("Give at least one pattern, and one subject with its answer.")
    if len(frames) * len(facts) > MAX_ITEMS:
        raise KattrError(f"That would make {len(frames) * len(facts):,} prompts; a set holds at most {MAX_ITEMS:,}.")
    items = []
    for line, subject, answer in facts:
        shared = {"target": answer, "subject": subject, "relation": relation, "language": language}
        with at_line("Pairs", line):
            items += [make_item(shared | {"prompt": fill(pattern, subject)}) for _, pattern in frames]
    return items


def _facts(pairs: str) -> Iterator[tuple[int, str, str]]:
    for line, text in numbered_lines(pairs):
        with at_line("Pairs", line):
            cells = _cells(text)
            if len(cells) != 2 or not all(cells):
                raise KattrError("write a subject and its answer, such as 'France | Paris'")
        if not _HEADER.fullmatch(" ".join(cells)):
            yield line, cells[0], cells[1]


def _cells(line: str) -> list[str]:
    """A line that is copied from a spreadsheet or a CSV file may have cells in quotes. Beside a bar they are text."""
    outside_quotes = _IN_QUOTES.sub("", line)
    separator = next((each for each in "\t|;" if each in outside_quotes), ",")
    if separator == "|":
        cells = line.split("|")
    elif "\t" in line:
        cells = tabbed_row_at(line, 0, needed=(0, 1)).cells
    else:
        cells = row_at(line, 0, separator).cells
    return [cell.strip() for cell in cells]
