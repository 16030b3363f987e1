import click

from kattr.engine.analysis.neurons import neuron_table
from kattr.engine.analysis.view import usable_sets
from kattr.engine.analysis.wording import missing_prompts
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, run_option, selection_options, settings_options, workspace_options
from kattr_tui.cli.output import print_json, print_table, say
from kattr_tui.cli.view import naming_the_remedy, remedy


@click.command()
@click.argument("name", metavar="SET", shell_complete=complete_sets)
@selection_options
@run_option
@settings_options
@workspace_options
def neurons(call: Invocation, name: str) -> None:
    """List the neurons of a scored set, strongest first."""
    workspace, parameters = call.workspace, call.parameters
    stored = workspace.set_named(name, call.past_run)
    whole = workspace.reader.scored_set(stored, call.scope).exact_at(parameters)
    with naming_the_remedy(call):
        [scored], notes = usable_sets([whole], parameters, needed=1)
    if missing := whole.size - len(whole.prompts):
        advice = remedy(call, [name], bool(whole.too_sparse))
        notes.append(f"{missing_prompts(missing, whole.too_sparse)}, of {whole.size:,}. {advice}")
    for note in (*workspace.token_notes(call.scope, [stored]), *notes):
        say(note)
    table = neuron_table(scored, parameters)
    if call.json:
        print_json({"neurons": table.records(), "n": len(scored.prompts), "missing": missing})
    elif len(table):
        print_table(table)
    else:
        say("No neuron passes. Lower --t or --p.")
