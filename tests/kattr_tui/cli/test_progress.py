"""The commands' progress bar on a terminal."""

import pytest

from kattr.engine.workspace.workspace import Workspace
from tests.support.processes import PATIENCE_SECONDS, Terminal


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_then_the_outcome(tiny):
    terminal = Terminal("run", "france-en", "--model", tiny, "--ascii")
    try:
        terminal.sees("| Run 1  0/8  starting the worker")
        terminal.sees("\rRun 1 done: 8 computed")
        assert terminal.process.wait(PATIENCE_SECONDS) == 0 and terminal.output.isascii()
    finally:
        Workspace().supervisor.stop()
