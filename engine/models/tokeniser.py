"""Turns a prompt and an answer into a model's input: the sentence as the model would meet it in text."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from kattr.engine.models.chat import ChatFrame
from kattr.engine.models.query import Query
from kattr.engine.models.splitting import SPACE_MARKS, Ids, Sentence, Split, splitter_for
from kattr.engine.records.inputs import Chat, ModelInput
from kattr.engine.records.scans import Passage
from kattr.engine.records.tokens import as_bytes, readable_word, visible
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, MID_SENTENCE, STAND_IN, ends_in_answer

_ANSWERS_KEPT = 65_536
_CONTEXT_SHARE = 0.25  # of a passage
_CUT = "In text, one token would join the answer to what {}. It is cut there, which the model may find unnatural."
_NO_EMBEDDING = "The tokenizer gives a token that the model has no embedding for."
_SEES_AHEAD = "This model attends both ways, so it sees the answer's later tokens while it predicts the earlier ones."


class Unspellable(KattrError):
    """The vocabulary has no tokens for an answer."""


@dataclass(frozen=True)
class Encoded:
    query: Query
    shown: ModelInput


class Tokeniser:
    def __init__(
        self, tokenizer: Any, causal: bool, max_length: int, vocabulary_size: int, sees_ahead: bool = False
    ) -> None:
        """`sees_ahead` marks a model with a causal head whose attention runs both ways."""
        self.pretrained = tokenizer
        self.causal = causal
        self._max_length = max_length
        self._vocabulary_size = vocabulary_size
        self._sees_ahead = sees_ahead
        self._splitter = splitter_for(tokenizer)
        self._opening, self._closing = _added_tokens(tokenizer)
        self._special = frozenset(tokenizer.all_special_ids)
        self._mask = tokenizer.mask_token_id
        self._unknown = tokenizer.unk_token_id
        self._token = cache(self._spelling)
        self._word = cache(self._readable)
        self.respelled = lru_cache(_ANSWERS_KEPT)(self._respelled)
        self._frame: ChatFrame | None = None

    @property
    def has_template(self) -> bool:
        return self.causal and bool(self.pretrained.chat_template)

    def chatting(self, chat: Chat) -> "Tokeniser":
        """Returns a copy that asks each prompt as the user's turn. The template then writes the special tokens."""
        if not self.has_template:
            raise KattrError("This model has no chat template, so it cannot be asked in a chat. Leave out --chat.")
        other = copy.copy(self)
        vars(other).update(_frame=ChatFrame(self.pretrained, chat), _opening=())
        return other

    def encode(self, prompt: str, answer: str) -> Query:
        return self.read(prompt, answer).query

    def read(self, prompt: str, answer: str) -> Encoded:
        """Returns the query, with its tokens as text and any warnings about them."""
        return self._answered(prompt, answer, self._splitter.split(*self._sentence(prompt, answer)))

    def read_many(self, texts: Sequence[tuple[str, str]]) -> list[Encoded | str]:
        """Reads each prompt and answer as `read` does, but returns the reason in place of raising an error."""
        splits = self._splitter.split_many([self._sentence(prompt, answer) for prompt, answer in texts])
        found: list[Encoded | str] = []
        for (prompt, answer), split in zip(texts, splits, strict=True):
            try:
                found.append(self._answered(prompt, answer, split))
            except KattrError as error:
                found.append(str(error))
        return found

    def read_unanswered(self, prompt: str) -> Encoded:
        """Reads a prompt for predicting one token. The query's answer is only a placeholder."""
        split = self._seen(prompt, self._splitter.split(*self._sentence(prompt, STAND_IN)))
        return self._encoded(prompt, Split(split.before, (0,), split.after))

    def positions_of(self, prompt: str, answer: str, start: int, end: int) -> list[int]:
        """Returns the positions in the query of the tokens that overlap prompt[start:end], which has no mask."""
        sentence = self._sentence(prompt, answer)
        split = self._seen(prompt, self._splitter.split(*sentence))
        opening = len(_unless_typed(self._opening, split.before[: len(self._opening)]))
        text = "".join(sentence)
        if end <= prompt.index(MASK):
            shift = self._frame.question_start if self._frame else 0
            if text[start + shift : end + shift] != prompt[start:end]:  # a template has rewritten it
                return []
            _, places = self._splitter.covering(sentence[0] if split.cut_at_start else text, start + shift, end + shift)
            return [opening + place for place in places if place < len(split.before)]
        shift = len(text) - len(prompt)
        ids, places = self._splitter.covering(text, start + shift, end + shift)
        stop = opening + len(split.before + split.answer + split.after)
        return [stop - (len(ids) - place) for place in places if len(ids) - place <= len(split.after)]

    def passages(self, text: str, longest: int | None = None) -> list[Passage]:
        """Cuts a plain text into pieces that the model can take, each with the special tokens that it expects.

        A causal model's first position has outsized activations whatever its token, so it is never a piece's own.
        Its later pieces begin with the end of the one before, as their context.
        """
        text = self._frame.before_answer(text, STAND_IN) if self._frame else text
        ids = tuple(self.pretrained.encode(text, add_special_tokens=False, verbose=False))
        closing = () if self.causal else self._closing
        room = min(longest or self._max_length, self._max_length) - len(self._opening) - len(closing)
        if max(ids, default=0) >= self._vocabulary_size:
            raise KattrError(_NO_EMBEDDING)
        passages = []
        done = 0
        while done < len(ids):
            context = min(done, int(_CONTEXT_SHARE * room)) if self.causal else 0
            tokens = ids[done - context : done - context + room]
            opening = _unless_typed(self._opening, tokens[: len(self._opening)])
            whole = opening + tokens + _unless_typed(closing, tokens[-len(closing) :])
            first = max(len(opening) + context, int(self.causal))
            passages.append(Passage(whole, slice(first, len(opening) + len(tokens))))
            done += len(tokens) - context
        return passages

    def reply_passage(self, prompt: str, reply: str) -> Passage:
        """Returns a causal model's prompt and reply. Its own tokens are the reply's, and the one that led to them."""
        asked = self.read_unanswered(prompt).query.token_ids
        whole = (*asked, *self.pretrained.encode(reply, add_special_tokens=False, verbose=False))[: self._max_length]
        return Passage(whole, slice(max(1, len(asked) - 1), len(whole)))

    def check_room(self, tokens: int) -> None:
        if tokens > self._max_length:
            raise KattrError(f"That makes {tokens:,} tokens, and the model takes at most {self._max_length:,}.")

    def spell(self, token_ids: Sequence[int]) -> tuple[str, ...]:
        """Returns the tokens as the vocabulary writes them."""
        return tuple(map(self._token, token_ids))

    def text_of(self, token_ids: Sequence[int]) -> str:
        return str(self.pretrained.decode(token_ids)).strip()

    def words(self, token_ids: Sequence[int]) -> tuple[str, ...]:
        """Returns the tokens as people read them, without the marks that stand for a space or a byte."""
        return tuple(map(self._word, token_ids))

    def is_spaced(self, token_id: int) -> bool:
        """Whether the vocabulary writes the token with a space before it."""
        return self._token(token_id).startswith(SPACE_MARKS)

    def how_to_respell(self, answer: Ids) -> str:
        """Returns advice on what to type to get the answer with its leading space added or removed."""
        text = "--opening" if self._frame else "the prompt"
        if self.is_spaced(answer[0]):
            return f"end {text} in {MASK}, with no space before it"
        return f"end {text} in a space and {MASK}"

    def _respelled(self, answer: Ids) -> Ids:
        """Returns the answer's tokens without its leading space, or with one if it has none."""
        gap = "\n" if self.is_spaced(answer[0]) else " "  # no vocabulary joins a newline to a word
        return self._splitter.split(STAND_IN + gap, self.pretrained.decode(answer).strip(), "").answer

    def _sentence(self, prompt: str, answer: str) -> Sentence:
        before, _, after = prompt.partition(MASK)
        if self._frame:
            return self._frame.before_answer(before, answer), answer, after
        return _without_spare_spaces(before), answer, after

    def _answered(self, prompt: str, answer: str, whole: Split) -> Encoded:
        split = self._seen(prompt, whole)
        if not split.answer or not self._special.isdisjoint(split.answer):
            spelling = " ".join(self.spell(split.answer)) or "nothing"
            raise Unspellable(f"The model's vocabulary cannot spell '{answer}': it reads as {spelling}.")
        return self._encoded(prompt, split)

    def _seen(self, prompt: str, split: Split) -> Split:
        """Returns the part of the split that the model sees. A causal model sees nothing after the answer."""
        if not self.causal:
            return split
        if not ends_in_answer(prompt):
            raise KattrError(MID_SENTENCE)
        return split._replace(after=())

    def _encoded(self, prompt: str, split: Split) -> Encoded:
        opening = _unless_typed(self._opening, split.before[: len(self._opening)]) + split.before
        query = self._continued(opening, split.answer) if self.causal else self._masked(opening, split)
        if len(query.token_ids) > self._max_length:
            raise KattrError(
                f"The prompt has {len(query.token_ids)} tokens, and the model takes at most {self._max_length}."
            )
        if max(query.token_ids + split.answer) >= self._vocabulary_size:
            raise KattrError(_NO_EMBEDDING)
        return Encoded(query, ModelInput(self.spell(query.token_ids), self._warnings(prompt, split)))

    def _masked(self, opening: Ids, split: Split) -> Query:
        """Builds a masked model's query, with one mask for each of the answer's tokens."""
        closing = split.after + _unless_typed(self._closing, split.after[-len(self._closing) :])
        if self._mask in opening + closing:
            raise KattrError(
                f"The prompt holds the model's own mask token, {self._token(self._mask)}, as well as {MASK}."
            )
        masks = (self._mask,) * len(split.answer)
        positions = range(len(opening), len(opening) + len(masks))
        return Query(opening + masks + closing, tuple(positions), (split.answer,))

    def _continued(self, opening: Ids, answer: Ids) -> Query:
        """Builds a causal model's query, in which each of the answer's tokens is predicted from those before it."""
        if not opening:
            if self.pretrained.bos_token_id is None:
                raise KattrError(f"A causal model needs some words before {MASK}.")
            opening = (self.pretrained.bos_token_id,)
        positions = range(len(opening) - 1, len(opening) - 1 + len(answer))
        return Query(opening + answer[:-1], tuple(positions), (answer,))

    def _warnings(self, prompt: str, split: Split) -> tuple[str, ...]:
        warnings = []
        if self._has_unknown_words(prompt, split.before + split.after):
            unknown = self._token(self._unknown)
            warnings.append(f"The vocabulary cannot spell part of the prompt, so the model sees {unknown} there.")
        if split.cut_at_start:
            warnings.append(_CUT.format("precedes it"))
        if split.cut_at_end:
            warnings.append(_CUT.format("follows it"))
        if self._sees_ahead and len(split.answer) > 1:
            warnings.append(_SEES_AHEAD)
        return tuple(warnings)

    def _has_unknown_words(self, prompt: str, context: Ids) -> bool:
        if self._unknown not in context:
            return False
        # GPT-2 and others use one token both for the unknown and to begin a text, and users type that one.
        has_other_use = self._unknown in (self.pretrained.bos_token_id, self.pretrained.eos_token_id)
        typed = prompt.count(self._token(self._unknown)) if has_other_use else 0
        return context.count(self._unknown) > typed

    def _spelling(self, token_id: int) -> str:
        """Returns a token's spelling, or a placeholder where the model's vocabulary is padded past its tokenizer's."""
        token = self.pretrained.convert_ids_to_tokens(token_id)
        return f"<unused {token_id}>" if token is None else str(token)

    def _readable(self, token_id: int) -> str:
        token = self._token(token_id)
        text = self.pretrained.convert_tokens_to_string([token])
        is_rare_blank = text.isspace() and not text.isascii()  # such as a no-break space
        if "\ufffd" in text or is_rare_blank:
            return as_bytes(token)
        return text.strip() or visible(readable_word(token))


def _added_tokens(tokenizer: Any) -> tuple[Ids, Ids]:
    """Returns the tokens that the tokenizer puts before every text, and those that it puts after."""
    found = tokenizer(STAND_IN, return_special_tokens_mask=True)
    ids = tuple(found["input_ids"])
    added = found["special_tokens_mask"]
    own = [place for place, is_added in enumerate(added) if not is_added]
    return ids[: own[0]], ids[own[-1] + 1 :]


@lru_cache(maxsize=4096)
def _unless_typed(added: Ids, typed: Ids) -> Ids:
    """Returns the special tokens to add, without those that the user has typed already."""
    return tuple(token for token in added if token not in typed)


def _without_spare_spaces(before: str) -> str:
    """Reduces several spaces between a word and the answer to one, as a typing slip. Indentation stays."""
    words = before.rstrip(" ")
    if words == before or not words or words[-1].isspace():
        return before
    return words + " "
