"""What a model was given for a prompt, as a person would check it."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class ModelInput:
    tokens: tuple[str, ...]  # the whole input, as the vocabulary writes it
    warnings: tuple[str, ...] = ()

    def columns(self) -> tuple[str, str]:
        """For `lookups`. Warnings are rare, and every reader loads them, so none is the empty text."""
        return json.dumps(self.tokens, ensure_ascii=False), "\n".join(self.warnings)

    @classmethod
    def from_columns(cls, tokens: str, warnings: str) -> "ModelInput":
        return cls(tuple(json.loads(tokens)), tuple(warnings.splitlines()))
