import click

from kattr.engine.experiments.tracing.spec import Tracing
from kattr.engine.records.places import SITES
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, known_option, pool_option
from kattr_tui.cli.reports import report_options, run_experiment, sample_options, spec_for


@click.command()
@click.argument("names", metavar="SET...", nargs=-1, required=True, shell_complete=complete_sets)
@click.option("--site", type=click.Choice(list(SITES), False), default="mlp", help="What is patched. Default: mlp.")
@click.option("--no-estimate", is_flag=True, help="Do not score the prompts for an estimate beside it.")
@pool_option
@sample_options
@known_option
@report_options
def trace(call: Invocation, names: tuple[str, ...], site: str, no_estimate: bool) -> None:
    """Patch each layer at each token, exactly.

    The baseline is the twin, or the subject if the sets have no twins.
    """
    run_experiment(call, spec_for(call, Tracing, site=site, estimate=not no_estimate), names)
