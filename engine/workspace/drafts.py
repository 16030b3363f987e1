"""Lets the user edit a set as a draft file, which is kept until it has been applied."""

import hashlib
from pathlib import Path

from kattr.engine.records.sets import StoredSet
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import read_sets, toml
from kattr.prompts.saving import save
from kattr.store.store import Store

_GUIDE = """\
# Save and quit to apply. To drop this edit, delete everything and save.
# Each prompt is an [[items]] table with a prompt that holds [MASK], and a target.
"""
_STALE = b"# NOTE: the set has changed since this edit began. Applying it replaces those changes.\n"


def open_draft(store: Store, stored: StoredSet) -> Path:
    """Returns the path of a draft of the set. An earlier draft that could not be applied is kept for correction."""
    path = store.folder / "drafts" / f"{hashlib.sha256(stored.name.encode()).hexdigest()[:12]}.toml"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    current = (_GUIDE + toml.write([store.sets.load(stored)])).encode()
    kept, original = (file.read_bytes() if file.exists() else b"" for file in (path, _original(path)))
    if kept in (b"", original):
        save(_original(path), current, private=True)
        save(path, current, private=True)
    elif original != current and not kept.startswith(_STALE):
        save(path, _STALE + kept, private=True)
    return path


def _original(draft: Path) -> Path:
    """Returns the file that holds the text that the draft started from."""
    return draft.with_suffix(".origin")


def apply_draft(store: Store, stored: StoredSet, path: Path) -> StoredSet:
    try:
        if path.exists() and path.read_bytes().strip():
            imported = read_sets(path, allow_empty=True)
            if imported.ignored_fields:
                raise KattrError(f"'{imported.ignored_fields[0]}' is not a field that kattr knows")
            if len(imported.sets) != 1 or imported.sets[0].name == path.stem:
                raise KattrError("the file must hold one set, with its name")
            if imported.sets[0] != store.sets.load(stored):
                stored = store.sets.rewrite(stored, imported.sets[0])
    except KattrError as error:
        problem = str(error).removeprefix(str(path)).lstrip(",: ").rstrip(".")
        raise KattrError(f"Not applied: {problem}. Your edit is kept; edit the set again to correct it.") from None
    for file in (path, _original(path)):
        file.unlink(missing_ok=True)
    return stored
