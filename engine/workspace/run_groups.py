"""Finds the saved groups of neurons that belong with a run, and adds those that come with an imported one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron
from kattr.store.store import Store

_STEM = 54  # characters, which leaves room in a name for a number


def groups_of(store: Store, run: Run) -> tuple[NeuronGroup, ...]:
    """Returns the groups of the run's model that are among its named neurons, or are a list in its report."""
    if not (run.job and run.scope):
        return ()
    identity = store.models.scope(run.scope).model.identity
    candidates = [group for group in store.groups.all() if group.model.identity == identity]
    if not candidates:
        return ()
    named = set(EXPERIMENTS[run.kind].spec_from(run.job).picked)
    lists = [*_lists_in_report(store, run)] if run.state == "done" else []
    return tuple(
        group
        for group in candidates
        if named.issuperset(group.neurons) or any(set(each[: len(group.neurons)]) == {*group.neurons} for each in lists)
    )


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
