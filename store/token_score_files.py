"""Passes a prompt's full scores by token from the worker to its caller in a file, as they are too large for SQLite."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from kattr.engine.records.runs import Run
from kattr.store.database import Database
from kattr.store.privacy import private_opener


class TokenScoreFiles:
    def __init__(self, db: Database) -> None:
        self._folder = db.folder

    def put(self, run: Run, scores: np.ndarray) -> Path:
        path = self._folder / f"token-scores{run.id}.npy"
        with open(path, "wb", opener=private_opener) as file:
            np.save(file, scores)
        return path

    def uncollected(self) -> dict[Path, int]:
        """Returns the files that no caller has taken, with their sizes."""
        sizes = {}
        for path in self._folder.glob("token-scores-[0-9]*.npy"):  # an errand's number is negative
            with suppress(FileNotFoundError):  # its caller has just taken it
                sizes[path] = path.stat().st_size
        return sizes
