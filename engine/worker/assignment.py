"""What a run asks of whoever computes, and the keys that its results get in the cache."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from kattr.engine.models.source import ModelSource
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.settings import Settings


@dataclass(frozen=True)
class Assignment:
    identity: str  # of the model
    settings: Settings
    dense: bool

    @classmethod
    def of(cls, source: ModelSource, settings: Settings, dense: bool) -> "Assignment":
        # The fast path once scored these models, wrongly, and those results must not be found.
        suffix = " by the reference path" if source.architecture.unusual_attention else ""
        return cls(source.model.identity + suffix, settings, dense)

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.settings.objective]

    def key(self, question: Question) -> str:
        """The hash of one JSON list: the identity, the settings, and each form's tokens, positions and answers."""
        text = self._opening
        for form in filter(None, (question.target, question.foil)):
            placing = (form.baseline, form.subject) if form.moved else ()
            for numbers in (form.token_ids, form.positions, *form.answers, *placing):
                text += f", {list(numbers)}"  # as JSON has it, and far sooner
        return hashlib.sha256(f"{text}]".encode()).hexdigest()[:32]

    @cached_property
    def _opening(self) -> str:
        return json.dumps([self.identity, self.settings.text]).removesuffix("]")
