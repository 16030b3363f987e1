"""What is scored: an objective of one answer, or of an answer and its foil, in tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

from kattr.engine.models.query import Query
from kattr.engine.scoring.objectives.objective import Objective
from kattr.prompts.errors import KattrError


@dataclass(frozen=True)
class Question:
    """Each query has one answer. The neurons move from zero, at the positions where that answer is read."""

    target: Query
    objective: Objective
    foil: Query | None = None  # if the objective contrasts


def questions_for(forms: Sequence[Query], objective: Objective) -> list[Question]:
    """For an item's target and, if it has one, its foil."""
    if not objective.contrasts:
        return [Question(form, objective) for form in forms]
    if len(forms) < 2:
        raise KattrError("This objective needs a foil, the wrong form of the answer, and the prompt has none.")
    if forms[0] == forms[1]:
        raise KattrError("The model reads both forms as the same tokens, so there is nothing to contrast.")
    return [Question(forms[0], objective, forms[1])]
