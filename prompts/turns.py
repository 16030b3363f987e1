"""A conversation in one prompt. Each turn begins a line with its role, and a chat gives the model those turns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kattr.prompts.errors import KattrError

ROLES = ("system", "user", "assistant")
_ROLE = re.compile(r"(?:\A|\n)\[(SYSTEM|USER|ASSISTANT)\] ")


class Turn(NamedTuple):
    role: str
    content: str


def turns_in(prompt: str) -> list[Turn]:
    """Any other text is the user's one turn."""
    start, *parts = _ROLE.split(prompt)
    if start or len(parts) < 4 or parts[-2] != "USER":
        return [Turn("user", prompt)]
    return [Turn(role.lower(), content) for role, content in zip(parts[::2], parts[1::2], strict=True)]


def as_prompt(turns: Sequence[Turn]) -> str:
    prompt = "\n".join(f"[{role.upper()}] {content}" for role, content in turns) if len(turns) > 1 else turns[0].content
    if turns_in(prompt) != list(turns):
        raise KattrError(
            "a turn has a line that begins with [USER], [ASSISTANT] or [SYSTEM], which would start another"
        )
    return prompt
