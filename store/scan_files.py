"""Scans' texts and tallies, which are too large for the database. Each file appears whole or not at all."""

import hashlib
import json
import os
import time
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kattr.engine.records.inputs import Chat
from kattr.engine.records.models import Model
from kattr.engine.records.runs import Run
from kattr.engine.records.scans import Corpus, Tally
from kattr.prompts.errors import KattrError
from kattr.prompts.saving import replacing
from kattr.prompts.texts import GroupedText, check_corpus_size
from kattr.store.database import Database
from kattr.store.privacy import SCAN_FILES, private_opener
from kattr.store.runs import Runs

MOST_GROUPS = 64
_DRAFT = ".part"
_SECONDS_TO_ABANDON = 3600
_SCANS = "SELECT runs.id, scope, job FROM runs LEFT JOIN scopes ON scopes.id = scope WHERE kind = 'scan'"


class ScanFiles:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._folder = db.folder / "scans"

    def add(self, texts: Iterable[GroupedText], replies: bool = False, chat: Chat | None = None) -> Corpus:
        """Writes a line for each text, with its group's number. Names that differ only in letter case are one group."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        groups: dict[str, tuple[int, str]] = {}
        digest = hashlib.sha256(repr(chat).encode() if replies else b"")
        count = size = text_bytes = 0
        draft = self._folder / f"{uuid.uuid4().hex}{_DRAFT}"
        try:
            with open(draft, "wb", opener=private_opener) as file:
                for group, text in texts:
                    number, _ = groups.setdefault(group.casefold(), (len(groups), group))
                    line = json.dumps([number, text], ensure_ascii=False).encode() + b"\n"
                    size += file.write(line)
                    digest.update(line)
                    count += 1
                    text_bytes += len(text.encode())
                    _check_limits(text_bytes, len(groups))
            if not count:
                raise KattrError("There is no text to scan.")
            names = tuple(name for _, name in groups.values())
            corpus = Corpus(digest.hexdigest()[:32], size, count, names, replies, chat)
            draft.replace(self._texts_file(corpus))
        finally:
            draft.unlink(missing_ok=True)
        return corpus

    def has(self, corpus: Corpus) -> bool:
        return corpus.digest.isalnum() and self._texts_file(corpus).is_file()

    def check_has(self, corpus: Corpus) -> None:
        if not self.has(corpus):
            raise KattrError("This scan's texts are not in the workspace. Scan them again.")

    def texts(self, corpus: Corpus, start: int, stop: int) -> Iterator[tuple[int, int, str]]:
        """The offset, the group and the text of each line that starts between these bytes."""
        self.check_has(corpus)
        with self._texts_file(corpus).open("rb") as file:
            if start:
                file.seek(start - 1)
                file.readline()
            while (offset := file.tell()) < stop and (line := file.readline()):
                group, text = json.loads(line)
                yield offset, group, text

    def tally(self, corpus: Corpus, scope: int) -> Tally | None:
        """The scan's tally, or None if its file is missing or damaged."""
        try:
            with np.load(self._tally_file(corpus, scope)) as file:
                arrays: dict[str, Any] = {name: each if each.ndim else each.item() for name, each in file.items()}
            return Tally(**arrays)
        except (OSError, ValueError, EOFError, LookupError, zipfile.BadZipFile):
            return None

    def keep(self, corpus: Corpus, scope: int, tally: Tally) -> None:
        arrays: dict[str, Any] = tally.arrays()
        with replacing(self._tally_file(corpus, scope), private=True) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())

    def finished(self, model: Model) -> list[tuple[Run, Corpus]]:
        """The model's scans whose files are here, newest first."""
        rows = self._db.all(f"{_SCANS} AND state = 'done' AND scopes.model = ? ORDER BY runs.id DESC", [model.identity])
        found = ((row["id"], row["scope"], _corpus_of(row["job"])) for row in rows)
        runs = Runs(self._db)
        return [(runs.get(run), c) for run, scope, c in found if self.has(c) and self._tally_file(c, scope).is_file()]

    def disk_use(self) -> int:
        return sum(file.stat().st_size for file in self._files())

    def unused(self) -> dict[Path, int]:
        """The files that no run has, with their sizes."""
        scans = [(_corpus_of(row["job"]), row["scope"]) for row in self._db.all(_SCANS)]
        used = {file for corpus, scope in scans for file in (self._texts_file(corpus), self._tally_file(corpus, scope))}
        left = [file for file in self._files() if file not in used and not _is_being_written(file)]
        return {file: file.stat().st_size for file in left}

    def _files(self) -> list[Path]:
        """The scans' files, with drafts of tallies, whose names begin with a dot. Any other file is a user's own."""
        return [*self._folder.glob(SCAN_FILES), *self._folder.glob(f".{SCAN_FILES}")]

    def _texts_file(self, corpus: Corpus) -> Path:
        return self._folder / f"{corpus.digest}.jsonl"

    def _tally_file(self, corpus: Corpus, scope: int) -> Path:
        return self._folder / f"{corpus.digest}-{scope}.npz"


def _is_being_written(file: Path) -> bool:
    return file.suffix == _DRAFT and time.time() - file.stat().st_mtime < _SECONDS_TO_ABANDON


def _corpus_of(job: str) -> Corpus:
    described = json.loads(job)["corpus"]
    return Corpus(**described | {"groups": tuple(described["groups"])})


def _check_limits(text_bytes: int, groups: int) -> None:
    check_corpus_size(text_bytes)
    if groups > MOST_GROUPS:
        raise KattrError(f"A scan takes at most {MOST_GROUPS} groups of texts. Group them by another field.")
