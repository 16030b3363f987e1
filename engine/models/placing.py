"""Places a query: says at which tokens its neurons move, from what baseline, and where its subject is."""

from contextlib import suppress
from dataclasses import replace

from kattr.engine.models.query import MEAN_TOKEN, Query
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.places import ALL, ANSWER, MOST_TOKENS, SUBJECT, TWIN
from kattr.engine.records.token_scores import TokenLayout
from kattr.engine.records.tokens import readable_tokens
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.prompts.subjects import subject_spans


def placed(tokeniser: Tokeniser, query: Query, item: Item, answer: str, at: str, baseline: str) -> Query:
    """Fills in `moved`, `baseline` and `subject`. `query` is the item's prompt with `answer`, its target or foil."""
    length = len(query.token_ids)
    if length > MOST_TOKENS:
        raise KattrError(f"The prompt has {length} tokens, and the limit for single tokens' scores is {MOST_TOKENS}.")
    other = _twin_ids(tokeniser, query, item, answer) if baseline == TWIN else ()
    subject = _subject(tokeniser, query, item, answer)
    if SUBJECT in (at, baseline) and not subject:
        where = f"The subject '{item.subject}' is not among the tokens that the model sees."
        raise KattrError(where if item.subject else "The prompt names no subject, and has no twin that shows one.")
    if baseline == SUBJECT:
        other = tuple(MEAN_TOKEN if position in subject else own for position, own in enumerate(query.token_ids))
    moved = {ANSWER: query.positions, SUBJECT: subject, ALL: tuple(range(length))}[at]
    return replace(query, moved=moved, baseline=other, subject=subject)


def layout_of(tokeniser: Tokeniser, query: Query) -> TokenLayout:
    return TokenLayout(tokeniser.spell(query.token_ids), query.positions, query.subject)


def _twin_ids(tokeniser: Tokeniser, query: Query, item: Item, answer: str) -> tuple[int, ...]:
    if not item.twin:
        raise KattrError("The baseline is the prompt's twin, and it has none.")
    twin = tokeniser.encode(item.twin, answer)
    if twin.token_ids == query.token_ids:
        raise KattrError("The model reads the prompt and its twin as the same tokens.")
    if (len(twin.token_ids), twin.positions) != (len(query.token_ids), query.positions):
        own, other = (
            f"{len(each.token_ids)}: {readable_tokens(tokeniser.spell(each.token_ids))}" for each in (query, twin)
        )
        raise KattrError(
            f"A twin needs as many tokens as its prompt, on each side of the answer. The prompt has {own}; "
            f"the twin has {other}"
        )
    return twin.token_ids


def _subject(tokeniser: Tokeniser, query: Query, item: Item, answer: str) -> tuple[int, ...]:
    """Finds the positions of every mention of the subject. If the item names none, they are where its twin differs."""
    if item.subject:
        spans = subject_spans(item.prompt, item.subject)
        return tuple(sorted({at for span in spans for at in tokeniser.positions_of(item.prompt, answer, *span)}))
    with suppress(KattrError):
        pairs = zip(query.token_ids, _twin_ids(tokeniser, query, item, answer), strict=True)
        return tuple(position for position, (own, other) in enumerate(pairs) if own != other)
    return ()
