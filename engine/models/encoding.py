"""Turns a prompt and an answer into a model's tokens."""

from collections.abc import Sequence
from typing import Any

from kattr.engine.attribution.batch import Query
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK


class Encoder:
    def __init__(self, tokenizer: Any, max_length: int, vocabulary_size: int) -> None:
        self._tokenizer, self._max_length, self._vocabulary_size = tokenizer, max_length, vocabulary_size
        self._special = frozenset(tokenizer.all_special_ids)

    def encode(self, prompt: str, answer: str) -> Query:
        """One mask for each of the answer's tokens."""
        tokenizer = self._tokenizer
        pieces = tuple(tokenizer.encode(answer, add_special_tokens=False, verbose=False))
        if not pieces or self._special.intersection(pieces):
            spelling = " ".join(self.spell(pieces)) or "nothing"
            raise KattrError(f"The model's vocabulary cannot spell '{answer}': it reads as {spelling}.")
        return self.encode_pieces(prompt, pieces)

    def encode_pieces(self, prompt: str, pieces: tuple[int, ...]) -> Query:
        tokenizer = self._tokenizer
        token_ids = tuple(tokenizer.encode(prompt.replace(MASK, tokenizer.mask_token * len(pieces)), verbose=False))
        if len(token_ids) > self._max_length:
            raise KattrError(f"The prompt has {len(token_ids)} tokens, and the model takes at most {self._max_length}.")
        if max(token_ids + pieces) >= self._vocabulary_size:
            raise KattrError("The tokenizer gives a token that the model has no embedding for.")
        mask_id = tokenizer.mask_token_id
        positions = tuple(index for index, token in enumerate(token_ids) if token == mask_id)
        if len(positions) != len(pieces):
            raise KattrError(f"The prompt holds the model's own mask token, {tokenizer.mask_token}, as well as {MASK}.")
        return Query(token_ids, positions, (pieces,))

    def spell(self, token_ids: Sequence[int]) -> tuple[str, ...]:
        return tuple(str(token) for token in self._tokenizer.convert_ids_to_tokens(list(token_ids)))
