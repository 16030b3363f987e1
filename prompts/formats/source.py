"""Reading a file's text, with errors that name the line."""

import json
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Any

from kattr.prompts.errors import KattrError

MAX_FILE_BYTES = 200_000_000


class located:
    """Prefixes the errors raised inside it with their place. A class, because it runs once per row."""

    __slots__ = ("line", "path")

    def __init__(self, path: Path, line: int | None = None) -> None:
        self.path, self.line = path, line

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


def parse_json(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg} at column {error.colno})"
        raise error_at(path, first_line + error.lineno - 1, problem) from None
    except RecursionError:
        raise error_at(path, first_line, "the JSON is nested too deeply") from None


def json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number. Keys are lower-cased."""
    for line, text in enumerate(read_text(path).split("\n"), 1):
        if text.strip():
            record = parse_json(path, text, line)
            if not isinstance(record, dict):
                raise error_at(path, line, "each line must be one JSON object, in braces")
            yield line, lower_keys(record)


def lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items()}


# Numbers keep their spelling, since an answer such as 1.50 is text.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
