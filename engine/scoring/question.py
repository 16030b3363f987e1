"""What is scored: an objective of one answer, or of an answer and its foil, in tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

from kattr.engine.models.forms import Forms
from kattr.engine.models.placing import placed
from kattr.engine.models.query import Query
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

_NO_FOIL = "This objective needs a foil, the wrong form of the answer, and the prompt has none."
_SEVERAL_INPUTS = (
    "Its forms need different inputs, as forms of several tokens may. Such a choice is scored only at the answer, "
    "from zero. For this, keep one right form and one foil."
)


@dataclass(frozen=True)
class Question:
    """An objective of a target, and perhaps of a foil. Each of the two queries has one answer."""

    target: Query
    objective: Objective
    foil: Query | None = None  # if the objective contrasts
    forms: Forms | None = None  # in place of the foil, if the item has several


def questions_for(forms: Sequence[Query], objective: Objective) -> list[Question]:
    """Makes the questions for an item's `forms`, which are the queries of its target and of any foil."""
    if not objective.contrasts:
        return [Question(form, objective) for form in forms]
    if len(forms) < 2:
        raise KattrError(_NO_FOIL)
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
    if item.has_several_forms:
        return _question_of_several(settings, tokeniser, item)
    answers = [item.target, item.foil] if settings.contrasts and item.foil else [item.target]
    forms = [tokeniser.encode(item.prompt, answer) for answer in answers]
    return questions_for(placed_as(settings, tokeniser, item, forms), OBJECTIVES[settings.objective])[0]


def _question_of_several(settings: Settings, tokeniser: Tokeniser, item: Item) -> Question:
    objective = OBJECTIVES[settings.objective]
    [target] = placed_as(settings, tokeniser, item, [tokeniser.encode(item.prompt, item.target)])
    forms = Forms.of(tokeniser, item)
    if objective.contrasts and not forms.wrong:
        raise KattrError(_NO_FOIL)
    is_like_target = forms.right[0].token_ids == target.token_ids
    if objective.contrasts and settings.by_token and not (forms.has_one_input and is_like_target):
        raise KattrError(_SEVERAL_INPUTS)
    return Question(target, objective, forms=forms)


def _around(query: Query) -> tuple[int, int]:
    """Counts the tokens before a query's answer, and those after it."""
    return query.positions[0], len(query.token_ids) - query.positions[-1]
