"""Finds which models are versions of one another, and their order in training."""

import math
import re
from collections.abc import Sequence
from itertools import combinations

from kattr.engine.models.folder import is_folder, place_of, step_of
from kattr.engine.models.sketch import are_kindred
from kattr.engine.records.models import Model, repository_of, revision_of
from kattr.store.store import Store

_STEP = re.compile(r"(?:step|checkpoint)[-_]?(\d{1,18})")


def families_of(store: Store, models: Sequence[Model | None]) -> list[int]:
    """Returns a family number for each model. Models of one shape share it if like weights or origins link them."""
    edited = {edit.identity: edit.base_identity for edit in store.edits.all()}
    origins = [_origins(model, edited) if model else set() for model in models]
    sketches = [model and store.models.sketch(model.identity) for model in models]
    families = list(range(len(models)))
    for a, b in combinations(range(len(models)), 2):
        first, second = models[a], models[b]
        if not (first and second and first.space == second.space and first.architecture == second.architecture):
            continue
        own, other = sketches[a], sketches[b]
        # A folder that has held two models was written by two trainings, which may have nothing in common.
        is_rewritten = is_folder(first.name) and first.name == second.name and first.identity != second.identity
        has_origin = bool(origins[a] & origins[b]) and not is_rewritten
        if families[a] != families[b] and (has_origin or (own and other and are_kindred(own, other))):
            families = [families[a] if each == families[b] else each for each in families]
    return families


def are_versions(store: Store, a: Model | None, b: Model | None) -> bool:
    """Returns whether two models are known to be of one family, so that a neuron's number means the same in both."""
    first, second = families_of(store, [a, b])
    return first == second


def training_step(name: str) -> int | None:
    if is_folder(name):
        return step_of(place_of(name))
    found = _STEP.search(revision_of(name) or "")
    return int(found[1]) if found else None


def in_training_order(names: Sequence[str]) -> list[str]:
    """Sorts each series of checkpoints by step, in the place of its first name. A name with no step comes last."""

    def series_of(name: str) -> str:
        if is_folder(name):
            return name if training_step(name) is None else str(place_of(name).parent)
        return repository_of(name)

    def place(name: str) -> tuple[int, float]:
        step = training_step(name)
        return series.index(series_of(name)), math.inf if step is None else step

    series = [series_of(name) for name in names]
    return sorted(names, key=place)


def _origins(model: Model, edited: dict[str, str]) -> set[str]:
    """Returns the model's identity, that of the model it is an edit of, and its repository or trainer's folder."""
    origins = {model.identity, edited.get(model.identity, model.identity)}
    if model.identity.startswith("hub:"):
        origins.add(repository_of(model.name))
    elif is_folder(model.name) and training_step(model.name) is not None:
        origins.add(str(place_of(model.name).parent))
    return origins
