"""The records in a file of JSON Lines, a JSON list, a JSON object that wraps a list or holds a table, or Parquet."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.prompts.formats import frames, parquet
from kattr.prompts.formats.bare import Bare
from kattr.prompts.formats.source import PARQUET, RowNumber, error_at, read_text, suffix_of
from kattr.prompts.items import as_text
from kattr.prompts.lines import numbered_lines
from kattr.prompts.values import Repeated, by_name

Records = Iterator[tuple[int, dict[str, Any]]]  # each with the line that it starts on
_NOT_SPACE = re.compile(r"\S")
_OBJECT_OVER_LINES = re.compile(r"\s*\{([^\n]*\[)?[ \t]*\n")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Builds a JSON object, watching for a repeated key, of which Python's decoder would keep only the last value."""
    found = dict(pairs)
    if len(found) < len(pairs):
        found |= {key: Repeated(key, key) for key, value in pairs if value != found[key]}
    return found


# Numbers keep their spelling, since an answer such as 1.50 is text. NaN is how Python writes pandas' blank.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=Bare,
    parse_float=Bare,
    parse_constant=lambda word: None if word == "NaN" else word,
)


def rows_of(path: Path, ignored: set[str], *keys: str) -> Records:
    """The file's rows are given by column name. Every entry must be an object."""
    return parquet.rows(path) if suffix_of(path) == PARQUET else objects(path, entries_of(path, ignored, *keys))


def entries_of(path: Path, ignored: set[str], *keys: str) -> Iterator[tuple[int, Any]]:
    """A lone object with none of a row's `keys` is taken to wrap the rows. Its other keys are added to `ignored`."""
    text = read_text(path)
    whole = _lone_object(path, text)
    if whole is None:
        return _values(path, text)
    if repeated := [key for key, value in whole.items() if isinstance(value, Repeated)]:
        raise error_at(path, None, f"the {repeated[0]} {whole[repeated[0]]}")
    if table := frames.rows_in(whole, keys):
        return ((RowNumber(number), row) for number, row in enumerate(table, 1))
    lists = [key for key, value in whole.items() if value and isinstance(value, list) and isinstance(value[0], dict)]
    if not lists or by_name(whole.items()).keys() & set(keys):
        return iter([(_line_at(text, _skip_space(text, 0)), whole)])
    if len(lists) > 1:
        raise error_at(path, None, f"both '{lists[0]}' and '{lists[1]}' could be the rows; give each its own file")
    ignored.update(f"{key} (outside the rows)" for key in whole if key != lists[0])
    return _elements(path, text, _start_of(lists[0], text), ends_file=False)


def json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Each element of a JSON list, or each value of JSON Lines, with the line that it starts on."""
    return _values(path, read_text(path))


def json_records(path: Path) -> Records:
    """The values of a JSON list or of JSON Lines are given by column name. Each must be an object."""
    return objects(path, json_values(path))


def json_object(path: Path) -> dict[str, Any]:
    whole = _lone_object(path, read_text(path))
    if whole is None:
        raise error_at(path, None, "it should hold one JSON object, in braces")
    return by_name(whole.items())


def text_at(record: Any, *keys: str) -> str:
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    if record is None or not (text := as_text(keys[-1], record)):
        raise KattrError(f"the {'.'.join(keys)} is missing")
    return text


def objects(path: Path, values: Iterable[tuple[int, Any]]) -> Records:
    for line, record in values:
        if not isinstance(record, dict):
            raise error_at(path, line, "each entry must be one JSON object, in braces")
        yield line, by_name((key, _as_spelled(value)) for key, value in record.items())


def line_values(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    """A line is parsed alone, so that an unclosed brace is blamed on its own line."""
    for line, content in lines:
        value, end = _decoded(path, content, 0, line)
        if content[end:].strip():
            raise error_at(path, line, f"not valid JSON (Extra data at column {end + 1})")
        yield line, value


def _as_spelled(value: object) -> object:
    return json.dumps(value) if isinstance(value, bool) else value


def _lone_object(path: Path, text: str) -> dict[str, Any] | None:
    """The file's one object, if that is all that it holds."""
    start = _skip_space(text, 0)
    if not text.startswith("{", start):
        return None
    try:
        whole, end = _decoded(path, text, start)
    except KattrError:
        if _OBJECT_OVER_LINES.match(text):
            raise
        return None
    return None if _NOT_SPACE.search(text, end) else whole


def _values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    start = _skip_space(text, 0)
    if text.startswith("[", start):
        return _elements(path, text, start, ends_file=True)
    return line_values(path, numbered_lines(text))


def _elements(path: Path, text: str, bracket: int, ends_file: bool) -> Iterator[tuple[int, Any]]:
    line = 1
    counted = 0
    at = _skip_space(text, bracket + 1)
    while at < len(text) and text[at] != "]":
        line += text.count("\n", counted, at)
        counted = at
        value, end = _decoded(path, text, at)
        yield line, value
        at = _after(",", text, end)
    if ends_file and text[at:].strip() != "]":
        raise error_at(path, _line_at(text, at), "the file must end where its JSON list does, at a ]")


def _decoded(path: Path, text: str, at: int, first_line: int = 1) -> tuple[Any, int]:
    """The value that starts here, and where it ends."""
    try:
        return _DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg} at column {error.colno})"
        raise error_at(path, first_line - 1 + error.lineno, problem) from None
    except RecursionError:
        raise error_at(path, first_line - 1 + _line_at(text, at), "the JSON is nested too deeply") from None


def _start_of(wanted: str, text: str) -> int:
    """Where the value of this key starts, in the text of a valid object."""
    at = _after("{", text, 0)
    while True:
        key, end = _DECODER.raw_decode(text, at)
        at = _after(":", text, end)
        if key == wanted:
            return at
        at = _after(",", text, _DECODER.raw_decode(text, at)[1])


def _after(mark: str, text: str, at: int) -> int:
    at = _skip_space(text, at)
    return _skip_space(text, at + 1) if text.startswith(mark, at) else at


def _skip_space(text: str, at: int) -> int:
    found = _NOT_SPACE.search(text, at)
    return found.start() if found else len(text)


def _line_at(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1
