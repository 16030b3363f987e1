"""The workspace's named groups of neurons."""

from dataclasses import replace
from typing import Any

import numpy as np

from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.results import INDICES
from kattr.prompts.errors import KattrError
from kattr.prompts.names import composed
from kattr.store.database import Database
from kattr.store.models import Models


class NeuronGroups:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[NeuronGroup]:
        return [self._group(row) for row in self._db.all("SELECT * FROM neuron_groups ORDER BY name")]

    def find(self, name: str) -> NeuronGroup | None:
        row = self._db.one("SELECT * FROM neuron_groups WHERE name = ?", [composed(name.strip())])
        return row and self._group(row)

    def get(self, name: str) -> NeuronGroup:
        if group := self.find(name):
            return group
        raise KattrError(f"There is no group of neurons named '{name}'. 'kattr groups' lists them.")

    def put(self, group: NeuronGroup, may_replace: bool) -> NeuronGroup:
        numbers = group.model.space.ravel(group.neurons).astype(INDICES).tobytes()
        with self._db.writing():
            if not may_replace and self.find(group.name) not in (None, group):
                raise KattrError(f"Another group is already named '{group.name}'.")
            values = [group.name, group.model.identity, group.model.name, group.notes, numbers]
            self._db.change("INSERT OR REPLACE INTO neuron_groups VALUES (?, ?, ?, ?, ?)", values)
        return group

    def remove(self, name: str) -> NeuronGroup:
        group = self.get(name)
        self._db.change("DELETE FROM neuron_groups WHERE name = ?", [group.name])
        return group

    def _group(self, row: Any) -> NeuronGroup:
        model = Models(self._db).find(row["model"])
        assert model
        neurons = model.space.neurons(np.frombuffer(row["neurons"], INDICES))
        return NeuronGroup(row["name"], replace(model, name=row["model_name"]), neurons, row["notes"])
