"""Questions with answers or choices, as MMLU, ARC, TriviaQA, Natural Questions and GSM8K keep them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kattr.prompts.asking import asked
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import table
from kattr.prompts.formats.choices import Choices, choice_columns, choices_in, right_choices
from kattr.prompts.formats.columns import CHOICES, Columns
from kattr.prompts.formats.header import possible_headers
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of
from kattr.prompts.formats.source import TABLES, located, read_text, stem_of, suffix_of
from kattr.prompts.formats.table_rows import rows_under
from kattr.prompts.forms import is_packed, listed_values, unpacked
from kattr.prompts.items import LIST_FIELDS, as_text
from kattr.prompts.values import by_name

ASKING = ("question", "question.stem", "question_stem", "problem")
_COLUMNS = {
    "prompt": (*ASKING, "prompt"),
    "target": (
        "target",
        "answer",
        "answers",
        "answerkey",
        "answer_key",
        "correct_answer",
        "answer.value",
        "answers.text",
    ),
    "aliases": ("aliases", "answer.aliases"),
    CHOICES: (CHOICES, "options", "endings", "choices.text", "question.choices"),
}
_PASSAGES = ("context", "passage")
_BEFORE_RESULT = "####"
_WITHHELD = "<unk>"  # TriviaQA's test split has this for every answer.
_MMLU = ["question", "a", "b", "c", "d", "answer"]
_LETTER = "[A-Ea-e]"
_LISTS_CHOICES = re.compile(r"\bA\s*[.):].*\bB\s*[.):]", re.DOTALL)
Rows = Sequence[tuple[int, dict[str, Any]]]


@dataclass
class _Question:
    line: int
    fields: dict[str, Any]
    choices: Choices | None

    @property
    def names_its_subject(self) -> bool:
        return str(self.fields.get("subject")).casefold() in str(self.fields.get("prompt")).casefold()


def has_columns(names: Collection[str], chosen: Columns) -> bool:
    """A prompt that is not called a question is one only if it has choices."""
    if "target" not in chosen.by_field and not any(name in names for name in _COLUMNS["target"]):
        return False
    if (
        any(name in names for name in ASKING)
        and "prompt" not in names
        and chosen.source("prompt") in (*ASKING, "prompt")
    ):
        return True
    has_choices = (
        CHOICES in chosen.by_field or any(name in names for name in _COLUMNS[CHOICES]) or choice_columns(names)
    )
    return chosen.source("prompt").partition(".")[0] in names and bool(has_choices)


def read(path: Path, reading: Reading) -> None:
    if suffix_of(path) not in TABLES:
        rows = rows_of(path, reading.ignored_fields, *ASKING, reading.columns.source("prompt"))
        return _add_all(path, list(rows), reading)
    text = read_text(path)
    header = next(each for each in possible_headers(text) if has_columns(each.names, reading.columns))
    with located(path, header.line):
        columns = reading.columns.with_usual(header.names, _COLUMNS)
    return _add_all(path, list(table.item_rows(path, text, header, columns, reading)), reading)


def read_mmlu(path: Path, reading: Reading) -> None:
    """The original files have no header."""
    text = read_text(path)
    header = table.headerless(text, _MMLU, _LETTER)
    assert header
    table.note_lines_above(text, header._replace(line=header.line + 1), reading)
    _add_all(path, list(rows_under(path, text, header, ["question", "answer"])), reading)


def is_mmlu(opening: str) -> bool:
    return table.headerless(opening, _MMLU, _LETTER) is not None


def _add_all(path: Path, rows: Rows, reading: Reading) -> None:
    """All rows are read first, since only together do they tell what their answers and subjects are."""
    questions = []
    columns = reading.columns
    for line, record in rows:
        with located(path, line):
            record = _with_stem_apart(record)
            columns = _columns_of(record, reading.columns)
            if columns.source("prompt") == "prompt" and not _is_listed(record.get(columns.source(CHOICES))):
                columns = Columns({name: own for name, own in columns.by_field.items() if name != CHOICES})
                record = {f"the file's own {name}" if name == CHOICES else name: each for name, each in record.items()}
            fields = reading.fields_of(record, columns)
            questions.append(_Question(line, fields, choices_in(fields, reading.note)))
    is_asked = columns.source("prompt") != "prompt"
    _settle_answers(path, questions, columns.source("target"), reading)
    _settle_subjects(questions, is_asked, reading)
    for each in questions:
        with located(path, each.line):
            _add(each, is_asked, stem_of(path), reading)


def _columns_of(record: Mapping[str, Any], chosen: Columns) -> Columns:
    """TriviaQA's aliases are found even where only its answer's value was named."""
    nested = Columns({"aliases": "answer.aliases"}).nested_in(record) if "target" in chosen.by_field else []
    return chosen.with_usual([*record, *nested], _COLUMNS)


def _is_listed(value: object) -> bool:
    return isinstance(value, list | Mapping) or is_packed(value) or "|" in str(value)


def _with_stem_apart(record: dict[str, Any]) -> dict[str, Any]:
    """ARC's own files nest the choices in the question."""
    question = record.get("question")
    if is_packed(question) and "stem" in str(question):
        question = unpacked("question", question)
    inner = by_name(question.items()) if isinstance(question, Mapping) else {}
    return record | {"question": inner["stem"], CHOICES: inner.get(CHOICES)} if "stem" in inner else record


def _settle_answers(path: Path, questions: Sequence[_Question], column: str, reading: Reading) -> None:
    """Turns each row's answer into its target, with any aliases and foils."""
    plain = [each for each in questions if not each.choices]
    if len(plain) == len(questions):
        with located(path):
            _check_choices_are_found([each.fields for each in plain])
    keyed = [(each.line, each.fields.get("target"), each.choices) for each in questions if each.choices]
    right = right_choices(path, keyed, reading.note)
    packed = [str(answer) for each in plain if is_packed(answer := each.fields.get("target"))]
    # An interval such as [2, 5] is one answer, so a text is a list only if every row's is.
    has_texts = any(re.search("[\"']", answer) for answer in packed)
    are_lists = len(packed) == len(plain) and (has_texts or suffix_of(path) in TABLES)
    if has_texts and not are_lists:
        reading.note("Only some answers look like lists, so each is read as one text.")
    for each in questions:
        if each.choices:
            target = next(right)
            each.fields |= {"target": target, "foils": [text for text in each.choices.texts if text != target]}
        else:
            with located(path, each.line):
                answer = unpacked("answer", each.fields.get("target")) if are_lists else each.fields.get("target")
                each.fields |= _forms_in(answer, each.fields, column, reading)


def _forms_in(answer: Any, fields: Mapping[str, Any], column: str, reading: Reading) -> dict[str, Any]:
    if isinstance(answer, Mapping):
        inner = by_name(answer.items())
        if not inner.keys() & {"value", "text"}:
            raise KattrError(
                f"the answer is an object. Name its part that is right, as in --column target={column}.PART"
            )
        more = listed_values("aliases", inner.get("aliases")) + listed_values("aliases", fields.get("aliases"))
        return {"target": inner.get("value", inner.get("text")), "aliases": more}
    if isinstance(answer, str) and _BEFORE_RESULT in answer:
        reading.note(f"Each answer is what follows {_BEFORE_RESULT}, without the reasoning before it.")
        return {"target": answer.rpartition(_BEFORE_RESULT)[2].strip()}
    return {"target": answer}


def _check_choices_are_found(rows: Sequence[Mapping[str, Any]]) -> None:
    """Refuses answers that only name a choice, where the choices stand in columns that were not recognised."""
    answers = [str(each.get("target")).strip() for each in rows]
    are_letters = len(rows) > 1 and all(re.fullmatch(_LETTER, each) for each in answers)
    if are_letters and not any(_LISTS_CHOICES.search(str(each.get("prompt"))) for each in rows):
        raise KattrError("its answers are letters, but no choices were found. Name their list: --column choices=COLUMN")
    if rows and all(map(str.isdecimal, answers)):
        for name, value in rows[0].items():
            if (isinstance(value, list) or is_packed(value)) and name not in (*LIST_FIELDS, "tags"):
                raise KattrError(f"its answers may be places in '{name}'. If so, say --column choices={name}")


def _settle_subjects(questions: Sequence[_Question], is_asked: bool, reading: Reading) -> None:
    """A subject may be a topic, as in MMLU, which would join all questions that have one answer into one fact."""
    named = [each for each in questions if each.fields.get("subject")]
    has_choices = any(each.choices for each in questions)
    are_in_prompts = 2 * sum(each.names_its_subject for each in named) > len(named)
    is_topic = ((is_asked or has_choices) and not are_in_prompts) or (is_asked and has_choices)
    if named and is_topic and "subject" not in reading.columns.by_field:
        reading.note("The subjects are topics, so each is read as its question's relation.")
        for each in named:
            each.fields |= {"subject": None, "relation": each.fields.get("relation") or each.fields["subject"]}


def _add(question: _Question, is_asked: bool, name: str, reading: Reading) -> None:
    fields = question.fields
    if fields.get("target") in ([], _WITHHELD):
        reading.skipped["questions with no answer"] += 1
        return
    defaults: dict[str, object] = {"set": name}
    if is_asked:
        passages = [fields.pop(key) for key in _PASSAGES if isinstance(fields.get(key), str)]
        if passages:
            reading.note("Each question follows its passage.")
        text = as_text("prompt", fields.get("prompt") or "")
        fields["prompt"] = text and asked("\n\n".join([*filter(None, map(str.strip, passages)), text]))
        defaults["kind"] = "questions"
    reading.add_fields(defaults | fields, lambda: True, question.choices.texts if question.choices else ())
