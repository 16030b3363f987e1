"""The true facts of two data sets for editing: zsRE in MEND's layout, and CounterFact in EasyEdit's."""

from pathlib import Path

from kattr.prompts.asking import asked
from kattr.prompts.formats.any_rows import rows_with
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import text_at
from kattr.prompts.formats.source import located, stem_of
from kattr.prompts.forms import unpacked
from kattr.prompts.items import MASK, as_text, make_item

ZSRE = ("src", "answers")
COUNTERFACT = ("prompt", "ground_truth")


def read_zsre(path: Path, reading: Reading) -> None:
    reading.describe(stem_of(path), kind="questions", description="zsRE, by Levy et al. (2017).", tags="public")
    _read(path, reading, *ZSRE, "rephrase", ending="")


def read_counterfact(path: Path, reading: Reading) -> None:
    reading.describe(stem_of(path), kind="factual")
    _read(path, reading, *COUNTERFACT, "rephrase_prompt", ending=".")


def _read(path: Path, reading: Reading, prompt: str, answer: str, rephrasing: str, ending: str) -> None:
    for line, row in rows_with(path, reading, prompt, answer):
        with located(path, line):
            reading.ignored_fields |= row.keys() - {prompt, answer, rephrasing, "subject"}
            first = text_at(row, prompt)
            fields = {"target": unpacked(answer, row.get(answer)), "subject": row.get("subject")}
            fields = reading.with_meanings(fields) | {"fact": first}
            for wording in filter(None, dict.fromkeys([first, as_text(rephrasing, row.get(rephrasing) or "")])):
                wording = wording.replace("{}", str(fields["subject"])) if fields["subject"] else wording
                masked = wording if MASK in wording else asked(wording) + ending
                reading.add(stem_of(path), make_item(fields | {"prompt": masked}))
