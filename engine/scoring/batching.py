"""Turns questions into the rows of batches, so that two questions with one input share a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kattr.engine.models.forms import Forms
from kattr.engine.models.query import Query
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.question import Question

# This is the budget of two CPU cores, in token-layers. A large GPU's is a hundred times that.
_SMALL_BUDGET = 9_000


@dataclass(frozen=True)
class Row:
    """One input, and the questions that it answers."""

    places: tuple[int, ...]  # the indices of those questions
    query: Query
    objective: Objective
    foil: Query | None = None  # the foil's query, if it needs an input of its own
    inputs: Forms | None = None  # several forms to contrast, if they need more inputs than the query's
    of_several: Question | None = None  # its one question, if that has several forms

    @property
    def queries(self) -> list[Query]:
        """The inputs that are held in memory at once."""
        return [query for query, _ in self.inputs.rows] if self.inputs else [self.query]

    @property
    def length(self) -> int:
        return len(self.query.token_ids)

    @property
    def shape(self) -> tuple[str, int, int, int, int]:
        """What rows must share, besides a like length, to be in one batch."""
        apart = (len(self.foil.positions), len(self.foil.token_ids) - self.length) if self.foil else (0, 0)
        kind = f"{self.objective} {bool(self.of_several)} {bool(self.inputs)}"
        return (kind, 0, 0, 0, 0) if self.inputs else (kind, *self.query.shape, *apart)


def capacity(budget: int) -> int:
    """How much work a device with this budget should be given at once, as a multiple of a small CPU's."""
    return max(1, budget // _SMALL_BUDGET)


def rows_of(questions: Sequence[Question]) -> list[Row]:
    """Makes a row for each input. A target and its foil with equally many tokens usually share one."""
    rows: list[Row] = []
    for place, question in enumerate(questions):
        target = question.target
        if question.forms:
            rows.append(_row_of_several(place, question, question.forms))
        elif question.foil and question.foil.has_input_of(target):
            rows.append(Row((place,), target.with_answers_of(question.foil), question.objective))
        elif not question.foil and rows and _has_room(rows[-1], question):
            earlier = rows.pop()
            rows.append(Row((*earlier.places, place), earlier.query.with_answers_of(target), question.objective))
        else:
            rows.append(Row((place,), target, question.objective, question.foil))
    return rows


def _row_of_several(place: int, question: Question, forms: Forms) -> Row:
    row = Row((place,), question.target, question.objective, of_several=question)
    if not question.objective.contrasts:
        return row
    if not forms.has_one_input:
        return replace(row, inputs=forms)
    joined = forms.as_one_row()
    return replace(row, query=replace(row.query, answers=joined.answers) if row.query.moved else joined)


def _has_room(row: Row, question: Question) -> bool:
    is_alone = len(row.places) == 1 and not row.of_several
    return is_alone and row.objective == question.objective and row.query.has_input_of(question.target)
