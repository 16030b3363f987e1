from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from rich.console import Console

from kattr.engine.analysis.data import Table, ViewData
from kattr.engine.analysis.view import NotScored
from kattr.engine.analysis.views import VIEWS
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr_tui.cli.options import Invocation, settings_options, view_options, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_table, run_command, say

_CHART_HEIGHT, _WIDEST_CHART = 20, 100


@click.command()
@click.argument("name", type=click.Choice(list(VIEWS), False))
@click.argument("set_names", metavar="[SET]...", nargs=-1)
@click.option("--table", "as_table", is_flag=True, help="Print the numbers in place of the charts.")
@view_options
@settings_options
@workspace_options
def view(call: Invocation, name: str, set_names: tuple[str, ...], as_table: bool) -> None:
    """Chart stored scores. With no sets, uses the view's built-in examples."""
    workspace, chosen = call.workspace, VIEWS[name]
    sets = chosen.with_control(workspace.sets_named(set_names or chosen.examples), workspace.store.sets.all())
    with naming_the_remedy(call):
        data = workspace.view(chosen, sets, workspace.scope(call.settings), call.parameters)
    for note in data.notes:
        say(note)
    if data.missing:
        say(f"{counted(data.missing, 'prompt')} not scored, and left out. {remedy(call, data.unscored)}")
    present(data, call.json, as_table)


def present(data: ViewData, as_json: bool, as_table: bool) -> None:
    if as_json:
        print_json({"rows": data.rows.records(), "missing": data.missing})
    elif as_table:
        print_table(data.rows)
    else:
        from kattr_tui.charts.panel import draw_panel

        console = Console()
        print_line(data.caption)
        for panel in data.panels:
            height = min(_CHART_HEIGHT, max(8, len(panel) + 4)) if isinstance(panel, Table) else _CHART_HEIGHT
            lines = draw_panel(panel, min(console.width, _WIDEST_CHART), height)
            print_line()
            for line in lines:
                line.rstrip()
                if line:
                    console.print(line)


def remedy(call: Invocation, names: Sequence[str]) -> str:
    return f"To score: {run_command(names, call.settings, call.given.get('workspace'))}"


@contextmanager
def naming_the_remedy(call: Invocation) -> Iterator[None]:
    try:
        yield
    except NotScored as error:
        raise KattrError(f"{error} {remedy(call, error.names)}") from None
