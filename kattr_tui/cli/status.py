import click

from kattr_tui.cli.following import run_record
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_rows, say
from kattr_tui.progress import describe


@click.command()
@workspace_options
def status(call: Invocation) -> None:
    """Show the workers, the unfinished runs and the latest ones."""
    store = call.workspace.store
    runs, workers = store.runs.current(), store.workers.living()
    worker_rows = [{"pid": w.pid, "device": w.device, "activity": w.activity, "memory": w.memory} for w in workers]
    if call.json:
        print_json({"runs": [run_record(call.workspace, run) for run in runs], "workers": worker_rows})
        return
    rows = [
        {"run": run.id, "done": f"{run.done}/{run.total}", "sets": run.title, "progress": describe(run, workers)}
        for run in runs
    ]
    print_rows(rows, "No runs yet. 'kattr run france-en' starts one.")
    print_line()
    stranded = any(run.active for run in runs)
    print_rows(worker_rows)
    if not workers:
        say("No worker is running." + " 'kattr wait' starts one." * stranded)
