from pathlib import Path
from typing import Any

import click

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.records.runs import Run, run_file_name
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import size_text
from kattr_tui.cli.again import again
from kattr_tui.cli.exporting import check_export
from kattr_tui.cli.following import run_record
from kattr_tui.cli.options import Invocation, export_options, selection_options, workspace_options
from kattr_tui.cli.output import (
    print_answer,
    print_facts,
    print_json,
    print_line,
    print_panels,
    print_result,
    print_rows,
    say,
)
from kattr_tui.cli.reports import print_report
from kattr_tui.runs.facts import run_facts

run_argument = click.argument("run_id", metavar="RUN", type=int)


@click.group(invoke_without_command=True)
@click.option(
    "--search", default="", metavar="WORDS", help="In a run's name, notes, date, model, settings, sets or prompts."
)
@workspace_options
def history(call: Invocation, search: str) -> None:
    """List past runs, newest first, or work with one."""
    if click.get_current_context().invoked_subcommand:
        return
    runs = call.lab.runs.all(search)
    records = [_record(call, run) for run in runs]
    if call.json:
        print_json({"runs": records, "bytes": call.lab.store.garbage.disk_use()})
        return
    rows = [
        {
            "run": run.id,
            "started": record["created"][:16].replace("T", " "),
            "name": run.title,
            "prompts": None if run.job else run.total,
            "state": run.state,
            "model": run.model,
            "settings": Settings.of(run).unusual,
        }
        for run, record in zip(runs, records, strict=True)
    ]
    print_rows(rows, "No run matches." if search else "No runs yet.")
    say(f"The workspace takes {size_text(call.lab.store.garbage.disk_use())}.")


@history.command()
@run_argument
@export_options
@workspace_options
def show(call: Invocation, run_id: int) -> None:
    """Print a run's settings, why any prompts failed, and an experiment's report."""
    check_export(call)
    run = call.lab.runs.get(run_id)
    if "out" in call.given:
        call.lab.runs.report(run)  # this raises, with the reason, if the run has no report to write
    if _has_report(call, run):
        return print_report(call, run, _full_record(call, run), run_facts(call.lab, run))
    _print_run(call, run)
    if not call.json:
        for each in call.lab.runs.failures(run):
            print_line(f"{each.set_name}, row {each.row}: {each.reason}")


@history.command()
@run_argument
@click.argument("name", required=False)
@click.option("--notes", metavar="TEXT", help="Replace its notes.")
@workspace_options
def name(call: Invocation, run_id: int, name: str | None, notes: str | None) -> None:
    """Name a run, or annotate it."""
    _print_run(call, call.lab.runs.name(run_id, name, notes))


@history.command()
@click.argument("run_ids", metavar="RUN RUN", type=int, nargs=2)
@selection_options
@workspace_options
def diff(call: Invocation, run_ids: tuple[int, int]) -> None:
    """Compare two runs: settings, layer profiles and neurons."""
    a, b = map(call.lab.runs.get, run_ids)
    comparison = call.lab.runs.diff(a, b, **vars(call.parameters))
    for note in comparison.notes:
        say(note)
    if call.json:
        print_json({"runs": [run_record(call.lab, run) for run in (a, b)], "neurons": None} | comparison.charts)
    else:
        print_answer(comparison.data.headline, comparison.heading)
        print_line()
        print_panels(comparison.panels)


history.add_command(again)


@history.command()
@click.argument("run_ids", metavar="RUN...", type=int, nargs=-1, required=True)
@workspace_options
def script(call: Invocation, run_ids: tuple[int, ...]) -> None:
    """Print a shell script that repeats runs in a fresh workspace.

    Save it to a file, and run that with sh.
    """
    text = call.lab.runs.script(run_ids)
    if call.json:
        return print_json({"script": text})
    # It goes out as bytes, since a stand-in for a character would change the prompts.
    click.echo(text.encode(), nl=False)


@history.command()
@run_argument
@workspace_options
def methods(call: Invocation, run_id: int) -> None:
    """Print a paragraph on how a run was made, for a paper."""
    text = call.lab.runs.methods(run_id)
    print_result(call.json, {"methods": text}, text)


@history.command()
@click.argument("words", metavar="RUN... [FILE]", nargs=-1, required=True)
@workspace_options
def export(call: Invocation, words: tuple[str, ...]) -> None:
    """Write runs, with their prompts and scores, as one file."""
    *earlier, last = words
    names_file = bool(earlier) and not _is_run(call, last, earlier)
    numbers = [click.INT(word) for word in (earlier if names_file else words)]
    path = Path(last if names_file else run_file_name(numbers))
    call.lab.runs.export(numbers, path)
    size = size_text(path.expanduser().stat().st_size)
    print_result(call.json, {"run": numbers[0], "runs": numbers, "path": str(path)}, f"Wrote {path} ({size}).")


@history.command("import")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@workspace_options
def import_runs(call: Invocation, path: Path) -> None:
    """Add the runs that another workspace exported."""
    imported = call.lab.runs.import_with_notes(path)
    runs = imported.runs
    for note in imported.notes:
        say(note)
    if call.json:
        return print_json(_full_record(call, runs[-1]) | {"runs": [run_record(call.lab, run) for run in runs]})
    for run in runs:
        _print_run(call, run)
        print_line()
    say(f"Commands reach a run's sets and scores with --run, as in: kattr view overview --run {runs[-1].id}")


@history.command()
@run_argument
@workspace_options
def rm(call: Invocation, run_id: int) -> None:
    """Delete a run. Its scores stay cached until 'kattr gc'."""
    call.lab.runs.remove(run_id)
    print_result(call.json, {"run": run_id}, f"Deleted run {run_id}.")


def _is_run(call: Invocation, last: str, earlier: list[str]) -> bool:
    """Returns whether the last argument is a run, not a file. After just one run, it must be another run's number."""
    others = {str(run.id) for run in call.lab.runs.all()} - {*earlier}
    return last in others or (last.isdecimal() and len(earlier) > 1)


def _has_report(call: Invocation, run: Run) -> bool:
    if not (run.job and run.scope) or run.error:
        return False
    try:
        call.lab.runs.report(run)
    except NothingToShow as error:
        say(f"Run {run.id} has no report. {error}")
        return False
    return True


def _print_run(call: Invocation, run: Run) -> None:
    if call.json:
        print_json(_full_record(call, run))
    else:
        print_facts([("run", str(run.id)), *run_facts(call.lab, run)])


def _full_record(call: Invocation, run: Run) -> dict[str, Any]:
    notices = [*call.lab.workspace.cautions_on(run), *run.notices]
    return _record(call, run) | {
        "choices": call.lab.runs.spec(run).notable if run.job else {},
        "neuron_groups": [group.name for group in call.lab.runs.groups(run)],
        "environment": run.environment,
        "notices": notices,
    }


def _record(call: Invocation, run: Run) -> dict[str, Any]:
    scope = call.lab.scope(run)
    return run_record(call.lab, run) | {"revision": scope.model.revision if scope else None}
