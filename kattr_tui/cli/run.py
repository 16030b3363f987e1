import click

from kattr.engine.machine.device_names import RAY_PREFIX, checked_device
from kattr.engine.records.runs import MOST_DENSE_BYTES
from kattr.prompts.display import size_text
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.following import conclude
from kattr_tui.cli.options import (
    Invocation,
    device_option,
    models_option,
    sets_of_run_option,
    setting_options,
    workspace_options,
)
from kattr_tui.cli.output import print_json, print_line, say
from kattr_tui.cli.series import conclude_series
from kattr_tui.progress import describe_estimate, describe_quick


@click.command()
@click.argument("names", metavar="SET...", nargs=-1, required=True, shell_complete=complete_sets)
@click.option("--detach", is_flag=True, help="Queue the run and return at once.")
@click.option("--estimate", "only_estimate", is_flag=True, help="Only estimate the time and disk space.")
@click.option(
    "--keep",
    type=click.Choice(["all", "top"], False),
    help=f"Every score, or only each prompt's top neurons. Default: all, up to {size_text(MOST_DENSE_BYTES)}.",
)
@click.option("--ray", metavar="ADDRESS", help="Compute on a Ray cluster, which must have kattr installed.")
@models_option
@sets_of_run_option
@setting_options()
@device_option
@workspace_options
def run(
    call: Invocation, names: tuple[str, ...], detach: bool, only_estimate: bool, keep: str | None, ray: str | None
) -> None:
    """Score prompt sets in the background worker."""
    if ray is not None and "device" in call.given:
        raise click.UsageError("Give --ray or --device, not both.")
    device = call.device if ray is None else checked_device(RAY_PREFIX + ray.strip())
    lab = call.lab.using(device=device)
    sets = lab.sets.named(names, call.sets_run)
    models = call.models
    expected = lab.runs.estimate_series(sets, models, keep) if models else lab.runs.estimate(sets, keep)
    if only_estimate and call.json:
        print_json(vars(expected))
    elif only_estimate or expected.is_long:
        show = print_line if only_estimate else say
        show(f"Estimate: {describe_estimate(expected)}")
        if expected.quick_seconds is not None and expected.is_long:
            show(f"{describe_quick(expected)} To use it, add --rule quick.")
    if models and not only_estimate:
        conclude_series(lab, lab.run_models(*sets, models=models, keep=keep, wait=False), detach, call.json)
    elif not only_estimate:
        conclude(lab, lab.run(*sets, keep=keep, wait=False), detach, call.json)
