"""Errands are small jobs with one result, such as trying a prompt. They stay out of the history."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.job import Context, Job, Prepared
from kattr.engine.experiments.spec import Seed, Spec
from kattr.engine.models.folder import check_vacant
from kattr.engine.records.edits import Overlay
from kattr.engine.records.options import Neurons, Option, OtherSet
from kattr.engine.records.results import Trial
from kattr.engine.records.runs import Priority
from kattr.engine.records.words import WordsWanted
from kattr.engine.scoring.settings import CHAT_SETTINGS, MODEL_SETTINGS
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MAX_NAME_LENGTH, STAND_IN, Item, checked_name, make_item, make_set
from kattr.prompts.twins import MOST_TWINNED, TokenCounts, find_twins, twinned

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

R = TypeVar("R")


class Result(Struct):
    value: Any


def _errand(
    name: str, spec: type[Spec], step: Callable[[Bench, Any], Finding], read: Callable[[Any], R], **details: Any
) -> Job[R]:
    """A job of one step. `read` turns the value of its `Result`, as JSON has it, into what the caller gets."""

    def plan(bench: Bench, chosen: Spec) -> list[Step]:
        return [partial(step, bench, chosen)]

    def report(_spec: Spec, findings: Sequence[Finding]) -> R:
        [finding] = findings
        return read(finding.record()["value"])

    usual: dict[str, Any] = {"priority": Priority.AT_ONCE, "in_history": False, "scores": False}
    return Job(name, spec, (Result,), plan, report, **usual | details)


class Prediction(Spec, frozen=True, kw_only=True):
    """Show what the model predicts at [MASK], without scoring."""

    prompt: Annotated[str, Option("The prompt.", argument=True)]
    target: Annotated[str, Option("An answer whose tokens, probability and rank to show.", metavar="WORD")] = ""
    foil: Annotated[str, Option("A wrong answer to set beside the target.", metavar="WORD")] = ""

    def unused(self) -> dict[str, str]:
        return {"foil": "without a 'target' to be set beside"} if self.foil.strip() and not self.target.strip() else {}


def _prepare_prediction(spec: Prediction, context: Context) -> Prepared:
    has_target = bool(spec.target.strip())
    values = {"prompt": spec.prompt, "target": spec.target if has_target else STAND_IN, "foil": spec.foil}
    item = make_item(values, context.continues)
    return Prepared("", Prediction(prompt=item.prompt, target=item.target if has_target else "", foil=item.foil))


def _predict(bench: Bench, spec: Prediction) -> Finding:
    return Finding(Result(bench.predict(spec.prompt, [each for each in (spec.target, spec.foil) if each])))


class Saving(Spec, frozen=True, kw_only=True):
    """Write the edited model as a Hugging Face folder."""

    folder: Annotated[str, Option("A new or empty folder.", argument=True)]


class ScaledSaving(Saving, frozen=True, kw_only=True):
    """Write the model as a Hugging Face folder, with some neurons scaled."""

    neurons: Annotated[Neurons, Option("Such as L9:1234, or a group's name.", required=True)] = ()
    scale: Annotated[float, Option("What to multiply them by.", -1000, 1000)] = 0


def _prepare_saving(spec: Saving, context: Context) -> Prepared:
    context.store.edits.get(context.settings.model)
    return _with_vacant_folder(spec)


def _prepare_scaled_saving(spec: ScaledSaving, _context: Context) -> Prepared:
    if spec.folder.lower().endswith((".csv", ".npy")):
        raise KattrError("With a scale, the model is written as a folder. Name that folder.")
    return _with_vacant_folder(spec)


def _with_vacant_folder(spec: Saving) -> Prepared:
    folder = Path(spec.folder.strip()).expanduser().resolve()
    check_vacant(folder)
    return Prepared("", msgspec.structs.replace(spec, folder=str(folder)))


def _save(bench: Bench, spec: Saving) -> Finding:
    return Finding(Result(bench.save_model(Path(spec.folder))))


def _save_scaled(bench: Bench, spec: ScaledSaving) -> Finding:
    """Scaling a neuron's value vector does at every token what scaling its activation does."""
    numbers = bench.space.ravel(spec.neurons)
    with bench.overlaid(Overlay(numbers, np.float32(spec.scale) * bench.value_vectors(numbers))):
        return _save(bench, spec)


class Twinning(Spec, frozen=True, kw_only=True):
    """Copy a set of facts, with twins made by swapping their subjects.

    Each prompt gets a twin with the subject of another fact of its relation, and that fact's answer as its foil.
    A twin has as many tokens as its prompt, for this model.
    """

    set: Annotated[OtherSet, Option("The set of facts.", required=True, argument=True)] = None
    name: Annotated[str, Option("Of the copy. Default: the set's, with -twins.", argument=True, metavar="NEW")] = ""
    seed: Seed = 0


class Twinned(Struct):
    name: str  # of the new set
    note: str  # on the prompts that it lacks, if any


def _prepare_twins(spec: Twinning, context: Context) -> Prepared:
    stored, sets = spec.set, context.store.sets
    assert stored
    if stored.size > MOST_TWINNED:
        raise KattrError(f"'{stored.name}' has {stored.size:,} prompts; twins are made for at most {MOST_TWINNED:,}.")
    if not sets.has_any(stored, "subject"):
        raise KattrError(f"Twins are made by swapping subjects, and no prompt of '{stored.name}' names its subject.")
    name = checked_name(spec.name or sets.unused_name(f"{stored.name[: MAX_NAME_LENGTH - 6]}-twins"))
    if sets.find(name):
        raise KattrError(f"Another set is already named '{name}'.")
    return Prepared("", Twinning(name=name, seed=spec.seed), [stored])


def _make_twins(bench: Bench, spec: Twinning) -> Finding:
    @lru_cache(4096)
    def count(prompt: str, answer: str) -> TokenCounts:
        query = bench.tokeniser.encode(prompt, answer)
        return TokenCounts(len(query.token_ids), query.positions[0], len(query.positions))

    [source] = bench.subjects
    items = twinned(source.items, find_twins(source.items, spec.seed, count))
    if not items:
        raise KattrError(
            f"No twin could be made. A twin takes the subject of another fact in '{source.name}' that has the same "
            "relation (or with none, the same wording) and language, another answer, and a subject of as many tokens."
        )
    made = make_set(spec.name, items, source.kind, source.description, source.tags)
    missing = len(source.items) - len(items)
    note = f"Left out {counted(missing, 'prompt')} for which no other fact gave a twin of equal length."
    return Finding(Result(Twinned(made.name, note if missing else "")), keep=partial(bench.store.sets.create, made))


class WordReading(Spec, frozen=True, kw_only=True):
    """Read the words that some neurons promote, and store them for the views."""

    wanted: Annotated[WordsWanted, Option("The neurons, and the prompts to read them on.", argument=True)]
    identity: Annotated[str, Option("Of the model that gave their scores.", argument=True)]

    @property
    def picked(self) -> Neurons:
        return self.wanted.neurons


def _read_words(bench: Bench, spec: WordReading) -> Finding:
    model = bench.source.model
    if model.identity != spec.identity:
        raise KattrError(f"{model.name} has changed since it gave these scores, so its words are not theirs.")
    words = bench.promoted_words(spec.wanted)
    return Finding(
        Result(len(words)), keep=partial(bench.store.words.add, model, bench.run.settings, spec.wanted, words)
    )


class TokenScoring(Spec, frozen=True, kw_only=True):
    """Give one prompt's score for every layer, token and neuron, which the cache does not keep."""

    item: Annotated[Item, Option("The prompt.", argument=True)]


def _score_tokens(bench: Bench, spec: TokenScoring) -> Finding:
    """The scores are too many for the database, so they go to the caller in a file."""
    cases, reasons = bench.tokens.cases([spec.item])
    if reasons:
        raise KattrError(reasons[0])
    [(_, scores)] = bench.tokens.scores(cases)
    return Finding(Result(str(bench.store.token_score_files.put(bench.run, scores))))


def _collect_scores(path: str) -> np.ndarray:
    try:
        return np.load(path)
    finally:
        Path(path).unlink(missing_ok=True)


PREDICT: Job[Trial] = _errand(
    "prediction",
    Prediction,
    _predict,
    partial(msgspec.convert, type=Trial),
    prepare=_prepare_prediction,
    command="try",
    settings=MODEL_SETTINGS,
)
SAVE = _errand(
    "saving",
    Saving,
    _save,
    Path,
    prepare=_prepare_saving,
    command="edit save",
    settings=("model",),
    priority=Priority.SHORT_RUN,
)
SAVE_SCALED = _errand(
    "scaled saving",
    ScaledSaving,
    _save_scaled,
    Path,
    prepare=_prepare_scaled_saving,
    command="groups export",
    settings=("model",),
    priority=Priority.SHORT_RUN,
)
TWINS: Job[Twinned] = _errand(
    "twins",
    Twinning,
    _make_twins,
    partial(msgspec.convert, type=Twinned),
    prepare=_prepare_twins,
    command="sets twins",
    settings=("model", *CHAT_SETTINGS),
    needs_weights=False,
)
WORDS = _errand("words", WordReading, _read_words, int)
TOKEN_SCORES = _errand("token scores", TokenScoring, _score_tokens, _collect_scores)
