import sys

import click

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.wording import missing_prompts
from kattr.engine.scoring.approximation import is_approximate
from kattr.prompts.display import counted
from kattr_tui.cli.advice import adding_scoring_advice, offers, scoring_advice
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, run_option, selection_options, setting_options, workspace_options
from kattr_tui.cli.output import print_answer, print_json, print_line, print_table, say


@click.command()
@click.argument("name", metavar="SET", shell_complete=complete_sets)
@selection_options
@run_option
@setting_options()
@workspace_options
def neurons(call: Invocation, name: str) -> None:
    """List the neurons of a scored set, strongest first."""
    scope = call.lab.scope(call.unchanged_run)
    stored = call.lab.sets.get(name, call.past_run)
    with adding_scoring_advice(call, [stored]):
        found = call.lab.neuron_list(stored, scope, call.parameters)
    if call.json:
        counts = {"n": found.summary["n"], "missing": found.missing}
        label = {"approximate": True} if is_approximate(scope) else {}
        print_json({"neurons": found.rows.records(), **counts, **label})
    else:
        _print(found, f"n = {counted(found.summary['n'], 'prompt')} · {call.settings.model}")
    say(*found.notes)
    if found.missing:
        advice = scoring_advice(call, [name], bool(found.too_sparse))
        say(f"{missing_prompts(found.missing, found.too_sparse)}, of {found.summary['size']:,}. {advice}")
        say(*offers(call, call.lab.other_scores(stored)))


def _print(found: ViewData, heading: str) -> None:
    if sys.stdout.isatty():
        print_answer(found.headline, heading)
        print_line()
    else:  # a script reads the table alone
        say(*found.headline, heading)
    if len(found.rows):
        print_table(found.rows)
    else:
        say("No neuron passes. Lower --t or --p.")
