"""Checks what a caller passes to a Lab, apart from a job's choices."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import wraps
from numbers import Integral
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.options import check_names, shown
from kattr.prompts.errors import KattrError

C = TypeVar("C", bound=type)
# The annotations that are checked. Each has the class that a value must be of, and its name in words.
_KINDS: dict[Any, tuple[Any, str]] = {
    str: (str, "text"),
    int: (Integral, "a whole number"),
    os.PathLike: (os.PathLike, "a path"),
    Mapping: (Mapping, "a dict"),
    Sequence: (Iterable, "a list"),
    Iterable: (Iterable, "a list"),
    NoneType: (NoneType, "None"),
}


def checks_types(kind: C) -> C:
    """Makes a class's public methods refuse an argument of the wrong type, before it can fail somewhere deep."""
    for name, method in [*vars(kind).items()]:
        if inspect.isfunction(method) and (name == "__init__" or not name.startswith("_")):
            setattr(kind, name, _checking(method))
    return kind


def _checking(method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)
    allowed = {}
    for name, parameter in signature.parameters.items():
        hint = parameter.annotation
        members = get_args(hint) if get_origin(hint) in (UnionType, Union) else [hint]
        kinds = [_KINDS.get(get_origin(each) or each) for each in members]
        if all(kinds) and parameter.kind is not parameter.VAR_POSITIONAL:
            allowed[name] = dict(filter(None, kinds))

    @wraps(method)
    def checked(*arguments: Any, **named: Any) -> Any:
        for name, value in signature.bind(*arguments, **named).arguments.items():
            if name in allowed and (isinstance(value, bytes) or not isinstance(value, tuple(allowed[name]))):
                raise KattrError(f"'{name}' is {shown(value)}; it must be {' or '.join(allowed[name].values())}.")
        return method(*arguments, **named)

    return checked


def checked_parameters(given: Mapping[str, Any]) -> Parameters:
    check_names(given, [each.name for each in fields(Parameters)], "parameter")
    return Parameters(**given)


def is_dense(keep: str | None) -> bool | None:
    """Whether a run keeps every score. None lets the run's size decide."""
    if keep not in (None, "all", "top"):
        raise KattrError(f"keep is '{keep}'; use 'all' or 'top'.")
    return None if keep is None else keep == "all"
