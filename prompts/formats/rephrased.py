"""Two data sets for editing: zsRE in MEND's layout, and CounterFact in EasyEdit's."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kattr.prompts.asking import asked
from kattr.prompts.formats.any_rows import rows_with
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import text_at
from kattr.prompts.formats.source import located, stem_of
from kattr.prompts.forms import unpacked
from kattr.prompts.items import MASK, Item, as_text, make_item
from kattr.prompts.neighbours import as_neighbour

ZSRE = ("src", "answers")
COUNTERFACT = ("prompt", "ground_truth")
_SOURCE_MARK = "nq question:"  # zsRE puts this before each unrelated question.


class _Columns(NamedTuple):
    prompt: str
    answer: str
    rephrasing: str
    new_answer: str
    neighbour: str
    neighbours_answer: str


def read_zsre(path: Path, reading: Reading) -> None:
    reading.describe(stem_of(path), kind="questions", description="zsRE, by Levy et al. (2017).", tags="public")
    _read(path, reading, _Columns(*ZSRE, "rephrase", "alt", "loc", "loc_ans"), ending="")


def read_counterfact(path: Path, reading: Reading) -> None:
    reading.describe(stem_of(path), kind="factual")
    columns = _Columns(*COUNTERFACT, "rephrase_prompt", "target_new", "locality_prompt", "locality_ground_truth")
    _read(path, reading, columns, ending=".")


def _read(path: Path, reading: Reading, columns: _Columns, ending: str) -> None:
    def masked(wording: str, subject: Any = None) -> str:
        wording = wording.replace("{}", str(subject)) if subject else wording
        return wording if MASK in wording else asked(wording) + ending

    for line, row in rows_with(path, reading, columns.prompt, columns.answer):
        with located(path, line):
            reading.ignored_fields |= row.keys() - {*columns, "subject"}
            first = text_at(row, columns.prompt)
            rephrasing = as_text(columns.rephrasing, row.get(columns.rephrasing) or "")
            fields = {"target": unpacked(columns.answer, row.get(columns.answer)), "subject": row.get("subject")}
            fields = reading.with_meanings(fields) | {"fact": first}
            item = make_item(fields | {"prompt": masked(first, fields["subject"])})
            new_answer, neighbour, its_answer = (_text_in(row, name, item, reading) for name in columns[3:])
            neighbour = neighbour.removeprefix(_SOURCE_MARK)
            neighbours = (as_neighbour(masked(neighbour), its_answer or item.target, item.target),) if neighbour else ()
            reading.add(stem_of(path), replace(item, new_target=new_answer, neighbours=neighbours))
            if rephrasing not in ("", first):
                reading.add(stem_of(path), make_item(fields | {"prompt": masked(rephrasing, fields["subject"])}))


def _text_in(row: dict[str, Any], column: str, item: Item, reading: Reading) -> str:
    """Reads a cell that may be blank, as a new answer's is read: a bare NA is nothing, and 1998.0 may be 1998."""
    value = reading.with_meanings({"target": item.target, "new_target": row.get(column)})["new_target"]
    return "" if value is None else as_text(column, value)
