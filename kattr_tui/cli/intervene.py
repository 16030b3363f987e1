import click

from kattr.engine.experiments.faithfulness.spec import Faithfulness
from kattr.engine.experiments.intervention.spec import AMPLIFY, SUPPRESS, Intervention
from kattr.engine.records.results import TOP_NEURONS
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, selection_options
from kattr_tui.cli.reports import (
    report_options,
    run_experiment,
    sample_options,
    spec_for,
    unrelated_option,
)


@click.command()
@click.argument("names", metavar="SET...", nargs=-1, required=True, shell_complete=complete_sets)
@click.option("--suppress", is_flag=True, help="Zero the neurons, at the answer or where --at says.")
@click.option("--amplify", is_flag=True, help="Double them.")
@click.option("--scale", type=float, metavar="X", help="Multiply them by X.")
@click.option("--curve", is_flag=True, help="Zero more and more of each prompt's top neurons.")
@click.option(
    "--neuron", "picked", multiple=True, metavar="LAYER:INDEX", help="These or a group's, in place of each fact's own."
)
@click.option("--dai", is_flag=True, help="Select each fact's neurons as Dai et al. do, in place of t and P.")
@click.option(
    "--from",
    "source",
    metavar="SET",
    shell_complete=complete_sets,
    help="Take each fact's neurons as chosen in this set.",
)
@click.option("--top", type=click.IntRange(1, TOP_NEURONS), help="Where the curve ends. Default: 20.")
@unrelated_option
@sample_options
@selection_options
@report_options
def intervene(
    call: Invocation,
    names: tuple[str, ...],
    suppress: bool,
    amplify: bool,
    scale: float | None,
    curve: bool,
    picked: tuple[str, ...],
    dai: bool,
    source: str | None,
    top: int | None,
) -> None:
    """Suppress, amplify or scale each fact's neurons, beside three controls."""
    if suppress + amplify + curve + (scale is not None) != 1:
        raise click.UsageError("Give one of --suppress, --amplify, --scale and --curve.")
    if curve + dai + bool(picked) > 1:
        raise click.UsageError("--curve, --dai and --neuron each choose the neurons, so give only one of them.")
    if source is not None and (curve or picked):
        raise click.UsageError("--from chooses the neurons, so it does not go with --curve or --neuron.")
    if (top and not curve) or (curve and "unrelated" in call.given):
        raise click.UsageError("--top goes with --curve, and --unrelated with --suppress, --amplify or --scale.")
    if curve:
        return run_experiment(call, spec_for(call, Faithfulness, **({"top": top} if top else {})), names)
    factor = (SUPPRESS if suppress else AMPLIFY) if scale is None else scale
    neurons = call.working_lab.groups.resolved(picked)
    run_experiment(call, spec_for(call, Intervention, factor=factor, neurons=neurons, dai=dai), names, source=source)
