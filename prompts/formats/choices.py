"""A question's choices, and which of them its answer names."""

import re
import string
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.bare import Bare
from kattr.prompts.formats.columns import CHOICES
from kattr.prompts.formats.source import error_at, located
from kattr.prompts.forms import listed_values, unpacked
from kattr.prompts.items import as_text
from kattr.prompts.values import by_name

_LETTERS = string.ascii_lowercase
_COLUMN_NAMES = ("{}", "choice_{}", "choice{}", "option_{}", "option{}", "answer{}", "ending{}")
_BLANKS = ("NaN", "nan", "NA", "<NA>")
_LABEL, _FROM_0, _TEXT, _FROM_1 = "a choice's letter", "its place from 0", "its text", "its place from 1"
_WHOLE = re.compile(r"(\d{1,4})(?:\.0)?")


class Choices(NamedTuple):
    texts: list[str]
    labels: list[str]


def choices_in(fields: dict[str, Any], note: Callable[[str], None]) -> Choices | None:
    """Takes the choices out of a row: from one list, or from the columns A, B and so on."""
    given = unpacked(CHOICES, fields.pop(CHOICES, None))
    labels = unpacked(CHOICES, fields.pop("choices.label", None))
    if given is None and (names := choice_columns(fields)):
        given = [fields.pop(name) for name in names]
        while given and _is_blank(given[-1]):
            note("Some questions' last choices are blank, and are left out. pandas may have blanked a choice 'None'.")
            given.pop()
    if given is None or given == "":
        return None
    texts, own_labels = _texts_and_labels(given)
    if len(texts) < 2 or not all(texts):
        raise KattrError("a question needs two choices or more, and none may be blank")
    labels = listed_values(CHOICES, labels) or own_labels or [*_LETTERS[: len(texts)]]
    return Choices(texts, [as_text("label", each).casefold() for each in labels])


def right_choices(path: Path, rows: Sequence[tuple[int, Any, Choices]], note: Callable[[str], None]) -> Iterator[str]:
    """Yields the text of each row's right choice. All rows must name it in one way."""
    readings: dict[str, list[str]] = {way: [] for way in (_LABEL, _FROM_0, _TEXT, _FROM_1)}
    for line, answer, choices in rows:
        with located(path, line):
            typed = "" if answer is None else as_text("answer", answer)
        meant = _meanings(typed, choices)
        readings = {way: earlier for way, earlier in readings.items() if way in meant}
        if not readings:
            how = "as the rows before do" if meant else "by its letter, its place or its text"
            raise error_at(
                path, line, f"the answer '{typed}' does not name one of the {len(choices.texts)} choices {how}"
            )
        for way, found in readings.items():
            found.append(meant[way])
    way, *others = readings
    doubts = [other for other in others if readings[other] != readings[way]]
    if way != _LABEL and _TEXT in (way, *doubts) and doubts:
        raise error_at(path, None, f"each answer could be {way} or {doubts[0]}; give the choices' letters as answers")
    if way == _LABEL and _TEXT in doubts:
        note("Each answer is read as a choice's letter or label, though it could be a choice's text too.")
    if way == _FROM_1 or (way == _FROM_0 and doubts):
        note(f"Each answer is read as a choice's place, counted from {way[-1]}.")
    return iter(readings[way])


def _meanings(answer: str, choices: Choices) -> dict[str, str]:
    """Returns the choice that the answer would name in each way."""
    meant = {}
    label = answer.casefold().strip("().")
    if label in choices.labels[: len(choices.texts)]:
        meant[_LABEL] = choices.texts[choices.labels.index(label)]
    if answer in choices.texts:
        meant[_TEXT] = answer
    if number := _WHOLE.fullmatch(answer):
        for way, place in ((_FROM_0, int(number[1])), (_FROM_1, int(number[1]) - 1)):
            if 0 <= place < len(choices.texts):
                meant[way] = choices.texts[place]
    return meant


def choice_columns(names: Collection[str]) -> list[str]:
    """Finds columns such as A, B and C, or choice1 and choice2."""
    for pattern in _COLUMN_NAMES:
        for marks in (_LETTERS,) if pattern == "{}" else (_LETTERS, range(26), range(1, 27)):
            found = [*takewhile(lambda name: name in names, map(pattern.format, marks))]
            if len(found) > 1:
                return found
    return []


def _is_blank(choice: object) -> bool:
    return choice is None or not str(choice).strip() or (isinstance(choice, Bare) and choice in _BLANKS)


def _texts_and_labels(given: Any) -> tuple[list[str], list[Any]]:
    labels: list[Any] = []
    if isinstance(given, Mapping):
        parts = by_name(given.items())
        if "text" in parts:
            given, labels = parts["text"], listed_values(CHOICES, parts.get("label"))
        else:
            given, labels = [*given.values()], [*given]
    entries: list[Any] = given if isinstance(given, list) else listed_values(CHOICES, given)
    if entries and all(isinstance(each, Mapping) for each in entries):
        parts_of_each = [by_name(each.items()) for each in entries]
        entries = [each.get("text") for each in parts_of_each]
        labels = [each["label"] for each in parts_of_each if "label" in each]
    return ["" if each is None else as_text("choice", each) for each in entries], labels
