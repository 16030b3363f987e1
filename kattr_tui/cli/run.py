import click

from kattr.engine.estimate import LARGE_RUN, estimate
from kattr_tui.cli.following import conclude
from kattr_tui.cli.options import Invocation, device_option, settings_options, workspace_options
from kattr_tui.cli.output import print_json, print_line, say
from kattr_tui.progress import describe_estimate


@click.command()
@click.argument("names", metavar="SET...", nargs=-1, required=True)
@click.option("--detach", is_flag=True, help="Queue the run and return at once.")
@click.option("--estimate", "only_estimate", is_flag=True, help="Only estimate the time and disk space.")
@settings_options
@device_option
@workspace_options
def run(call: Invocation, names: tuple[str, ...], detach: bool, only_estimate: bool) -> None:
    """Score prompt sets in the background worker."""
    workspace = call.workspace
    sets = workspace.sets_named(names)
    expected = estimate(workspace, sets, call.settings, call.device)
    if only_estimate and call.json:
        print_json(vars(expected))
    elif only_estimate or expected.prompts > LARGE_RUN:
        (print_line if only_estimate else say)(f"Estimate: {describe_estimate(expected)}")
    if not only_estimate:
        conclude(workspace, workspace.submit(sets, call.settings, call.device), detach, call.json)
