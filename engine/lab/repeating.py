"""Repeats a past run, as it was or with changes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from kattr.engine.experiments.job import Job
from kattr.engine.lab.arguments import is_dense
from kattr.engine.lab.choices import read_choice
from kattr.engine.lab.core import LabCore
from kattr.engine.lab.jobs import checked_job
from kattr.engine.lab.recipes import SCORING_FIELDS, Recipe, recipe_of, with_effect
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.options import (
    Field,
    Neurons,
    Texts,
    check_names,
    fields_of,
    with_presets_applied,
)
from kattr.engine.records.runs import Run, is_dense_by_default
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.estimate import estimate, estimate_job
from kattr.engine.workspace.jobs import context_for, repeat_experiment, spec_of
from kattr.engine.workspace.model_families import are_versions
from kattr.prompts.errors import KattrError


class Repeat(NamedTuple):
    """A repeat whose changes have been read and checked."""

    start: Callable[[], Run]
    estimate: Callable[[], Estimate | None]
    dropped: tuple[str, ...] = ()  # the run's choices that the changes leave without effect


def checked_repeat(lab: LabCore, run: Run, changes: Mapping[str, Any]) -> Repeat:
    recipe = recipe_of(lab.workspace, run)
    job = recipe.job
    fields = job.spec.fields() if job else SCORING_FIELDS
    usable = job.settings if job else tuple(fields_of(Settings))
    changes = with_presets_applied(changes, fields)
    check_names(changes, [*fields, *usable], f"option of {job.verb if job else 'a run that scores prompts'}")

    settings = changed_settings(recipe.settings, {name: changes[name] for name in usable if name in changes})
    if settings.model == run.model:
        lab.workspace.settings_to_repeat(run)  # this raises if the name now belongs to another edit
    lab = lab.with_settings(settings)
    lab.device_for()  # this raises for a model in memory that the Lab does not hold
    given = {name: _read(lab, fields[name], changes[name]) for name in fields if name in changes}
    changed = {name: value for name, value in given.items() if _differs(recipe, fields[name], value)}
    if not job:
        is_resized = settings.model != run.model or "sets" in changed
        if is_resized and "keep" not in given and _kept_the_default(lab, run):
            changed["keep"] = None  # Every score of a larger model could fill the disk.
        return _scoring(lab, recipe.choices | changed)
    if settings == recipe.settings and not changed:
        return _as_it_was(lab, run, job, recipe)
    recipe.check_known(given)
    _check_model_keeps(lab, run, {name: value for name, value in recipe.choices.items() if name not in given})
    # The job is told of the settings that were asked for, so that it refuses one that it would override.
    asked = {name: getattr(settings, name) for name in usable if name != "model" and changes.get(name) is not None}
    return _experiment(lab, run, job, recipe, changed, asked)


def changed_settings(own: Settings, changes: Mapping[str, Any]) -> Settings:
    """Returns the settings with changes, in which None stands for a default. A change without effect is refused."""
    fields = fields_of(Settings)
    values = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in changes.items()}
    values = {
        name: fields[name].default if value is None else fields[name].read(value) for name, value in values.items()
    }
    values = {name: value for name, value in values.items() if value != getattr(own, name)}
    if values.get("chat") is False:
        values = {"system": "", "opening": ""} | values
    settings = replace(own, **values) if values else own
    if values.get("rule", Settings.rule) != Settings.rule and not METHODS[settings.method].has_rule:
        raise KattrError(f"'rule' has no effect with the method {settings.method}. Leave it out.")
    return settings


def _read(lab: LabCore, field: Field, given: Any) -> Any:
    return field.default if given is None else read_choice(lab, field, given, None)


def _differs(recipe: Recipe, field: Field, value: Any) -> bool:
    """Returns whether the value may differ from the run's. A file that is named again may hold other texts."""
    has_files = field.type == Texts and any(isinstance(each, str) for each in value)
    return value != recipe.choices[field.name] or field.name in recipe.unknown or has_files


def _kept_the_default(lab: LabCore, run: Run) -> bool:
    scope = lab.workspace.scope_of(run)
    return scope is not None and run.dense == is_dense_by_default(run.total, scope.model.space)


def _scoring(lab: LabCore, choices: Mapping[str, Any]) -> Repeat:
    workspace = lab.workspace
    workspace.check_scorable(choices["sets"], lab.settings)
    request = (choices["sets"], lab.settings, lab.device_for(), is_dense(choices["keep"]))
    return Repeat(partial(workspace.submit, *request), partial(estimate, workspace, *request))


def _as_it_was(lab: LabCore, run: Run, job: Job[Any], recipe: Recipe) -> Repeat:
    """Queues what the run has frozen, without preparing it again."""
    return Repeat(
        partial(repeat_experiment, lab.workspace, run, lab.device_for()),
        partial(estimate_job, lab.workspace, job, job.spec(**recipe.choices), lab.settings, lab.device),
    )


def _experiment(
    lab: LabCore, run: Run, job: Job[Any], recipe: Recipe, changed: Mapping[str, Any], asked: Mapping[str, Any]
) -> Repeat:
    stored = spec_of(run)
    fields = stored.fields()
    choices = {**recipe.choices, **changed}
    if any(changed.get(name) for name in stored.ALTERNATIVES):
        choices |= {name: fields[name].default for name in stored.ALTERNATIVES if name not in changed}
    # A change is passed on even where it has no effect, so that it is refused.
    choices = with_effect(job, choices) | {name: v for name, v in changed.items() if v != fields[name].default}
    checked = checked_job(lab, job, (), {**choices, **asked})
    # A job that reports on stored scores reads today's. Any other keeps the sets that it read.
    keeps_read = not stored.DESCRIBES_MODEL and changed.keys().isdisjoint(stored.derived_from)
    keeps_files = stored.files and all(fields[name].type != Texts for name in changed)

    def start() -> Run:
        if keeps_files:
            _check_files(lab, run, job, recipe)
        return checked.start(recipe.read if keeps_read else None).run

    before = with_effect(job, recipe.choices)
    dropped = [name for name in before if name not in changed and choices.get(name) != before[name]]
    return Repeat(start, checked.estimate, tuple(name for name in dropped if before[name] != fields[name].default))


def _check_model_keeps(lab: LabCore, run: Run, kept: Mapping[str, Any]) -> None:
    """Raises if the Lab's model is another than the run's, so that kept neurons or a kept scan mean nothing there."""
    workspace = lab.workspace
    name = lab.settings.model
    scope = workspace.scope_of(run)
    if name == run.model and not (scope and workspace.has_changed(scope)):
        return
    before = scope.model if scope else workspace.model_named(run.model)
    now = workspace.model_named(name)
    if kept.get("scan") and not (before and now and before.identity == now.identity):
        raise KattrError(
            f"Scan {kept['scan']} was made with another model than {name}. "
            "Give 'scan' too, or put it back to its default, which is that model's latest."
        )
    if are_versions(lab.store, before, now):
        return
    for field in spec_of(run).fields().values():
        if field.type == Neurons and kept.get(field.name):
            unseen = "" if now else " kattr has not loaded it yet, as 'kattr try' would."
            default = "" if field.is_required else ", or put them back to their default"
            raise KattrError(
                f"The neurons of run {run.id} are of {run.model}, and {name} is not known to be a version of that, "
                f"so their numbers mean nothing there.{unseen} Give '{field.name}' too{default}."
            )


def _check_files(lab: LabCore, run: Run, job: Job[Any], recipe: Recipe) -> None:
    """Raises unless the run's files still give the texts that it read."""
    stored = spec_of(run)
    today = job.prepared(job.spec(**recipe.choices), context_for(lab.workspace, recipe.settings))
    if today.spec.texts_read != stored.texts_read:
        raise KattrError(
            f"The texts in {', '.join(stored.files)} have changed since run {run.id}. "
            "To use them as they are now, name the files again."
        )
