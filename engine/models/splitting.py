"""Splits a sentence's tokens into those before its answer, the answer's own, and those after it.

1. The sentence is tokenised once, whole, with its answer filled in.
2. The answer is the tokens that overlap it, and a lone space token just before them.
3. A token that crosses one of the answer's edges is cut there. What follows a cut is spelled as the middle of a
   word, so that the model sees no space or word boundary that the text does not have.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from tokenizers.models import WordPiece

Ids = tuple[int, ...]
Span = tuple[int, int]
Sentence = tuple[str, str, str]  # the text before an answer, the answer, and the text after it
# How SentencePiece, byte-level and plain vocabularies write a space.
SPACE_MARKS = ("▁", "Ġ", " ")


class Split(NamedTuple):
    before: Ids
    answer: Ids
    after: Ids
    cut_at_start: bool = False
    cut_at_end: bool = False


class OffsetSplitter:
    """Splits sentences with a tokenizer that says which characters each token covers."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._backend = tokenizer.backend_tokenizer
        # A tokenizer's file may ask for padding or truncation.
        self._backend.no_padding()
        self._backend.no_truncation()
        self._token = cache(tokenizer.convert_ids_to_tokens)

    def split(self, before: str, answer: str, after: str) -> Split:
        return self._divide(before, answer, after, *self._tokenise(before + answer + after))

    def split_many(self, sentences: Sequence[Sentence]) -> list[Split]:
        """Splits all the sentences by one call of the tokenizer, during which other threads can run."""
        encodings = self._backend.encode_batch(["".join(each) for each in sentences], add_special_tokens=False)
        return [
            self._divide(*sentence, tuple(found.ids), found.offsets)
            for sentence, found in zip(sentences, encodings, strict=True)
        ]

    def covering(self, text: str, start: int, end: int) -> tuple[Ids, list[int]]:
        """Returns the text's tokens, and the positions of those that overlap the characters from `start` to `end`."""
        ids, spans = self._tokenise(text)
        return ids, [place for place, (left, right) in enumerate(spans) if left < end and right > start]

    def _divide(self, before: str, answer: str, after: str, ids: Ids, spans: list[Span]) -> Split:
        text = before + answer + after
        start = len(before)
        end = start + len(answer)
        own = [place for place, (left, right) in enumerate(spans) if left < end and right > start]
        if not own:
            return Split(ids, (), ())
        first = own[0]
        stop = own[-1] + 1

        if spans[stop - 1][1] > end:
            up_to_cut = self.split(before, answer, "")
            rest = self._from_cut(text, end, ids[stop - 1 :], spans[stop - 1 :])
            return up_to_cut._replace(after=rest, cut_at_end=True)
        if spans[first][0] < start and _is_visible(text[spans[first][0] : start]):
            return Split(self._tokenise(before)[0], self._mid_word(answer), ids[stop:], cut_at_start=True)
        if first and self._is_space_of(ids[first - 1], ids[first]):
            first -= 1
        return Split(ids[:first], ids[first:stop], ids[stop:])

    def _tokenise(self, text: str) -> tuple[Ids, list[Span]]:
        found = self._backend.encode(text, add_special_tokens=False)  # transformers' own call takes thrice as long
        return tuple(found.ids), found.offsets

    def _is_space_of(self, earlier: int, token: int) -> bool:
        """Whether `earlier` is the token's leading space. Before a token with a space of its own, it is indentation."""
        return self._token(earlier) in SPACE_MARKS and not self._token(token).startswith(SPACE_MARKS)

    def _from_cut(self, text: str, cut: int, ids: Ids, spans: list[Span]) -> Ids:
        """Returns the tokens after a cut that lies inside the first of `ids`. Only what was cut is spelled anew."""
        reach = spans[0][1]
        spent = 1
        while spent < len(ids) and spans[spent][0] < reach:  # one character's bytes may be in several tokens
            reach = max(reach, spans[spent][1])
            spent += 1
        return self._mid_word(text[cut:reach]) + ids[spent:]

    def _mid_word(self, text: str) -> Ids:
        """Tokenises a text as the continuation of a word, with no word boundary before it."""
        backend = self._backend
        normalised = backend.normalizer.normalize_str(text) if backend.normalizer else text
        words = [normalised]
        if backend.pre_tokenizer:
            words = [word for word, _ in backend.pre_tokenizer.pre_tokenize_str(normalised)]
        if not words:
            return ()
        opening = words[0]
        if opening.startswith(SPACE_MARKS) and not text.startswith(" "):
            opening = opening[1:]
        tokens = self._mid_word_model.tokenize(opening)
        for word in words[1:]:
            tokens += backend.model.tokenize(word)
        return tuple(token.id for token in tokens)

    @cached_property
    def _mid_word_model(self) -> Any:
        """The tokenizer's model for the middle of a word. For WordPiece, it marks the first piece with ## too."""
        model = self._backend.model
        if not isinstance(model, WordPiece):
            return model
        mark = model.continuing_subword_prefix
        vocabulary = self._tokenizer.get_vocab()
        marked = {token: number for token, number in vocabulary.items() if token.startswith(mark)}
        opening = {token.removeprefix(mark): number for token, number in marked.items()}
        unknown = {model.unk_token: vocabulary[model.unk_token]}
        return WordPiece(opening | marked | unknown, unk_token=model.unk_token, continuing_subword_prefix=mark)


class PrefixSplitter:
    """Splits sentences with a tokenizer that has no offsets, by tokenising the text up to each edge of the answer.

    Such a tokenizer cannot spell the middle of a word, so what follows a cut starts a new one.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def split(self, before: str, answer: str, after: str) -> Split:
        opening = self._tokenise(before.removesuffix(" "))
        with_answer = self._tokenise(before + answer)
        whole = self._tokenise(before + answer + after)
        cut_at_start = with_answer[: len(opening)] != opening or (bool(opening) and with_answer == opening)
        cut_at_end = whole[: len(with_answer)] != with_answer
        own = self._tokenise(answer) if cut_at_start else with_answer[len(opening) :]
        rest = self._tokenise(after) if cut_at_end else whole[len(with_answer) :]
        return Split(opening, own, rest, cut_at_start, cut_at_end)

    def split_many(self, sentences: Sequence[Sentence]) -> list[Split]:
        return [self.split(*each) for each in sentences]

    def covering(self, text: str, start: int, end: int) -> tuple[Ids, list[int]]:
        ids = self._tokenise(text)
        first = _shared_length(self._tokenise(text[:start].removesuffix(" ")), ids)
        up_to_end = self._tokenise(text[:end])
        stop = _shared_length(up_to_end, ids)
        if stop < len(up_to_end):  # The next token crosses the end, and so overlaps the stretch.
            stop += 1
        return ids, list(range(first, min(len(ids), stop)))

    def _tokenise(self, text: str) -> Ids:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))


def splitter_for(tokenizer: Any) -> OffsetSplitter | PrefixSplitter:
    return OffsetSplitter(tokenizer) if tokenizer.is_fast else PrefixSplitter(tokenizer)


def _shared_length(a: Ids, b: Ids) -> int:
    return next((place for place, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _is_visible(text: str) -> bool:
    """Whether the text has more than spaces, joiners and direction marks, which some vocabularies read as spaces."""
    return any(not character.isspace() and unicodedata.category(character) != "Cf" for character in text)
