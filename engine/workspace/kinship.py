"""Which models are versions of one, and what to call each."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from kattr.engine.models.folder import is_folder, step_of
from kattr.engine.models.sketch import are_kindred
from kattr.engine.records.models import Model, repository_of, revision_of
from kattr.store.store import Store

_STEP = re.compile(r"(?:step|checkpoint)[-_]?(\d{1,18})")


def families_of(store: Store, models: Sequence[Model | None]) -> list[int]:
    """Equal for models of one shape that a chain of like weights, or of common origins, joins."""
    edited = {edit.identity: edit.base_identity for edit in store.edits.all()}
    origins = [_origins(model, edited) if model else set() for model in models]
    sketches = [model and store.models.sketch(model.identity) for model in models]
    families = list(range(len(models)))
    for a, b in combinations(range(len(models)), 2):
        first, second = models[a], models[b]
        if not (first and second and first.space == second.space and first.architecture == second.architecture):
            continue
        own, other = sketches[a], sketches[b]
        if families[a] != families[b] and (origins[a] & origins[b] or (own and other and are_kindred(own, other))):
            families = [families[a] if each == families[b] else each for each in families]
    return families


def training_step(name: str) -> int | None:
    if is_folder(name):
        return step_of(Path(name))
    found = _STEP.search(revision_of(name) or "")
    return int(found[1]) if found else None


def labels_for(names: Sequence[str]) -> list[str]:
    """The shortest end of each name, in whole parts, that no other name has."""
    parts = [name.split("/") for name in names]
    labels = []
    for own in parts:
        others = [each for each in parts if each != own]
        length = next((n for n in range(1, len(own)) if all(each[-n:] != own[-n:] for each in others)), len(own))
        labels.append("/".join(own[-length:]))
    return labels


def _origins(model: Model, edited: dict[str, str]) -> set[str]:
    """Itself, the model that it is an edit of, and its repository or its trainer's folder."""
    origins = {model.identity, edited.get(model.identity, model.identity)}
    if model.identity.startswith("hub:"):
        origins.add(repository_of(model.name))
    elif is_folder(model.name) and training_step(model.name) is not None:
        origins.add(str(Path(model.name).parent))
    return origins
