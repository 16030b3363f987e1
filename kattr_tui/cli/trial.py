import click

from kattr.engine.trial import end_trial, start_trial
from kattr_tui.cli.following import follow
from kattr_tui.cli.options import Invocation, device_option, settings_options, workspace_options
from kattr_tui.cli.output import print_facts, print_json, say
from kattr_tui.guesses import guess_record, guess_rows
from kattr_tui.progress import device_text


@click.command("try")
@click.argument("prompt")
@click.option("--target", default="", metavar="WORD", help="An answer whose tokens, probability and rank to show.")
@settings_options
@device_option
@workspace_options
def trial(call: Invocation, prompt: str, target: str) -> None:
    """Show what the model predicts at [MASK], without scoring."""
    workspace = call.workspace
    run = follow(workspace, start_trial(workspace, prompt, target, "", call.settings, call.device))
    found = end_trial(workspace, run)
    for warning in found.shown.warnings:
        say(f"Warning: {warning}")
    if call.json:
        answer = guess_record(found.guesses[0]) if found.guesses else {}
        predictions = [vars(each) for each in found.predictions]
        print_json(answer | vars(found.shown) | {"predictions": predictions})
    else:
        print_facts([*guess_rows(found.shown, found.predictions, found.guesses), ("device", device_text(run))])
