"""Groups questions into the rows of batches of like shape."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kattr.engine.models.query import Query
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.question import Question

# The budget of two CPU cores, in token-layers. A large GPU's is a hundred times that.
_SMALL_BUDGET = 9_000


@dataclass(frozen=True)
class Row:
    """One input, and the questions that it answers."""

    places: tuple[int, ...]  # of those questions
    query: Query
    objective: Objective
    foil: Query | None = None  # if it needs an input of its own

    @property
    def length(self) -> int:
        return len(self.query.token_ids)

    @property
    def shape(self) -> tuple[str, int, int, int, int]:
        """Equal for rows that can be in one batch, but for their length."""
        apart = (len(self.foil.positions), len(self.foil.token_ids) - self.length) if self.foil else (0, 0)
        return repr(self.objective), len(self.query.positions), len(self.query.answers), *apart


def capacity(budget: int) -> int:
    """How many times the work of a small CPU a device with this budget should be given at once."""
    return max(1, budget // _SMALL_BUDGET)


def rows_of(questions: Sequence[Question]) -> list[Row]:
    """A good and a bad form of equal length usually have the same input, and then share a row."""
    rows: list[Row] = []
    for place, question in enumerate(questions):
        target = question.target
        if question.foil and question.foil.has_input_of(target):
            rows.append(Row((place,), target.with_answers_of(question.foil), question.objective))
        elif not question.foil and rows and _has_room(rows[-1], question):
            earlier = rows.pop()
            rows.append(Row((*earlier.places, place), earlier.query.with_answers_of(target), question.objective))
        else:
            rows.append(Row((place,), target, question.objective, question.foil))
    return rows


def plan_batches(rows: Iterable[Row], max_tokens: int, most_rows: int, most_padding: int) -> list[list[Row]]:
    """Shortest first. A longer row joins a batch only if that adds at most `most_padding` tokens to the others."""
    batches: list[list[Row]] = []
    for row in sorted(rows, key=lambda row: (row.shape, row.length)):
        batch = batches[-1] if batches else []
        fits = batch and batch[0].shape == row.shape and len(batch) < min(most_rows, max_tokens // row.length)
        if fits and (row.length - batch[-1].length) * len(batch) <= most_padding:
            batch.append(row)
        else:
            batches.append([row])
    return batches


def _has_room(row: Row, question: Question) -> bool:
    return len(row.places) == 1 and row.objective == question.objective and row.query.has_input_of(question.target)
