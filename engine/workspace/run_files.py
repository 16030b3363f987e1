"""Runs as one file that another workspace can import.

The file is a zip of run.json, sets.jsonl (the items, set after set), results.jsonl (a summary for each
prompt and answer) and scores.f32 (the dense scores of those that have them, in the same order, as little-endian
float32). Format 2 adds an experiment's findings, skipped prompts, and results without dense scores or residuals.
Format 3 adds each result's input tokens with their warnings, the foil of a contrast, each set's role, and the
edition of kattr that scored the run. Format 4 holds several runs: its run.json counts them, and each has those files
in a folder, numbered from 1. Format 5 is format 3 with twins, and with each result's `TokenScores` in base 64. Only a
run that needs it has it, since a kattr that knows no twins or chats would misread such a run.
"""

import base64
import itertools
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.private_texts import without_texts
from kattr.engine.models.folder import is_folder
from kattr.engine.records.inputs import ModelInput
from kattr.engine.records.models import EDITION, Model, Scope
from kattr.engine.records.results import FLOATS, SUMMARY_ARRAYS, Guess, Result, Summary
from kattr.engine.records.runs import RUN_FILE_SUFFIX, Failure, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Space
from kattr.engine.records.token_scores import TokenScores
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.run_file_limits import (
    LARGEST_MANIFEST,
    MOST_NEURONS,
    PastLimit,
    check_sizes,
    manifest_in,
    records_in,
)
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MAX_ITEMS, make_item, make_set
from kattr.prompts.saving import replacing
from kattr.store.earlier_scores import may_be_corrected
from kattr.store.results import Lookup
from kattr.store.store import Store

Member = Callable[[str], IO[bytes]]  # opens one of a run's files
_FORMAT = 3
_FORMAT_OF_SEVERAL = 4
_FORMAT_WITH_TOKENS = 5
_RUN_DEFAULTS = {"skipped": 0, "job": "", "dense": True, "origin": ""}
_PAGE = 1000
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
        archive.writestr("run.json", json.dumps({"format": _FORMAT_OF_SEVERAL, "runs": len(runs)}))
        for place, run in enumerate(runs, 1):
            _export(store, run, archive, f"{place}/")


def _export(store: Store, run: Run, archive: zipfile.ZipFile, folder: str) -> None:
    assert run.scope
    scope = store.models.scope(run.scope).named(run.model)
    sets = [(role, store.sets.load(each)) for role, each in store.runs.sets_by_role(run)]
    items = [item for _, each in sets for item in each.items]
    texts = list(dict.fromkeys((item.prompt, answer) for item in items for answer in scope.answers(item)))
    is_new = scope.by_token or Settings.of(run).chat or any(item.twin for item in items)
    job, findings = without_texts(run, store.findings.of(run))
    manifest = {
        "format": _FORMAT_WITH_TOKENS if is_new else _FORMAT,
        "run": asdict(replace(run, origin="", job=job)),
        "edition": scope.edition,
        "model": asdict(scope.model),
        "sets": [vars(each) | {"items": len(each.items), "role": role} for role, each in sets],
        "failures": [asdict(each) for each in store.runs.failures(run)],
        "findings": findings,
    }
    described = json.dumps(manifest)
    if len(described) > LARGEST_MANIFEST:
        raise KattrError(f"Run {run.id} has too many findings or failures for a run file. Export its report instead.")
    archive.writestr(f"{folder}run.json", described)
    archive.writestr(f"{folder}sets.jsonl", "".join(json.dumps(item.given()) + "\n" for item in items))
    written = []
    with archive.open(f"{folder}results.jsonl", "w", force_zip64=True) as file:
        for (prompt, answer), summary in _scored(store, scope, texts):
            arrays = {name: getattr(summary, name).tolist() for name in SUMMARY_ARRAYS}
            shown = store.results.model_input(scope, prompt, answer)
            record = (
                {"prompt": prompt, "answer": answer, "key": summary.key, "dense": summary.dense}
                | summary.record()
                | arrays
                | {"input": shown and asdict(shown), "foil": summary.foil and summary.foil.record()}
            )
            if scope.by_token:
                record["by_token"] = base64.b64encode(store.results.token_scores(summary).to_bytes()).decode()
            file.write(json.dumps(record).encode() + b"\n")
            if summary.dense:
                written.append((prompt, answer))
    with archive.open(f"{folder}scores.f32", "w", force_zip64=True) as file:
        for _, summary in _scored(store, scope, written):
            file.write(store.results.scores(summary).tobytes())


def import_runs(store: Store, path: Path) -> list[Run]:
    """Takes all of the file or none of it. Importing a run twice adds it once."""
    try:
        with zipfile.ZipFile(path) as archive, store.db.writing():
            check_sizes(archive)
            return [_import(store, partial(_member, archive, folder)) for folder in _folders(archive)]
    except PastLimit as error:
        raise KattrError(f"{path} cannot be imported: {error}.") from None
    except _FLAWS as error:
        raise KattrError(f"{path} is damaged, or is not a kattr run. Nothing was imported.") from error


def _is_run_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "run.json" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _folders(archive: zipfile.ZipFile) -> list[str]:
    manifest = manifest_in(archive.open("run.json"))
    if manifest["format"] != _FORMAT_OF_SEVERAL or "run" in manifest:
        return [""]
    _check(0 < manifest["runs"] < len(archive.namelist()))
    return [f"{place + 1}/" for place in range(manifest["runs"])]


def _scored(store: Store, scope: Scope, texts: list[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], Summary]]:
    for start in range(0, len(texts), _PAGE):
        page = texts[start : start + _PAGE]
        pairs = zip(page, store.results.summaries(scope, page), strict=True)
        yield from ((text, summary) for text, summary in pairs if summary)


def _member(archive: zipfile.ZipFile, folder: str, name: str) -> IO[bytes]:
    return archive.open(folder + name)


def _import(store: Store, member: Member) -> Run:
    manifest = manifest_in(member("run.json"))
    if manifest["format"] not in (*range(1, _FORMAT + 1), _FORMAT_WITH_TOKENS):
        raise KattrError(f"This run file has format {manifest['format']}. Upgrade kattr to read it.")
    run = _typed(Run, _RUN_DEFAULTS | manifest["run"])
    model = _typed(Model, manifest["model"])
    _check(Settings.of(run).contrasts == bool(json.loads(run.settings).get("contrast")))
    _check(model.layers > 0 < model.width and model.space.size <= MOST_NEURONS and bool(manifest["sets"]))
    _check(all(isinstance(value, str) for value in run.environment.values()) and 0 < run.created < 1e11)
    _check(run.kind in EXPERIMENTS if run.job else run.kind == "attribution")
    store.models.record(model)
    # A hub name means the same everywhere; a folder's path or an edit's name does not.
    if model.identity.startswith("hub:") and not is_folder(model.name) and store.models.named(model.name, None) is None:
        store.models.bind_name(model, "")
    scope = store.models.ensure_scope(model, run.settings, _edition(manifest, model, run))
    _check(scope.model.space == model.space)

    twin = store.runs.twin(run, scope)
    if twin and (twin.active or twin.done - twin.failed >= run.done - run.failed):
        return twin
    _import_results(store, member, scope)
    sets = _import_sets(store, member, manifest)
    subjects = [stored for role, stored in sets if not role]
    controls = {role: stored for role, stored in sets if role}
    _check(run.total > 0 and bool(subjects))
    _check(bool(run.job) or (not controls and sum(each.size for each in subjects) == run.total))
    failures = [_typed(Failure, each) for each in manifest["failures"]]
    restored = store.runs.restore(run, subjects, controls, scope, failures)
    if run.job:
        _check(len(manifest["findings"]) <= run.total)
        with suppress(NothingToShow):  # any other complaint means that the findings are damaged
            EXPERIMENTS[run.kind].report_from(run.job, manifest["findings"])
        store.findings.restore(restored, manifest["findings"], run.total)
    return store.runs.get(restored.id)


def _import_results(store: Store, member: Member, scope: Scope) -> None:
    space = scope.model.space
    with member("scores.f32") as dense:
        for record in records_in(member("results.jsonl")):
            scores = None
            if record.get("dense", True):
                scores = np.frombuffer(dense.read(FLOATS.itemsize * space.size), FLOATS).reshape(space)
                _check(np.isfinite(scores).all())
            summary = _summary(record, space, scores is not None)
            _check(bool(summary.foil) == scope.contrasts)
            by_token = _token_scores(record["by_token"], space) if scope.by_token else None
            store.results.add([Result(summary, scores, space, by_token)])
            store.results.link(scope, [_lookup(record, scope)])
        _check(not dense.read(1))
    if scope.is_earlier:
        store.earlier_scores.carry_over_plain(scope)


def _import_sets(store: Store, member: Member, manifest: dict[str, Any]) -> list[tuple[str, StoredSet]]:
    """Stores the run's sets, and gives each with its role."""
    items = records_in(member("sets.jsonl"))
    sets = []
    for role, each in zip(_roles(manifest), manifest["sets"], strict=True):
        own = [make_item(record) for record in itertools.islice(items, min(each["items"], MAX_ITEMS + 1))]
        made = make_set(each["name"], own, each["kind"], each["description"], each["tags"])
        sets.append((str(role), store.sets.freeze(made)))
    _check(next(items, None) is None)
    return sets


def _edition(manifest: dict[str, Any], model: Model, run: Run) -> int:
    """Of the kattr that scored the run. Files of the first two editions do not name it."""
    if "edition" in manifest:
        if manifest["edition"] > EDITION:
            raise KattrError("A newer kattr wrote this run file. Upgrade kattr to read it.")
        return manifest["edition"]
    if manifest.get("earlier_tokens", True):
        return 1
    return 2 if may_be_corrected(model, run.settings) else EDITION


def _roles(manifest: dict[str, Any]) -> list[str]:
    """Before format 3, an experiment's choices listed the roles of its last sets."""
    if manifest["format"] >= 3:
        return [each["role"] for each in manifest["sets"]]
    job = manifest["run"].get("job")
    last = json.loads(job)["roles"] if job else []
    return [""] * (len(manifest["sets"]) - len(last)) + last


def _lookup(record: dict[str, Any], scope: Scope) -> Lookup:
    """A result of edition 1 gets its input from the worker that checks it."""
    lookup = Lookup(str(record["prompt"]), str(record["answer"]), str(record["key"]))
    if scope.edition == 1 or not record["input"]:
        return lookup
    tokens, warnings = (tuple(map(str, record["input"][name])) for name in ("tokens", "warnings"))
    return replace(lookup, shown=ModelInput(tokens, warnings))


def _summary(record: dict[str, Any], space: Space, dense: bool) -> Summary:
    guess = Guess.from_record(record)
    arrays: dict[str, Any] = {name: np.array(record[name], float) for name in SUMMARY_ARRAYS}
    top = arrays["top_neurons"]
    _check(all(np.isfinite(each).all() for each in arrays.values()) and bool(guess.predictions))
    _check(arrays["residuals"].shape in ((0,), (space.layers,)) and arrays["statistics"].shape == (3, space.layers))
    _check(top.shape == arrays["top_scores"].shape == (len(top),) and 0 <= top.min() <= top.max() < space.size)
    foil = Guess.from_record(record["foil"]) if record.get("foil") else None
    for form in filter(None, (guess, foil)):
        _check(-math.inf < form.log_probability <= 0 and math.isfinite(form.logit))
        _check(all(math.isfinite(each.probability) for each in form.predictions))
    return Summary(**vars(guess), **arrays, dense=dense, foil=foil, key=str(record["key"]))


def _token_scores(text: str, space: Space) -> TokenScores:
    found = TokenScores.from_bytes(base64.b64decode(text, validate=True))
    layout = found.layout
    _check(len(found.cells) == space.layers and found.numbers.shape == found.scores.shape)
    _check(np.isfinite(found.cells).all() and np.isfinite(found.scores).all() and math.isfinite(found.floor))
    _check(bool(layout.answer) and all(0 <= at < len(layout.tokens) for at in layout.answer + layout.subject))
    found.places(space.width)  # which refuses a number that is out of range
    return found


def _typed(kind: Any, record: dict[str, Any]) -> Any:
    """A dataclass from JSON, with its plain fields checked."""
    for field in fields(kind):
        expected: Any = int | float if field.type is float else field.type
        _check(field.type not in (str, int, float, bool) or isinstance(record[field.name], expected))
    return kind(**{field.name: record[field.name] for field in fields(kind)})


def _check(condition: bool | np.bool_) -> None:
    if not condition:
        raise ValueError("inconsistent run file")
