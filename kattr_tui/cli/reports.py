"""What the commands that run experiments share: their options, and the printing of a report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kattr.engine.analysis.data import Table
from kattr.engine.experiments.on_text.selection.report import NO_TEST
from kattr.engine.experiments.on_text.sources import NO_SCAN
from kattr.engine.experiments.spec import Spec
from kattr.engine.lab.desk import SetName
from kattr.engine.records.runs import Run
from kattr.prompts.display import counted
from kattr_tui.cli.exporting import check_export, export
from kattr_tui.cli.following import conclude, exit_for, follow, run_record
from kattr_tui.cli.options import (
    Invocation,
    device_option,
    export_options,
    run_option,
    settings_options,
    shared,
    together,
    workspace_options,
)
from kattr_tui.cli.output import print_json, print_line, print_panels, print_readable, say
from kattr_tui.progress import describe_time

_REMEDIES = {NO_SCAN: "'kattr scan' reads the workspace's own prompts, or any files.", NO_TEST: "--test gives them."}
_ROWS_PRINTED = 12
_SECONDS_WORTH_SAYING = 60

report_options: Callable[[Any], Any] = together(
    shared("--detach", is_flag=True, help="Queue it and return at once."),
    export_options,
    run_option,
    settings_options,
    device_option,
    workspace_options,
)
sample_options: Callable[[Any], Any] = together(
    shared("--limit", type=int, metavar="N", help="At most N prompts, as a seeded sample."),
    shared("--seed", type=int, help="For the sample and the controls. Default: 0."),
)
unrelated_option: Callable[[Any], Any] = shared(
    "--unrelated", metavar="SET", help="Where the unrelated facts come from. Default: assorted-en."
)


def spec_for(call: Invocation, kind: type[Spec], **choices: Any) -> Spec:
    sample = {name: call.given[name] for name in ("limit", "seed") if name in call.given}
    return kind.of(**sample, **kind.choices_in(call.parameters) | choices)


def run_experiment(call: Invocation, spec: Spec, names: Sequence[SetName], **others: str | None) -> None:
    """`others` name its further sets, by role."""
    check_export(call)
    sets = call.lab.sets.named(names, call.past_run)
    by_role = {role: call.lab.sets.get(name, call.past_run) for role, name in others.items() if name is not None}
    runs = call.working_lab.runs
    expected = runs.estimate_experiment(spec, sets)
    if expected and expected.seconds > _SECONDS_WORTH_SAYING:
        say(f"Estimate: {describe_time(expected)} for {counted(expected.prompts, 'prompt')}. --limit takes fewer.")
    conclude_experiment(call, runs.start(spec, sets, call.given.get("unrelated"), **by_role))


def conclude_experiment(call: Invocation, submitted: Run) -> None:
    if call.given.get("detach") and submitted.active:
        return conclude(call.lab, submitted, True, call.json)
    run = follow(call.lab, submitted)
    if run.state not in ("done", "failed"):
        say(f"Run {run.id} is {run.state}. 'kattr history show {run.id}' has what it found so far.")
    exit_for(call.lab, [run])
    print_report(call, run, run_record(call.lab, run))


def print_report(call: Invocation, run: Run, record: dict[str, Any]) -> None:
    report = call.lab.runs.report(run)
    data = report.data
    for note in data.notes:
        say(f"{note} {_REMEDIES[note]}" if note in _REMEDIES else note)
    if call.json:
        export(call, report)
        return print_json(record | report.record())
    # The first panel is the result, and goes last so that it stays on the screen.
    for panel in (*data.panels[1:], data.panels[0]):
        if isinstance(panel, Table):
            _print_start_of(panel)
        else:
            print_panels([panel])
        print_line()
    print_line(f"Run {run.id}: {report.heading}")
    return export(call, report)


def _print_start_of(table: Table) -> None:
    print_line(f"{table.title}. {table.reading}".strip(". "))
    print_readable(replace(table, columns={name: column[:_ROWS_PRINTED] for name, column in table.columns.items()}))
    if len(table) > _ROWS_PRINTED:
        print_line(f"… and {len(table) - _ROWS_PRINTED:,} more, which --json has.")
