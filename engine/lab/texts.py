"""Tells files from sets, where either may give an experiment its texts."""

import os
from collections.abc import Iterable
from pathlib import Path

from kattr.engine.lab.desk import SetName
from kattr.engine.records.sets import StoredSet
from kattr.prompts.errors import KattrError

Source = SetName | os.PathLike[str]
_LONGEST_NAME = 255  # of a file, in bytes


def files_and_sets(sources: Source | Iterable[Source]) -> tuple[tuple[str, ...], list[SetName]]:
    """A name is a file's if there is one."""
    files = []
    sets: list[SetName] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | StoredSet) else sources:
        if isinstance(source, StoredSet) or len(os.fsencode(Path(source).name)) > _LONGEST_NAME:
            sets.append(source if isinstance(source, StoredSet) else os.fspath(source))
        elif (path := Path(os.path.expanduser(source))).is_file():  # noqa: PTH111, which raises for an unknown user
            files.append(str(path.absolute()))
        elif isinstance(source, str) and not ("/" in source or source.lower().endswith((".txt", ".jsonl", ".gz"))):
            sets.append(source)
        else:
            raise KattrError(
                f"{source} is a folder; name its files." if path.is_dir() else f"There is no file {source}."
            )
    return tuple(dict.fromkeys(files)), sets
