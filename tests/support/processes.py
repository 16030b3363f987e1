"""Runs kattr as a real process."""

import os
import pty
import shlex
import signal
import sqlite3
import subprocess
import sys
import termios
import threading
import time
from contextlib import closing, suppress

import psutil

# A background job ignores these, and its children would inherit that. A handler is not inherited.
for ending in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(ending) == signal.SIG_IGN:
        signal.signal(ending, lambda *_: None)

KATTR = [sys.executable, "-P", "-m", "kattr_tui.cli"]
# Only a failing test waits this long, and a busy machine is slow to import torch.
PATIENCE_SECONDS = float(os.environ.get("KATTR_TEST_PATIENCE", 400))


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def freeze(pid, workspace_folder):
    """Between two transactions, since one frozen within a transaction would keep every other writer out."""
    with closing(sqlite3.connect(workspace_folder / "kattr.db", timeout=PATIENCE_SECONDS)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        os.kill(pid, signal.SIGSTOP)
        until(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)


def command(*arguments, code=0, within=(), **options):
    done = subprocess.run(
        [*within, *KATTR, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
        **options,
    )
    assert code in (None, done.returncode), done.stderr
    assert "Traceback" not in done.stderr and "Unexpected" not in done.stderr, done.stderr
    return done


class Terminal:
    """The real app on a pseudo-terminal."""

    def __init__(self, *arguments, env=os.environ):
        options = {"env": {**env, "COLUMNS": "100", "LINES": "30"}}  # these would override the terminal's own size
        self._own_end, its_end = pty.openpty()
        termios.tcsetwinsize(its_end, (30, 100))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
        self.process = subprocess.Popen([*KATTR, *map(str, arguments)], **streams, start_new_session=True, **options)
        os.close(its_end)
        self.output, self._seen = bytearray(), 0
        threading.Thread(target=self._read, daemon=True).start()

    def sees(self, text):
        """Waits for text that is newer than what it last saw."""
        self._seen = until(lambda: self.output.find(text.encode(), self._seen) + 1)

    def types(self, text):
        os.write(self._own_end, text.encode())

    def quits(self):
        self.types("q")
        assert self.process.wait(PATIENCE_SECONDS) == 0 and b"Traceback" not in self.output

    def _read(self):
        with suppress(OSError):
            while received := os.read(self._own_end, 65536):
                self.output += received
        os.close(self._own_end)


def replacing_editor(old, new):
    """A value for $EDITOR that replaces text in the file."""
    program = "import sys, pathlib; p = pathlib.Path(sys.argv[3]); p.write_text(p.read_text().replace(*sys.argv[1:3]))"
    return shlex.join([sys.executable, "-c", program, old, new])
