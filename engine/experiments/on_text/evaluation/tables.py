"""An evaluation's numbers for each set and condition, and its replies side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Table
from kattr.engine.analysis.intervals import paired_interval, ratio_interval, share_interval
from kattr.engine.experiments.on_text.evaluation.judges import LANGUAGE, PATTERN
from kattr.engine.experiments.on_text.evaluation.outcomes import Outcomes
from kattr.engine.experiments.on_text.evaluation.spec import Condition, PreparedEvaluation
from kattr.engine.records.space import noun_of

NAMES = ("before", "after", "random")  # of the unchanged model, and of the two conditions of a dose
_MARKS = {True: "✓", False: "✗"}


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Part:
    """The prompts of one set, or of all the sets that are no cost."""

    name: str
    judges: tuple[str, ...]
    is_cost: bool
    counted: np.ndarray  # [conditions, prompts]
    is_looping: np.ndarray
    facts: np.ndarray

    @classmethod
    def of(cls, spec: PreparedEvaluation, outcomes: Outcomes, places: Sequence[int], name: str) -> "Part":
        own = np.isin(outcomes.task, places)
        judges = tuple(dict.fromkeys(spec.tasks[place].judge for place in places))
        is_cost = spec.tasks[places[0]].is_cost
        return cls(name, judges, is_cost, outcomes.counted[:, own], outcomes.is_looping[:, own], outcomes.facts[own])

    @property
    def size(self) -> int:
        return len(self.facts)

    def count(self, condition: int) -> int:
        return int(self.counted[condition].sum())

    def share(self, condition: int) -> Estimate:
        return Estimate(self.count(condition) / self.size, *share_interval(self.counted[condition], self.facts))

    def difference(self, condition: int, other: int = 0) -> Estimate:
        value = (self.count(condition) - self.count(other)) / self.size
        return Estimate(value, *paired_interval(self.counted[condition], self.counted[other], self.facts))

    def lost(self, condition: int) -> float:
        """The net fall, as a share of what counted with the unchanged model."""
        return 1 - self.count(condition) / self.count(0) if self.count(0) else 0

    def looping(self, condition: int) -> int:
        """How many of the replies that count only repeat a few words."""
        return int(self.is_looping[condition].sum())


def condition_name(spec: PreparedEvaluation, condition: Condition) -> str:
    if condition.dose is None:
        return "unchanged"
    return f"{'random' if condition.is_random else 'chosen'}, {spec.dose_name} {condition.dose:g}"


def accuracy_table(spec: PreparedEvaluation, outcomes: Outcomes, parts: Sequence[Part], measure: str) -> Table:
    rows = []
    for part in parts:
        for number, condition in enumerate(outcomes.conditions):
            row: dict[str, Any] = {"set": part.name, "condition": condition_name(spec, condition)}
            share = part.share(number)
            row |= {"accuracy": share.value, "low": share.low, "high": share.high}
            if outcomes.is_changed:
                change = part.difference(number) if number else (None, None, None)
                row |= dict(zip(("change", "change_low", "change_high"), change, strict=True))
            row |= {"count": part.count(number), "n": part.size}
            rows.append(row | {"judge": part.judges[0], "dose": condition.dose, "random": condition.is_random})
    formats = {name: ColumnFormat(name, "share") for name in ("low", "high")}
    formats |= {"accuracy": ColumnFormat(measure, "share"), "change": ColumnFormat("change", "share")}
    formats |= {"change_low": ColumnFormat("from", "share"), "change_high": ColumnFormat("to", "share")}
    reading = "A change is from the unchanged model on the same prompts, with its 95% interval."
    return Table.of_rows("conditions", "Each set and condition", rows, reading if outcomes.is_changed else "", formats)


def mean_loss(outcomes: Outcomes, condition: int) -> float:
    found = outcomes.losses[condition]
    return sum(found.sums) / sum(found.tokens)


def rise_in_loss(outcomes: Outcomes, condition: int, seed: int) -> Estimate:
    before, after = outcomes.losses[0], outcomes.losses[condition]
    rise = ratio_interval((np.array(after.sums) - before.sums)[:, None], np.array(before.tokens), seed)
    return Estimate(float(rise.value[0]), float(rise.low[0]), float(rise.high[0]))


def replies_table(spec: PreparedEvaluation, outcomes: Outcomes, changed: int) -> Table:
    """A row for each prompt, with the `changed` condition as its after.

    Those whose verdict changed come first, and then those whose text did.
    """
    conditions = [0, changed, changed + 1] if changed else [0]
    names = NAMES[: len(conditions)]
    counted, texts = outcomes.counted[conditions], outcomes.texts[conditions]
    is_cost = np.array([each.is_cost for each in spec.tasks])[outcomes.task]
    after = min(1, len(names) - 1)
    order = np.lexsort((texts[0] == texts[after], counted[0] == counted[after], is_cost))
    has_answers = np.array([each.judge not in (LANGUAGE, PATTERN) for each in spec.tasks])[outcomes.task]
    columns: dict[str, Any] = {"prompt": [outcomes.asked[place].prompt for place in order]}
    columns["verdict"] = ["→".join(_MARKS[each] for each in own) for own in counted[:2, order].T.tolist()]
    columns |= {name: texts[place, order] for place, name in enumerate(names[:2])}
    if has_answers.any():
        columns["target"] = [outcomes.asked[place].target if has_answers[place] else None for place in order]
    if outcomes.is_changed:
        columns["random"] = texts[2, order]
    columns["set"] = [spec.tasks[task].name for task in outcomes.task[order]]
    columns |= {f"counts_{name}": counted[place, order] for place, name in enumerate(names)}
    formats = {name: ColumnFormat(name, "reply") for name in names}
    formats |= {"prompt": ColumnFormat("prompt", "prompt"), "target": ColumnFormat("answer")}
    formats["verdict"] = ColumnFormat("counts")
    reading = ""
    if changed:
        how = spec.how(spec.doses[changed // 2])
        reading = f"After is with the {noun_of(spec.neurons)}s {how}. Those that changed come first."
    return Table("replies", "The replies", columns, reading, formats)


def every_reply(spec: PreparedEvaluation, outcomes: Outcomes) -> Table:
    """A row for each prompt under each condition, for a run of several doses."""
    count = len(outcomes.conditions)
    names = [condition_name(spec, each) for each in outcomes.conditions]
    columns: dict[str, Any] = {
        "prompt": [each.prompt for each in outcomes.asked for _ in names],
        "condition": names * len(outcomes.asked),
        "counts": outcomes.counted.T.ravel(),
        "reply": outcomes.texts.T.ravel(),
        "set": [spec.tasks[task].name for task in outcomes.task.repeat(count)],
    }
    formats = {"prompt": ColumnFormat("prompt", "prompt"), "reply": ColumnFormat("reply", "reply")}
    return Table("every_reply", f"The replies at every {spec.dose_name}", columns, "", formats)
