"""`lab.groups`: named groups of neurons, with notes. A name can stand wherever neurons are given."""

import io
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Table
from kattr.engine.experiments.errands import PREDICT, SAVE_SCALED
from kattr.engine.experiments.on_text.sources import required_scan
from kattr.engine.experiments.on_text.steering import means_in
from kattr.engine.export.report import table_csv
from kattr.engine.lab.arguments import checks_types
from kattr.engine.lab.choices import read_neurons
from kattr.engine.lab.core import LabCore
from kattr.engine.lab.jobs import run_job
from kattr.engine.records.models import LIVE_PREFIX, Model
from kattr.engine.records.neuron_groups import MOST_IN_GROUP, NeuronGroup, checked_group_name
from kattr.engine.records.space import Neuron
from kattr.engine.workspace.jobs import context_for
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, as_text
from kattr.prompts.saving import save


@dataclass(frozen=True)
class Group(NeuronGroup):
    """A group as Python callers get it."""

    @classmethod
    def of(cls, group: NeuronGroup) -> "Group":
        return cls(**vars(group))

    def applied(
        self, model: Any, *, scale: float | None = None, value: float | Iterable[float] | None = None
    ) -> AbstractContextManager[None]:
        """Multiplies the neurons by `scale`, or fixes them at `value`, in a transformers model until the block ends.

        With neither, they are zeroed. `value` may have a number for each neuron.
        """
        from kattr.engine.models.applying import applied  # The caller has imported torch already.

        if scale is not None and value is not None:
            raise KattrError("Give only one of 'scale' and 'value'.")
        dose = _dose_for(len(self.neurons), next((each for each in (scale, value) if each is not None), 0))
        return applied(model, self.model, self.neurons, dose, is_fixed=value is not None)


def _dose_for(count: int, given: Any) -> np.ndarray:
    try:
        dose = np.broadcast_to(np.asarray(given, np.float32), count)
    except (TypeError, ValueError):
        dose = np.full(1, np.nan)
    if not np.isfinite(dose).all():
        raise KattrError(f"Give one finite number, or one for each of the {count:,} neurons.")
    return dose


@checks_types
class LabGroups:
    def __init__(self, lab: LabCore) -> None:
        self._lab = lab
        self._groups = lab.store.groups

    def all(self) -> list[Group]:
        return [Group.of(each) for each in self._groups.all()]

    def get(self, name: str) -> Group:
        """Returns the group, which has `neurons`, `notes`, `mask()` and `applied(model)`."""
        return Group.of(self._groups.get(name))

    def means(self, name: str, texts: str) -> np.ndarray:
        """Returns each neuron's mean in a group of texts of the model's latest scan, as `toward` multiplies it."""
        lab = self._lab.identified()
        neurons = read_neurons(lab, self.get(name).name)
        context = context_for(lab.workspace, lab.settings)
        scan = required_scan(context)
        assert context.model
        return means_in(texts, scan.corpus, scan.tally)[context.model.space.ravel(neurons)]

    def save(self, name: str, neurons: Iterable[Any] | str, *, notes: str = "", replace: bool = False) -> Group:
        """Saves neurons of this Lab's model as a group. `neurons` may also be a report's rows."""
        checked_group_name(name)
        return self.keep(name, self._identified(), read_neurons(self._lab, neurons, MOST_IN_GROUP), notes, replace)

    def note(self, name: str, notes: str) -> Group:
        return Group.of(self._groups.put(replace(self.get(name), notes=as_text("note", notes)), may_replace=True))

    def export(self, name: str, path: str | os.PathLike[str], *, scale: float | None = None) -> None:
        """Writes the group as .csv, or as a mask in .npy. With a `scale`, it writes a folder of the scaled model."""
        group = self.get(name)
        path = Path(path).expanduser()
        if scale is not None:
            lab = self._lab.with_settings(replace(self._lab.settings, model=group.model.name))
            is_held = group.model.name.startswith(LIVE_PREFIX)
            run_job(self._lab if is_held else lab, SAVE_SCALED, os.fspath(path), neurons=group.name, scale=scale)
            return None
        if path.suffix.lower() == ".csv":
            layers, indices = zip(*group.neurons, strict=True)
            return save(path, table_csv(Table("", "", {"layer": layers, "index": indices})).encode())
        if path.suffix.lower() != ".npy":
            raise KattrError(
                "The file's name should end in .csv, or in .npy for a mask. A model's folder needs a scale."
            )
        np.save(content := io.BytesIO(), group.mask())
        return save(path, content.getvalue())

    def remove(self, name: str) -> Group:
        return Group.of(self._groups.remove(name))

    def keep(self, name: str, model: Model, neurons: Iterable[Neuron], notes: str, may_replace: bool) -> Group:
        """Saves neurons of any model as a group, such as those of a past run's report."""
        own = tuple(dict.fromkeys(neurons))
        if not 0 < len(own) <= MOST_IN_GROUP:
            raise KattrError(f"That is {len(own):,} neurons; a group has from 1 to {MOST_IN_GROUP:,}.")
        model.space.check(own)
        group = NeuronGroup(checked_group_name(name), model, own, as_text("note", notes))
        return Group.of(self._groups.put(group, may_replace))

    def _identified(self) -> Model:
        """Returns the Lab's model. If no worker has identified it yet, a small job has one do so."""
        lab = self._lab.identified()
        name = lab.settings.model
        if not lab.workspace.model_named(name):
            run_job(lab, PREDICT, f"A {MASK}")
        model = lab.workspace.model_named(name)
        assert model
        return replace(model, name=name)
