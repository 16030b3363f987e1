"""generated.tab from Gulordava et al. (2018): pairs of rows with the correct and the wrong form."""

from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats import table_rows
from kattr.prompts.formats.header import find_header
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import error_at, located, stem_of
from kattr.prompts.items import MASK, Item, make_item

COLUMNS = ("pattern", "constr_id", "sent_id", "form", "class", "n_attr", "len_prefix", "sent")
_LANGUAGES = {"english": "en", "italian": "it", "hebrew": "he", "russian": "ru"}
_Row = dict[str, str]


def recognises(opening: str) -> bool:
    return find_header(opening, COLUMNS) is not None


def read(path: Path, reading: Reading) -> None:
    folder = path.resolve().parent.name.lower()
    language = _LANGUAGES.get(folder, "")
    name = f"gulordava-{folder}" if language else f"gulordava-{stem_of(path)}"
    reading.describe(
        name, description="Agreement pairs by Gulordava et al. (2018), CC BY-NC 4.0.", tags="grammar, public"
    )
    unpaired: dict[tuple[str, ...], tuple[int, _Row]] = {}
    for line, cells in table_rows.rows(path, COLUMNS):
        row = {column: cells.get(column, "").strip() for column in COLUMNS}
        sentence = (row["pattern"], row["constr_id"], row["sent_id"], row["sent"])
        if sentence not in unpaired:
            unpaired[sentence] = (line, row)
            continue
        first_line, first = unpaired.pop(sentence)
        with located(path, first_line):
            forms = {each["class"].lower(): each["form"] for each in (first, row)}
            if forms.keys() != {"correct", "wrong"}:
                raise KattrError(f"this row and line {line} should have the classes 'correct' and 'wrong'")
            if forms["correct"] == forms["wrong"]:
                reading.skipped["pairs whose two forms are the same word"] += 1
            else:
                reading.add(name, _item(first, forms, language))
    for line, _ in unpaired.values():
        raise error_at(path, line, "this sentence has one row; it needs a 'correct' and a 'wrong' one")


def _item(row: _Row, forms: dict[str, str], language: str) -> Item:
    words = row["sent"].removesuffix("<eos>").split()
    place = row["len_prefix"].removesuffix(".0")
    if not (place.isdecimal() and int(place[:9]) < len(words)):
        raise KattrError(f"len_prefix is '{place}', but the sentence has {len(words)} words")
    words[int(place)] = MASK
    answers = {"prompt": " ".join(words), "target": forms["correct"], "foil": forms["wrong"]}
    construction = f"{row['pattern']} {row['constr_id']}"
    return make_item(answers | {"language": language, "attractors": row["n_attr"], "construction": construction})
