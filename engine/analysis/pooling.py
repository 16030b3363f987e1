"""Lines up the tokens of several prompts in slots: by their position, or by their role."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.records.token_scores import TokenLayout
from kattr.engine.records.tokens import token_texts
from kattr.prompts.display import counted
from kattr.prompts.items import ANY_MASK

_ROLES = ("before", "subject, first", "subject, middle", "subject, last", "after", "elsewhere", "answer")
_BEFORE, _FIRST, _MIDDLE, _LAST, _AFTER, _OTHER, _ANSWER = range(len(_ROLES))
_LAST_TOKEN = "last token"  # in place of the answer, which a causal model does not see


@dataclass(frozen=True, eq=False)
class Pooling:
    by: str  # position or role
    labels: tuple[str, ...]
    slots: dict[int, np.ndarray]  # the slot of each token, by the place of each prompt that takes part
    notes: tuple[str, ...] = ()

    def summed(self, place: int, values: np.ndarray) -> np.ndarray:
        """A prompt's [layers, tokens, ...] as [layers, slots, ...]. A slot that it lacks has 0."""
        sums = np.zeros((len(values), len(self.labels), *values.shape[2:]))
        for position, slot in enumerate(self.slots[place]):
            sums[:, slot] += values[:, position]
        return sums


def pooling_of(layouts: Sequence[TokenLayout], pool: str) -> Pooling:
    """`auto` keeps positions if all prompts have one length, with the answer in one place."""
    shapes = [(len(each.tokens), each.answer) for each in layouts]
    if pool == "role" or (pool == "auto" and len(set(shapes)) > 1):
        return _by_role(layouts)
    [(commonest, count)] = Counter(shapes).most_common(1)
    places = [place for place, shape in enumerate(shapes) if shape == commonest]
    columns = zip(*(token_texts(layouts[place].tokens) for place in places), strict=True)
    note = (
        f"Left out {counted(len(layouts) - count, 'prompt')} without the usual {commonest[0]} tokens and place of the "
        "answer. Pooling by role takes all."
    )
    slots = dict.fromkeys(places, np.arange(commonest[0]))
    return Pooling("position", tuple(map(_label, columns)), slots, (note,) if count < len(layouts) else ())


def _label(texts: Sequence[str]) -> str:
    """The first prompt's token, so that the labels read as a real prompt. A star says that others differ."""
    first = texts[0].removeprefix(" ")
    return f"{first}*" if len(set(texts)) > 1 else first


def _by_role(layouts: Sequence[TokenLayout]) -> Pooling:
    roles = [_roles(each) for each in layouts]
    used = np.unique(np.concatenate(roles))
    slots = {place: np.searchsorted(used, own) for place, own in enumerate(roles)}
    bare = sum(not each.subject for each in layouts)
    is_causal = all(map(_is_continued, layouts))
    names = (*_ROLES[:_ANSWER], _LAST_TOKEN) if is_causal else _ROLES
    notes = []
    if bare:
        notes.append(
            f"No subject is known in {counted(bare, 'prompt')}, so only the {names[_ANSWER]} has a role there."
        )
    if is_causal and (longer := sum(len(each.answer) > 1 for each in layouts)):
        notes.append(
            f"The answer has several tokens in {counted(longer, 'prompt')}. There “{_LAST_TOKEN}” also sums those of "
            "them that predict the next."
        )
    return Pooling("role", tuple(names[role] for role in used), slots, tuple(notes))


def _is_continued(layout: TokenLayout) -> bool:
    """Whether F is read where the input ends and at no mask, as in a causal model."""
    return layout.answer[-1] == len(layout.tokens) - 1 and not ANY_MASK.search(layout.tokens[-1])


def _roles(layout: TokenLayout) -> np.ndarray:
    """Each token's role, by the subject's first mention. A subject of one token has only a last token."""
    roles = np.full(len(layout.tokens), _OTHER)
    if layout.subject:
        first = last = layout.subject[0]
        while last + 1 in layout.subject:
            last += 1
        roles[:first] = _BEFORE
        roles[first:last] = _MIDDLE
        roles[first] = _FIRST
        roles[last] = _LAST
        roles[last + 1 :] = _AFTER
    roles[list(layout.answer)] = _ANSWER
    return roles
