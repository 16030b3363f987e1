"""Exports runs as one file, and imports such a file into another workspace."""

import itertools
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.private_texts import without_texts
from kattr.engine.models.folder import is_folder
from kattr.engine.records.models import EDITION, Model, Scope
from kattr.engine.records.neuron_groups import NeuronGroup, checked_group_name
from kattr.engine.records.results import FLOATS, SUMMARY_ARRAYS, Guess, Result, Summary
from kattr.engine.records.runs import RUN_FILE_SUFFIX, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Space
from kattr.engine.records.token_scores import TokenScores
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.run_file_format import (
    FORMAT,
    FORMAT_OF_INDEX,
    LARGEST_MANIFEST,
    MANIFEST,
    MOST_NEURONS,
    GroupEntry,
    Manifest,
    PastLimit,
    ResultLine,
    SetEntry,
    check_sizes,
    lines_in,
    manifest_in,
    packing_for,
)
from kattr.engine.workspace.run_groups import add_group, groups_of
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MAX_ITEMS, as_text, make_item, make_set
from kattr.prompts.saving import replacing
from kattr.store.earlier_scores import may_be_corrected
from kattr.store.results import Lookup
from kattr.store.store import Store

_PAGE = 1000
_FAILED_PROMPT = 200  # characters
_LATEST_TIME = 1e11  # in seconds; a much later one cannot be shown as a date
_FLAWS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    StopIteration,
    RuntimeError,  # also too deep a nesting, a password and an unknown compression
    msgspec.MsgspecError,
)


class ImportedRuns(NamedTuple):
    runs: list[Run]
    groups: dict[str, str]  # the name that each of the file's groups has here, by its name in the file

    @property
    def notes(self) -> list[str]:
        """Sentences for the user, on the groups that had to take other names."""
        renamed = {name: here for name, here in self.groups.items() if here != name}
        return [f"Another group is named '{name}', so the file's is '{here}' here." for name, here in renamed.items()]


def export_runs(store: Store, runs: Sequence[Run], path: Path) -> None:
    if path.suffix.lower() != RUN_FILE_SUFFIX and path.is_file() and not _is_run_file(path):
        raise KattrError(f"{path} exists, and is not a run file. Choose a name that ends in {RUN_FILE_SUFFIX}.")
    if not runs:
        raise KattrError("Name the runs to export.")
    for run in runs:
        if run.scope is None:
            raise KattrError(f"Run {run.id} has no scores to export.")
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        if len(runs) == 1:
            return _export(store, runs[0], archive, "")
        archive.writestr(MANIFEST, json.dumps({"format": FORMAT_OF_INDEX, "runs": len(runs)}))
        for place, run in enumerate(runs, 1):
            _export(store, run, archive, f"{place}/")


def _export(store: Store, run: Run, archive: zipfile.ZipFile, folder: str) -> None:
    assert run.scope
    scope = store.models.scope(run.scope).named(run.model)
    sets = [(role, store.sets.load(each)) for role, each in store.runs.sets_by_role(run)]
    items = [item for _, each in sets for item in each.items]
    texts = list(dict.fromkeys((item.prompt, answer) for item in items for answer in scope.answers(item)))
    job, findings = without_texts(run, store.findings.of(run))
    entries = [
        SetEntry(each.name, len(each.items), each.kind, each.description, each.tags, role) for role, each in sets
    ]
    shared = replace(run, origin="", job=job)
    # A failure's set and row identify it, and whole prompts could take the manifest past its limit.
    failures = [replace(each, prompt=each.prompt[:_FAILED_PROMPT]) for each in store.runs.failures(run)]
    manifest = Manifest(FORMAT, shared, scope.model, entries, failures, findings, scope.edition)
    manifest.groups = [GroupEntry(each.name, each.notes, each.neurons) for each in groups_of(store, run)]
    described = json.dumps(msgspec.to_builtins(manifest)).encode()
    if len(described) > LARGEST_MANIFEST:
        raise KattrError(f"Run {run.id} has too many findings or failures for a run file. Export its report instead.")
    archive.writestr(folder + MANIFEST, described, packing_for(described))
    archive.writestr(f"{folder}sets.jsonl", "".join(json.dumps(item.given()) + "\n" for item in items))
    written = []
    with archive.open(f"{folder}results.jsonl", "w", force_zip64=True) as file:
        for (prompt, answer), summary in _scored(store, scope, texts):
            line = ResultLine(
                **_guess_fields(summary),
                **{name: getattr(summary, name).tolist() for name in SUMMARY_ARRAYS},
                prompt=prompt,
                answer=answer,
                key=summary.key,
                dense=summary.dense,
                input=store.results.model_input(scope, prompt, answer),
                foil=summary.foil,
                choice=summary.choice,
                by_token=store.results.token_scores(summary).to_bytes() if scope.by_token else b"",
            )
            file.write(msgspec.json.encode(line) + b"\n")
            if summary.dense:
                written.append((prompt, answer))
    with archive.open(f"{folder}scores.f32", "w", force_zip64=True) as file:
        for _, summary in _scored(store, scope, written):
            file.write(store.results.scores(summary).tobytes())


def import_runs(store: Store, path: Path) -> ImportedRuns:
    """Imports all of the file or none of it. Importing a run twice adds it once."""
    try:
        with zipfile.ZipFile(path) as archive, store.db.writing():
            check_sizes(archive)
            imported = ImportedRuns([], {})
            for folder in _folders(archive):
                manifest = _checked_manifest(manifest_in(archive.read(folder + MANIFEST)))
                imported.runs.append(_import(store, archive, folder, manifest))
                for entry in manifest.groups:
                    imported.groups[entry.name] = add_group(store, _checked_group(entry, manifest.model))
            return imported
    except PastLimit as error:
        raise KattrError(f"{path} cannot be imported: {error}.") from None
    except _FLAWS as error:
        raise KattrError(f"{path} is damaged, or is not a kattr run. Nothing was imported.") from error


def _is_run_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _folders(archive: zipfile.ZipFile) -> list[str]:
    manifest = manifest_in(archive.read(MANIFEST))
    if manifest["format"] != FORMAT_OF_INDEX or "run" in manifest:
        return [""]
    _check(0 < manifest["runs"] < len(archive.namelist()))
    return [f"{place + 1}/" for place in range(manifest["runs"])]


def _scored(store: Store, scope: Scope, texts: list[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], Summary]]:
    for start in range(0, len(texts), _PAGE):
        page = texts[start : start + _PAGE]
        pairs = zip(page, store.results.summaries(scope, page), strict=True)
        yield from ((text, summary) for text, summary in pairs if summary)


def _import(store: Store, archive: zipfile.ZipFile, folder: str, manifest: Manifest) -> Run:
    run = manifest.run
    model = manifest.model
    store.models.record(model)
    # A hub name means the same everywhere; a folder's path or an edit's name does not.
    if model.identity.startswith("hub:") and not is_folder(model.name) and store.models.named(model.name, None) is None:
        store.models.bind_name(model, "")
    scope = store.models.ensure_scope(model, run.settings, _edition(manifest))
    _check(scope.model.space == model.space)

    earlier_copy = store.runs.copy_of(run, scope)
    if earlier_copy and (earlier_copy.active or earlier_copy.done - earlier_copy.failed >= run.done - run.failed):
        return earlier_copy
    _import_results(store, archive, folder, scope)
    sets = _import_sets(store, lines_in(archive.open(f"{folder}sets.jsonl"), dict), manifest)
    subjects = [stored for role, stored in sets if not role]
    controls = {role: stored for role, stored in sets if role}
    _check(run.total > 0 and bool(subjects))
    _check(bool(run.job) or (not controls and sum(each.size for each in subjects) == run.total))
    restored = store.runs.restore(run, subjects, controls, scope, manifest.failures)
    if run.job:
        _check(len(manifest.findings) <= run.total)
        with suppress(NothingToShow):  # Any other error means that the findings are damaged.
            EXPERIMENTS[run.kind].report_from(run.job, manifest.findings)
        store.findings.restore(restored, manifest.findings, run.total)
    return store.runs.get(restored.id)


def _checked_manifest(plain: dict[str, Any]) -> Manifest:
    if plain["format"] > FORMAT or plain.get("edition", EDITION) > EDITION:
        raise KattrError("A newer kattr wrote this run file. Upgrade kattr to read it.")
    manifest = msgspec.convert(plain, Manifest)
    run = manifest.run
    _check(Settings.of(run).contrasts == bool(json.loads(run.settings).get("contrast")))
    _check(min(manifest.model.space) > 0 and manifest.model.space.size <= MOST_NEURONS)
    _check(0 < run.created < _LATEST_TIME)
    _check(run.kind in EXPERIMENTS if run.job else run.kind == "attribution")
    return manifest


def _checked_group(entry: GroupEntry, model: Model) -> NeuronGroup:
    try:
        model.space.check(entry.neurons)
        group = NeuronGroup(checked_group_name(entry.name), model, entry.neurons, as_text("note", entry.notes))
    except KattrError as error:
        raise ValueError("a damaged group") from error
    _check(len(set(group.neurons)) == len(group.neurons))
    return group


def _import_results(store: Store, archive: zipfile.ZipFile, folder: str, scope: Scope) -> None:
    space = scope.model.space
    with archive.open(f"{folder}scores.f32") as dense:
        for line in lines_in(archive.open(f"{folder}results.jsonl"), ResultLine):
            scores = None
            if line.dense:
                scores = np.frombuffer(dense.read(FLOATS.itemsize * space.size), FLOATS).reshape(space)
                _check(np.isfinite(scores).all())
            _check(bool(line.foil) == (scope.contrasts and not line.choice))
            by_token = _token_scores(line.by_token, space) if scope.by_token else None
            store.results.add([Result(_summary(line, space), scores, space, by_token)])
            # A result of edition 1 gets its input from the worker that checks it.
            shown = None if scope.edition == 1 else line.input
            store.results.link(scope, [Lookup(line.prompt, line.answer, line.key, shown)])
        _check(not dense.read(1))
    if scope.is_earlier:
        store.earlier_scores.carry_over_plain(scope)


def _import_sets(store: Store, items: Iterator[dict[str, Any]], manifest: Manifest) -> list[tuple[str, StoredSet]]:
    sets = []
    for role, entry in zip(_roles(manifest), manifest.sets, strict=True):
        own = [make_item(record) for record in itertools.islice(items, min(entry.items, MAX_ITEMS + 1))]
        sets.append((role, store.sets.freeze(make_set(entry.name, own, entry.kind, entry.description, entry.tags))))
    _check(next(items, None) is None)
    return sets


def _edition(manifest: Manifest) -> int:
    """Returns the edition of the kattr that scored the run. Files of the first two editions do not name it."""
    if manifest.edition is not None:
        return manifest.edition
    if manifest.earlier_tokens:
        return 1
    return 2 if may_be_corrected(manifest.model, manifest.run.settings) else EDITION


def _roles(manifest: Manifest) -> list[str]:
    """Returns each set's role. Before format 3, an experiment's spec listed the roles of its last sets."""
    if manifest.format >= 3 or not manifest.run.job:
        return [each.role for each in manifest.sets]
    last = msgspec.convert(json.loads(manifest.run.job)["roles"], list[str])
    return [""] * (len(manifest.sets) - len(last)) + last


def _summary(line: ResultLine, space: Space) -> Summary:
    arrays: dict[str, Any] = {name: np.array(getattr(line, name), float) for name in SUMMARY_ARRAYS}
    _check(len(line.residuals) in (0, space.layers) and arrays["statistics"].shape == (3, space.layers))
    _check(len(line.top_neurons) == len(line.top_scores) and bool(line.predictions))
    _check(min(line.top_neurons) >= 0 and max(line.top_neurons) < space.size)
    _check(all(form.log_probability <= 0 for form in (line, line.foil) if form))
    return Summary(**_guess_fields(line), **arrays, dense=line.dense, foil=line.foil, choice=line.choice, key=line.key)


def _guess_fields(guess: Guess) -> dict[str, Any]:
    return {field.name: getattr(guess, field.name) for field in fields(Guess)}


def _token_scores(packed: bytes, space: Space) -> TokenScores:
    found = TokenScores.from_bytes(packed)
    layout = found.layout
    _check(len(found.cells) == space.layers and found.numbers.shape == found.scores.shape)
    _check(np.isfinite(found.cells).all() and np.isfinite(found.scores).all() and math.isfinite(found.floor))
    _check(bool(layout.answer) and all(0 <= at < len(layout.tokens) for at in layout.answer + layout.subject))
    found.places(space.width)  # This raises if a neuron's number is out of range.
    return found


def _check(condition: bool | np.bool_) -> None:
    if not condition:
        raise ValueError("inconsistent run file")
