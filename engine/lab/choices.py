"""Reads the values that a caller gives for a job's fields. Names of groups and sets need the workspace."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from kattr.engine.experiments.job import Job
from kattr.engine.lab.core import LabCore
from kattr.engine.records.neuron_groups import NeuronGroup, is_group_name
from kattr.engine.records.options import Field, Neurons, OtherSet, Sets, Texts, check_names, with_presets_applied
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import is_head, neuron_names, parse_heads, parse_neurons
from kattr.engine.workspace.model_families import are_versions
from kattr.prompts.errors import KattrError

_LONGEST_NAME = 255  # of a file, in bytes


def named_choices(job: Job[Any], arguments: Sequence[Any], choices: Mapping[str, Any]) -> dict[str, Any]:
    """Names each argument and choice after its field or setting. None and False flags count as not given."""
    fields = job.spec.fields()
    given = with_presets_applied({name: value for name, value in choices.items() if value is not None}, fields)
    settings = set(job.settings) - {"model"}  # that one is the Lab's own
    check_names([name for name in given if name not in settings], fields, f"option of {job.verb}")
    rest = list(arguments)
    for name, field in fields.items():
        if field.option.argument and rest and name not in given:
            given[name], rest = (rest, []) if field.takes_the_rest else (rest[0], rest[1:])
    if rest:
        raise KattrError(f"There are too many arguments for {job.verb}: {rest[0]!r} is one.")
    return {name: value for name, value in given.items() if not _is_left_off(fields.get(name), value)}


def read_choice(lab: LabCore, field: Field, given: Any, sets_of: Run | None) -> Any:
    workspace = lab.workspace
    if field.type == Neurons:
        if isinstance(given, Iterator):
            given = [*given]
        return _heads_in(field, given) or read_neurons(lab, given)
    if field.type == OtherSet:
        # A control may be a set of today's, although the sets that are studied are a past run's.
        is_frozen = sets_of and any(each.name == given for each in workspace.available_sets(sets_of))
        return workspace.set_named(given, sets_of if is_frozen else None)
    if field.type == Sets:
        return tuple(workspace.sets_named(_several(given), sets_of))
    if field.type == Texts:
        sources = _several(given)
        files = [_file_named(each) for each in sources]
        set_names = [each for each, file in zip(sources, files, strict=True) if not file]
        return (*dict.fromkeys(filter(None, files)), *workspace.sets_named(set_names, sets_of))
    return field.read(given)


def read_neurons(lab: LabCore, given: Any, most: int | None = None) -> Neurons:
    """Reads a (layer, index) pair, rows of those, a report's rows, or names of neurons and groups."""
    rows = [given] if isinstance(given, str | Mapping) or not isinstance(given, Iterable) else [*given]
    if _is_pair(rows):
        rows = [rows]
    words = " ".join(map(_neuron_name, rows)).replace(",", " ").split()
    typed = parse_neurons(" ".join(word for word in words if not is_group_name(word)), most)
    grouped = [neuron for word in words if is_group_name(word) for neuron in _usable_group(lab, word).neurons]
    if not (typed or grouped):
        raise KattrError("No neurons were given. Write LAYER:INDEX, such as L9:1234, or a group's name.")
    return tuple(dict.fromkeys([*typed, *grouped]))


def _heads_in(field: Field, given: Any) -> tuple[str, ...]:
    """Returns the heads that were given in place of neurons, if any."""
    parts = [word for part in _several(given) for word in str(part).replace(",", " ").split()]
    heads = parse_heads(parts)
    if heads and not field.takes_heads:
        raise KattrError(f"{heads[0]} is a head. Only inspect, intervene, evaluate and generate take heads.")
    if heads and not all(map(is_head, parts)):
        raise KattrError("Give either heads or neurons, but not both.")
    return heads


def _is_left_off(field: Field | None, value: Any) -> bool:
    is_off = isinstance(value, bool | str) and not value
    return value is None or (is_off and field is not None and value == field.default and field.type in (bool, str))


def _several(given: Any) -> list[Any]:
    """Returns a flat list, from one value or from nested lists of them."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return [given]
    return [each for part in given for each in _several(part)]


def _file_named(source: Any) -> str:
    """Returns the path of the file with this name, or "" if there is none and so a set is meant."""
    if isinstance(source, StoredSet) or not isinstance(source, str | os.PathLike):
        return ""
    if len(os.fsencode(Path(source).name)) > _LONGEST_NAME:
        return ""
    path = Path(os.path.expanduser(source))  # noqa: PTH111, which raises for an unknown user
    if path.is_file():
        return str(path.absolute())
    if isinstance(source, str) and not ("/" in source or source.lower().endswith((".txt", ".jsonl", ".gz"))):
        return ""
    raise KattrError(f"{source} is a folder; name its files." if path.is_dir() else f"There is no file {source}.")


def _is_pair(parts: Sequence[Any]) -> bool:
    return len(parts) == 2 and all(isinstance(part, Integral) for part in parts)


def _neuron_name(neuron: Any) -> str:
    if isinstance(neuron, str):
        return neuron
    if isinstance(neuron, Mapping):
        neuron = (neuron.get("layer"), neuron.get("index"))
    parts = list(neuron) if isinstance(neuron, Iterable) else []
    if not _is_pair(parts):
        raise KattrError(f"Cannot read {neuron!r} as a neuron. Give (layer, index), or text such as 'L9:1234'.")
    return neuron_names([parts])


def _usable_group(lab: LabCore, name: str) -> NeuronGroup:
    """Returns the group, or raises unless it is of the Lab's model or of a version of that."""
    group = lab.store.groups.find(name)
    if not group:
        raise KattrError(f"There is no group named '{name}'. Write LAYER:INDEX, such as L9:1234, or a group's name.")
    own_name = lab.identified().settings.model
    model = lab.workspace.model_named(own_name)
    if not are_versions(lab.store, group.model, model):
        unseen = "" if model else " kattr has not loaded it yet, as 'kattr try' would."
        raise KattrError(
            f"The group '{group.name}' is of {group.model.name}, "
            f"and {own_name} is not known to be a version of that.{unseen} "
            f"To use the group's own model, give --model {group.model.name}."
        )
    return group
