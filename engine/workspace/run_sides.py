"""Reads past runs for comparison."""

import json
from dataclasses import replace

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.engine.views.run_comparison import RunComparison, Side, compare
from kattr.engine.workspace.reader import Reader
from kattr.engine.workspace.viewing import check_divisible
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError


def compare_runs(workspace: Workspace, a: Run, b: Run, parameters: Parameters) -> RunComparison:
    for run in (a, b):
        if run.job:
            raise KattrError(f"Run {run.id} is an experiment. Only runs that scored sets can be compared.")
        check_divisible(Settings.of(run), parameters)
    reader = Reader(workspace.store)
    comparison = compare(_side(workspace, reader, a), _side(workspace, reader, b), parameters)
    notes = [f"Run {run.id}: {note}" for run in (a, b) for note in workspace.cautions_on(run)]
    return replace(comparison, notes=(*notes, *comparison.notes))


def _side(workspace: Workspace, reader: Reader, run: Run) -> Side:
    store = workspace.store
    scope = workspace.scope_of(run)
    frozen = store.runs.sets(run)
    model = {"model": run.model, "revision": scope.model.revision[:12] if scope else ""}
    settings = model | json.loads(run.settings) | run.environment
    return Side(
        label=f"run {run.id}",
        model=scope.model.identity if scope else "",
        settings={name: str(value) for name, value in settings.items()},
        set_names=run.set_names,
        prompts=frozenset((item.prompt, item.target) for each in frozen for item in store.sets.items(each)),
        sets=[scored for each in frozen if (scored := reader.scored_set(each, scope)).prompts],
    )
