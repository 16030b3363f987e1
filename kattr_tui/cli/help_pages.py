"""Lays out the help: the commands in named sections, whole summaries, and an example at the end."""

import sys
from collections.abc import Mapping

import click

from kattr_tui.cli.examples import EXAMPLES

_EXPERIMENTS = "Test what neurons do"
_SECTIONS = {
    "Score prompts": ("try", "attribute", "run"),
    "Read the scores": ("neurons", "view", "inspect"),
    _EXPERIMENTS: ("intervene", "evaluate", "trace", "circuit", "graph", "compare", "edit", "reproduce"),
    "Study neurons in free text": ("activations", "scan", "select", "generate"),
    "Keep your work": ("sets", "groups", "history"),
    "Follow and control runs": ("status", "wait", "pause", "resume", "cancel", "retry", "worker"),
    "Set up": ("models", "config", "doctor", "gc", "completion"),
}


def write_sections(commands: Mapping[str, click.Command], formatter: click.HelpFormatter) -> None:
    """Lists the commands by section. One that no section names comes from the registry of experiments."""
    placed = {name for names in _SECTIONS.values() for name in names}
    unplaced = [name for name in commands if name not in placed]
    sections = _SECTIONS | {_EXPERIMENTS: (*_SECTIONS[_EXPERIMENTS], *unplaced)}
    width = max(map(len, commands))
    for title, names in sections.items():
        with formatter.section(title):
            formatter.write_dl([(name.ljust(width), commands[name].get_short_help_str()) for name in names])


def complete_help(command: click.Command, words: str) -> None:
    """Gives a command, and those below it, a summary and an example."""
    # Click cuts a summary that it derives, but wraps one that is set.
    command.short_help = command.get_short_help_str(limit=sys.maxsize)
    if words in EXAMPLES:
        command.epilog = example_epilog(EXAMPLES[words])
    if isinstance(command, click.Group):
        for name, below in command.commands.items():
            complete_help(below, f"{words} {name}")


def example_epilog(example: str) -> str:
    return f"\b\nExample:\n  {example}"  # click does not rewrap a paragraph that starts with \b
