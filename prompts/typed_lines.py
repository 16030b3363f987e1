"""Prompts as people type or paste them, one to a line."""

import itertools
import re
from collections.abc import Iterator, Sequence

from kattr.prompts.cells import TableRow, line_end, tabbed_row_at
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ANY_MASK, ITEM_FIELDS, MASK, ROW_FIELDS, Continues, Item, make_item, never
from kattr.prompts.lines import at_line, plain_line_ends
from kattr.prompts.values import by_name, column_name

_CONTENT = re.compile(r"\S")
_BAR = re.compile(r"(?<!<)\|(?!>)")  # The bars of a token such as <|endoftext|> part nothing.
_IN_BRACKETS = re.compile(r"\[([^\[\]]+)\]")
_AS_EXCEL_QUOTES = re.compile(r'"(?=.*,)[^"]*"')  # Excel saves a cell that holds a comma in quotes.
_NO_VOWEL = re.compile(r"[b-df-hj-np-tv-xz]+")
_COLUMN_WORD = (
    "(prompt|question|input|text|sentence|query|cloze|masked|"
    "target|answer|label|completion|continuation|response|output|expected|gold|correct)s?"
)
_COLUMN_NAME = re.compile(f"{_COLUMN_WORD}(_{_COLUMN_WORD})*")
_ONE_WORD = re.compile(r" *[a-z_]+ *", re.IGNORECASE)


def items_from_lines(text: str, defaults: dict[str, str], continues: Continues = never) -> list[Item]:
    """A line is `prompt | target | foil | twin`, with tabs or bars, or a sentence with its [answer] or [good/bad].

    Under a header, the cells are the fields that it names.
    """
    items: list[Item] = []
    header: list[str] = []
    header_line, _ = opening_header(text)
    for line, cells in typed_rows(text):
        names = [column_name(cell) for cell in cells]
        with at_line("Prompts", line):
            if {"prompt", "target"} <= set(names) or line == header_line:
                header = _checked_header(names)
            elif header and _count_filled(cells) > 1:
                items.append(_item_under(header, cells, defaults, continues))
            else:
                items.append(item_from_cells(cells, defaults, continues))
    if not items:
        raise KattrError("Paste or type at least one prompt.")
    return items


def has_answer_in_line(line: str) -> bool:
    return bool(_IN_BRACKETS.search(line)) and not ANY_MASK.search(line)


def typed_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that has content, with the line that it starts on."""
    text = plain_line_ends(text)
    line = 1
    start = end = 0
    while found := _CONTENT.search(text, end):
        previous = start
        start = text.rfind("\n", 0, found.start()) + 1
        line += text.count("\n", previous, start)
        row = _typed_row(text, start)
        end = row.end
        cells = list(row.cells)
        while cells and not cells[-1].strip():
            cells.pop()
        if not row.is_empty:
            yield line, cells


def opening_header(text: str) -> tuple[int | None, list[str]]:
    """The first row's line and names are returned if it looks like a header, such as `Sentence | Expected answer`.

    It does if it is short and has a usual name for a column, or if it has single words where the next row has more.
    """
    rows = [(line, _parted(cells)) for line, cells in itertools.islice(typed_rows(text), 2)]
    if not rows:
        return None, []
    line, cells = rows[0]
    below = rows[-1][1]
    names = [column_name(cell) for cell in cells]
    if any(ANY_MASK.search(cell) or _IN_BRACKETS.search(cell) for cell in cells):
        return None, []
    is_short = all(len(cell.split()) <= 2 for cell in cells)
    usual = [name for name in names if _COLUMN_NAME.fullmatch(name)]
    has_usual_name = usual == names or (is_short and bool(usual))
    has_single_words = 1 < len(cells) <= len(below) and all(map(_ONE_WORD.fullmatch, cells))
    if has_usual_name or (has_single_words and len(below[0].split()) > 1):
        return line, names
    return None, []


def doubts_in(text: str) -> Iterator[tuple[str, int]]:
    """Each line that could be meant another way gets a note, which comes with the line's number."""
    for line, cells in typed_rows(text):
        if len(cells) > 1:
            continue
        brackets = _IN_BRACKETS.search(cells[0])
        if brackets and "/" in brackets[1] and " / " not in brackets[1] and not ANY_MASK.search(cells[0]):
            yield f"A slash in brackets parts the answer from a foil. For one answer, write 'It is {MASK}. | a/b'", line
        if _AS_EXCEL_QUOTES.fullmatch(cells[0]):
            yield "The quotation marks around a line are read as part of its prompt", line


def item_from_cells(cells: Sequence[str], defaults: dict[str, str], continues: Continues) -> Item:
    cells = list(itertools.dropwhile(lambda cell: not cell.strip(), cells))
    if len(cells) > len(ROW_FIELDS):
        raise KattrError("there are more columns than prompt, target, foil and twin")
    if len(cells) == len(ROW_FIELDS) and not _is_like_prompt(cells[-1], cells[0]):
        raise KattrError("the fourth column is the twin, and this one is not a prompt like the first")
    values = dict(zip(ROW_FIELDS, cells, strict=False))
    marked = list(_IN_BRACKETS.finditer(cells[0]))
    if len(cells) == len(marked) == 1 and not ANY_MASK.search(cells[0]):
        target, foil = _answers_in(marked[0])
        values = {"prompt": _IN_BRACKETS.sub(MASK, cells[0]), "target": target, "foil": foil}
    if "target" not in values and not defaults.get("target"):
        raise KattrError("the target is missing; write 'It is [answer].' or 'It is [MASK]. | answer'")
    return make_item(defaults | {name: value for name, value in values.items() if value.strip()}, continues)


def _typed_row(text: str, start: int) -> TableRow:
    """A spreadsheet puts tabs between cells, and quotes around a cell that holds a quote, a comma or a line end."""
    row = tabbed_row_at(text, start, needed=(0, 1))
    end = line_end(text, start)
    # People also put a sentence in quotes, but only a spreadsheet doubles those inside it.
    is_lone_cell_in_quotes = 0 in row.quoted and row.end == end and '"' in row.cells[0]
    if is_lone_cell_in_quotes or _count_filled(row.cells) > 1:
        return row
    content = text[start:end].strip()
    if content.startswith("|") and content.endswith("|"):
        content = content[1:-1]
    return TableRow([cell.strip() for cell in _BAR.split(content)], frozenset(), end)


def _parted(cells: Sequence[str]) -> Sequence[str]:
    """A line that has been copied from a CSV file has commas or semicolons between its cells."""
    return cells if len(cells) > 1 else re.split("[,;]", cells[0])


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _checked_header(names: list[str]) -> list[str]:
    """A header such as `prompt | target` leaves the later cells their usual meaning."""
    if tuple(names) == ROW_FIELDS[: len(names)]:
        return []
    if unknown := [name for name in names if name and name not in ITEM_FIELDS]:
        raise KattrError(
            f"this looks like a header, but '{unknown[0]}' is not one of {', '.join(ITEM_FIELDS)}. "
            f"Remove the line, or give it a {MASK} if it is a prompt"
        )
    return names


def _item_under(header: Sequence[str], cells: Sequence[str], defaults: dict[str, str], continues: Continues) -> Item:
    if len(cells) > len(header):
        raise KattrError(f"{len(cells)} cells under {len(header)} columns; name each column in the header")
    given = by_name((name, cell) for name, cell in zip(header, cells, strict=False) if cell.strip())
    return make_item(defaults | given, continues)


def _answers_in(brackets: re.Match[str]) -> tuple[str, str]:
    """The target and the foil. A slash parts them if it has spaces around it, or stands between two plain words."""
    inside = brackets[1]
    if ANY_MASK.fullmatch(f"[{inside.strip()}]"):
        raise KattrError(f"write {MASK} with no spaces inside it")
    if "/" not in inside:
        return inside, ""
    parts = inside.split(" / " if " / " in inside else "/")
    opens_sentence = not any(character.isalnum() for character in brackets.string[: brackets.start()])
    are_words = all(_is_plain_word(part.strip(), opens_sentence) for part in parts)
    if len(parts) == 2 and (" / " in inside or are_words):
        return parts[0], parts[1].strip()
    raise KattrError(
        f"the slash in brackets may be part of the answer; write 'It is {MASK}. | {inside}' for one answer, "
        "or spaces around the slash for an answer and its foil"
    )


def _is_plain_word(word: str, opens_sentence: bool) -> bool:
    """Names, numbers and units are not, since AC/DC, 24/7 and km/h are each one answer."""
    if opens_sentence:
        word = word[:1].lower() + word[1:]
    has_capital_or_digit = any(character.isupper() or character.isdigit() for character in word)
    return bool(word) and not has_capital_or_digit and not _NO_VOWEL.fullmatch(word)


def _is_like_prompt(twin: str, prompt: str) -> bool:
    """Whether a cell looks like the prompt's twin, and not like a spreadsheet's column of notes."""
    return bool(ANY_MASK.search(twin)) == bool(ANY_MASK.search(prompt))
