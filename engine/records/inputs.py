"""What a model was given for a prompt, as a person would check it."""

import json
from dataclasses import dataclass

from kattr.prompts.continuing import gap_before_answer
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ANY_MASK, MASK, as_text, ends_in_answer

SAME_TOKENS = "The model reads both forms as the same tokens, so they are no pair, and paired views leave them out."
_as_json = json.JSONEncoder(ensure_ascii=False).encode  # `dumps` would make an encoder for each call


@dataclass(frozen=True)
class ModelInput:
    tokens: tuple[str, ...]  # the whole input, as the vocabulary writes it
    warnings: tuple[str, ...] = ()

    def with_warnings_of(self, other: "ModelInput") -> "ModelInput":
        return ModelInput(self.tokens, tuple(dict.fromkeys(self.warnings + other.warnings)))

    def columns(self) -> tuple[str, str]:
        """Returns the values for the table `lookups`. No warnings is "", which is the cheapest to read."""
        return _as_json(self.tokens), "\n".join(self.warnings)

    @classmethod
    def from_columns(cls, tokens: str, warnings: str) -> "ModelInput":
        return cls(tuple(json.loads(tokens)), tuple(warnings.splitlines()))


@dataclass(frozen=True)
class Chat:
    """The system message and the reply's opening around a prompt that is asked as the user's turn."""

    system: str = ""
    opening: str = ""  # of the reply, as `checked_opening` gives it

    def opening_before(self, answer: str) -> str:
        """Returns the opening with any gap that the answer needs. A final mask or space decides the gap itself."""
        if self.opening.endswith((MASK, " ")):
            return self.opening.removesuffix(MASK)
        return self.opening.rstrip() + gap_before_answer(self.opening, answer)


def checked_opening(typed: str) -> str:
    """Returns the opening in its standard spelling. A final space stays only if the answer might get none."""
    words = ANY_MASK.sub(MASK, as_text("opening", typed))
    if not words:
        return ""
    if not ends_in_answer(words) or words.count(MASK) > 1:
        raise KattrError(f"The opening comes before the answer, so a {MASK} can stand only at its end.")
    typed = ANY_MASK.sub(MASK, str(typed))
    if MASK in typed:
        return typed[: typed.index(MASK)] + MASK
    ending = typed[len(typed.rstrip()) :]
    if "\n" in ending:
        return words + ending
    is_spaced_anyway = gap_before_answer(words, "0") == " "
    return words if is_spaced_anyway or not ending else words + " "
