"""Finds a row in which a comma or a semicolon that belongs to the text has been taken for a separator.

Such a row usually has too many cells. But if its last column is blank, the cells move right and still fit.
"""

import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kattr.prompts.cells import TableRow, has_content
from kattr.prompts.items import ANY_MASK

_STOPS = (".", "!", "?", "。")
_MANY_ROWS = 10
_CLOSERS = ("!", "?", "。", ":")


@dataclass(frozen=True)
class Places:
    """Where a table's columns are, by what they hold."""

    width: int
    needed: Sequence[int]
    sentences: Collection[int]
    answers: Collection[int]  # A program may write these with a space in front.


class Cuts:
    def __init__(self, places: Places, sample: Sequence[TableRow]) -> None:
        """The sample of rows shows how this file is usually written."""
        self._places = places
        self._sample_size = len(sample)
        spacings = [(row.spaced(), row.later_bare()) for row in sample]
        self._seldom_spaced = {
            place
            for place in range(places.width)
            if 2 * sum(place in spaced for spaced, _ in spacings) <= sum(place in bare for _, bare in spacings)
        }
        self._short_answers = {place for place in places.answers if _has_short_cells(sample, place)}
        sizes = sorted(_filled(row) for row in sample)
        self._usual_size = sizes[(len(sizes) - 1) // 2] if sizes else 0
        self._fewest_cells = min((len(row.cells) for row in sample), default=0)

    def cut_before(self, row: TableRow) -> int | None:
        """The place of a cell that may be the rest of the one before it."""
        spaced = row.spaced()
        for place in sorted(spaced):
            if self._could_join(row, place) and self._reads_as_one(row, place, spaced):
                return place
        return None

    def has_spare_separator(self, row: TableRow) -> bool:
        """Whether this row alone runs past the header, so that its blank last column may have been pushed out."""
        last = self._places.width - 1
        is_long = len(row.cells) > max(self._places.width, self._fewest_cells)
        return is_long and last not in self._places.needed and has_content(row.cells, [last])

    def _could_join(self, row: TableRow, place: int) -> bool:
        """Whether the row would still be whole if this cell were part of the one before."""
        if place - 1 in row.quoted or not row.cells[place - 1].strip():
            return False
        return has_content(row.cells[:place] + row.cells[place + 1 :], self._places.needed)

    def _reads_as_one(self, row: TableRow, place: int, spaced: set[int]) -> bool:
        before = row.cells[place - 1].strip()
        after = row.cells[place].strip()
        follows_sentence = place - 1 in self._places.sentences
        if place not in self._places.sentences and ANY_MASK.search(after):
            return True
        if follows_sentence and _is_finished(before):
            return False
        # Text has a space after its commas. Separators have one everywhere, or nowhere but before the answers.
        bare = row.later_bare()
        if spaced != bare and spaced != bare.intersection(self._places.answers):
            return True
        if not follows_sentence or place in self._places.sentences:
            return False
        if spaced == bare:
            return self._is_clause(row, before, after)
        if place in self._seldom_spaced:
            return True
        # Where answers begin with a space, a cut adds a second one, which was caught above.
        return place not in self._short_answers and self._is_clause(row, before, after)

    def _is_clause(self, row: TableRow, before: str, after: str) -> bool:
        """Whether the cell after a prompt reads more like the rest of its sentence than like an answer."""
        words = after.split()
        if ANY_MASK.search(before) and after.endswith(_STOPS) and not words[-1][0].isupper():
            return True
        is_name = words[0][0].isupper() and words[-1][0].isupper()
        is_like_others = self._sample_size > 1 and _filled(row) <= self._usual_size
        return not is_name and len(words) >= (3 if is_like_others else 2)


def _is_finished(prompt: str) -> bool:
    """A full stop before any mask may be an abbreviation's, as in "In the U.S., it is"."""
    return prompt.endswith(_CLOSERS) or (prompt.endswith(".") and bool(ANY_MASK.search(prompt)))


def _has_short_cells(sample: Sequence[TableRow], place: int) -> bool:
    """Whether many rows have a word or two here. A column of cut sentences would have more."""
    lengths = [len(row.cells[place].split()) for row in sample if place < len(row.cells)]
    return len(lengths) >= _MANY_ROWS and statistics.median(lengths) <= 2


def _filled(row: TableRow) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)
