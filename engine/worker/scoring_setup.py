"""The model and settings that a run scores with, and the cache keys that follow from them."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import torch

from kattr.engine.models.source import ModelSource
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.rules import AUTO, QUICK
from kattr.engine.scoring.settings import Settings


@dataclass(frozen=True)
class ScoringSetup:
    identity: str  # the model's, with the marks of `_corrections`
    settings: Settings
    dense: bool

    @classmethod
    def of(cls, source: ModelSource, settings: Settings, dense: bool) -> "ScoringSetup":
        return cls(source.model.identity + _corrections(source, settings), settings, dense)

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.settings.objective]

    def key(self, question: Question) -> str:
        """Returns the hash of a JSON list: the identity, the settings, and the tokens of each form."""
        text = self._opening
        several = question.forms.all if question.forms else ()
        if question.forms:
            text += f", {len(question.forms.right)}"
        for form in filter(None, (question.target, question.foil, *several)):
            placing = (form.baseline, form.subject) if form.moved else ()
            for numbers in (form.token_ids, form.positions, *form.answers, *placing):
                text += f", {list(numbers)}"  # This writes what json.dumps would, and is much faster.
        return hashlib.sha256(f"{text}]".encode()).hexdigest()[:32]

    @cached_property
    def _opening(self) -> str:
        return json.dumps([self.identity, self.settings.text]).removesuffix("]")


def _corrections(source: ModelSource, settings: Settings) -> str:
    """Returns a mark for each case that an earlier kattr scored wrongly, so that its results are not found again."""
    is_rounded = settings.precision == "bfloat16"
    is_adaptive = settings.method == "ig" and settings.rule in (AUTO, QUICK)
    cases = {
        " by the reference path": source.architecture.unusual_attention,
        " with each layer's window": source.architecture.is_ministral,
        " rounded without bias": is_rounded and source.saved_as != torch.bfloat16,
        " refined in full": is_rounded and is_adaptive,
        " by size": source.gated and settings.method == "activation",
    }
    return "".join(mark for mark, applies in cases.items() if applies)
