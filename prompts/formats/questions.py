"""Questions with answers or choices, as MMLU, ARC, TriviaQA, Natural Questions and GSM8K keep them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kattr.prompts.asking import asked
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import table
from kattr.prompts.formats.choices import LETTER_COLUMNS, Choices, choices_in, right_choices
from kattr.prompts.formats.columns import CHOICES, Columns, mapping_advice
from kattr.prompts.formats.header import Header, possible_headers
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of
from kattr.prompts.formats.source import located, read_text, stem_of
from kattr.prompts.formats.table_rows import rows_under
from kattr.prompts.forms import is_packed, listed_values, unpacked
from kattr.prompts.items import as_text
from kattr.prompts.values import by_name

ASKING = ("question", "question.stem", "problem")
_COLUMNS = {
    "prompt": (*ASKING, "prompt"),
    "target": ("target", "answer", "answers", "answerkey", "answer_key", "correct_answer", "answer.value"),
    "aliases": ("aliases", "answer.aliases"),
    CHOICES: (CHOICES, "options", "choices.text"),
}
_BEFORE_RESULT = "####"
_MMLU = ["question", "a", "b", "c", "d", "answer"]
_LISTS_CHOICES = re.compile(r"\bA\s*[.):].*\bB\s*[.):]", re.DOTALL)
Rows = Sequence[tuple[int, dict[str, Any]]]


def names_questions(names: Collection[str]) -> bool:
    if "prompt" in names:
        return CHOICES in names and "target" not in names
    return any(name in names for name in ASKING)


def header_in(text: str) -> Header | None:
    """A header is found only in a table of questions. A title of one word is none."""
    return next((each for each in possible_headers(text) if len(each.names) > 1 and names_questions(each.names)), None)


def read_json(path: Path, reading: Reading) -> None:
    rows = rows_of(path, reading.ignored_fields, *ASKING, reading.columns.source("prompt"))
    _add_all(path, list(rows), reading)


def read_table(path: Path, reading: Reading) -> None:
    text = read_text(path)
    header = header_in(text) or table.header_of(path, text, reading.columns)
    with located(path, header.line):
        columns = _columns_among(header.names, reading.columns)
    _add_all(path, list(table.item_rows(path, text, header, columns, reading)), reading)


def read_mmlu(path: Path, reading: Reading) -> None:
    """The original files have no header."""
    text = read_text(path)
    header = table.headerless(text, _MMLU, "[A-Da-d]")
    assert header
    table.note_lines_above(text, header._replace(line=header.line + 1), reading)
    _add_all(path, list(rows_under(path, text, header, ["question", "answer"])), reading)


def is_mmlu(opening: str) -> bool:
    return table.headerless(opening, _MMLU, "[A-Da-d]") is not None


def _columns_among(names: Collection[str], chosen: Columns) -> Columns:
    columns = chosen.with_usual(names, _COLUMNS)
    for field in ("prompt", "target"):
        if field not in columns.by_field:
            raise KattrError(f"no column is known to hold the {field}. {mapping_advice(names, field)}")
    return columns


def _add_all(path: Path, rows: Rows, reading: Reading) -> None:
    """All rows are read first, since only together do they tell how answers name a choice."""
    questions = []
    for line, record in rows:
        with located(path, line):
            record = _with_stem_apart(record)
            fields = reading.fields_of(record, _columns_among(record, reading.columns))
            questions.append((line, fields, choices_in(fields)))
    with located(path):
        _check_choices_are_found([fields for _, fields, choices in questions if not choices], len(questions))
    keyed = [(line, fields.get("target"), choices) for line, fields, choices in questions if choices]
    right = right_choices(path, keyed, reading.note)
    for line, fields, choices in questions:
        with located(path, line):
            _add(fields, choices, next(right) if choices else "", stem_of(path), reading)


def _add(fields: dict[str, Any], choices: Choices | None, right: str, name: str, reading: Reading) -> None:
    question = as_text("prompt", fields.get("prompt") or "")
    if choices:
        fields |= {"target": right, "foils": [each for each in choices.texts if each != right]}
        if choices.texts.count(right) > 1:
            reading.note("Where a question has its right choice twice, both count as right.")
    else:
        fields |= _answers_in(fields, reading)
    subject = as_text("subject", fields.get("subject") or "")
    if (
        subject
        and (choices or subject.casefold() not in question.casefold())
        and "prompt" not in reading.columns.by_field
    ):
        # It is the question's topic, as in MMLU, and would join all that have one answer into one fact.
        fields |= {"subject": None, "relation": fields.get("relation") or subject}
    defaults: dict[str, object] = {"set": name}
    if choices or "prompt" not in reading.columns.by_field:
        fields["prompt"] = asked(question)
        defaults |= {} if "kind" in fields else {"kind": "questions"}
    reading.add_fields(defaults | fields, lambda: True, choices.texts if choices else ())


def _with_stem_apart(record: dict[str, Any]) -> dict[str, Any]:
    """ARC's own files nest the choices in the question."""
    question = record.get("question")
    if is_packed(question) and "stem" in str(question):
        question = unpacked("question", question)
    if not isinstance(question, Mapping):
        return record
    inner = by_name(question.items())
    return record | {"question": inner.get("stem"), CHOICES: inner.get(CHOICES)} if "stem" in inner else record


def _answers_in(fields: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    answer = unpacked("answer", fields.get("target"))
    if isinstance(answer, Mapping):
        inner = by_name(answer.items())
        if not inner.keys() & {"value", "text"}:
            raise KattrError(
                f"the answer is an object. Name its part, as in --column target=answer.{next(iter(inner), '')}"
            )
        more = listed_values("aliases", inner.get("aliases")) + listed_values("aliases", fields.get("aliases"))
        return {"target": inner.get("value", inner.get("text")), "aliases": more}
    if isinstance(answer, str) and _BEFORE_RESULT in answer:
        reading.note(f"Each answer is what follows {_BEFORE_RESULT}, without the reasoning before it.")
        return {"target": answer.rpartition(_BEFORE_RESULT)[2].strip()}
    return {"target": answer}


def _check_choices_are_found(plain: Sequence[Mapping[str, Any]], count: int) -> None:
    """Refuses answers that only name a choice, where the choices stand in columns that were not recognised."""
    if not plain or len(plain) < count:
        return
    are_letters = all(str(each.get("target")).strip().upper() in LETTER_COLUMNS[:5].upper() for each in plain)
    if are_letters and count > 1 and not any(_LISTS_CHOICES.search(str(each.get("prompt"))) for each in plain):
        raise KattrError("its answers are letters, but no choices were found. Name their list: --column choices=COLUMN")
    if all(str(each.get("target")).isdecimal() for each in plain) and (lists := _lists_in(plain[0].items())):
        raise KattrError(f"its answers may be places in '{lists[0]}'. If so, say --column choices={lists[0]}")


def _lists_in(fields: Iterable[tuple[str, Any]]) -> list[str]:
    return [name for name, value in fields if isinstance(value, list) and name not in ("aliases", "foils", "tags")]
