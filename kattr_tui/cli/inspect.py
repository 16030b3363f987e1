import click

from kattr.engine.experiments.inspection.spec import Inspection
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, p_option, threshold_options
from kattr_tui.cli.reports import report_options, run_experiment, spec_for


@click.command()
@click.argument("neuron", metavar="LAYER:INDEX")
@click.argument("names", metavar="[SET]...", nargs=-1, shell_complete=complete_sets)
@threshold_options
@p_option
@report_options
def inspect(call: Invocation, neuron: str, names: tuple[str, ...]) -> None:
    """Show a neuron's scores, activations, words, facts and examples in text.

    Lists the prompts of the given sets, or else the stored prompts that score it highest.
    """
    run_experiment(call, spec_for(call, Inspection, neurons=(call.working_lab.groups.one(neuron),)), names)
