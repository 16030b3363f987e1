"""Runs kattr as a real process."""

import subprocess
import sys
import time

KATTR = [sys.executable, "-P", "-m", "kattr_tui.cli"]


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def command(*arguments, code=0, **options):
    done = subprocess.run(
        [*KATTR, *map(str, arguments)], capture_output=True, text=True, timeout=180, check=False, **options
    )
    assert done.returncode == code and "Traceback" not in done.stderr and "Unexpected" not in done.stderr, done.stderr
    return done
