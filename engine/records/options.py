"""Declares what a user may choose. Commands, forms and Python calls all read their values through this module.

A field of a job's spec, of `Settings` or of `Parameters` is annotated with an `Option`. The field's type says how a
value is read, and its `Option` gives the help and the bounds.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import shortened
from kattr.prompts.errors import KattrError

Numbers = tuple[float, ...]
Words = tuple[str, ...]  # several of the option's choices
# A Lab reads the next five, since their names are those of a workspace's groups and sets.
Neurons = tuple[tuple[int, int], ...]
Units = tuple[tuple[int, int] | str, ...]  # neurons, or heads by name. Its `Field` has the type `Neurons`.
Sets = tuple[StoredSet, ...]  # those that a job is about
OtherSet = StoredSet | None  # one that has the field's name as its role, such as a control
Texts = tuple[str | StoredSet, ...]  # the paths of files, and sets

_LONGEST_SHOWN = 40


@dataclass(frozen=True)
class Preset:
    """A flag that stands for one value of a field, as `--amplify` does for a scale of 2."""

    name: str
    value: object
    help: str


@dataclass(frozen=True, eq=False)
class Option:
    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: Collection[str] = ()
    most: int | None = None  # of the values, if the field holds several
    required: bool = False  # although the field has a default, which only a stored spec may use
    usual: bool = False  # whether a form fills it in as it would a required one
    argument: bool = False  # whether it is given by position, in a command and in `Lab.submit`
    flag: str = ""  # a second spelling in commands, such as "--from"
    metavar: str = ""
    presets: tuple[Preset, ...] = ()


@dataclass(frozen=True)
class Field:
    name: str
    type: Any
    option: Option
    default: Any = field(compare=False)
    is_required: bool
    takes_heads: bool = False

    @property
    def takes_the_rest(self) -> bool:
        """Whether it takes all remaining positional arguments."""
        return self.option.argument and self.type in (Sets, Texts)

    @property
    def help(self) -> str:
        """The option's help, followed by the default if that is a number or a word."""
        if isinstance(self.default, bool | tuple) or self.default in (None, ""):
            return self.option.help
        return f"{self.option.help} Default: {shown(self.default)}."

    def read(self, given: Any) -> Any:
        """The value that a typed text or a Python object stands for."""
        try:
            value = self._converted(given)
        except (ValueError, TypeError, OverflowError):
            raise self._refusal(given) from None
        self.check(value)
        return value

    def check(self, value: Any) -> None:
        option = self.option
        if isinstance(value, tuple) and option.most and len(value) > option.most:
            raise KattrError(f"'{self.name}' has {len(value):,} values; it takes at most {option.most:,}.")
        for each in value if self.type == Words else [value]:
            if option.choices and each not in option.choices:
                raise self._refusal(each)
        for each in value if self.type == Numbers else [value]:
            is_number = isinstance(each, int | float) and not isinstance(each, bool)
            if is_number and not (option.low <= each <= option.high and abs(each) != math.inf):
                raise self._refusal(each)

    def _converted(self, given: Any) -> Any:
        if self.type is bool:
            return _flag(given)
        if self.type is int:
            return _whole_number(given)
        if self.type is float:
            return _number(given)
        if self.type == Numbers:
            return _numbers(given)
        if self.type == Words:
            return _words(given)
        if self.type is str:
            text = _text(given)
            return text.strip().lower() if self.option.choices else text
        if not isinstance(given, self.type):
            raise TypeError
        return given

    def _refusal(self, given: Any) -> KattrError:
        return KattrError(f"'{self.name}' is {shown(given) or 'empty'}; it must be {self._expected()}.")

    def _expected(self) -> str:
        option = self.option
        if option.choices:
            return f"one of {', '.join(option.choices)}"
        nouns = {bool: "True or False", int: "a whole number", float: "a number", Numbers: "numbers", str: "text"}
        noun = nouns.get(self.type) or f"of the type {self.type.__name__}"
        if math.isfinite(option.high):
            return f"{noun} from {option.low:,} to {option.high:,}"
        return f"{noun} of {option.low:,} or more" if math.isfinite(option.low) else noun


@cache
def fields_of(kind: type) -> dict[str, Field]:
    """The fields that have an `Option`: the arguments first, and a class's own before those that it inherits."""
    hints = get_type_hints(kind, include_extras=True)
    defaults = {each.name: each.default for each in (fields if is_dataclass(kind) else msgspec.structs.fields)(kind)}
    found = []
    for name in dict.fromkeys(name for base in kind.__mro__ for name in getattr(base, "__annotations__", ())):
        if name in defaults and get_origin(hints[name]) is Annotated:
            value_type, option = get_args(hints[name])
            has_default = defaults[name] is not msgspec.NODEFAULT
            default = defaults[name] if has_default else None
            read_as = Neurons if value_type == Units else _without_none(value_type)
            found.append(Field(name, read_as, option, default, option.required or not has_default, value_type == Units))
    found.sort(key=lambda each: (not each.option.argument, each.takes_the_rest))
    return {each.name: each for each in found}


def read_in_place(record: Any) -> None:
    """Reads and checks each field of a frozen dataclass that has just been made, and replaces its value."""
    kind: type = type(record)
    for name, each in fields_of(kind).items():
        object.__setattr__(record, name, each.read(getattr(record, name)))


def check_names(given: Iterable[str], known: Collection[str], noun: str) -> None:
    for name in given:
        if name not in known:
            raise KattrError(f"There is no {noun} named '{name}'. Use one of {', '.join(known)}.")


def with_presets_applied(given: Mapping[str, Any], known: Mapping[str, Field]) -> dict[str, Any]:
    """Replaces each preset that is switched on, such as `amplify`, with its field's value."""
    values = dict(given)
    for name, each in known.items():
        names = [name] if name in values else []
        for preset in each.option.presets:
            if Field(preset.name, bool, Option(preset.help), False, False).read(values.pop(preset.name, False)):
                values[name] = preset.value
                names.append(preset.name)
        if len(names) > 1:
            raise KattrError(f"Give only one of '{names[0]}' and '{names[1]}'.")
    return values


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return shortened(str(value).strip(), _LONGEST_SHOWN)


def _without_none(value_type: Any) -> Any:
    return next((plain for plain in (int, float, str) if value_type == plain | None), value_type)


def _flag(given: Any) -> bool:
    if isinstance(given, str) or given not in (True, False):
        raise TypeError
    return bool(given)


def _whole_number(given: Any) -> int:
    if isinstance(given, str):
        return int(given.replace("−", "-"))
    if isinstance(given, bool) or not isinstance(given, Integral):
        raise TypeError
    return int(given)


def _number(given: Any) -> float:
    if isinstance(given, str):
        return float(given.replace("−", "-"))
    if isinstance(given, bool) or not isinstance(given, Real):
        raise TypeError
    return float(given)


def _numbers(given: Any) -> Numbers:
    if isinstance(given, str):
        given = given.replace(",", " ").split()
    return tuple(map(_number, given if isinstance(given, Iterable) else [given]))


def _words(given: Any) -> Words:
    text = given if isinstance(given, str) else " ".join(given)
    if not (words := text.lower().replace(",", " ").split()):
        raise ValueError
    return tuple(dict.fromkeys(words))


def _text(given: Any) -> str:
    """Returns the text. A whole number passes too, since an answer may be a year or a count."""
    return given if isinstance(given, str) else str(_whole_number(given))
