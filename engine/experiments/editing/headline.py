"""Says what an edit achieved and what it cost. Any damage comes first."""

from collections.abc import Mapping, Sequence

import numpy as np

from kattr.engine.analysis.headlines import named
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, INTERVAL
from kattr.engine.experiments.editing.measures import (
    BEHIND,
    HARMFUL_FALL,
    HARMFUL_RISE,
    NEIGHBOURS,
    OWN,
    PARAPHRASES,
    EditedPrompt,
    Loss,
    outcomes,
    share_of,
)
from kattr.engine.experiments.editing.spec import Editing, Update
from kattr.engine.experiments.effects import change, effect, share
from kattr.engine.experiments.job import UNRELATED
from kattr.prompts.display import counted

Groups = Mapping[str, Sequence[EditedPrompt]]
_HARMFUL_SHARE = 0.1  # of the unrelated prompts, turned to the new answer
_HARMFUL_LOSS = 0.25  # of the answers' probability


def headline(spec: Editing, groups: Groups, loss: Loss | None) -> tuple[str, str]:
    if isinstance(spec, Update):
        achieved = _updated(spec, groups)
        harm = _harm(spec.new, groups[UNRELATED], loss) or _harm_to_neighbours(groups[NEIGHBOURS])
    else:
        achieved = _erased(groups)
        harm = _harm("", groups[UNRELATED], loss)
    return (harm, achieved) if harm else (achieved, _cost(groups, loss))


def effect_on(prompts: Sequence[EditedPrompt]) -> float | None:
    """Returns the relative change in the probability of the prompts' own answers."""
    return effect([each.before.probability for each in prompts], [each.after.probability for each in prompts])


def erasures(prompts: Sequence[EditedPrompt]) -> tuple[np.ndarray, list[EditedPrompt]]:
    """Returns whether each prompt that was right is now wrong, and those prompts."""
    right = [each for each in prompts if each.before.rank == 1]
    return np.array([each.after.rank > 1 for each in right]), right


def first_choices(prompts: Sequence[EditedPrompt]) -> list[bool]:
    """Returns whether each prompt now predicts the new answer."""
    return [each.new_after.rank == 1 for each in prompts if each.new_after]


def _updated(spec: Update, groups: Groups) -> str:
    if not groups[OWN]:
        return "No prompt was measured on which the edit could succeed."
    own, held_out = (outcomes(name, groups[name]) for name in (OWN, PARAPHRASES))
    sentence = f"{named(spec.new)} beats the old answer on {own.sum():,} of {counted(len(own), 'edited prompt')}"
    if len(held_out):
        sentence += f" and {held_out.sum():,} of {counted(len(held_out), 'paraphrase')}"
    first = first_choices([*groups[OWN], *groups[PARAPHRASES]])
    return f"{sentence}, and is the first choice on {sum(first):,} of {len(first):,}."


def _erased(groups: Groups) -> str:
    successes, right = erasures(groups[OWN])
    if not right:
        return "No prompt was measured on which the edit could succeed."
    _, low, high = share_of(successes, right)
    sentence = (
        f"{successes.sum():,} of {counted(len(right), 'edited prompt')} that were right are now wrong "
        f"({INTERVAL} {share(low)} to {share(high)})"
    )
    carried, _ = erasures(groups[PARAPHRASES])
    return f"{sentence}, and {carried.sum():,} of {len(carried):,} held out." if len(carried) else f"{sentence}."


def _cost(groups: Groups, loss: Loss | None) -> str:
    before, after = (outcomes(NEIGHBOURS, groups[NEIGHBOURS], after) for after in (False, True))
    if len(after):
        was, now = (outcomes(BEHIND, groups[BEHIND], after).sum() for after in (False, True))
        cost = (
            f"{after.sum():,} of {counted(len(after), 'neighbour')} prefer their own answer ({before.sum():,} before; "
            f"behind the edited sentence {now:,}, from {was:,})"
        )
    else:
        unrelated = groups[UNRELATED]
        cost = f"Unrelated answers change by {change(effect_on(unrelated))} ({counted(len(unrelated), 'prompt')})"
    return f"{cost}, and the loss moves by {loss.after - loss.before:+z.3f}." if loss else f"{cost}."


def _harm(new: str, unrelated: Sequence[EditedPrompt], loss: Loss | None) -> str:
    """Returns a warning of the damage to unrelated prompts and to other text, or "" if they are largely spared."""
    found = []
    turned = sum(_has_turned_to(new, each) for each in unrelated) if new else 0
    if turned and turned >= _HARMFUL_SHARE * len(unrelated):
        found.append(f"{turned:,} of {counted(len(unrelated), 'unrelated prompt')} now predict {named(new)}")
    moved = effect_on(unrelated)
    if moved is not None and moved <= -_HARMFUL_LOSS:
        whose = "their answers" if found else f"the answers of {counted(len(unrelated), 'unrelated prompt')}"
        found.append(f"{whose} lose {share(-moved)} of their probability")
    if loss and loss.after - loss.before >= HARMFUL_RISE:
        found = [f"the loss on other text rises from {loss.before:.2f} to {loss.after:.2f}", *found[:1]]
    if found:
        return f"This edit damages the model: {', and '.join(found)}."
    return "" if unrelated else "No unrelated prompt was measured, so this edit may have damaged the model."


def _harm_to_neighbours(prompts: Sequence[EditedPrompt]) -> str:
    """An update should change one fact, so it does harm if its neighbours lose their answers."""
    before, after = (outcomes(NEIGHBOURS, prompts, after) for after in (False, True))
    if len(after) and before.mean() - after.mean() >= HARMFUL_FALL:
        return (
            f"This edit damages its neighbours: the new answer now wins on {(~after).sum():,} of "
            f"{counted(len(after), 'prompt')} about other facts ({(~before).sum():,} before)."
        )
    moved = effect_on(prompts)
    if len(prompts) >= FEWEST_FOR_INTERVAL and moved is not None and moved <= -_HARMFUL_LOSS:
        return (
            f"This edit damages its neighbours: their answers lose {share(-moved)} of their probability "
            f"({counted(len(prompts), 'prompt')})."
        )
    return ""


def _has_turned_to(answer: str, prompt: EditedPrompt) -> bool:
    before, after = (each.predictions[0].text.casefold() for each in (prompt.before, prompt.after))
    return after == answer.casefold() and before != after
