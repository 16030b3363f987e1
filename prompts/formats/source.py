"""Reading a file's text, plain or gzipped, with errors that name the line."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any

from kattr.prompts.display import size_text
from kattr.prompts.errors import KattrError
from kattr.prompts.lines import numbered_lines, plain_line_ends

MAX_FILE_BYTES = 200_000_000
GZIP = ".gz"
PARQUET = ".parquet"
JSON = (".jsonl", ".ndjson", ".json")
TABLES = (".csv", ".tsv", ".tab", ".txt")
_OPENING_BYTES = 60_000
_BLOCK = 1_000_000  # characters
_BOM = "\ufeff"
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class RowNumber(int):
    """A place in a file whose rows do not each have their lines."""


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
    unit = "row" if isinstance(line, RowNumber) else "line"
    return KattrError(f"{path}, {unit} {line}: {problem}" if line else f"{path}: {problem}")


def too_large(path: Path, limit: int) -> KattrError:
    return error_at(path, None, f"its content is over the limit of {size_text(limit)}; split it")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == GZIP


def suffix_of(path: Path) -> str:
    """The suffix of `a.CSV.gz` is `.csv`."""
    return _unzipped(path).suffix.lower()


def stem_of(path: Path) -> str:
    return _unzipped(path).stem


def files_in(folder: Path, pattern: str) -> list[Path]:
    """A file matches with or without `.gz`. If it is there both ways, the plain one is taken."""
    zipped = {_unzipped(each): each for each in folder.glob(pattern + GZIP)}
    return sorted((zipped | {each: each for each in folder.glob(pattern)}).values())


def read_text(path: Path) -> str:
    with _opened(path) as file:
        if path.stat().st_size > MAX_FILE_BYTES or len(data := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise too_large(path, MAX_FILE_BYTES)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise error_at(path, line, "this is not UTF-8 text; save the file as UTF-8") from None
    # Files that were joined each bring their byte order mark.
    return plain_line_ends(text).replace(f"\n{_BOM}", "\n")


def lines_of(path: Path, longest: int, largest: int) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered from 1, without holding the file. It may have `largest` bytes."""
    if unpacked_size(path, largest) > largest:
        raise too_large(path, largest)
    with _opened(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
        before = 0
        while block := text.read(_BLOCK) + text.readline(longest + 1):
            for number, line in numbered_lines(block):
                if len(line) > longest:
                    raise error_at(path, before + number, f"the line is over the limit of {longest:,} characters")
                if _NOT_TEXT.search(line):
                    raise error_at(path, before + number, "this is not UTF-8 text; save the file as UTF-8")
                yield before + number, line.removeprefix(_BOM)
            before += block.count("\n")


def opening_text(path: Path) -> str:
    """The start of a file is enough to tell its format."""
    with _opened(path) as file:
        return plain_line_ends(file.read(_OPENING_BYTES).decode("utf-8-sig", errors="replace"))


def unpacked_size(path: Path, largest: int) -> int:
    """A gzip file is unpacked to be measured, though only to just past `largest`. Reading its lines takes longer."""
    with _opened(path) as file:
        return file.seek(largest + 1) if is_gzipped(path) else path.stat().st_size


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise error_at(path, None, "it is not a whole gzip file") from None
    except OSError as error:
        raise error_at(path, None, error.strerror or "cannot be read") from None


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if is_gzipped(path) else path
