"""The options of an evaluation, and what its steps find."""

from typing import Annotated, NamedTuple

from msgspec import Struct

from kattr.engine.experiments.on_text.evaluation.judges import ANSWER, CHOICE, checked_language, checked_pattern
from kattr.engine.experiments.on_text.steering import Scales, Steering, Toward, Values
from kattr.engine.records.options import Option, Sets, Texts, Units
from kattr.prompts.errors import KattrError

MOST_PROMPTS = 100_000  # of one set
AUTO = "auto"


class Evaluation(Steering, frozen=True, kw_only=True):
    """Evaluate: judge a model's replies, before and after a change.

    A reply counts if it has the answer. Where prompts have foils, a right form must be the likeliest instead. Given
    neurons, it zeroes them unless told otherwise, and does the same to as many random ones.
    """

    sets: Annotated[
        Texts, Option("Sets, or files with a prompt to a line.", required=True, argument=True, metavar="SET")
    ] = ()
    neurons: Annotated[Units, Option("Such as L9:1234, a group, or heads.", flag="--neuron")] = ()
    scale: Scales = ()
    toward: Toward = ""
    value: Values = ()
    judge: Annotated[str, Option("By the written answer, or by choice.", choices=(AUTO, ANSWER, CHOICE))] = AUTO
    language: Annotated[str, Option("Or count the replies in this language, such as fr.", metavar="CODE")] = ""
    pattern: Annotated[str, Option("Or count the replies that match this regular expression.", metavar="REGEX")] = ""
    tokens: Annotated[int, Option("The most that a reply may have.", 1, 2000)] = 32
    unrelated: Annotated[Sets, Option("Other sets, whose accuracy is a cost.")] = ()
    limit: Annotated[int, Option("At most this many prompts of each set, as a seeded sample.", 1, MOST_PROMPTS)] = (
        MOST_PROMPTS
    )

    def unused(self) -> dict[str, str]:
        unused = super().unused()
        if self.language or self.pattern:
            unused["judge"] = "with a 'language' or a 'pattern'"
        if not (self.neurons or self.toward):
            unused["test"] = "while no neuron is changed"
        return unused

    def check(self) -> None:
        super().check()
        if self.language and self.pattern:
            raise KattrError("Give only one of 'language' and 'pattern'.")
        if self.language:
            checked_language(self.language)
        if self.pattern:
            checked_pattern(self.pattern)

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("sets", "unrelated", "test")

    @property
    def conditions(self) -> list["Condition"]:
        """The unchanged model comes first. Then each dose is given to the chosen neurons, and to random ones."""
        return [Condition(None), *(Condition(dose, is_random) for dose in self.doses for is_random in (False, True))]


class Condition(NamedTuple):
    dose: float | None
    is_random: bool = False


class Task(Struct, frozen=True):
    """One of the run's sets, in their order."""

    name: str
    judge: str
    size: int  # before it was sampled
    is_cost: bool = False


class PreparedEvaluation(Evaluation, frozen=True, kw_only=True):
    tasks: tuple[Task, ...] = ()
    digest: str = ""  # of the prompts, so that the spec holds all that decides the run

    @property
    def texts_read(self) -> object:
        return self.stored, self.digest


class Asked(Struct, array_like=True):
    """A prompt, as a report needs it."""

    position: int  # in its set
    prompt: str
    target: str
    fact: int  # Paraphrases have the same one, in whichever set.
    gives_answer: bool  # whether a reply is searched for an answer that the prompt itself has


class Replies(Struct, omit_defaults=True):
    """Some prompts of one task, under one condition."""

    condition: int
    task: int
    texts: list[str]
    counted: list[bool]
    cut: list[int] = []  # the places of the replies that ran to the limit without the answer that was looked for
    looping: list[int] = []  # of those that count, and only repeat a few words
    asked: list[Asked] = []  # only under the first condition


class Losses(Struct):
    """The last finding of a condition, with the summed loss of each of the other texts."""

    condition: int
    sums: list[float]
    tokens: list[int]
