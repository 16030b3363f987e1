"""The lines of a text, with their numbers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kattr.prompts.errors import KattrError

_CONTENT = re.compile(r"\S[^\n]*")


def plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank comes stripped, with its number. A search skips millions of blank ones quickly."""
    text = plain_line_ends(text)
    line = 1
    counted = 0
    for found in _CONTENT.finditer(text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        yield line, found[0].rstrip()


@contextmanager
def at_line(box: str, line: int) -> Iterator[None]:
    try:
        yield
    except KattrError as error:
        raise KattrError(f"{box}, line {line}: {error}.") from None
