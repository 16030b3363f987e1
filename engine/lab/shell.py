"""Writes kattr's commands for a POSIX shell, in which a user's text stays text."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from kattr.engine.records.options import Field, Numbers
from kattr.engine.records.sets import StoredSet
from kattr.prompts.errors import KattrError


def quoted(word: str) -> str:
    """Returns the word as the shell must be given it. What a terminal would not show is spelled by its bytes."""
    parts = []
    for is_plain, characters in groupby(word, _is_plain):
        text = "".join(characters)
        octal = "".join(f"\\{byte:03o}" for byte in text.encode(errors="surrogateescape"))
        parts.append(shlex.quote(text) if is_plain else f"\"$(printf '{octal}')\"")
    return "".join(parts) or "''"


def command(*words: str) -> str:
    return " ".join(map(quoted, words))


def comment(text: str) -> str:
    return "# " + "".join(each if each.isprintable() else " " for each in text)


def file_written(name: str, text: str) -> str:
    """Returns a quoted here-document that writes the text, whose last line is complete."""
    delimiter = "END"
    lines = set(text.split("\n"))
    while delimiter in lines:
        delimiter += "_"
    return f"cat > {quoted(name)} <<'{delimiter}'\n{text}{delimiter}"


def with_escapes(toml: str) -> str:
    """Escapes what a terminal would not show. Such characters stand only within the strings of a prompt file."""
    return "".join(each if _is_plain(each) else f"\\U{ord(each):08X}" for each in toml)


def kattr_words(verb: str, fields: Mapping[str, Field], values: Mapping[str, Any]) -> list[str]:
    """Returns the words of a command that gives these values. Neurons come as text."""
    options: list[str] = []
    arguments: list[str] = []
    for name, value in values.items():
        field = fields[name]
        if field.option.argument:
            arguments += _texts(field, value)
        else:
            options += _options(field, value)
    return ["kattr", *verb.split(), *options, *(["--", *arguments] if arguments else [])]


def _options(field: Field, value: Any) -> Iterator[str]:
    if field.type is not bool:
        yield from (f"{_spelled(field.name, field.option.flag)}={each}" for each in _texts(field, value) if each)
    elif value and not field.default:
        yield _spelled(field.name, field.option.flag)
    elif field.default and not value:
        presets = [preset.name for preset in field.option.presets if preset.value is False]
        if not presets:
            raise KattrError(f"No option turns '{field.name}' off.")
        yield _spelled(presets[0])


def _spelled(name: str, flag: str = "") -> str:
    return flag or f"--{name.replace('_', '-')}"


def _texts(field: Field, value: Any) -> Iterable[str]:
    if field.type == Numbers:
        return [",".join(map(str, value))]
    several = value if isinstance(value, tuple) else [value]
    return [each.name if isinstance(each, StoredSet) else str(each) for each in several]


def _is_plain(character: str) -> bool:
    return character == "\n" or character.isprintable()
