"""Turns a question and its choices into a prompt, with any examples before it."""

import random
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kattr.prompts.continuing import gap_before_answer, is_unspaced
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ANY_MASK, MASK, STAND_IN, Item, as_text
from kattr.prompts.neighbours import reworded
from kattr.prompts.turns import turns_in

QUESTION = "{question}"
CHOICES = "{choices}"
LETTERS = r"{question}\n{choices}\nAnswer:"
_PLACEHOLDER = re.compile(r"\{\w+\}")
_BLANK = "___"


def asked(question: str) -> str:
    """Returns a question with a mask after it. Even after a digit or a bracket, its answer is a word of its own."""
    question = question.strip()
    if not question or ANY_MASK.search(question):
        return question
    return question + ("" if is_unspaced(question[-1]) else " ") + MASK


@dataclass(frozen=True)
class Template:
    """With `{choices}` in its text, the choices are written into the prompt, and their letters are the answers."""

    text: str = QUESTION

    @classmethod
    def typed(cls, typed: str) -> "Template":
        """The word "letters" stands for `LETTERS`, and \\n for a new line."""
        text = LETTERS if typed.strip().lower() == "letters" else typed if typed.strip() else QUESTION
        text = ANY_MASK.sub(MASK, text.replace("\\n", "\n"))
        as_text("template", text)
        if unknown := [each for each in _PLACEHOLDER.findall(text) if each not in (QUESTION, CHOICES)]:
            raise KattrError(f"The template has {unknown[0]}; it can hold only {QUESTION} and {CHOICES}.")
        if text.count(QUESTION) != 1 or text.count(MASK) > 1:
            raise KattrError(f"A template needs one {QUESTION} and at most one {MASK}, as in '{LETTERS}'.")
        return cls(text)

    def applied(self, item: Item, choices: Sequence[str] = ()) -> Item:
        """`choices` are the item's target and foils in the file's order, if it gives one."""
        if self.text == QUESTION:
            return item
        if len(turns_in(item.prompt)) > 1:
            raise KattrError("a template cannot hold a conversation of several turns")
        lines = ""
        if CHOICES in self.text:
            lines, item = _lettered(item, choices)
        prompt, twin = (self._filled(each, lines) if each else "" for each in (item.prompt, item.twin))
        neighbours = () if lines else reworded(item, lambda each: self._filled(each, ""))
        return replace(item, prompt=as_text("prompt", prompt), twin=as_text("twin", twin), neighbours=neighbours)

    def _filled(self, prompt: str, choices: str) -> str:
        text = self.text
        question = prompt
        if MASK in text or CHOICES in text or not text.rstrip().endswith(QUESTION):
            question = prompt.removesuffix(MASK).rstrip().replace(MASK, _BLANK)
            if MASK not in text:
                text = text.rstrip() + gap_before_answer(text, STAND_IN) + MASK
        return _PLACEHOLDER.sub(lambda found: question if found[0] == QUESTION else choices, text)


def with_examples(items: Sequence[Item], examples: Sequence[Item]) -> list[Item]:
    """Puts the examples, each with its answer, before every prompt."""
    if any(len(turns_in(each.prompt)) > 1 for each in (*examples, *items)):
        raise KattrError("examples cannot stand before a conversation of several turns")
    start = "".join(f"{each.prompt.replace(MASK, each.target)}\n\n" for each in examples)
    return [
        replace(
            item,
            prompt=as_text("prompt", start + item.prompt),
            twin=item.twin and start + item.twin,
            neighbours=reworded(item, lambda each: start + each),
        )
        for item in items
    ]


def _lettered(item: Item, choices: Sequence[str]) -> tuple[str, Item]:
    """Returns the lines of the choices, and the item with letters for its forms."""
    if not item.wrong_forms:
        raise KattrError(f"the template has {CHOICES}, and this question has none")
    if not choices:  # The answer must not always come first.
        own = [item.target, *item.wrong_forms]
        choices = random.Random(item.prompt).sample(own, len(own))
    if len(choices) > len(string.ascii_uppercase):
        raise KattrError(f"it has {len(choices):,} choices, and there are 26 letters; leave {CHOICES} out")
    by_letter = dict(zip(string.ascii_uppercase, choices, strict=False))
    target, *aliases = (letter for letter, choice in by_letter.items() if choice == item.target)
    foils = [letter for letter, choice in by_letter.items() if choice != item.target]
    lines = "\n".join(f"{letter}. {choice}" for letter, choice in by_letter.items())
    return lines, replace(item, target=target).with_forms(aliases, foils)
