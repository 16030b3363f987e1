"""What the steps of an edit measure, and the shares that the field judges an update by."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from kattr.engine.analysis.intervals import share_interval
from kattr.engine.experiments.effects import mean
from kattr.engine.experiments.finding import AnswerStats, ChangedPrompt
from kattr.engine.records.edits import Shift
from kattr.engine.records.space import Neuron

# The groups of prompts that are measured, beside the unrelated ones.
OWN = "edited"
PARAPHRASES = "paraphrases"
NEIGHBOURS = "neighbours"
BEHIND = "neighbours behind it"
RELATION = "same relation"  # the role of the set's other facts, and what an earlier kattr called the neighbours
# The measure that each group gives, by its key in JSON and in words.
MEASURES = {OWN: "efficacy", PARAPHRASES: "paraphrases", NEIGHBOURS: "neighbourhood", BEHIND: "behind"}
IN_WORDS = {**MEASURES, BEHIND: "behind the edit"}
HARMFUL_FALL = 0.1  # of the neighbourhood
HARMFUL_RISE = 0.1  # of the loss, in nats a token


class EditedPrompt(ChangedPrompt, omit_defaults=True):
    new_before: AnswerStats | None = None  # of an update's new answer
    new_after: AnswerStats | None = None
    fact: str = ""  # a hash that the prompts of one fact share


class EditedGroup(Struct):
    group: str
    prompts: list[EditedPrompt]


class ChangedNeurons(Struct):
    neurons: tuple[Neuron, ...]


class Loss(Struct):
    """The mean loss on the held-out texts."""

    before: float
    after: float


class Continued(Struct):
    prompt: str
    texts: tuple[str, str]  # before and after


class Attributed(Struct):
    """What attribution finds at the subject, for the old answer."""

    scores: list[float]  # of the changed neurons, in their order
    ranks: list[int]  # of those among their layer's neurons, from 1
    by_layer: list[float]  # the sum of each layer's scores
    width: int

    @property
    def shared(self) -> int:
        """How many of the changed neurons are among as many that score highest in their layer."""
        return sum(rank <= len(self.ranks) for rank in self.ranks)

    @property
    def chance(self) -> float:
        return len(self.ranks) ** 2 / self.width

    @property
    def peak(self) -> int:
        return int(np.argmax(self.by_layer))


class Made(Struct):
    """An update. It is stored, so that a run goes on with the very edit that its earlier steps measured."""

    way: str
    place: int  # of its fact, among those that the run edits
    shift: Shift | None
    reason: str = ""  # why there is no shift


class Judged(Struct):
    """One fact, under a model that has some edits."""

    way: str
    edits: int
    new: str
    groups: list[EditedGroup]
    loss: Loss | None  # once for each model
    changed: int | None  # how many neurons that model has changed, likewise


STORED = (EditedGroup, ChangedNeurons, Loss, Continued, Attributed, Made, Judged)


class Share(NamedTuple):
    value: float
    low: float
    high: float


def outcomes(group: str, prompts: Sequence[EditedPrompt], after: bool = True) -> np.ndarray:
    """Returns whether each prompt is as an update should leave it: a neighbour with its own answer above the new one,
    and a prompt of the fact with the new answer above its own.
    """
    pairs = [(each.after, each.new_after) if after else (each.before, each.new_before) for each in prompts]
    leads = np.array([new.probability - own.probability for own, new in pairs if new])
    return leads > 0 if group in (OWN, PARAPHRASES) else leads < 0


def share_of(successes: np.ndarray, prompts: Sequence[EditedPrompt]) -> Share:
    """Returns the share and its interval, which is over facts, since a fact's prompts succeed or fail together."""
    facts = np.array([each.fact for each in prompts])
    count = len(set(facts))
    if count > 1 and len(set(successes)) == 1:  # With no spread to judge by, each fact is one trial.
        return Share(float(successes[0]), *share_interval(np.full(count, successes[0])))
    return Share(float(successes.mean()), *share_interval(successes, facts))


def update_summary(groups: Mapping[str, Sequence[EditedPrompt]]) -> dict[str, Any]:
    """Returns the measures for JSON. A neighbour's is read against the model before the edit, so it has both."""

    def measure(group: str, after: bool = True) -> float | None:
        return mean(outcomes(group, groups[group], after).tolist())

    both = {MEASURES[each]: {"before": measure(each, False), "after": measure(each)} for each in (NEIGHBOURS, BEHIND)}
    return {MEASURES[each]: measure(each) for each in (OWN, PARAPHRASES)} | both


def prompts_in(group: str, measured: Sequence[EditedGroup]) -> list[EditedPrompt]:
    names = (group, RELATION) if group == NEIGHBOURS else (group,)
    return [prompt for each in measured if each.group in names for prompt in each.prompts]
