"""Checks what a caller passes to a Lab."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.space import neuron_names
from kattr.prompts.errors import KattrError


def check_names(given: Iterable[str], kind: type, noun: str) -> None:
    """That each is a field of the dataclass `kind`."""
    known = [each.name for each in fields(kind)]
    for name in given:
        if name not in known:
            raise KattrError(f"There is no {noun} named '{name}'. Use one of {', '.join(known)}.")


def checked_parameters(given: Mapping[str, Any]) -> Parameters:
    check_names(given, Parameters, "parameter")
    return Parameters(**given)


def neuron_words(given: Iterable[Any] | str) -> list[str]:
    """From rows of (layer, index), a report's rows, or names such as "L9:1234" and those of groups."""
    text = given if isinstance(given, str) else " ".join(map(_neuron_name, given))
    return text.replace(",", " ").split()


def _neuron_name(neuron: Any) -> str:
    if isinstance(neuron, str):
        return neuron
    if isinstance(neuron, Mapping):
        neuron = (neuron.get("layer"), neuron.get("index"))
    parts = list(neuron) if isinstance(neuron, Iterable) else []
    if len(parts) != 2 or not all(isinstance(part, Integral) for part in parts):
        raise KattrError(f"Cannot read {neuron!r} as a neuron. Give (layer, index), or text such as 'L9:1234'.")
    return neuron_names([parts])


def is_dense(keep: str | None) -> bool | None:
    """None leaves it to the run's size."""
    if keep not in (None, "all", "top"):
        raise KattrError(f"keep is '{keep}'; use 'all' or 'top'.")
    return None if keep is None else keep == "all"
