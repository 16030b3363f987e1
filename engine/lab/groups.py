"""`lab.groups`: named groups of neurons, with notes. A name can stand wherever neurons are given."""

import io
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Table
from kattr.engine.export.report import table_csv
from kattr.engine.lab.arguments import neuron_words
from kattr.engine.lab.desk import Desk
from kattr.engine.lab.group_files import neurons_in_file
from kattr.engine.records.models import Model
from kattr.engine.records.neuron_groups import MOST_IN_GROUP, NeuronGroup, checked_group_name, is_group_name
from kattr.engine.records.space import Neuron, parse_neurons
from kattr.engine.workspace.errands import end_trial, start_trial
from kattr.engine.workspace.kinship import families_of
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, as_text
from kattr.prompts.saving import save


class LabGroups:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._groups = desk.store.groups

    def all(self) -> list[NeuronGroup]:
        return self._groups.all()

    def get(self, name: str) -> NeuronGroup:
        """With its `neurons`, its `notes` and `mask()`."""
        return self._groups.get(name)

    def save(self, name: str, neurons: Iterable[Any] | str, *, notes: str = "", replace: bool = False) -> NeuronGroup:
        """Of this Lab's model. `neurons` may also be a report's rows."""
        checked_group_name(name)
        return self.keep(name, self._identified(), self.resolved(neurons, MOST_IN_GROUP), notes, replace)

    def note(self, name: str, notes: str) -> NeuronGroup:
        return self._groups.put(replace(self.get(name), notes=as_text("note", notes)), may_replace=True)

    def export(self, name: str, path: str | os.PathLike[str]) -> None:
        """As .csv, or as .npy: a mask of layers by neurons."""
        group = self.get(name)
        path = Path(path).expanduser()
        if path.suffix.lower() == ".csv":
            layers, indices = zip(*group.neurons, strict=True)
            return save(path, table_csv(Table("", "", {"layer": layers, "index": indices})).encode())
        if path.suffix.lower() != ".npy":
            raise KattrError("The file's name should end in .csv, or in .npy for a mask.")
        np.save(content := io.BytesIO(), group.mask())
        return save(path, content.getvalue())

    def remove(self, name: str) -> NeuronGroup:
        return self._groups.remove(name)

    # The rest is for the app and the commands, and may change.

    def keep(self, name: str, model: Model, neurons: Iterable[Neuron], notes: str, may_replace: bool) -> NeuronGroup:
        own = tuple(dict.fromkeys(neurons))
        if not 0 < len(own) <= MOST_IN_GROUP:
            raise KattrError(f"That is {len(own):,} neurons; a group has from 1 to {MOST_IN_GROUP:,}.")
        model.space.check(own)
        return self._groups.put(NeuronGroup(checked_group_name(name), model, own, as_text("note", notes)), may_replace)

    def resolved(self, given: Iterable[Any] | str, most: int | None = None) -> tuple[Neuron, ...]:
        """From neurons and names of groups. A group must be of this Lab's model, or of a version of it."""
        words = neuron_words(given)
        named = [self._usable(word).neurons for word in words if is_group_name(word)]
        typed = parse_neurons(" ".join(word for word in words if not is_group_name(word)), most)
        return tuple(dict.fromkeys([*typed, *(neuron for own in named for neuron in own)]))

    def one(self, given: Iterable[Any] | str) -> Neuron:
        neurons = self.resolved(given)
        if len(neurons) > 1:
            raise KattrError(f"That is {len(neurons):,} neurons. Name one neuron as LAYER:INDEX, such as L9:1234.")
        if not neurons:
            raise KattrError("Name one neuron as LAYER:INDEX, such as L9:1234.")
        return neurons[0]

    def read(self, path: Path) -> list[Neuron]:
        return neurons_in_file(path)

    def _usable(self, name: str) -> NeuronGroup:
        group = self._groups.find(name)
        if not group:
            raise KattrError(
                f"There is no group named '{name}'. Write LAYER:INDEX, such as L9:1234, or a group's name."
            )
        desk = self._desk.now()
        model = desk.workspace.model_named(desk.settings.model)
        if len(set(families_of(desk.store, [group.model, model]))) > 1:
            unseen = "" if model else " kattr has not loaded it yet, as 'kattr try' would."
            raise KattrError(
                f"The group '{group.name}' is of {group.model.name}, "
                f"and {desk.settings.model} is not known to be a version of that.{unseen} "
                f"To use the group's own model, give --model {group.model.name}."
            )
        return group

    def _identified(self) -> Model:
        """A worker must have found the model once."""
        desk = self._desk.now()
        name = desk.settings.model
        if not desk.workspace.model_named(name):
            end_trial(
                desk.workspace, desk.wait(start_trial(desk.workspace, f"A {MASK}", "", "", desk.settings, desk.place))
            )
        model = desk.workspace.model_named(name)
        assert model
        return replace(model, name=name)
