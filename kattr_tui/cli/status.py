import time

import click

from kattr.engine.lab.other_hosts import latest_progress
from kattr.engine.records.workers import WorkspaceProgress
from kattr_tui.cli.following import FAILURES_IN_JSON, record_of
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_rows, say
from kattr_tui.progress import describe
from kattr_tui.text import duration


@click.command()
@workspace_options
def status(call: Invocation) -> None:
    """Show the workers, the unfinished runs and the latest ones.

    It works even while another host has the workspace.
    """
    progress, elsewhere = latest_progress(call.given.get("workspace"), FAILURES_IN_JSON)
    runs = progress.runs
    workers = progress.workers
    if elsewhere:
        say(f"The workspace is in use on the host {progress.host}. {_age(progress)}")
    worker_rows = [{"pid": w.pid, "device": w.device, "activity": w.activity, "memory": w.memory} for w in workers]
    if call.json:
        records = [record_of(*pair) for pair in zip(runs, progress.failures, strict=True)]
        print_json({"runs": records, "workers": worker_rows, "host": progress.host, "as_of": progress.written})
        return
    rows = [
        {"run": run.id, "done": f"{run.done}/{run.total}", "sets": run.title, "progress": describe(run, workers)}
        for run in runs
    ]
    print_rows(rows, "" if elsewhere else "No runs yet. 'kattr run france-en' starts one.")
    print_line()
    print_rows(worker_rows)
    if not workers and not elsewhere:
        stranded = any(run.active for run in runs)
        say("No worker is running." + (" 'kattr wait' starts one here." if stranded else ""))


def _age(progress: WorkspaceProgress) -> str:
    if progress.written is None:
        return "It has published no progress yet."
    return f"This is its progress of {duration(max(0, time.time() - progress.written))} ago."
