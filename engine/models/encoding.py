"""Turns a prompt and an answer into a model's tokens."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from kattr.engine.attribution.batch import Query
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, MID_SENTENCE, ends_in_answer


class Encoder:
    def __init__(self, tokenizer: Any, causal: bool, max_length: int, vocabulary_size: int) -> None:
        self.tokenizer, self.causal = tokenizer, causal
        self._max_length, self._vocabulary_size = max_length, vocabulary_size
        self._word, self._following = cache(self._readable), lru_cache(2**16)(self._continuation)
        self._starts = self._tokens("", special=True)[:1] == (tokenizer.bos_token_id,)
        self._special = frozenset(tokenizer.all_special_ids)

    def encode(self, prompt: str, answer: str) -> Query:
        pieces = self._pieces(self._opening(prompt), answer)
        if not pieces or self._special.intersection(pieces):
            spelling = " ".join(self.spell(pieces)) or "nothing"
            raise KattrError(f"The model's vocabulary cannot spell '{answer}': it reads as {spelling}.")
        return self.encode_pieces(prompt, pieces)

    def encode_pieces(self, prompt: str, pieces: tuple[int, ...]) -> Query:
        token_ids, positions = (self._continued if self.causal else self._masked)(prompt, pieces)
        if len(token_ids) > self._max_length:
            raise KattrError(f"The prompt has {len(token_ids)} tokens, and the model takes at most {self._max_length}.")
        if max(token_ids + pieces) >= self._vocabulary_size:
            raise KattrError("The tokenizer gives a token that the model has no embedding for.")
        return Query(token_ids, positions, (pieces,))

    def spell(self, token_ids: Sequence[int]) -> tuple[str, ...]:
        return tuple(str(token) for token in self.tokenizer.convert_ids_to_tokens(list(token_ids)))

    def words(self, token_ids: Sequence[int]) -> tuple[str, ...]:
        """Tokens as people read them, without the marks that stand for a space or a byte."""
        return tuple(map(self._word, token_ids))

    def _readable(self, token_id: int) -> str:
        [token] = self.spell([token_id])
        text = self.tokenizer.convert_tokens_to_string([token]).strip()
        return token if not text or "\ufffd" in text else text

    def _masked(self, prompt: str, pieces: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """One mask for each of the answer's tokens. The space before the answer is part of its first one."""
        mask, (before, _, after) = self.tokenizer.mask_token, prompt.partition(MASK)
        token_ids = self._tokens(before.rstrip(" ") + mask * len(pieces) + after, special=True)
        mask_id = self.tokenizer.mask_token_id
        positions = tuple(index for index, token in enumerate(token_ids) if token == mask_id)
        if len(positions) != len(pieces):
            raise KattrError(f"The prompt holds the model's own mask token, {mask}, as well as {MASK}.")
        return token_ids, positions

    def _continued(self, prompt: str, pieces: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Teacher forcing: each of the answer's tokens is predicted from those before it."""
        if not ends_in_answer(prompt):
            raise KattrError(MID_SENTENCE)
        start = self.tokenizer.bos_token_id
        opening = self._tokens(self._opening(prompt).rstrip(" "))
        if start is not None and (self._starts or not opening):
            opening = (start, *opening)
        if not opening:
            raise KattrError(f"A causal model needs some words before {MASK}.")
        return opening + pieces[:-1], tuple(range(len(opening) - 1, len(opening) - 1 + len(pieces)))

    def _opening(self, prompt: str) -> str:
        before, start = prompt.partition(MASK)[0], self.tokenizer.bos_token
        return before.removeprefix(start).lstrip(" ") if self.causal and start else before

    def _pieces(self, before: str, answer: str) -> tuple[int, ...]:
        """The answer as it is spelled in that place, which for most vocabularies depends on the space before it."""
        # No token reaches back across a space, so any word may stand for those before one.
        return self._following("a", f" {answer}") if before.endswith(" ") else self._following(before, answer)

    def _continuation(self, stem: str, answer: str) -> tuple[int, ...]:
        opening, whole = self._tokens(stem), self._tokens(stem + answer)
        pieces = whole[len(opening) :]
        # A WordPiece answer that touches the word before it is still a word of its own.
        separable = whole[: len(opening)] == opening and not "".join(self.spell(pieces[:1])).startswith("##")
        # An unknown word would have swallowed the start of the answer.
        return pieces if separable and not self._special.intersection(opening[-1:]) else self._tokens(answer)

    def _tokens(self, text: str, special: bool = False) -> tuple[int, ...]:
        return tuple(self.tokenizer.encode(text, add_special_tokens=special, verbose=False))
