"""What a model was given for a prompt, as a person would check it."""

import json
from dataclasses import dataclass

SAME_TOKENS = "The model reads both forms as the same tokens, so they are no pair, and paired views leave them out."
_as_json = json.JSONEncoder(ensure_ascii=False).encode  # `dumps` would make an encoder for each call


@dataclass(frozen=True)
class ModelInput:
    tokens: tuple[str, ...]  # the whole input, as the vocabulary writes it
    warnings: tuple[str, ...] = ()

    def with_warnings_of(self, other: "ModelInput") -> "ModelInput":
        return ModelInput(self.tokens, tuple(dict.fromkeys(self.warnings + other.warnings)))

    def columns(self) -> tuple[str, str]:
        """For `lookups`. Warnings are rare, and every reader loads them, so none is the empty text."""
        return _as_json(self.tokens), "\n".join(self.warnings)

    @classmethod
    def from_columns(cls, tokens: str, warnings: str) -> "ModelInput":
        return cls(tuple(json.loads(tokens)), tuple(warnings.splitlines()))


@dataclass(frozen=True)
class Chat:
    """What stands around a prompt that is asked as the user's turn."""

    system: str = ""
    opening: str = ""  # of the reply, before the answer
