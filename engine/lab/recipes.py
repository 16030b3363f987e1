"""A run as a recipe: all that is needed to make it again. Repeats, scripts and methods paragraphs start from this."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.job import Context, Job
from kattr.engine.experiments.spec import JOB_VERSION
from kattr.engine.records.models import Scope
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.options import Field, Option, OtherSet, Sets, Texts
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.jobs import READ, context_for, spec_of
from kattr.engine.workspace.run_groups import groups_of
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError

# The choices of a run that scored prompts.
SCORING_FIELDS = {
    "sets": Field("sets", Sets, Option("The sets of prompts.", argument=True), (), is_required=True),
    "keep": Field("keep", str, Option("Every score, or only the top ones.", choices=("all", "top")), None, False),
}
_LIBRARIES = ("kattr", "torch", "transformers")


@dataclass(frozen=True)
class Recipe:
    job: Job[Any] | None  # None for a run that scored prompts
    settings: Settings
    choices: dict[str, Any]  # every field of the job, or else `sets` and `keep`
    groups: tuple[NeuronGroup, ...] = ()
    read: tuple[StoredSet, ...] | None = None  # the sets that went into it unnamed, if the run keeps them
    unknown: tuple[str, ...] = ()  # the choices whose sets an earlier or imported run does not keep

    def check_known(self, given: Collection[str] = ()) -> None:
        """Raises if a choice is unknown, unless it is among those that are given anew."""
        for name in self.unknown:
            if name not in given:
                raise KattrError(
                    f"This run was imported, or an earlier kattr made it, so it does not tell its '{name}'. "
                    f"Run it again as it is, or give '{name}' anew."
                )


def recipe_of(workspace: Workspace, run: Run) -> Recipe:
    runs = workspace.store.runs
    settings = Settings.of(run)
    if not run.job:
        keep = "all" if run.dense else "top"
        return Recipe(None, settings, {"sets": tuple(runs.sets(run)), "keep": None if runs.is_undecided(run) else keep})
    spec = spec_of(run)
    inputs = runs.inputs(run)
    choices = {}
    unknown = []
    for name, field in spec.fields().items():
        value = getattr(spec, name)
        if field.type == OtherSet:
            value = runs.controls(run).get(name)
        elif field.type in (Sets, Texts) and name in spec.derived_from:
            value = (*value, *(stored for label, stored in inputs if label == name))
            if not inputs:
                unknown.append(name)
        elif field.type in (Sets, Texts) and not spec.reads_scan:  # such a run has its scan's sets
            value = (*value, *runs.subjects(run))
        choices[name] = value
    read = tuple(stored for label, stored in inputs if label == READ) if inputs else None
    return Recipe(EXPERIMENTS[run.kind], settings, choices, groups_of(workspace.store, run), read, tuple(unknown))


def finished_scope(workspace: Workspace, run: Run) -> Scope:
    """Returns the run's scope. Raises unless the run is done, and was made as this kattr would make it."""
    scope = workspace.scope_of(run)
    if run.state != "done" or scope is None:
        raise KattrError(f"Run {run.id} is {run.state}. This needs a run that is done.")
    if scope.is_earlier or (run.job and spec_of(run).version != JOB_VERSION):
        raise KattrError(
            f"Another version of kattr made run {run.id}, and worked otherwise in places. "
            f"'kattr history again {run.id}' makes it anew."
        )
    return scope


def context_at(workspace: Workspace, run: Run, recipe: Recipe, scope: Scope) -> Context:
    """Returns what the run was prepared with: its own model and sets, and only the scans that came before it."""
    context = context_for(workspace, recipe.settings, around=recipe.read)
    return replace(context, scope=scope, model=scope.model, before=run.id)


def versions_of(run: Run) -> list[str]:
    """Returns the libraries that computed the run, as in "torch 2.9.0". One that was all cached has none."""
    return [f"{name} {run.environment[name]}" for name in _LIBRARIES if name in run.environment]


def with_effect(job: Job[Any], choices: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the choices without those that are empty, or that the others leave without effect."""
    unused = job.spec(**choices).unused()
    return {name: value for name, value in choices.items() if name not in unused and value not in (None, (), "")}
