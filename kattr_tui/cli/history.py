from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from kattr.engine import archive
from kattr.engine.analysis.view import NothingToShow
from kattr.engine.history import compare_runs
from kattr.prompts.display import size_text
from kattr.prompts.items import as_text
from kattr.store.run import Run
from kattr_tui.cli.following import conclude, run_record
from kattr_tui.cli.options import Invocation, device_option, selection_options, workspace_options
from kattr_tui.cli.output import print_facts, print_json, print_line, print_panels, print_rows, say
from kattr_tui.cli.reports import conclude_experiment, print_report
from kattr_tui.progress import run_notices
from kattr_tui.runs.facts import run_facts

run_argument = click.argument("run_id", metavar="RUN", type=int)


@click.group(invoke_without_command=True)
@click.option("--search", default="", metavar="WORDS", help="In a run's name, notes, model, settings or sets.")
@workspace_options
def history(call: Invocation, search: str) -> None:
    """List past runs, newest first, or work with one."""
    if click.get_current_context().invoked_subcommand:
        return
    store = call.workspace.store
    runs = store.runs.recent(containing=search)
    records = [run_record(call.workspace, run) for run in runs]
    if call.json:
        print_json({"runs": records, "bytes": store.garbage.disk_use()})
        return
    rows = [
        {
            "run": run.id,
            "started": record["created"][:16].replace("T", " "),
            "name": run.title,
            "prompts": None if run.job else run.total,
        }
        | {key: record[key] for key in ("state", "rule", "objective", "model")}
        for run, record in zip(runs, records, strict=True)
    ]
    print_rows(rows, "No run matches." if search else "No runs yet.")
    say(f"The workspace takes {size_text(store.garbage.disk_use())}.")


@history.command()
@run_argument
@workspace_options
def show(call: Invocation, run_id: int) -> None:
    """Print a run's settings, why any prompts failed, and an experiment's report."""
    run = call.workspace.store.runs.get(run_id)
    if not call.json:
        _print_run(call, run)
    if run.job and run.scope and not run.error:
        with suppress(NothingToShow):
            return print_report(call, run, _full_record(call, run))
    if call.json:
        _print_run(call, run)
    for each in [] if call.json else call.workspace.store.runs.failures(run):
        print_line(f"{each.set_name}, row {each.row}: {each.reason}")


@history.command()
@run_argument
@click.argument("name", required=False)
@click.option("--notes", metavar="TEXT")
@workspace_options
def name(call: Invocation, run_id: int, name: str | None, notes: str | None) -> None:
    """Name a run, or annotate it."""
    runs = call.workspace.store.runs
    run = runs.get(run_id)
    name, notes = run.name if name is None else name, run.notes if notes is None else notes
    _print_run(call, runs.annotate(run, as_text("name", name), as_text("note", notes)))


@history.command()
@click.argument("run_ids", metavar="RUN RUN", type=int, nargs=2)
@selection_options
@workspace_options
def diff(call: Invocation, run_ids: tuple[int, int]) -> None:
    """Compare two runs: settings, layer profiles and neurons."""
    a, b = map(call.workspace.store.runs.get, run_ids)
    comparison = compare_runs(call.workspace, a, b, call.parameters)
    for note in comparison.notes:
        say(note)
    if call.json:
        tables = {panel.key: panel.table().records() for panel in comparison.panels}
        print_json({"runs": [run_record(call.workspace, run) for run in (a, b)], "neurons": None} | tables)
    else:
        print_panels(comparison.panels)


@history.command()
@run_argument
@click.option("--detach", is_flag=True, help="Queue the run and return at once.")
@device_option
@workspace_options
def again(call: Invocation, run_id: int, detach: bool) -> None:
    """Run a past run's frozen prompts again, with its settings."""
    workspace = call.workspace
    run = workspace.run_again(workspace.store.runs.get(run_id), call.device)
    if run.job and not detach:
        return conclude_experiment(call, run)
    conclude(workspace, run, detach, call.json)


@history.command()
@run_argument
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path), required=False)
@workspace_options
def export(call: Invocation, run_id: int, path: Path | None) -> None:
    """Write a run, with its prompts and scores, as one file."""
    store, path = call.workspace.store, path or Path(f"run-{run_id}{archive.SUFFIX}")
    archive.export_run(store, store.runs.get(run_id), path)
    if call.json:
        print_json({"run": run_id, "path": str(path)})
    else:
        print_line(f"Wrote {path} ({size_text(path.stat().st_size)}).")


@history.command("import")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@workspace_options
def import_run(call: Invocation, path: Path) -> None:
    """Add a run that another workspace exported."""
    _print_run(call, archive.import_run(call.workspace.store, path))


@history.command()
@run_argument
@workspace_options
def rm(call: Invocation, run_id: int) -> None:
    """Delete a run. Its scores stay cached until 'kattr gc'."""
    call.workspace.store.runs.remove(run_id)
    if call.json:
        print_json({"run": run_id})
    else:
        print_line(f"Deleted run {run_id}.")


def _print_run(call: Invocation, run: Run) -> None:
    if call.json:
        print_json(_full_record(call, run))
    else:
        print_facts([("run", str(run.id)), *run_facts(call.workspace, run)])


def _full_record(call: Invocation, run: Run) -> dict[str, Any]:
    notices = [*call.workspace.token_notes_on(run), *run_notices(run)]
    return run_record(call.workspace, run) | {"environment": run.environment, "notices": notices}
