from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import click

from kattr.engine.analysis.errors import NotCompared, NotScored
from kattr.engine.analysis.wording import READING, missing_prompts
from kattr.engine.views import VIEWS
from kattr.prompts.errors import KattrError
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.exporting import check_export, export
from kattr_tui.cli.following import progress_bar
from kattr_tui.cli.options import (
    Invocation,
    export_options,
    models_option,
    parameter_options,
    run_option,
    setting_options,
    workspace_options,
)
from kattr_tui.cli.output import print_json, print_line, print_panels, print_table, say
from kattr_tui.cli.view_help import ViewCommand


@click.command(cls=ViewCommand)
@click.argument("name", metavar="NAME", type=click.Choice(list(VIEWS), False))
@click.argument("set_names", metavar="[SET]...", nargs=-1, shell_complete=complete_sets)
@click.option("--chart", metavar="KEY", help="Only this chart of the view. Its key is shown above it.")
@click.option("--table", "as_table", is_flag=True, help="Print the numbers in place of the charts.")
@click.option("--words", is_flag=True, help="Load the model to read the neurons' words.")
@parameter_options()
@models_option
@export_options
@run_option
@setting_options()
@workspace_options
def view(
    call: Invocation, name: str, set_names: tuple[str, ...], chart: str | None, as_table: bool, words: bool
) -> None:
    """Answer a question about scored sets, with charts.

    'kattr view NAME --help' adds the options that only that view has.
    """
    check_export(call)
    if call.models and not VIEWS[name].across_models:
        raise click.UsageError("Only the models view takes --models.")
    if "fact" in call.given and "fact" not in VIEWS[name].uses:
        raise click.UsageError("Only the languages view takes --fact.")
    if not call.unchanged_run:
        call.settings = VIEWS[name].settings_for(call.settings)
    lab = call.lab
    scope = lab.scope(call.unchanged_run)
    sets = lab.sets.for_view(VIEWS[name], set_names, scope, call.past_run)
    with adding_scoring_advice(call, [each.name for each in sets]), progress_bar(READING) as bar:
        draw = partial(lab.draw, VIEWS[name], sets, scope, call.parameters, lambda share: bar.update(share - bar.n))
        report = lab.worded(draw, words).only(chart)
    data = report.data
    for note in data.notes:
        say(note)
    if data.missing:
        if not report.of_one_model and not call.models:
            call.given["models"] = ",".join(report.parameters["models"])
        advice = scoring_advice(call, data.unscored, bool(data.too_sparse))
        say(f"{missing_prompts(data.missing, data.too_sparse)}, and left out. {advice}")
    if data.words_wanted:
        say("Some neurons' words are not known yet. --words loads the model to read them.")
    export(call, report)
    if call.json:
        print_json(report.record())
    elif as_table:
        print_table(report.table)
    elif "out" not in call.given:
        for line in (*data.headline, report.heading):
            print_line(line)
        print_panels(report.panels)


def scoring_advice(call: Invocation, names: Sequence[str], too_sparse: bool) -> str:
    """Returns a sentence with the command that would score the named sets."""
    if call.unchanged_run and not (too_sparse or call.models):
        return f"To score: kattr history again {call.unchanged_run.id}"
    verb = ["run", "--keep", "all"] if too_sparse else ["run"]
    if call.past_run:
        verb += ["--run", str(call.past_run.id)]
    return f"To score: {call.command_line(verb, names, call.settings)}"


@contextmanager
def adding_scoring_advice(call: Invocation, names: Sequence[str] = ()) -> Iterator[None]:
    """Adds the command to run to any error about missing scores or a missing comparison."""
    try:
        yield
    except NotScored as error:
        raise KattrError(f"{error} {scoring_advice(call, error.names, error.too_sparse)}") from None
    except NotCompared as error:
        command = call.command_line(["compare"], names, call.settings)
        raise KattrError(f"{error} To do so: {command}") from None
