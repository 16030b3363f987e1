"""The words that neurons promote, kept so that a view needs no model to list them again."""

import hashlib
import json
from collections.abc import Sequence

import msgspec

from kattr.engine.records.models import Model
from kattr.engine.records.space import Neuron
from kattr.engine.records.words import WordsWanted
from kattr.store.database import Database


class NeuronWords:
    def __init__(self, db: Database) -> None:
        self._db = db

    def known(self, model: Model, settings: str, wanted: WordsWanted) -> dict[Neuron, list[str]]:
        sql = "SELECT words FROM words WHERE model = ? AND contexts = ? AND layer = ? AND place = ?"
        pairs = zip(wanted.neurons, _keys(model, settings, wanted), strict=True)
        stored = {neuron: self._db.value(sql, key) for neuron, key in pairs}
        return {neuron: json.loads(words) for neuron, words in stored.items() if words}

    def add(self, model: Model, settings: str, wanted: WordsWanted, words: Sequence[Sequence[str]]) -> None:
        rows = [(*key, json.dumps(own)) for key, own in zip(_keys(model, settings, wanted), words, strict=True)]
        self._db.change_many("INSERT OR REPLACE INTO words VALUES (?, ?, ?, ?, ?)", rows)


def _keys(model: Model, settings: str, wanted: WordsWanted) -> list[tuple[str, str, int, int]]:
    """A gated neuron's words also depend on the prompts that give its sign, and on how those are asked."""
    keys = []
    for place, (layer, index) in enumerate(wanted.neurons):
        contexts: list[object] = [*wanted.contexts]
        if wanted.firing:
            contexts.append(hashlib.sha256(msgspec.json.encode([settings, wanted.firing[place]])).hexdigest())
        keys.append((model.identity, json.dumps(contexts), layer, index))
    return keys
