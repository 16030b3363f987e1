"""Results go to stdout; progress and messages go to stderr."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click
from rich.console import Console, Group

from kattr.engine.analysis.data import Panel, Table
from kattr.prompts.display import printable
from kattr_tui.charts.panel import stacked
from kattr_tui.text import TableLayout


def say(message: str) -> None:
    click.echo(printable(message), sys.stderr)


def print_line(text: str = "") -> None:
    click.echo(printable(text), sys.stdout)  # left to choose, click would swap an ASCII stream for UTF-8


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def can_ask() -> bool:
    return sys.stdin.isatty()


def print_facts(facts: Sequence[tuple[str, str]]) -> None:
    for label, value in facts:
        print_line(f"{label:<11}{value}")


def print_table(table: Table) -> None:
    layout = TableLayout(table, sampled=10_000)
    click.secho(layout.header().plain, sys.stdout, bold=True)
    click.echo("".join(layout.row(index).plain + "\n" for index in range(len(table))), sys.stdout, nl=False)


def print_panels(panels: Sequence[Panel]) -> None:
    console = Console()
    keyed = [replace(panel, title=f"{panel.title} [{panel.key}]") for panel in panels]
    console.print(Group(*stacked(keyed, min(console.width, 100), 20)))


def print_rows(rows: Sequence[dict[str, Any]], when_empty: str = "") -> None:
    if rows:
        print_table(Table.of_rows("", "", rows))
    elif when_empty:
        say(when_empty)
