import click

from kattr.engine.experiments.comparison.spec import Comparison
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation
from kattr_tui.cli.reports import report_options, run_experiment, sample_options, spec_for


@click.command()
@click.argument("names", metavar="SET...", nargs=-1, required=True, shell_complete=complete_sets)
@sample_options
@report_options
def compare(call: Invocation, names: tuple[str, ...]) -> None:
    """Score a sample by every method, for the Methods view."""
    run_experiment(call, spec_for(call, Comparison), names)
