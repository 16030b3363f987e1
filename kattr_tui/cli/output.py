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
from kattr_tui.tables.layout import TableLayout
from kattr_tui.tables.piped import piped_lines
from kattr_tui.text import plain

_LINES_A_REPLY = 4


def say(*messages: str) -> None:
    """Prints messages to stderr, one to a line."""
    for message in messages:
        click.echo(printable(message), sys.stderr)


def print_answer(sentences: Sequence[str], heading: str) -> None:
    """Prints the answer, and then what it rests on. A terminal gets the answer wrapped between words."""
    console = Console()
    for sentence in sentences:
        console.print(plain(sentence, "bold"), soft_wrap=not console.is_terminal)
    print_line(heading)


def print_line(text: str = "") -> None:
    click.echo(printable(text), sys.stdout)  # with no stream given, click would swap ASCII for UTF-8


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def print_result(as_json: bool, record: Any, line: str) -> None:
    """Prints the record as JSON, or else the line."""
    if as_json:
        print_json(record)
    else:
        print_line(line)


def print_listing(as_json: bool, name: str, rows: Sequence[dict[str, Any]], when_empty: str = "") -> None:
    """Prints the rows as JSON under `name`, or else as a table."""
    if as_json:
        print_json({name: rows})
    else:
        print_rows(rows, when_empty)


def can_ask() -> bool:
    return sys.stdin.isatty()


def print_facts(facts: Sequence[tuple[str, str]]) -> None:
    width = max([10, *(len(label) for label, _ in facts)]) + 1
    for label, value in facts:
        print_line(f"{label:<{width}}{value}")


def print_table(table: Table) -> None:
    """Prints a table. A pipe gets the columns' own names and no bars, as a script expects."""
    if sys.stdout.isatty():
        return print_readable(table)
    click.echo("".join(line + "\n" for line in piped_lines(table)), sys.stdout, nl=False)


def print_readable(table: Table) -> None:
    layout = TableLayout(table, sampled=10_000)
    console = Console()
    lines = [layout.header(), *map(layout.row, range(len(table)))]
    if layout.has_replies:  # Side by side at their whole length, they would wrap into one another.
        layout = TableLayout(table, console.width)
        lines = [layout.header(), *(line for row in range(len(table)) for line in layout.lines(row, _LINES_A_REPLY))]
    for line in lines:
        console.print(line, soft_wrap=True)


def print_panels(panels: Sequence[Panel]) -> None:
    console = Console()
    keyed = [replace(panel, title=f"{panel.title} [{panel.key}]") for panel in panels]
    console.print(Group(*stacked(keyed, console.width, 20)))


def print_rows(rows: Sequence[dict[str, Any]], when_empty: str = "") -> None:
    if rows:
        print_table(Table.of_rows("", "", rows))
    elif when_empty:
        say(when_empty)
