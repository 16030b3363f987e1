"""Reading a file's text, with errors that name the line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.prompts.items import as_text

MAX_FILE_BYTES = 200_000_000
_OPENING_CHARACTERS = 20_000
_LIST_OPENING = re.compile(r"\s*\[\s*")
_NOT_SPACE = re.compile(r"\S")


class located:
    """Prefixes the errors raised inside it with their place. A class, because it runs once per row."""

    __slots__ = ("line", "path")

    def __init__(self, path: Path, line: int | None = None) -> None:
        self.path = path
        self.line = line

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, KattrError):
            raise error_at(self.path, self.line, str(error)) from None


def error_at(path: Path, line: int | None, problem: str) -> KattrError:
    return KattrError(f"{path}, line {line}: {problem}" if line else f"{path}: {problem}")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > MAX_FILE_BYTES
            data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
        if too_large or len(data) > MAX_FILE_BYTES:
            raise error_at(path, None, f"the file is over the limit of {MAX_FILE_BYTES // 10**6} MB; split it")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise error_at(path, None, error.strerror or "cannot be read") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise error_at(path, line, "this is not UTF-8 text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Each element of a JSON list, or each value of JSON Lines, with the line that it starts on."""
    text = read_text(path)
    line = 1
    counted = 0
    opening = _LIST_OPENING.match(text)
    at = opening.end() if opening else _skip_space(text, 0)
    while at < len(text) and not (opening and text[at] == "]"):
        line = line + text.count("\n", counted, at)
        counted = at
        try:
            # A line is parsed alone, so that an unclosed brace is blamed on its own line.
            end = len(text) if opening or (end := text.find("\n", at)) < 0 else end
            value, at = _DECODER.raw_decode(text, at) if opening else (_DECODER.decode(text[at:end]), end)
        except json.JSONDecodeError as error:
            problem = f"not valid JSON ({error.msg} at column {error.colno})"
            raise error_at(path, error.lineno if opening else line, problem) from None
        except RecursionError:
            raise error_at(path, line, "the JSON is nested too deeply") from None
        yield line, value
        at = _skip_space(text, at)
        if opening and text.startswith(",", at):
            at = _skip_space(text, at + 1)
    if opening and text[at:].strip() != "]":
        raise error_at(path, text.count("\n", 0, at) + 1, "the file must end where its JSON list does, at a ]")


def json_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """`json_values` that are objects, with their keys lower-cased."""
    for line, record in json_values(path):
        if not isinstance(record, dict):
            raise error_at(path, line, "each entry must be one JSON object, in braces")
        yield line, lower_keys(record)


def text_at(record: Any, *keys: str) -> str:
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    if record is None or not (text := as_text(keys[-1], record)):
        raise KattrError(f"the {'.'.join(keys)} is missing")
    return text


def opening_text(path: Path) -> str:
    """Enough of a file to tell its format."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_OPENING_CHARACTERS)


def _skip_space(text: str, at: int) -> int:
    found = _NOT_SPACE.search(text, at)
    return found.start() if found else len(text)


def lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items()}


# Numbers keep their spelling, since an answer such as 1.50 is text.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
