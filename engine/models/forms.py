"""All the right and wrong forms of one prompt's answer, in tokens."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from kattr.engine.models.query import NO_ANSWER, Query
from kattr.engine.models.tokeniser import Tokeniser, Unspellable
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

SAME_FORMS = "The model reads a right form and a foil as the same tokens."


@dataclass(frozen=True)
class Forms:
    """Each query has one answer, and the target's comes first. No two forms of a side can both be written."""

    right: tuple[Query, ...]
    wrong: tuple[Query, ...] = ()

    @classmethod
    def of(cls, tokeniser: Tokeniser, item: Item, encode: Callable[[str], Query] | None = None) -> "Forms":
        """Leaves out the aliases and foils that the model cannot spell, and so can never give."""

        def query_for(answer: str) -> Query:
            return encode(answer) if encode else tokeniser.encode(item.prompt, answer)

        def spelled(answers: Iterable[str]) -> list[Query]:
            found = []
            for answer in answers:
                with suppress(Unspellable):
                    found.append(query_for(answer))
            return found

        right = [query_for(item.target), *spelled(item.aliases)]
        wrong = spelled(item.wrong_forms)
        if item.wrong_forms and not wrong:
            raise KattrError(f"The model's vocabulary cannot spell the foil '{item.wrong_forms[0]}'.")
        if not set(right).isdisjoint(wrong):
            raise KattrError(SAME_FORMS)
        return cls(_exclusive(right, tokeniser.causal), _exclusive(wrong, tokeniser.causal))

    @property
    def all(self) -> tuple[Query, ...]:
        return self.right + self.wrong

    @cached_property
    def has_one_input(self) -> bool:
        return all(each.has_input_of(self.right[0]) for each in self.all)

    @property
    def has_unbeatable_foil(self) -> bool:
        """Whether a causal model must write a foil on its way to every right form."""
        foils = set(map(_whole, self.wrong))
        return all(_begins_with_one_of(foils, form) for form in self.right)

    def as_one_row(self) -> Query:
        """Returns the one input with its right answers and then its wrong ones, each filled up to the same number."""
        count = _rounded_up(max(len(self.right), len(self.wrong)))
        return replace(self.right[0], answers=_answers(self.right, count) + _answers(self.wrong, count))

    @cached_property
    def rows(self) -> list[tuple[Query, bool]]:
        """A query for each side's answers on each input, with whether they are right."""
        sides = ((self.right, True), (self.wrong, False))
        return [
            (replace(own[0], answers=_answers(own, _rounded_up(len(own)))), is_right)
            for forms, is_right in sides
            for own in by_input(forms)
        ]


def by_input(queries: Sequence[Query]) -> list[list[Query]]:
    grouped: dict[Query, list[Query]] = {}
    for query in queries:
        grouped.setdefault(replace(query, answers=()), []).append(query)
    return list(grouped.values())


def _exclusive(forms: Sequence[Query], is_causal: bool) -> tuple[Query, ...]:
    """Drops repeats. A causal model that writes "New York City" has written "New York", so that counts only once."""
    distinct = tuple(dict.fromkeys(forms))
    if not is_causal:
        return distinct
    wholes = set(map(_whole, distinct))
    return tuple(form for form in distinct if not _begins_with_one_of(wholes, form))


def _whole(form: Query) -> tuple[int, ...]:
    """Returns the prompt with its whole answer. A causal model's input lacks the last token of that."""
    return form.token_ids + form.answers[0][-1:]


def _begins_with_one_of(wholes: set[tuple[int, ...]], form: Query) -> bool:
    return any(form.token_ids[: position + 1] in wholes for position in form.positions[1:])


def _rounded_up(count: int) -> int:
    """Returns the next power of two, so that rows with like numbers of answers can share a batch."""
    return 1 << (count - 1).bit_length()


def _answers(forms: Sequence[Query], count: int) -> tuple[tuple[int, ...], ...]:
    filler = (NO_ANSWER,) * len(forms[0].positions)
    return tuple(each.answers[0] for each in forms) + (filler,) * (count - len(forms))
