"""Writes the paragraph of a paper's methods that tells how a run was made."""

from contextlib import suppress
from pathlib import Path

import msgspec

from kattr.engine.experiments.account import Account, in_a_row, sets_named
from kattr.engine.experiments.finding import Finding
from kattr.engine.experiments.on_text.sources import finished_scan
from kattr.engine.lab.recipes import Recipe, context_at, finished_scope, recipe_of, versions_of
from kattr.engine.models.folder import is_folder
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, Model, Scope, repository_of
from kattr.engine.records.results import TOP_NEURONS
from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.jobs import report_of, spec_of
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

_PRECISIONS = {"tf32": "float32 with TF32 matrix products", "bfloat16": "bfloat16 matrix products"}


def methods_of(workspace: Workspace, run: Run) -> str:
    scope = finished_scope(workspace, run)
    recipe = recipe_of(workspace, run)
    settings = recipe.settings
    job = recipe.job
    findings = [Finding.from_record(each, job.measures) for each in workspace.store.findings.of(run)] if job else []
    account = Account(scope, settings, findings, run.environment.get("path") != "reference")
    sentences = [f"We studied {_model(workspace.store, scope.model)}, computing in {_precision(settings)}."]
    sentences += _chat(settings)
    if job:
        report_of(workspace, run)  # This raises, with the reason, if the run measured nothing.
        spec = msgspec.structs.replace(spec_of(run), **recipe.choices)
        sentences += job.methods(spec, account)
        if spec.reads_scan:
            sentences += _scan(workspace, run, recipe, scope)
        if "seed" in recipe.choices:
            sentences.append(f"The random seed was {recipe.choices['seed']}.")
    else:
        sentences += _scoring(run, recipe, account)
    return " ".join(" ".join([*sentences, _software(run)]).split())


def _model(store: Store, model: Model) -> str:
    if model.name.startswith(EDIT_PREFIX):
        edit = next((each for each in store.edits.all() if each.identity == model.identity), None)
        base = edit and store.models.find(edit.base_identity)
        if not (edit and base):
            return f"a {model.architecture} model with the edit “{model.name.removeprefix(EDIT_PREFIX)}”"
        return f"{_unedited(base, edit.base)} after an edit of its value vectors ({edit.description})"
    return _unedited(model, model.name)


def _unedited(model: Model, name: str) -> str:
    own, _, of_base = model.revision.partition("+")
    if name.startswith(LIVE_PREFIX):
        return f"a {model.architecture} model held in memory (content hash {own})"
    named = f"{repository_of(name)} (commit {own})"
    if is_folder(name):
        named = f"the local {model.architecture} model “{Path(repository_of(name)).name}” (content hash {own})"
    return f"{named}, an adapter merged into its base (revision {of_base})" if of_base else named


def _chat(settings: Settings) -> list[str]:
    if not settings.chat:
        return []
    parts = ["Each prompt was asked as the user's turn in the model's chat template"]
    if settings.system:
        parts.append(f"after the system message “{settings.system}”")
    if settings.opening:
        parts.append(f"with a reply that opened with “{settings.opening}”")
    return [f"{', '.join(parts)}."]


def _scan(workspace: Workspace, run: Run, recipe: Recipe, scope: Scope) -> list[str]:
    """A scan is a run of its own, so the settings of a job that reads it do not hold for it."""
    sentences = ["Free texts were read without the chat template."] if recipe.settings.chat else []
    with suppress(KattrError):  # the scan is deleted, or in another workspace
        scan = finished_scan(context_at(workspace, run, recipe, scope), recipe.choices.get("scan"))
        if scan and (precision := _precision(Settings.of(scan.run))) != _precision(recipe.settings):
            sentences.append(f"The scan of texts was computed in {precision}.")
    return sentences


def _precision(settings: Settings) -> str:
    return _PRECISIONS.get(settings.precision, settings.precision)


def _scoring(run: Run, recipe: Recipe, account: Account) -> list[str]:
    sentences = [
        f"We scored n = {counted(run.computed + run.cached, 'prompt')} of {sets_named(recipe.choices['sets'])}."
    ]
    if run.skipped:
        sentences.append(f"We left out {run.skipped:,} that do not end in their answer, as a causal model needs.")
    if run.failed:
        sentences.append(f"A further {run.failed:,} could not be scored.")
    sentences += account.scoring
    if not run.dense:
        sentences.append(f"For each prompt, the run kept the top {TOP_NEURONS} neurons and statistics of the rest.")
    return sentences


def _software(run: Run) -> str:
    if versions := versions_of(run):
        cached = f", apart from {run.cached:,} that an earlier run had scored" if run.cached and not run.job else ""
        return f"The results were computed with {in_a_row(versions)}{cached}."
    return "The scores came from kattr's cache, and the run that computed them has the software's versions."
