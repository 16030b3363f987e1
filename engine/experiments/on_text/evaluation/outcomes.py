"""Joins an evaluation's findings into each prompt's reply under each condition."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.experiments.finding import Finding, measurements, notes_on
from kattr.engine.experiments.on_text.evaluation.spec import Asked, Condition, Losses, PreparedEvaluation, Replies


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The prompts are in the order of their tasks and their sets. The arrays are [conditions, prompts]."""

    conditions: list[Condition]  # the unchanged model, and the doses that are finished
    asked: list[Asked]
    task: np.ndarray  # [prompts]
    texts: np.ndarray
    counted: np.ndarray
    is_cut: np.ndarray
    is_looping: np.ndarray
    losses: list[Losses]

    @classmethod
    def of(cls, spec: PreparedEvaluation, findings: Sequence[Finding]) -> "Outcomes":
        losses = measurements(Losses, findings)
        finished = 1 + 2 * (max(0, len(losses) - 1) // 2)
        by_condition = defaultdict(list)
        for each in measurements(Replies, findings):
            by_condition[each.condition].append(each)
        asked = [(part.task, each) for part in by_condition[0] for each in part.asked]
        if not any(not spec.tasks[task].is_cost for task, _ in asked):
            raise NothingToShow(" ".join(notes_on(findings)) or "Nothing is measured yet.")
        order = sorted(range(len(asked)), key=lambda place: (asked[place][0], asked[place][1].position))
        parts = [by_condition[condition] for condition in range(finished)]
        texts = np.array([[text for part in own for text in part.texts] for own in parts], object)
        counted = np.array([[each for part in own for each in part.counted] for own in parts], bool)
        return cls(
            spec.conditions[:finished],
            [asked[place][1] for place in order],
            np.array([asked[place][0] for place in order]),
            texts[:, order],
            counted[:, order],
            np.array([_flags(own, "cut") for own in parts])[:, order],
            np.array([_flags(own, "looping") for own in parts])[:, order],
            losses[:finished],
        )

    @property
    def is_changed(self) -> bool:
        """Whether any dose has been tried."""
        return len(self.conditions) > 1

    @cached_property
    def facts(self) -> np.ndarray:
        return np.array([each.fact for each in self.asked])


def _flags(parts: Sequence[Replies], places: str) -> np.ndarray:
    return np.concatenate([np.isin(np.arange(len(each.texts)), getattr(each, places)) for each in parts])
