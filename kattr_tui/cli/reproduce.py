from pathlib import Path
from typing import Any

import click
from rich.console import Console

from kattr.engine.paper import reproduction
from kattr_tui.cli.following import exit_for, follow
from kattr_tui.cli.options import Invocation, device_option, setting_options, workspace_options
from kattr_tui.cli.output import print_json, say
from kattr_tui.views.verdicts import verdict_table


@click.command()
@click.option(
    "--quick", is_flag=True, help=f"Only the sets that the claims need, and --pairs {reproduction.QUICK_PAIRS}."
)
@click.option("--agreement", metavar="SET", help="Use this set's pairs in place of the built-in ones.")
@click.option("--pairs", type=click.IntRange(1), metavar="N", help="At most N pairs for each attractor count.")
@click.option(
    "--languages", metavar="SET", multiple=True, help="Judge figures 8 and 9 on these facts. Repeat it, or use *."
)
@click.option(
    "--facts",
    type=click.IntRange(1),
    metavar="N",
    help=f"At most N of those facts. Default: {reproduction.FACTS}, or {reproduction.QUICK_FACTS} with --quick.",
)
@click.option(
    "--out",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=reproduction.DEFAULT_FOLDER,
    show_default=True,
    help="Where to write report.html and claims.json.",
)
@setting_options(hidden=["at", "baseline"])
@device_option
@workspace_options
def reproduce(call: Invocation, folder: Path, **choices: Any) -> None:
    """Test the paper's claims, and draw its twelve figures."""
    plan = reproduction.Plan(folder, **choices)
    run = follow(call.lab, call.lab.runs.start_reproduction(plan))
    if run.state == "done":
        reproduced = call.lab.runs.end_reproduction(plan, run)
        if call.json:
            print_json(reproduced.record() | {"run": run.id})
        else:
            Console().print(verdict_table(reproduced.verdicts))
        say(f"Wrote {reproduced.page}")
    elif not run.error:
        say(f"Run {run.id} is {run.state}, so no report was written.")
    exit_for(call.lab, [run])
