"""Explains why a set still lacks scores after it has been run."""

from collections.abc import Sequence

from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import counted
from kattr_tui.keys import key, menu_path
from kattr_tui.snapshot import Snapshot


def why_unscored(snapshot: Snapshot, sets: Sequence[StoredSet], settings: Settings) -> str:
    """Returns why the first unscored set's latest run stopped short, or "" if any set simply needs to be run."""
    runs = [run for run in snapshot.runs if not run.job and Settings.of(run) == settings]
    lacking = [each for each in sets if not snapshot.is_scored(each)]
    causes = [next((_cause(run) for run in runs if each.name in run.set_names), "") for each in lacking]
    return causes[0] if causes and all(causes) else ""


def why_unscored_by_any_model(snapshot: Snapshot, sets: Sequence[StoredSet], settings: Settings) -> str:
    """Returns why some model's latest run of these sets stopped short, or "" if none did."""
    names = {each.name for each in sets}
    runs = [run for run in snapshot.runs if not run.job and run.settings == settings.text and names & {*run.set_names}]
    latest = {run.model: run for run in reversed(runs)}
    return next(filter(None, map(_cause, reversed(latest.values()))), "")


def _cause(run: Run) -> str:
    if run.state == "paused":
        return f"Run {run.id} is paused. See {key('runs.pause')}."
    if run.error:
        return f"Run {run.id} failed: {run.error} Press {key('sets.run')} to try again."
    if run.failed:
        return f"{counted(run.failed, 'prompt')} failed in run {run.id}. {menu_path('runs.details')} says why."
    return ""
