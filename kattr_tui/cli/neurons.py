import click

from kattr.engine.analysis.wording import missing_prompts
from kattr.engine.scoring.approximation import is_approximate
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, run_option, selection_options, setting_options, workspace_options
from kattr_tui.cli.output import print_json, print_table, say
from kattr_tui.cli.view import adding_scoring_advice, scoring_advice


@click.command()
@click.argument("name", metavar="SET", shell_complete=complete_sets)
@selection_options
@run_option
@setting_options()
@workspace_options
def neurons(call: Invocation, name: str) -> None:
    """List the neurons of a scored set, strongest first."""
    scope = call.lab.scope(call.unchanged_run)
    with adding_scoring_advice(call):
        found = call.lab.neuron_list(call.lab.sets.get(name, call.past_run), scope, call.parameters)
    if call.past_run:
        say(f"These are the neurons of {call.settings.model}.")
    for note in found.notes:
        say(note)
    if found.missing:
        advice = scoring_advice(call, [name], bool(found.too_sparse))
        say(f"{missing_prompts(found.missing, found.too_sparse)}, of {found.summary['size']:,}. {advice}")
    if call.json:
        counts = {"n": found.summary["n"], "missing": found.missing}
        label = {"approximate": True} if is_approximate(scope) else {}
        print_json({"neurons": found.rows.records(), **counts, **label})
    elif len(found.rows):
        print_table(found.rows)
    else:
        say("No neuron passes. Lower --t or --p.")
