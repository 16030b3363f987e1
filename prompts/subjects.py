"""Where a subject stands in its prompt."""

import re

from kattr.prompts.items import MASK, Item

Span = tuple[int, int]


def subject_spans(prompt: str, subject: str) -> list[Span]:
    """Every mention of the subject is found. One inside a word counts only if none stands as a whole word."""
    if not subject:
        return []
    mask = prompt.index(MASK)
    whole = rf"(?<!\w){re.escape(subject)}(?!\w)"
    for pattern in (whole, f"(?i){whole}", f"(?i){re.escape(subject)}"):
        spans = (found.span() for found in re.finditer(pattern, prompt))
        if outside := [(start, end) for start, end in spans if end <= mask or start >= mask + len(MASK)]:
            return outside
    return []


def with_subject(prompt: str, spans: list[Span], subject: str) -> str:
    for start, end in reversed(spans):
        prompt = prompt[:start] + subject + prompt[end:]
    return prompt


def pattern_of(item: Item) -> str:
    """The prompt with [X] for its subject."""
    return with_subject(item.prompt, subject_spans(item.prompt, item.subject), "[X]")
