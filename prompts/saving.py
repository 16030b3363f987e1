"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kattr.prompts.errors import KattrError


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only if all goes well.

    Links stay. So do permissions, unless the file is to be `private` to its owner.
    """
    try:
        if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
            yield path
            return
        real = Path(os.path.realpath(path))
        draft = real.with_name(f".{real.name}.{os.getpid()}.part")
        try:
            if private or real.exists():
                draft.touch(0o600)  # so that a private file's content is never open to others
            yield draft
            if real.exists() and not private:
                shutil.copymode(real, draft)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise KattrError(f"Cannot write {path}: {error.strerror}.") from error


def save(path: Path, content: bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as draft:
        draft.write_bytes(content)
