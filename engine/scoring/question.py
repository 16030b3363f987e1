"""What is scored: an objective of one answer, or of an answer and its foil, in tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

from kattr.engine.models.placing import placed
from kattr.engine.models.query import Query
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item


@dataclass(frozen=True)
class Question:
    """An objective of a target, and perhaps of a foil. Each of the two queries has one answer."""

    target: Query
    objective: Objective
    foil: Query | None = None  # if the objective contrasts


def questions_for(forms: Sequence[Query], objective: Objective) -> list[Question]:
    """Makes the questions for an item's `forms`, which are the queries of its target and of any foil."""
    if not objective.contrasts:
        return [Question(form, objective) for form in forms]
    if len(forms) < 2:
        raise KattrError("This objective needs a foil, the wrong form of the answer, and the prompt has none.")
    if forms[0] == forms[1]:
        raise KattrError("The model reads both forms as the same tokens, so there is nothing to contrast.")
    if forms[0].moved and _around(forms[0]) != _around(forms[1]):
        raise KattrError("The two forms split the words around them into other tokens, so these cannot be lined up.")
    return [Question(forms[0], objective, forms[1])]


def placed_as(settings: Settings, tokeniser: Tokeniser, item: Item, forms: list[Query]) -> list[Query]:
    """Places the queries of an item's target and foil, if the settings ask for scores token by token."""
    if not settings.by_token:
        return forms
    pairs = zip(forms, (item.target, item.foil), strict=False)
    return [placed(tokeniser, query, item, answer, settings.at, settings.baseline) for query, answer in pairs]


def first_question(settings: Settings, tokeniser: Tokeniser, item: Item) -> Question:
    """Makes the question about the item's target, or about its contrast with the foil."""
    answers = [item.target, item.foil] if settings.contrasts and item.foil else [item.target]
    forms = [tokeniser.encode(item.prompt, answer) for answer in answers]
    return questions_for(placed_as(settings, tokeniser, item, forms), OBJECTIVES[settings.objective])[0]


def _around(query: Query) -> tuple[int, int]:
    """Counts the tokens before a query's answer, and those after it."""
    return query.positions[0], len(query.token_ids) - query.positions[-1]
