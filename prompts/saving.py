"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kattr.prompts.errors import KattrError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only if all goes well."""
    draft = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise KattrError(f"Cannot write {path}: {error.strerror}.") from error


def save(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
