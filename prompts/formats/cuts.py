"""Finds a row in which a comma or a semicolon that belongs to the text has been taken for a separator.

Such a row usually has too many cells. But if its last column is blank, the cells move right and still fit. The sign is
then the space that text has after its commas, although a program may also write an answer with a space in front.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kattr.prompts.cells import TableRow, has_content
from kattr.prompts.items import ANY_MASK

_STOPS = (".", "!", "?", "。")
_SHORT_ANSWER = 2  # words
_LONG_ANSWER = 3  # words, as in "chief of staff"


@dataclass(frozen=True)
class Places:
    """These are the positions of a table's columns, by what they hold."""

    width: int
    used: Collection[int]
    needed: Sequence[int]
    sentences: Collection[int]
    answers: Collection[int]
    subjects: Collection[int]


class Cut(NamedTuple):
    """The cell at `place` may be the rest of the one before it."""

    place: int
    is_likely: bool


class Cuts:
    def __init__(self, places: Places, sample: Sequence[TableRow], is_padded: bool) -> None:
        """The sample of rows shows how this file is usually written."""
        self._places = places
        self._is_padded = is_padded
        bare = Counter(place for row in sample for place in row.later_bare())
        spaced = [(place, row) for row in sample for place in row.spaced()]
        long = [place for place, row in spaced if _is_long(row.cells[place])]
        self._usually_spaced = _in_most_rows([place for place, _ in spaced], bare)
        self._usually_long = _in_most_rows(long, bare)
        self._short_rows = Counter((place, _shape(row)) for place, row in spaced if not _is_long(row.cells[place]))
        self._fewest_cells = min((len(row.cells) for row in sample), default=0)

    def found_in(self, row: TableRow) -> Iterator[Cut]:
        if place := self._misplaced_mask(row):
            yield Cut(place, is_likely=True)
        spaced = row.spaced()
        finished = {place for place in spaced if self._follows_finished_prompt(row, place)}
        if finished and spaced == row.later_bare():
            return  # The prompt's own separator has a space after it, so the others may have one too.
        for place in sorted(spaced - finished):
            if self._could_join(row, place) and (cut := self._cut_at(row, place)):
                yield cut

    def has_spare_separator(self, row: TableRow) -> bool:
        """Whether this row alone runs past the header, so that a cut may have pushed its blank last cell out."""
        last = self._places.width - 1
        is_long = len(row.cells) > max(self._places.width, self._fewest_cells)
        return is_long and has_content(row.cells, [last]) and any(self._could_join(row, at) for at in row.later_bare())

    def _misplaced_mask(self, row: TableRow) -> int | None:
        """Returns the column of an answer or a subject that holds a mask, which must be the rest of the prompt."""
        places = sorted(row.later_bare().intersection([*self._places.answers, *self._places.subjects]))
        return next((place for place in places if ANY_MASK.search(row.cells[place])), None)

    def _follows_finished_prompt(self, row: TableRow, place: int) -> bool:
        """Whether the cell before is a whole prompt. A stop before any mask may be a name's, as in "the U.S., it"."""
        before = row.cells[place - 1].strip()
        has_ended = before.endswith((":", "。")) or (before.endswith(_STOPS) and bool(ANY_MASK.search(before)))
        return has_ended and place - 1 in self._places.sentences

    def _could_join(self, row: TableRow, place: int) -> bool:
        """Whether the cell could be the rest of the one before: that is unquoted text, and the row would be whole."""
        before = row.cells[place - 1].strip()
        is_row_number = before.isdecimal() and place - 1 not in self._places.used
        if place - 1 in row.quoted or not before or is_row_number:
            return False
        return has_content(row.cells[:place] + row.cells[place + 1 :], self._places.needed)

    def _cut_at(self, row: TableRow, place: int) -> Cut | None:
        is_odd = not self._is_padded and place not in self._usually_spaced
        if is_odd and not self._may_begin_with_space(row, place):
            return Cut(place, is_likely=True)
        if place - 1 in self._places.sentences and place not in self._places.sentences:
            return self._cut_in_prompt(row, place, is_odd)
        return Cut(place, is_likely=False) if is_odd else None

    def _may_begin_with_space(self, row: TableRow, place: int) -> bool:
        """Whether a leading space is natural here: in an unused column, or if all of the row's answers have one."""
        answers = row.later_bare().intersection(self._places.answers)
        return place not in self._places.used or (place in answers and answers <= row.spaced())

    def _cut_in_prompt(self, row: TableRow, place: int, is_odd: bool) -> Cut | None:
        """Suspects a cut after a prompt, if the next cell's space is odd for the file or it is long for an answer."""
        prompt = row.cells[place - 1].strip()
        words = row.cells[place].split()
        is_long = _is_long(row.cells[place])
        is_name = sum(word[0].isupper() for word in words) > len(words) / 2
        if ANY_MASK.search(prompt) and words[-1].endswith(_STOPS) and not is_name:
            return Cut(place, is_likely=True)
        # A short row has been counted among those of its own shape.
        is_like_others = self._short_rows[place, _shape(row)] > (0 if is_long else 1)
        if not (is_odd or is_long) and (len(words) == 1 or is_like_others):
            return None
        if prompt.endswith("?"):
            return Cut(place, is_likely=False)
        if not is_long or (place in self._usually_long and not self._is_padded):
            return Cut(place, self._is_fragment(row, prompt))
        # In a padded file a cut row has the shape of any other, so only a name passes for a long answer.
        most_words = _SHORT_ANSWER if self._is_padded else _LONG_ANSWER
        may_be_answer = is_like_others and (is_name or len(words) <= most_words)
        return Cut(place, not may_be_answer or self._is_fragment(row, prompt))

    def _is_fragment(self, row: TableRow, prompt: str) -> bool:
        """Whether the prompt looks cut short, since it is one word or lacks the row's subject."""
        subjects = [row.cells[place].strip() for place in self._places.subjects if place < len(row.cells)]
        return " " not in prompt or any(subject.casefold() not in prompt.casefold() for subject in subjects)


def _is_long(cell: str) -> bool:
    return len(cell.split()) > _SHORT_ANSWER


def _in_most_rows(places: Sequence[int], out_of: Counter[int]) -> set[int]:
    """Returns the columns that occur in more than half of their rows, and more than once."""
    return {place for place, count in Counter(places).items() if count > max(1, out_of[place] / 2)}


def _shape(row: TableRow) -> tuple[frozenset[int], int]:
    """Rows have one shape if the same cells begin with a space, and their content ends in the same column."""
    return frozenset(row.spaced()), max(place for place, cell in enumerate(row.cells) if cell.strip())
