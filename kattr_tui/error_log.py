"""Logs unexpected errors with their tracebacks, and makes messages that say where the log is."""

import logging
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from kattr.prompts.errors import KattrError, explained

LOG_NAME = "app.log"
log = logging.getLogger("kattr app")
log.propagate = False  # or Python would print over the screen


class _PrivateFile(logging.FileHandler):
    """A log file that only its owner can read. It is created at the first error."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, encoding="utf-8", errors="backslashreplace", delay=True)
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s"))

    def _open(self) -> Any:
        Path(self.baseFilename).touch(mode=0o600)
        return super()._open()

    def handleError(self, record: logging.LogRecord) -> None:
        raise OSError("the log cannot be written")


def log_to(folder: Path) -> None:
    log.handlers = [_PrivateFile(folder / LOG_NAME)]


def logged(error: Exception) -> KattrError:
    """Returns an error to show to the user. Any but a `KattrError` or an `OSError` is also logged."""
    return explained(error) if isinstance(error, KattrError | OSError) else unexpected(error)


def unexpected(error: BaseException) -> KattrError:
    """Logs an error, and returns one for the user that says where its traceback is."""
    where = "The log could not be written."
    with suppress(OSError):
        if not log.handlers:  # no workspace is open yet
            log_to(Path(tempfile.mkdtemp(prefix="kattr-")))
        log.error("An unexpected error", exc_info=error)
        where = f"Its traceback is in {getattr(log.handlers[0], 'baseFilename', 'the log')}"
    return KattrError(f"Unexpected {type(error).__name__}: {str(error).rstrip('.')}. {where}")
