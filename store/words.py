"""The words that neurons promote, kept so that a view needs no model to list them again."""

import json
from collections.abc import Sequence

from kattr.engine.records.models import Model
from kattr.engine.records.space import Neuron
from kattr.engine.records.words import WordsWanted
from kattr.store.database import Database


class NeuronWords:
    def __init__(self, db: Database) -> None:
        self._db = db

    def known(self, model: Model, wanted: WordsWanted) -> dict[Neuron, list[str]]:
        """Of all neurons that have been read on those contexts."""
        sql = "SELECT layer, place, words FROM words WHERE model = ? AND contexts = ?"
        rows = self._db.all(sql, [model.identity, json.dumps(wanted.contexts)])
        return {(layer, index): json.loads(words) for layer, index, words in rows}

    def add(self, model: Model, wanted: WordsWanted, words: Sequence[Sequence[str]]) -> None:
        where = (model.identity, json.dumps(wanted.contexts))
        rows = [(*where, *neuron, json.dumps(own)) for neuron, own in zip(wanted.neurons, words, strict=True)]
        self._db.change_many("INSERT OR REPLACE INTO words VALUES (?, ?, ?, ?, ?)", rows)
