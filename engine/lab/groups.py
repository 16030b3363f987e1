"""`lab.groups`: named groups of neurons, with notes. A name can stand wherever neurons are given."""

import io
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Table
from kattr.engine.experiments.errands import PREDICT
from kattr.engine.export.report import table_csv
from kattr.engine.lab.arguments import checks_types
from kattr.engine.lab.choices import read_neurons
from kattr.engine.lab.core import LabCore
from kattr.engine.lab.jobs import run_job
from kattr.engine.records.models import Model
from kattr.engine.records.neuron_groups import MOST_IN_GROUP, NeuronGroup, checked_group_name
from kattr.engine.records.space import Neuron
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, as_text
from kattr.prompts.saving import save


@checks_types
class LabGroups:
    def __init__(self, lab: LabCore) -> None:
        self._lab = lab
        self._groups = lab.store.groups

    def all(self) -> list[NeuronGroup]:
        return self._groups.all()

    def get(self, name: str) -> NeuronGroup:
        """Returns the group, which has `neurons`, `notes` and `mask()`."""
        return self._groups.get(name)

    def save(self, name: str, neurons: Iterable[Any] | str, *, notes: str = "", replace: bool = False) -> NeuronGroup:
        """Saves neurons of this Lab's model as a group. `neurons` may also be a report's rows."""
        checked_group_name(name)
        return self.keep(name, self._identified(), read_neurons(self._lab, neurons, MOST_IN_GROUP), notes, replace)

    def note(self, name: str, notes: str) -> NeuronGroup:
        return self._groups.put(replace(self.get(name), notes=as_text("note", notes)), may_replace=True)

    def export(self, name: str, path: str | os.PathLike[str]) -> None:
        """Writes the group as .csv, or as .npy: a mask of layers by neurons."""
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

    def keep(self, name: str, model: Model, neurons: Iterable[Neuron], notes: str, may_replace: bool) -> NeuronGroup:
        """Saves neurons of any model as a group, such as those of a past run's report."""
        own = tuple(dict.fromkeys(neurons))
        if not 0 < len(own) <= MOST_IN_GROUP:
            raise KattrError(f"That is {len(own):,} neurons; a group has from 1 to {MOST_IN_GROUP:,}.")
        model.space.check(own)
        return self._groups.put(NeuronGroup(checked_group_name(name), model, own, as_text("note", notes)), may_replace)

    def _identified(self) -> Model:
        """Returns the Lab's model. If no worker has identified it yet, a small job has one do so."""
        lab = self._lab.identified()
        name = lab.settings.model
        if not lab.workspace.model_named(name):
            run_job(lab, PREDICT, f"A {MASK}")
        model = lab.workspace.model_named(name)
        assert model
        return replace(model, name=name)
