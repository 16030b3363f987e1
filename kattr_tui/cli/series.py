"""Follows the runs of several models, and reports how they ended."""

from collections.abc import Sequence
from typing import Any

import click

from kattr.engine.lab.lab import Lab
from kattr.engine.records.runs import Run
from kattr_tui.cli.following import RUN_COUNTS, follow, print_outcome, run_record, say_failures
from kattr_tui.cli.output import print_json, print_line, say


def conclude_series(lab: Lab, submitted: Sequence[Run], detach: bool, as_json: bool) -> None:
    """Follows the runs unless `detach` is set. Exits with 2 if all failed, or with 1 if anything is left undone."""
    runs = [*submitted] if detach else [_followed(lab, submitted, place, as_json) for place in range(len(submitted))]
    if as_json:
        print_json(_record(lab, runs))
    elif detach:
        print_line(f"Runs {', '.join(str(run.id) for run in runs)} queued. 'kattr wait' follows them.")
    if not detach and any(run.failed or run.state != "done" for run in runs):
        raise click.exceptions.Exit(2 if all(run.state == "failed" for run in runs) else 1)


def _followed(lab: Lab, runs: Sequence[Run], place: int, quietly: bool) -> Run:
    say(f"Model {place + 1} of {len(runs)}: {runs[place].model}")
    try:
        run = follow(lab, lab.runs.get(runs[place]))
    except click.exceptions.Exit:
        if place + 1 < len(runs):
            say("The later models' runs stay queued too. 'kattr cancel --all' ends every run.")
        raise
    if run.state == "failed":
        say(f"Run {run.id} failed: {run.error}")
    elif not quietly:
        print_outcome(run)
    say_failures(lab, run)
    return run


def _record(lab: Lab, runs: Sequence[Run]) -> dict[str, Any]:
    totals = {name: sum(getattr(run, name) for run in runs) for name in RUN_COUNTS}
    failed = [run.model for run in runs if run.state == "failed"]
    return {"runs": [run_record(lab, run) for run in runs], **totals, "failed_models": failed}
