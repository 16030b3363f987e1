"""Follows an experiment to its end, and prints its report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kattr.engine.analysis.data import Table
from kattr.engine.experiments.on_text.selection.report import NO_TEST
from kattr.engine.experiments.on_text.sources import NO_SCAN
from kattr.engine.records.runs import Run
from kattr_tui.cli.exporting import export
from kattr_tui.cli.following import conclude, exit_for, follow, run_record
from kattr_tui.cli.options import Invocation
from kattr_tui.cli.output import print_answer, print_facts, print_json, print_line, print_panels, print_readable, say

_REMEDIES = {NO_SCAN: "'kattr scan' reads the workspace's own prompts, or any files.", NO_TEST: "--test gives them."}
_ROWS_PRINTED = 12


def conclude_experiment(call: Invocation, submitted: Run) -> None:
    if call.given.get("detach") and submitted.active:
        return conclude(call.lab, submitted, True, call.json)
    run = follow(call.lab, submitted)
    if run.state not in ("done", "failed"):
        say(f"Run {run.id} is {run.state}. 'kattr history show {run.id}' has what it found so far.")
    exit_for(call.lab, [run])
    print_report(call, run, run_record(call.lab, run))


def print_report(call: Invocation, run: Run, record: dict[str, Any], facts: Sequence[tuple[str, str]] = ()) -> None:
    report = call.lab.runs.report(run)
    if call.json:
        export(call, report)
        print_json(record | report.record())
    else:
        print_answer(report.data.headline, f"Run {run.id}: {report.heading}")
        print_facts(facts)
        for panel in report.data.panels:
            print_line()
            if isinstance(panel, Table):
                _print_start_of(panel)
            else:
                print_panels([panel])
        export(call, report)
    for note in report.data.notes:
        say(f"{note} {_REMEDIES[note]}" if note in _REMEDIES else note)


def _print_start_of(table: Table) -> None:
    print_line(f"{table.title}. {table.reading}".strip(". "))
    print_readable(replace(table, columns={name: column[:_ROWS_PRINTED] for name, column in table.columns.items()}))
    if len(table) > _ROWS_PRINTED:
        print_line(f"… and {len(table) - _ROWS_PRINTED:,} more, which --json has.")
