from typing import Any

import click

from kattr.engine.experiments.errands import PREDICT
from kattr_tui.cli.following import follow
from kattr_tui.cli.jobs import checked, job_options
from kattr_tui.cli.options import Invocation
from kattr_tui.cli.output import print_facts, print_json, say
from kattr_tui.guesses import guess_record, guess_rows
from kattr_tui.progress import device_text


@click.command("try", help=PREDICT.summary)
@job_options(PREDICT)
def trial(call: Invocation, **typed: Any) -> None:
    handle = checked(call, PREDICT, typed).start()
    run = follow(call.lab, handle.run)
    found = handle.result()
    for warning in found.shown.warnings:
        say(f"Warning: {warning}")
    if call.json:
        answer = guess_record(found.guesses)
        predictions = [vars(each) for each in found.predictions]
        print_json(answer | vars(found.shown) | {"predictions": predictions})
    else:
        print_facts([*guess_rows(found.shown, found.predictions, found.guesses), ("device", device_text(run))])
