import click

from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation
from kattr_tui.cli.reports import conclude_experiment, experimenter, job_for, report_options, sample_options


@click.command()
@click.argument("names", metavar="SET...", nargs=-1, required=True, shell_complete=complete_sets)
@sample_options
@report_options
def compare(call: Invocation, names: tuple[str, ...]) -> None:
    """Score a sample by every method, for the Methods view."""
    conclude_experiment(call, experimenter(call).compare(call.workspace.sets_named(names), job_for(call, "comparison")))
