"""Results go to stdout; progress and messages go to stderr."""

import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click
from rich.console import Console, Group

from kattr.engine.analysis.data import Panel, Table
from kattr.engine.settings import Settings
from kattr.prompts.display import printable
from kattr_tui.text import TableLayout


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def print_line(text: str = "") -> None:
    click.echo(printable(text))


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def can_ask() -> bool:
    return sys.stdin.isatty()


def print_facts(facts: Sequence[tuple[str, str]]) -> None:
    for label, value in facts:
        print_line(f"{label:<11}{value}")


def print_table(table: Table) -> None:
    layout = TableLayout(table, sampled=10_000)
    click.secho(layout.header().plain, bold=True)
    click.echo("".join(layout.row(index).plain + "\n" for index in range(len(table))), nl=False)


def print_panels(panels: Sequence[Panel]) -> None:
    from kattr_tui.charts.panel import stacked  # plotext is slow to import

    console = Console()
    keyed = [replace(panel, title=f"{panel.title} [{panel.key}]") for panel in panels]
    console.print(Group(*stacked(keyed, min(console.width, 100), 20)))


def print_rows(rows: Sequence[dict[str, Any]], when_empty: str = "") -> None:
    if rows:
        print_table(Table.of_rows("", "", rows))
    elif when_empty:
        say(when_empty)


def run_command(names: Sequence[str], settings: Settings, workspace: str | None, verb: Sequence[str] = ("run",)) -> str:
    """The command that scores these sets, quoted for a shell."""
    changed = {name: value for name, value in vars(settings).items() if value != getattr(Settings, name)}
    changed |= {"workspace": workspace} if workspace else {}
    options = [word for name, value in changed.items() for word in (f"--{name}", value)]
    separator = ["--"] if any(name.startswith("-") for name in names) else []
    return shlex.join(["kattr", *verb, *options, *separator, *names])
