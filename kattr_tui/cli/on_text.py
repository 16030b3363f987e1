"""activations, scan, select and generate."""

from collections.abc import Callable
from typing import Any

import click

from kattr.engine.experiments.on_text.activations import Activations
from kattr.engine.experiments.on_text.generation.spec import Generation
from kattr.engine.experiments.on_text.scan import Scan
from kattr.engine.experiments.on_text.selection.spec import ActivationSelection
from kattr.engine.lab.texts import files_and_sets
from kattr_tui.cli.options import Invocation, p_option, shared
from kattr_tui.cli.reports import report_options, run_experiment, spec_for
from kattr_tui.text import numbers_in

neuron_option: Callable[[Any], Any] = click.option(
    "--neuron", "neurons", multiple=True, required=True, metavar="LAYER:INDEX", help="Or a group's name. Repeatable."
)
by_option: Callable[[Any], Any] = click.option(
    "--by", default="", metavar="FIELD", help="What names a text's group. Default: its language, or its file or set."
)
seed_option: Callable[[Any], Any] = shared("--seed", type=int, help="For whatever is drawn. Default: 0.")


@click.command()
@click.argument("text")
@neuron_option
@report_options
def activations(call: Invocation, text: str, neurons: tuple[str, ...]) -> None:
    """Show a neuron's activation on each token of a text."""
    run_experiment(call, Activations.of(text=text, neurons=call.working_lab.groups.resolved(neurons)), ())


@click.command()
@click.argument("sources", metavar="[FILE|SET]...", nargs=-1)
@by_option
@report_options
def scan(call: Invocation, sources: tuple[str, ...], by: str) -> None:
    """Read texts once, for every neuron's examples and rates.

    A file has a text to a line, or rows with a 'text' field. With none, it reads the workspace's own prompts.
    """
    files, sets = files_and_sets(sources)
    run_experiment(call, Scan.of(files=files, by=by), sets)


@click.command()
@click.option("--lape", is_flag=True, help="Select language neurons, as Tang et al. do.")
@click.option("--top", type=int, metavar="N", help="Otherwise, the N that set each group apart most. Default: 20.")
@click.option("--scan", "scan_run", type=int, metavar="RUN", help="Default: the model's latest.")
@click.option("--test", multiple=True, metavar="FILE|SET", help="Other texts, to measure what zeroing them costs.")
@by_option
@shared("--limit", type=int, metavar="N", help="At most N of the test's texts for each group. Default: 100.")
@seed_option
@shared("--t", type=float, help="For attribution's neurons: the share of a prompt's maximum. Default: 0.3.")
@p_option
@report_options
def select(call: Invocation, lape: bool, top: int | None, scan_run: int | None, test: tuple[str, ...], by: str) -> None:
    """Select each group's neurons from a scan, by their activations."""
    if lape and top is not None:
        raise click.UsageError("--lape keeps 1% of all neurons, so it does not go with --top.")
    files, sets = files_and_sets(test)
    choices = {"criterion": "lape"} if lape else {} if top is None else {"top": top}
    run_experiment(call, spec_for(call, ActivationSelection, scan=scan_run, files=files, by=by, **choices), sets)


@click.command()
@click.argument("prompt")
@neuron_option
@click.option("--scale", metavar="X[,Y…]", help="Multiply them by X at every token. Several make a sweep.")
@click.option("--value", metavar="X[,Y…]", help="Fix them at X instead.")
@click.option("--tokens", default=20, metavar="N", help="How many to write. Default: 20.")
@click.option("--target", default="", metavar="WORD", help="An answer whose probability to follow.")
@click.option("--temperature", default=0.0, help="Sample at this. Default: 0, which is greedy.")
@click.option("--test", multiple=True, metavar="FILE|SET", help="The other text, for the cost. Default: assorted-en.")
@shared("--limit", type=int, metavar="N", help="At most N of those texts. Default: 100.")
@seed_option
@report_options
def generate(
    call: Invocation,
    neurons: tuple[str, ...],
    scale: str | None,
    value: str | None,
    test: tuple[str, ...],
    **choices: Any,
) -> None:
    """Continue a prompt, or fill its mask, before and after steering neurons."""
    if (scale is None) == (value is None):
        raise click.UsageError("Give one of --scale and --value.")
    files, sets = files_and_sets(test)
    steering = {"neurons": call.working_lab.groups.resolved(neurons), "doses": numbers_in(scale or value or "")}
    run_experiment(call, spec_for(call, Generation, files=files, fixed=value is not None, **steering, **choices), sets)
