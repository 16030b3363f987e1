from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from kattr.engine.analysis.view import NotCompared, NotScored
from kattr.engine.analysis.views import VIEWS
from kattr.engine.analysis.wording import missing_prompts
from kattr.engine.report.export import Export
from kattr.engine.settings import Settings
from kattr.prompts.errors import KattrError
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, run_option, settings_options, view_options, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_panels, print_table, say


@click.command()
@click.argument("name", type=click.Choice(list(VIEWS), False))
@click.argument("set_names", metavar="[SET]...", nargs=-1, shell_complete=complete_sets)
@click.option("--chart", metavar="KEY", help="Only this chart of the view. Its key is shown above it.")
@click.option("--table", "as_table", is_flag=True, help="Print the numbers in place of the charts.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write a .csv, .json, .svg, .png or .pdf.")
@view_options
@run_option
@settings_options
@workspace_options
def view(
    call: Invocation, name: str, set_names: tuple[str, ...], chart: str | None, as_table: bool, out: Path | None
) -> None:
    """Chart stored scores. With no sets, uses the view's built-in examples."""
    workspace, chosen = call.workspace, VIEWS[name]
    scope, past = call.scope, call.past_run
    available = workspace.available_sets(past)
    sets = (
        chosen.default_sets(available)
        if past and not set_names
        else workspace.sets_named(set_names or chosen.examples_for(bool(scope and scope.model.causal)), past)
    )
    sets = chosen.with_control(sets, available)
    with naming_the_remedy(call, [each.name for each in sets]):
        data = workspace.view(chosen, sets, scope, call.parameters)
    assert scope
    for note in data.notes:
        say(note)
    if data.missing:
        advice = remedy(call, data.unscored, bool(data.too_sparse))
        say(f"{missing_prompts(data.missing, data.too_sparse)}, and left out. {advice}")
    export = Export(chosen, tuple(each.name for each in sets), scope, call.parameters, data, chart)
    if out:
        export.write(out)
        say(f"Wrote {out}")
    if call.json:
        print_json(export.record())
    elif as_table:
        print_table(export.table)
    elif not out:
        print_line(data.caption)
        print_panels(export.panels)


def remedy(call: Invocation, names: Sequence[str], too_sparse: bool) -> str:
    if call.past_run and not too_sparse:
        return f"To score: kattr history again {call.past_run.id}"
    settings, verb = (
        Settings.of(call.past_run) if call.past_run else call.settings,
        ["run", *["--keep", "all"] * too_sparse],
    )
    return f"To score: {call.command_line(verb, names, settings)}"


@contextmanager
def naming_the_remedy(call: Invocation, names: Sequence[str] = ()) -> Iterator[None]:
    try:
        yield
    except NotScored as error:
        raise KattrError(f"{error} {remedy(call, error.names, error.too_sparse)}") from None
    except NotCompared as error:
        command = call.command_line(["compare"], names, call.settings)
        raise KattrError(f"{error} To do so: {command}") from None
