"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kattr.prompts.errors import KattrError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only if all goes well. Links and permissions stay."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
            yield path
            return
        real = Path(os.path.realpath(path))
        draft = real.with_name(f".{real.name}.{os.getpid()}.part")
        try:
            if real.exists():
                draft.touch(0o600)  # so that a private file's content is never open to others
            yield draft
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise KattrError(f"Cannot write {path}: {error.strerror}.") from error


def save(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
