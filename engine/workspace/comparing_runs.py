"""Reads past runs for comparison."""

import json
from collections.abc import Sequence
from dataclasses import replace

from kattr.engine.analysis.model_comparison import ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.engine.views.run_comparison import ComparedRun, RunComparison, compare
from kattr.engine.workspace.reader import Reader
from kattr.engine.workspace.series import model_scores_of
from kattr.engine.workspace.viewing import check_divisible
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.display import shortened
from kattr.prompts.errors import KattrError

_LONGEST_DETAIL = 24


def compare_runs(workspace: Workspace, a: Run, b: Run, parameters: Parameters) -> RunComparison:
    for run in (a, b):
        if run.job:
            raise KattrError(f"Run {run.id} is an experiment. Only runs that scored sets can be compared.")
        check_divisible(Settings.of(run), parameters)
    runs = (a, b)
    frozen = [workspace.store.runs.sets(run) for run in runs]
    scopes = [workspace.scope_of(run) for run in runs]
    both = model_scores_of(workspace, [run.model for run in runs], scopes, frozen, Reader(workspace.store))
    if a.model == b.model:  # a folder may have held two models
        both = [replace(each, name=label, label=label) for each, label in zip(both, _labels(runs), strict=True)]
    first, second = (_compared_run(workspace, run, scores) for run, scores in zip(runs, both, strict=True))
    comparison = compare(first, second, parameters)
    notes = [f"Run {run.id}: {note}" for run in runs for note in workspace.cautions_on(run)]
    return replace(comparison, notes=(*notes, *comparison.notes))


def _labels(runs: Sequence[Run]) -> list[str]:
    """Labels two runs of one model by the first setting in which they differ, or else by their sets."""
    a, b = (vars(Settings.of(run)) for run in runs)
    differing = next((name for name in a if a[name] != b[name]), None)
    details = [f"{differing} {own[differing]}" for own in (a, b)] if differing else [run.title for run in runs]
    return [f"run {run.id}, {shortened(text, _LONGEST_DETAIL)}" for run, text in zip(runs, details, strict=True)]


def _compared_run(workspace: Workspace, run: Run, scores: ModelScores) -> ComparedRun:
    store = workspace.store
    scope = workspace.scope_of(run)
    model = {"model": run.model, "revision": scope.model.revision[:12] if scope else ""}
    settings = model | json.loads(run.settings) | run.environment
    return ComparedRun(
        key=f"run {run.id}",
        label=scores.label,
        model=scope.model.identity if scope else "",
        scores=scores,
        settings={name: str(value) for name, value in settings.items()},
        set_names=run.set_names,
        items=[item for each in store.runs.sets(run) for item in store.sets.items(each)],
        sets=[scored for scored in scores.sets if scored.prompts],
    )
