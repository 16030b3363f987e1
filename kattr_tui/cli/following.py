"""Waits for a run with a progress bar, and reports how it ended."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click
from tqdm import tqdm

from kattr.engine.lab.lab import Lab
from kattr.engine.machine.surroundings import batch_job
from kattr.engine.records.runs import Failure, Run, WorkerStopped
from kattr.engine.records.workers import preparing_worker
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import printable
from kattr.prompts.errors import KattrError
from kattr_tui.cli.output import print_json, print_line, say
from kattr_tui.progress import describe, device_text, fraction_done
from kattr_tui.text import duration

_FAILURES_SHOWN = 10
FAILURES_IN_JSON = 1000
RUN_COUNTS = ("done", "total", "computed", "cached", "failed", "skipped", "seconds")


class _Terminated(Exception):
    """The command was sent SIGTERM, as a scheduler does at a job's time limit."""


def conclude(lab: Lab, submitted: Run, detach: bool, as_json: bool) -> None:
    """Follows a submitted run unless `detach` is set, and prints its outcome."""
    if submitted.active and submitted.computed:
        say(f"Run {submitted.id} goes on from {submitted.done:,} of {submitted.total:,}.")
    if detach and submitted.active and batch_job():
        say("Warning: the worker ends with this batch job. Leave out --detach, or end the job with 'kattr wait'.")
    run = submitted if detach else follow(lab, submitted)
    if as_json:
        print_json(run_record(lab, run))
    elif run.active:
        print_line(f"Run {run.id} queued. 'kattr wait {run.id}' follows it.")
    elif run.state != "failed":
        print_outcome(run)
    if not detach:
        exit_for(lab, [run])


def follow(lab: Lab, run: Run) -> Run:
    """Waits until a run ends or is paused, prints its notices and warnings, and returns its latest state."""
    said: set[str] = set()

    def say_news(run: Run) -> None:
        for notice in run.notices:
            if notice not in said:
                said.add(notice)
                with tqdm.external_write_mode():
                    say(notice)

    if run.active:
        run = _with_progress(lab, run, say_news)
    say_news(run)
    if not run.job:  # an experiment's report has the cautions among its notes
        for caution in lab.workspace.cautions_on(run):
            say(f"Warning: {caution}")
    if run.state == "paused" and run.error:
        say(f"Run {run.id} is paused. {run.error}")
    return run


def progress_bar(text: str = "") -> tqdm:
    """Returns a bar from 0 to 1 on stderr. It appears only on a terminal, and not before it is updated."""
    layout = "|{bar:24}| {desc}"
    return tqdm(desc=text, total=1, bar_format=layout, disable=None, leave=False, delay=0.1, miniters=0)


def _with_progress(lab: Lab, run: Run, on_progress: Callable[[Run], None]) -> Run:
    with _noting_termination() as terminations, progress_bar() as bar:
        logged = set()

        def show(run: Run) -> None:
            if terminations:
                raise _Terminated
            on_progress(run)
            workers = lab.store.workers.living()
            count = f"Run {run.id}  {run.done:,}/{run.total:,}" if not run.is_errand else ""
            text = printable(describe(run, workers))
            fraction = fraction_done(run, workers)
            worker = preparing_worker(run, workers)
            line = f"{count}  {text}".strip()
            bar.set_description_str(line, refresh=False)
            bar.update(fraction - bar.n)
            # A log file gets a line for each stage and each tenth of it.
            stage = (worker and worker.activity.split()[0], int(fraction * 10))
            if bar.disable and stage not in logged:
                logged.add(stage)
                say(line)

        try:
            return lab.follow(run, show)
        except KeyboardInterrupt:
            if run.is_errand:
                lab.runs.remove(run.id)
                raise
            message = f"Run {run.id} goes on in the background. 'kattr cancel {run.id}' ends it."
            code = 130
        except _Terminated:
            message = _stop_for_next_job(lab, run)
            code = 128 + signal.SIGTERM
        except WorkerStopped as stopped:
            message = str(stopped)
            code = 1
    say(message)
    raise click.exceptions.Exit(code)


@contextmanager
def _noting_termination() -> Iterator[list[int]]:
    """Collects SIGTERMs in a list. Raising in the handler could interrupt a transaction."""
    received: list[int] = []
    earlier = signal.signal(signal.SIGTERM, lambda number, _frame: received.append(number))
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _stop_for_next_job(lab: Lab, run: Run) -> str:
    """Frees the workspace for the next batch job. Returns a message that says how to continue the run."""
    lab.workspace.supervisor.stop_own()
    if run.is_errand:
        lab.runs.remove(run.id)
        return "Terminated."
    run = lab.runs.get(run.id)
    ways = f"'kattr wait {run.id}'" if run.job else f"The same command, or 'kattr wait {run.id}',"
    return f"Terminated. Run {run.id} keeps its {run.done:,} of {run.total:,}. {ways} goes on from there."


def run_record(lab: Lab, run: Run) -> dict[str, Any]:
    """Returns a run as --json prints it, with its failures read from the workspace."""
    return record_of(run, lab.runs.failures(run, FAILURES_IN_JSON) if run.failed else [])


def record_of(run: Run, failures: Sequence[Failure]) -> dict[str, Any]:
    """Returns a run as --json prints it, with the given failures."""
    return {
        "run": run.id,
        "kind": run.kind,
        "state": run.state,
        **{name: getattr(run, name) for name in RUN_COUNTS},
        "sets": run.set_names,
        **vars(Settings.of(run)),
        "device": run.environment.get("device"),
        "created": datetime.fromtimestamp(run.created).astimezone().isoformat(timespec="seconds"),
        "name": run.name,
        "notes": run.notes,
        "user_notes": run.notes,  # beside a report, `notes` are the report's own
        "error": run.error or None,
        "failures": [
            {"set": each.set_name, "row": each.row, "prompt": each.prompt, "target": each.target, "reason": each.reason}
            for each in failures
        ],
    }


def print_outcome(run: Run) -> None:
    if run.job:
        return print_line(f"Run {run.id} {run.state}. 'kattr history show {run.id}' has its report.")
    timing = f" in {duration(run.seconds)} ({run.rate:.2f} prompts/s)" if run.rate else ""
    device = f" on {device_text(run)}" if device_text(run) else ""
    others = f"{run.cached:,} cached, {run.failed:,} failed"
    print_line(f"Run {run.id} {run.state}: {run.computed:,} computed{device}{timing}, {others}.")


def exit_for(lab: Lab, runs: Sequence[Run]) -> None:
    """Prints the runs' failures, and exits with 1 unless everything was scored. A failed run raises its error."""
    for run in runs:
        if run.state == "failed":
            raise KattrError(run.error)
        say_failures(lab, run)
    if any(run.failed or run.state != "done" for run in runs):
        raise click.exceptions.Exit(1)


def say_failures(lab: Lab, run: Run) -> None:
    for each in lab.runs.failures(run, _FAILURES_SHOWN):
        say(f"{each.set_name}, row {each.row}: {each.reason}")
    if run.failed > _FAILURES_SHOWN:
        say(f"… and {run.failed - _FAILURES_SHOWN:,} more. 'kattr history show {run.id}' lists them.")
