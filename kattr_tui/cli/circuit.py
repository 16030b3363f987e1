import click

from kattr.engine.experiments.circuit.spec import MOST_NODES, Circuit
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, known_option, pool_option
from kattr_tui.cli.reports import report_options, run_experiment, sample_options, spec_for


@click.command()
@click.argument("names", metavar="SET...", nargs=-1, required=True, shell_complete=complete_sets)
@click.option("--test", metavar="SET", help="The pairs to judge it on. Default: half of the others, split by --seed.")
@click.option("--top", type=click.IntRange(1, MOST_NODES), default=1000, help="The largest circuit. Default: 1000.")
@pool_option
@sample_options
@known_option
@report_options
def circuit(call: Invocation, names: tuple[str, ...], test: str | None, top: int) -> None:
    """Find the few neurons that carry a set of pairs.

    It always scores the margin, at every token, from the twin.
    """
    run_experiment(call, spec_for(call, Circuit, top=top), names, test=test)
