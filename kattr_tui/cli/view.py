from functools import partial

import click

from kattr.engine.analysis.wording import READING, missing_prompts
from kattr.engine.export.report import Report
from kattr.engine.lab.offers import OtherScores, drawable
from kattr.engine.views import VIEWS
from kattr_tui.cli.advice import adding_scoring_advice, offers, scoring_advice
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
from kattr_tui.cli.output import print_answer, print_json, print_line, print_panels, print_table, say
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

    def other_scores() -> list[OtherScores]:
        return drawable(VIEWS[name], lab.other_scores(*sets), lab.settings, call.parameters)

    with adding_scoring_advice(call, sets, other_scores), progress_bar(READING) as bar:
        draw = partial(lab.draw, VIEWS[name], sets, scope, call.parameters, lambda share: bar.update(share - bar.n))
        report = lab.worded(draw, words).only(chart)
    _print(call, report, as_table)
    data = report.data
    say(*data.notes)
    if data.missing:
        if not report.of_one_model and not call.models:
            call.given["models"] = ",".join(report.parameters["models"])
        advice = scoring_advice(call, data.unscored, bool(data.too_sparse))
        say(f"{missing_prompts(data.missing, data.too_sparse)}, and left out. {advice}")
        say(*offers(call, other_scores()))
    if data.words_wanted:
        say("Some neurons' words are not known yet. --words loads the model to read them.")


def _print(call: Invocation, report: Report, as_table: bool) -> None:
    panels = report.panels  # this refuses an unknown --chart before anything is printed
    if call.json:
        export(call, report)
        print_json(report.record())
    elif as_table:
        say(*report.data.headline)
        export(call, report)
        print_table(report.table)
    else:
        print_answer(report.data.headline, report.heading)
        export(call, report)
        if "out" not in call.given:
            print_line()
            print_panels(panels)
