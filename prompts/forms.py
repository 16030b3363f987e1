"""An item's other answers: its aliases, which are right too, and its foils."""

import ast
import io
import json
import re
import tokenize
from collections.abc import Iterable, Mapping
from typing import Any

from kattr.prompts.errors import KattrError

MOST_FORMS = 1000  # of one item
_BAR = "|"
_LIST_OF_TEXTS = re.compile(r"""\s*\[\s*(np\.\w+\(|["'{])""")
_OTHER_PACKED = re.compile(r"""\s*(\[\s*(-?\d[-\d.,\s]*)?\]|\(["'].*,.*\)|\{\s*["'].*\})\s*""", re.DOTALL)
_NUMPY_WORDS = ("array", "np", ".", "str_", "int64", "float64")


def listed_values(name: str, value: object) -> list[object]:
    """Reads a list, or a text that holds one: in brackets, or with bars between its entries."""
    value = unpacked(name, value)
    if isinstance(value, str):
        return [*value.split(_BAR)]
    if isinstance(value, Mapping):
        raise KattrError(f"the {name} must be a list, and this is an object with {', '.join(map(str, value))}")
    if isinstance(value, Iterable):
        return [each for each in value if each is not None]
    return [] if value is None else [value]


def is_packed(value: object) -> bool:
    """Whether it is a text that holds a list or an object, as a cell does that pandas wrote for one."""
    return isinstance(value, str) and bool(_LIST_OF_TEXTS.match(value) or _OTHER_PACKED.fullmatch(value))


def unpacked(name: str, value: Any) -> Any:
    """Reads a list or an object as JSON, Python or numpy writes it, with its numbers as text. Other values stay."""
    if not is_packed(value):
        return value
    try:
        return json.loads(value, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        pass
    try:
        return ast.literal_eval(_as_python(name, value.strip()))
    except (tokenize.TokenError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise KattrError(f'the {name} cannot be read as a list; write it as ["one", "two"]') from None


def as_cell(value: object) -> str:
    """Writes a field's value as one text. `listed_values` reads a list back from that."""
    if not isinstance(value, list | tuple):
        return str(value)
    joined = f" {_BAR} ".join(value)
    is_plain = not is_packed(joined) and not any(_BAR in each or "\n" in each for each in value)
    return joined if is_plain else json.dumps(value, ensure_ascii=False)


def _as_python(name: str, printed: str) -> str:
    """numpy prints a list without commas, and Python would join its strings into one. So those are put in."""
    parts: list[str] = []
    sign = ""
    follows_value = is_in_type = False
    for token in tokenize.generate_tokens(io.StringIO(printed).readline):
        text = token.string
        if text == "...":
            raise KattrError(f"the {name} was abbreviated with ... when it was saved; save it as JSON or Parquet")
        if text == "dtype":
            parts.pop()  # its comma
        is_in_type = text == "dtype" or (is_in_type and text != ")")
        if text == "-":
            sign = text
        elif text.strip() and text not in _NUMPY_WORDS and not is_in_type:
            is_value = token.type in (tokenize.STRING, tokenize.NUMBER)
            if follows_value and (is_value or text == "{"):
                parts.append(",")
            parts.append(repr(sign + text) if token.type == tokenize.NUMBER else sign + text)
            sign = ""
            follows_value = is_value or text == "}"
    return "".join(parts)
