"""Data sets that are told by the names of their columns, and so are found in any kind of file."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kattr.prompts.errors import KattrError
from kattr.prompts.formats import bear, conversations, pairs, parquet, questions, rephrased
from kattr.prompts.formats.columns import Columns
from kattr.prompts.formats.header import possible_headers
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of
from kattr.prompts.formats.source import JSON, PARQUET, TABLES, opening_text, suffix_of
from kattr.prompts.items import ANY_MASK
from kattr.prompts.values import column_name


class Layout(NamedTuple):
    name: str
    read: Callable[[Path, Reading], None]
    has_columns: Callable[[Collection[str], Columns], bool]


def _with(*wanted: str) -> Callable[[Collection[str], Columns], bool]:
    """Such a data set is read as a plain table once the user names a column, and so is a file with an `answer`."""

    def has_columns(names: Collection[str], chosen: Columns) -> bool:
        is_plain = bool(chosen.by_field) or ("prompt" in names and "answer" in names)
        return not is_plain and all(name in names for name in wanted)

    return has_columns


_LAYOUTS = (
    Layout("BEAR", bear.read, _with("sub_label", "obj_label", "answer_idx")),
    Layout("Clean and corrupted pairs", pairs.read, pairs.has_columns),
    Layout("zsRE", rephrased.read_zsre, _with(*rephrased.ZSRE)),
    Layout("CounterFact", rephrased.read_counterfact, _with(*rephrased.COUNTERFACT)),
    Layout("Conversations", conversations.read, _with("messages")),
    Layout("Questions", questions.read, questions.has_columns),
)
_FIRST_COLUMNS = ("prompt", "sub_label", "src", "messages", *pairs.CLEAN, *questions.ASKING)


def layout_of(file: Path, chosen: Columns) -> Layout | None:
    """Goes by the first line that could be a header. That of kattr's own format ends the search."""
    for names in _possible_columns(file, chosen):
        if found := next((each for each in _LAYOUTS if each.has_columns(names, chosen)), None):
            return None if "prompt" in names and "target" in names and not chosen.by_field else found
        if chosen.source("prompt") in names and len(names) > 1:
            return None
    return None


def _possible_columns(file: Path, chosen: Columns) -> Iterator[Collection[str]]:
    suffix = suffix_of(file)
    if suffix in TABLES:
        headers = possible_headers(opening_text(file))
        yield from (each.names for each in headers if not any(map(ANY_MASK.search, each.names)))
    elif suffix == PARQUET:
        yield [*map(column_name, parquet.column_names(file))]
    elif suffix in JSON:
        with suppress(KattrError, StopIteration):  # The file's reader will say what is wrong with it.
            yield next(rows_of(file, set(), *_FIRST_COLUMNS, chosen.source("prompt")))[1]
