import time

import click

from kattr.engine.bulletin import Bulletin, read_bulletin
from kattr.engine.workspace import workspace_folder
from kattr.store.presence import InUseElsewhere, host_in_use
from kattr_tui.cli.following import FAILURES_IN_JSON, record_of
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_rows, say
from kattr_tui.progress import describe
from kattr_tui.text import duration


@click.command()
@workspace_options
def status(call: Invocation) -> None:
    """Show the workers, the unfinished runs and the latest ones, even while another host has the workspace."""
    bulletin, elsewhere = _latest(call)
    runs, workers = bulletin.runs, bulletin.workers
    if elsewhere:
        say(f"The workspace is in use on the host {bulletin.host}. {_age(bulletin)}")
    worker_rows = [{"pid": w.pid, "device": w.device, "activity": w.activity, "memory": w.memory} for w in workers]
    if call.json:
        records = [record_of(*pair) for pair in zip(runs, bulletin.failures, strict=True)]
        print_json({"runs": records, "workers": worker_rows, "host": bulletin.host, "as_of": bulletin.written})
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


def _latest(call: Invocation) -> tuple[Bulletin, bool]:
    """With whether it comes from another host."""
    folder = workspace_folder(call.given.get("workspace"))
    host = host_in_use(folder)
    if host is None:
        try:
            return Bulletin.of(call.workspace.store, FAILURES_IN_JSON), False
        except InUseElsewhere as error:  # it came just now
            host = error.host
    return read_bulletin(folder, host), True


def _age(bulletin: Bulletin) -> str:
    if bulletin.written is None:
        return "It has published no progress yet."
    return f"This is its progress of {duration(max(0, time.time() - bulletin.written))} ago."
