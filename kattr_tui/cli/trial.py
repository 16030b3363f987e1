import click

from kattr_tui.cli.following import follow
from kattr_tui.cli.options import Invocation, device_option, settings_options, workspace_options
from kattr_tui.cli.output import print_facts, print_json, say
from kattr_tui.guesses import guess_record, guess_rows
from kattr_tui.progress import device_text


@click.command("try")
@click.argument("prompt")
@click.option("--target", default="", metavar="WORD", help="An answer whose tokens, probability and rank to show.")
@click.option("--foil", default="", metavar="WORD", help="A wrong answer to set beside the target.")
@settings_options
@device_option
@workspace_options
def trial(call: Invocation, prompt: str, target: str, foil: str) -> None:
    """Show what the model predicts at [MASK], without scoring."""
    run = follow(call.lab, call.lab.runs.start_trial(prompt, target, foil))
    found = call.lab.runs.end_trial(run)
    for warning in found.shown.warnings:
        say(f"Warning: {warning}")
    if call.json:
        answer = guess_record(found.guesses)
        predictions = [vars(each) for each in found.predictions]
        print_json(answer | vars(found.shown) | {"predictions": predictions})
    else:
        print_facts([*guess_rows(found.shown, found.predictions, found.guesses), ("device", device_text(run))])
