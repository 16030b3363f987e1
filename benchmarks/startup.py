"""The app in a real pseudo-terminal: how soon it paints, against an empty Textual app, and what it costs when idle."""

import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("painted")
Empty().run()
"""
_ROUNDS, _IDLE_SECONDS = 9, 20


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy has its bytecode, as Textual does
    with tempfile.TemporaryDirectory() as folder:
        kattr = ["-m", "kattr_tui.cli", "--workspace", folder]
        subprocess.run([sys.executable, "-P", *kattr, "sets", "list"], capture_output=True, check=True)
        rounds = [
            [*seconds_to(["-c", _EMPTY_APP], "painted"), *seconds_to(kattr, "kattr", "france-en")]
            for _ in range(_ROUNDS)
        ]
        empty, painted, listed = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"empty app {empty:.2f} s; kattr paints in {painted:.2f} s ({painted / empty:.2f}x)", end=" ")
        print(f"and lists its sets in {listed:.2f} s ({listed / empty:.2f}x)")
        with terminal(kattr) as (process, screen):
            received(screen, 4)
            before = sum(process.cpu_times()[:2])
            sent = len(received(screen, _IDLE_SECONDS))
            share = (sum(process.cpu_times()[:2]) - before) / _IDLE_SECONDS
        print(f"idle for {_IDLE_SECONDS} s: {sent} bytes sent, {share:.1%} of a core")


def seconds_to(arguments: list[str], *texts: str) -> Iterator[float]:
    started, output = time.perf_counter(), b""
    with terminal(arguments) as (_, screen):
        for text in texts:
            while text.encode() not in output:
                output += os.read(screen, 65536)
            yield time.perf_counter() - started


def received(screen: int, seconds: float) -> bytes:
    output, deadline = b"", time.monotonic() + seconds
    while select.select([screen], [], [], max(0, deadline - time.monotonic()))[0]:
        output += os.read(screen, 65536)
    return output


@contextmanager
def terminal(arguments: list[str]) -> Iterator[tuple[psutil.Process, int]]:
    screen, its_end = pty.openpty()
    termios.tcsetwinsize(its_end, (35, 120))
    process = psutil.Popen([sys.executable, "-P", *arguments], stdin=its_end, stdout=its_end, stderr=its_end)
    os.close(its_end)
    try:
        yield process, screen
    finally:
        process.kill()
        process.wait()
        os.close(screen)


if __name__ == "__main__":
    main()
