"""Finds the saved groups of neurons that belong with a run, and adds those that come with an imported one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron, only_neurons
from kattr.engine.workspace.model_families import are_versions
from kattr.store.store import Store

_STEM = 54  # characters, which leaves room in a name for a number


def groups_of(store: Store, run: Run) -> tuple[NeuronGroup, ...]:
    """Returns the groups that the run was given, or if it named no neurons, those that its report lists."""
    groups = store.groups.all()
    if not (run.job and run.scope and groups):
        return ()
    model = store.models.scope(run.scope).model
    if named := EXPERIMENTS[run.kind].spec_from(run.job).picked:
        given = [group for group in groups if _stands_in(group.neurons, only_neurons(named))]
        given = [group for group in given if are_versions(store, group.model, model)]
        # A part of a given group is the user's own business, and so are its notes.
        return tuple(group for group in given if not any({*group.neurons} < {*each.neurons} for each in given))
    groups = [group for group in groups if group.model.identity == model.identity]
    lists = [*_lists_in_report(store, run)] if groups and run.state == "done" else []
    return tuple(group for group in groups if any({*each[: len(group.neurons)]} == {*group.neurons} for each in lists))


def add_group(store: Store, group: NeuronGroup) -> str:
    """Adds the group unless it is there, under a free name if another has its own. Returns the name that it has."""
    saved = {each.name: each for each in store.groups.all()}
    stem = f"{group.name[:_STEM]}-"
    for name, each in saved.items():
        has_its_name = name == group.name or (name.startswith(stem) and name.removeprefix(stem).isdecimal())
        if has_its_name and (each.model.identity, each.neurons) == (group.model.identity, group.neurons):
            return name
    names = (f"{stem}{number}" if number > 1 else group.name for number in count(1))
    free = next(name for name in names if name not in saved)
    return store.groups.put(replace(group, name=free), may_replace=False).name


def _stands_in(part: Sequence[Neuron], whole: Sequence[Neuron]) -> bool:
    """Returns whether the part is there in one piece and in order, as a group is that was given by its name."""
    start = whole.index(part[0]) if part[0] in whole else len(whole)
    return tuple(whole[start : start + len(part)]) == tuple(part)


def _lists_in_report(store: Store, run: Run) -> Iterator[list[Neuron]]:
    """Yields each list of neurons, and each group of texts' part of it. A neuron counts where it first stands."""
    try:
        data = EXPERIMENTS[run.kind].report_from(run.job, store.findings.of(run))
    except NothingToShow:
        return
    for table in (panel.table() for panel in data.panels):
        if table.neuron(0):
            for part in (None, *map(str, dict.fromkeys(table.columns.get("group", ())))):
                yield [*dict.fromkeys(table.neurons(part))]
