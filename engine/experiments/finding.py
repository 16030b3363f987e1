"""What one step of an experiment has found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from kattr.engine.analysis.data import ColumnFormat
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.records.results import Guess, Prediction
from kattr.prompts.display import counted

M = TypeVar("M", bound=Struct)
_REMARKS = ("notes", "left_out", "unscored")
CHANGED_PROMPT_FORMATS = {
    "prompt": ColumnFormat("prompt", "prompt"),
    "p_before": ColumnFormat("p before", "bar"),
    "p_after": ColumnFormat("p after", "bar"),
    "rank_before": ColumnFormat("rank before"),
    "rank_after": ColumnFormat("rank after"),
    "top_after": ColumnFormat("predicts after"),
    "top_before": ColumnFormat("predicts before"),
    "target": ColumnFormat("answer"),
}


@dataclass(frozen=True)
class Finding:
    measured: Struct | None = None  # an instance of one of its job's `measures`
    notes: Sequence[str] = ()
    left_out: Sequence[str] = ()  # why, for each prompt that could not be measured
    keep: Callable[[], object] | None = None  # writes to the workspace, in the transaction that stores the finding
    unscored: Sequence[str] = ()  # why, for each prompt that is measured but could not be scored

    def record(self) -> dict[str, Any]:
        """Returns the finding as it is stored: the measurement's fields beside the notes."""
        remarks = {name: list(getattr(self, name)) for name in _REMARKS if getattr(self, name)}
        return remarks | msgspec.to_builtins(self.measured or {})

    @classmethod
    def from_record(cls, record: Mapping[str, Any], measures: Sequence[type[Struct]]) -> "Finding":
        """Reads a stored finding. A record has no tag, so its keys tell which of the `measures` it is."""
        rest = dict(record)
        remarks: dict[str, Any] = {name: msgspec.convert(rest.pop(name, ()), list[str]) for name in _REMARKS}
        fitting = [kind for kind in measures if rest.keys() <= set(kind.__struct_fields__)]
        return cls(msgspec.convert(rest, fitting[0]) if rest else None, **remarks)


# A step gives the same finding whenever it runs, so an interrupted experiment skips those that it has.
Step = Callable[[], Finding]


class AnswerStats(Struct):
    """An answer's probability and rank in one forward pass, with the model's top predictions."""

    probability: float
    rank: int
    predictions: tuple[Prediction, ...]

    @classmethod
    def of(cls, guess: Guess) -> "AnswerStats":
        return cls(guess.probability, guess.rank, guess.predictions)


class ChangedPrompt(Struct, omit_defaults=True):
    """A prompt before and after something was done to the model."""

    prompt: str
    target: str
    before: AnswerStats
    after: AnswerStats

    def row(self) -> dict[str, object]:
        """Returns a table's row. The columns that matter most come first, since a narrow screen drops the last."""
        return {
            "prompt": self.prompt,
            "p_before": self.before.probability,
            "p_after": self.after.probability,
            "rank_before": self.before.rank,
            "rank_after": self.after.rank,
            "top_after": ", ".join(each.shown for each in self.after.predictions[:3]),
            "top_before": ", ".join(each.shown for each in self.before.predictions[:3]),
            "target": self.target,
        }


def measurements(kind: type[M], findings: Sequence[Finding]) -> list[M]:
    return [each.measured for each in findings if isinstance(each.measured, kind)]


def required(kind: type[M], findings: Sequence[Finding]) -> list[M]:
    """Returns the measurements of one kind, and raises NothingToShow if there are none."""
    found = measurements(kind, findings)
    if not found:
        raise NothingToShow(" ".join(notes_on(findings)) or "Nothing is measured yet.")
    return found


def notes_on(findings: Sequence[Finding]) -> tuple[str, ...]:
    notes = [*dict.fromkeys(note for each in findings for note in each.notes)]
    if reasons := [reason for each in findings for reason in each.left_out]:
        notes.append(f"Left out {counted(len(reasons), 'prompt')}. The first: {reasons[0]}")
    if reasons := [reason for each in findings for reason in each.unscored]:
        notes.append(f"{counted(len(reasons), 'prompt')} had no scores to choose neurons by. The first: {reasons[0]}")
    return tuple(notes)
