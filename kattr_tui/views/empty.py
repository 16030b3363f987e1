"""Says why a view has nothing to show, and what to do about it."""

from collections.abc import Sequence

from kattr.engine.analysis.errors import AllWrong, NoSuchFact, NotApplicable, NotCompared, NothingToShow, NotScored
from kattr.engine.analysis.wording import listed
from kattr.engine.lab.lab import OtherScores
from kattr.engine.views import TABS
from kattr.prompts.errors import KattrError
from kattr_tui.keys import key
from kattr_tui.views.request import DrawRequest

_ROOM_FOR_ABOUT = 22  # lines


def why_empty(request: DrawRequest, error: KattrError, others: Sequence[OtherScores]) -> list[tuple[str, str]]:
    """Returns paragraphs, each with its style."""
    offer = offer_of(others)
    about = request.view.about if isinstance(error, NotScored) and request.height >= _ROOM_FOR_ABOUT else ""
    problem = str(error).replace("Not scored yet", "Not scored with these settings") if offer else str(error)
    question = request.view.question if len(TABS[request.view.tab]) > 1 else ""  # a lone view has it as its heading
    paragraphs = [(question, "bold"), (about, "dim"), (problem, ""), (offer, "yellow")]
    return [(text, style) for text, style in [*paragraphs, (_advice(request, error), "bold")] if text]


def offer_of(others: Sequence[OtherScores]) -> str:
    if not others:
        return ""
    more = f", and {len(others) - 1} more" if len(others) > 1 else ""
    return f"There are other scores: {others[0].described}{more}. Press {key('views.other_scores')} to see them."


def _advice(request: DrawRequest, error: KattrError) -> str:
    if isinstance(error, NotScored):
        return _how_to_score(request, error)
    if isinstance(error, NotCompared):
        is_going = request.scoring >= {each.name for each in request.sets}
        return "Comparing now. Charts appear as results arrive." if is_going else f"Press {key('sets.run')} to compare."
    if isinstance(error, NoSuchFact):
        return f"Press {key('main.back')} for all the facts."
    if isinstance(error, AllWrong):
        return f"To count them all the same: {key('views.known_only')}."
    if isinstance(error, NotApplicable):
        return f"Press {key('main.settings')} to choose one."
    if isinstance(error, NothingToShow) and request.view.of_one_set:
        return "Move to a set that has prompts, or paste some."
    if isinstance(error, NothingToShow):
        examples = f", or press {key('sets.examples')} to mark its examples: {listed(request.examples)}"
        return f"Mark sets with {key('sets.mark')}{examples if request.examples and not request.is_past else ''}."
    return f"To stop dividing: {key('views.per_probability')}." if request.parameters.per_probability else ""


def _how_to_score(request: DrawRequest, error: NotScored) -> str:
    view = request.view
    if request.scoring >= set(error.names):
        return "Scoring now. Charts appear as results arrive."
    if request.why_unscored:
        return request.why_unscored
    if view.by_token:
        return f"Press {key('sets.run')} to score it at every token. The menu, {key('main.menu')}, can also trace it."
    if view.across_models:
        return f"Press {key('sets.run')} to choose the models, and score with each."
    advice = f"Press {key('sets.run')} to score {listed(request.selection).removesuffix('.')}."
    return f"{advice} Or press {key('main.ask')} to ask about a prompt of your own." if view.of_one_set else advice
