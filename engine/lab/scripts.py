"""Writes a shell script that repeats some runs in a fresh workspace, with the runs that they depend on.

Each job is first prepared again from just what the script will give it. If that differs from the run, it is refused.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kattr.engine.experiments.editing.spec import Editing
from kattr.engine.experiments.job import Context, Job
from kattr.engine.experiments.on_text.sources import finished_scan
from kattr.engine.experiments.private_texts import check_has_texts
from kattr.engine.lab.recipes import (
    SCORING_FIELDS,
    Recipe,
    context_at,
    finished_scope,
    recipe_of,
    versions_of,
    with_effect,
)
from kattr.engine.lab.script_sets import ScriptSets
from kattr.engine.lab.shell import command, comment, file_written, kattr_words
from kattr.engine.models.folder import is_folder
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import BASE_MARK, LIVE_PREFIX, Model, Scope, repository_of
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.options import Neurons, Texts, fields_of
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import MOST_PICKED, neuron_names
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.jobs import has_sets_of, report_of, spec_of
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError

_LIKE_A_FILE = re.compile(r"/|\.(txt|jsonl?|gz|toml|csv)$", re.IGNORECASE)
_FUNCTIONS = """\
# Usage: sh SCRIPT [FOLDER]
# FOLDER must be new. It gets the workspace, and each experiment's report under the number that its run had.
set -eu

fail() { printf '%s\\n' "$1" >&2; exit 2; }
need_folder() { [ -d "$1" ] || fail "This needs the model in $1."; }
need_file() {
    [ -f "$1" ] || fail "This needs the file $1."
    sum=$({ sha256sum 2> /dev/null || shasum -a 256; } < "$1")
    [ "${sum%% *}" = "$2" ] || fail "$1 is not the file that was read."
}
check_revision() { kattr history --json | grep -F "$2" > /dev/null || fail "$1 is not the model that was used."; }
"""
_OPENING = """
folder=${1:-kattr-repeat-$$}
case $folder in /*) ;; *) folder=$PWD/$folder ;; esac
mkdir "$folder"
cd "$folder"
export KATTR_HOME="$folder/workspace"
kattr sets rm '*' > /dev/null  # The runs bring their own sets, since built-in ones can be edited."""
_CLOSING = """
kattr worker stop > /dev/null
printf 'The runs are in the workspace %s\\n' "$KATTR_HOME" >&2
"""


def script_for(workspace: Workspace, runs: Sequence[Run]) -> str:
    if not runs:
        raise KattrError("Name the runs to repeat.")
    script = _Script(workspace)
    for run in runs:
        if run.id not in script.repeated:
            script.add(run)
    title = comment(f"Repeats kattr's run{'s' if len(runs) > 1 else ''} {', '.join(str(run.id) for run in runs)}.")
    return "\n".join(["#!/bin/sh", title, _FUNCTIONS, *script.needs, _OPENING, *script.lines, _CLOSING])


class _Script:
    """A script's lines so far, and what its workspace holds once they have run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self.needs: dict[str, None] = {}  # the checks at its start
        self.lines: list[str] = []
        self.repeated: set[int] = set()
        self._sets = ScriptSets(self.lines)
        self._groups: set[str] = set()
        self._edits: dict[str, int] = {}  # the run that made each
        self._scans: dict[str, int] = {}  # the latest for each model's identity

    def add(self, run: Run) -> None:
        try:
            scope = finished_scope(self._workspace, run)
            recipe = recipe_of(self._workspace, run)
            settings = vars(recipe.settings) | {"model": self._model(run, scope)}
            if recipe.job:
                self._experiment(run, scope, recipe, recipe.job, settings)
            else:
                self._announce(run)
                self._sets.provide(map(self._store.sets.load, recipe.choices["sets"]))
                self._score(recipe.choices, settings, may_fail=run.failed > 0)
        except KattrError as error:
            raise KattrError(f"A script cannot repeat run {run.id}. {error}") from None
        self._check_revision(scope.model)
        self.repeated.add(run.id)

    def _announce(self, run: Run) -> None:
        versions = versions_of(run)
        self.lines += ["", comment(f"Run {run.id}: {run.title}" + (f" ({', '.join(versions)})" if versions else ""))]

    def _model(self, run: Run, scope: Scope) -> str:
        """Returns the model's name in the script. If it is an edit, the script now makes that."""
        if run.model.startswith(LIVE_PREFIX):
            raise KattrError("Its model was in the memory of a Python process. Save it to a folder, and use that.")
        if run.model.startswith(EDIT_PREFIX):
            self._workspace.settings_to_repeat(run)
            edit = self._store.edits.get(run.model)
            if edit.run is None:
                raise KattrError(f"The run that made {run.model} is no longer in the history.")
            if self._edits.get(edit.name) != edit.run:
                self.add(self._store.runs.get(edit.run))
            return run.model
        places = run.model.split(BASE_MARK)
        if any(map(is_folder, places)) and self._workspace.has_changed(scope):
            raise KattrError(f"{run.model} may have changed since. If it has not, load it once with 'kattr try'.")
        self.needs |= {command("need_folder", place): None for place in places if is_folder(place)}
        # An adapter's revision is its own and then its base's.
        pairs = zip(places, scope.model.revision.split("+"), strict=False)
        return BASE_MARK.join(name if is_folder(name) else f"{repository_of(name)}@{commit}" for name, commit in pairs)

    def _check_revision(self, model: Model) -> None:
        """Has the script check a model that its name does not pin: a folder, or an adapter with its base."""
        line = command("check_revision", model.name, model.revision)
        if (is_folder(model.name) or "+" in model.revision) and line not in self.lines:
            self.lines.append(line)

    def _score(self, choices: Mapping[str, Any], settings: Mapping[str, Any], may_fail: bool = False) -> None:
        line = command(*kattr_words("run", fields_of(Settings) | SCORING_FIELDS, {**settings, **choices}))
        self.lines.append(f"{line} || [ $? -eq 1 ]  # Some prompts failed in that run too." if may_fail else line)

    def _experiment(self, run: Run, scope: Scope, recipe: Recipe, job: Job[Any], settings: dict[str, Any]) -> None:
        stored = spec_of(run)
        check_has_texts(stored)
        recipe.check_known()
        report_of(self._workspace, run)  # This raises if there is no report, which would end the script.
        spec = job.spec(**recipe.choices)
        context = context_at(self._workspace, run, recipe, scope)
        sets = self._checked_sets(run, recipe, job, context)
        if spec.reads_scan:
            self._add_scan(context, scope.model, recipe.choices.get("scan"))
        for number in sorted(set(stored.reads_runs) - self.repeated):
            self.add(self._store.runs.get(number))

        self._announce(run)
        if stored.DESCRIBES_MODEL:
            self._score_as_stored(sets, scope, settings)
        reads_workspace = stored.DESCRIBES_MODEL or bool(stored.derived_from)
        self._sets.provide(map(self._store.sets.load, sets), alone=reads_workspace)
        self.needs |= {command("need_file", file, _hash_of(file)): None for file in spec.files}
        for group in recipe.groups:
            self._save(group, settings["model"])
        if isinstance(spec, Editing):
            if spec.name in self._edits:
                self.lines.append(command("kattr", "edit", "undo", "--", spec.name))
            self._edits[spec.name] = run.id

        values = {name: settings[name] for name in job.settings if name not in job.fixed}
        values |= self._typed_choices(run, recipe, job, scope.model, settings["model"])
        verb = f"{job.verb} --out=run-{run.id}.json"
        self.lines.append(command(*kattr_words(verb, fields_of(Settings) | spec.fields(), values)))
        if job.name == "scan":
            self._scans[scope.model.identity] = run.id

    def _checked_sets(self, run: Run, recipe: Recipe, job: Job[Any], context: Context) -> list[StoredSet]:
        """Returns the sets that the job needs in its workspace. Raises unless they lead to what the run has."""
        spec = job.spec(**recipe.choices)
        read = job.prepared(spec, context).read if recipe.read is None else recipe.read
        sets = [*dict.fromkeys([*read, *spec.subjects, *spec.controls.values()])]
        prepared = job.prepared(spec, replace(context, available=lambda: sets, around=lambda: sets))
        if prepared.spec.to_json() != spec_of(run).to_json() or not has_sets_of(self._store, run, prepared):
            raise KattrError(
                "The files, scan or stored scores that it read have changed since, so its numbers would too. "
                "Start it afresh, and ask for a script of the new run."
            )
        return sets

    def _add_scan(self, context: Context, model: Model, number: int | None) -> None:
        """Makes the scan that a job read the latest of its model."""
        scan = finished_scan(context, number)
        latest = self._scans.get(model.identity)
        if scan and scan.run.id != latest:
            self.add(scan.run)
        elif latest and not scan:
            raise KattrError(f"It read no scan, and would now read scan {latest}. Name it before that.")

    def _score_as_stored(self, sets: Sequence[StoredSet], scope: Scope, settings: Mapping[str, Any]) -> None:
        """Scores just the prompts of these sets that have scores here, and keeps as much of each."""
        results = self._store.results
        for keep in ("all", "top"):
            parts = {}
            for stored in sets:
                whole = self._store.sets.load(stored)
                complete = set(results.scored_items(scope, stored))
                # An answer may have its scores from another item, while the foil has none.
                items = [
                    item if item in complete else replace(item, foil="")
                    for item, summary in zip(whole.items, results.first_summaries(scope, whole.items), strict=True)
                    if summary and summary.dense == (keep == "all")
                ]
                if items:
                    parts[stored] = replace(whole, items=items)
            if parts:
                self._sets.provide(parts.values())
                self._score({"sets": tuple(parts), "keep": keep}, settings)

    def _typed_choices(self, run: Run, recipe: Recipe, job: Job[Any], model: Model, model_name: str) -> dict[str, Any]:
        choices = with_effect(job, recipe.choices)
        choices.pop("scan", None)  # It has another number there, and is the latest.
        for name, value in choices.items():
            kind = job.spec.fields()[name].type
            if kind == Neurons:
                group = next((each for each in recipe.groups if each.neurons == value), None)
                if not group and len(value) > MOST_PICKED:
                    group = NeuronGroup(f"{name}-of-run-{run.id}", model, value)
                    self._save(group, model_name)
                choices[name] = group.name if group else neuron_names(value)
            elif kind == Texts and any(_LIKE_A_FILE.search(each.name) for each in value if isinstance(each, StoredSet)):
                raise KattrError(f"A command would take the name of a set in '{name}' for a file's.")
        return choices

    def _save(self, group: NeuronGroup, model_name: str) -> None:
        if group.name in self._groups:
            return
        self._groups.add(group.name)
        file = f"group-{len(self._groups)}.csv"
        rows = "".join(f"{layer},{index}\n" for layer, index in group.neurons)
        options = (f"--model={model_name}", f"--file={file}", f"--notes={group.notes}")
        self.lines.append(file_written(file, f"layer,index\n{rows}"))
        self.lines.append(command("kattr", "groups", "save", *options, "--", group.name))


def _hash_of(file: str) -> str:
    with Path(file).open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
