"""The options of steered generation, and what each dose gives."""

from typing import Annotated, Self

import msgspec
from msgspec import Struct

from kattr.engine.experiments.on_text.sources import MOST_TEXTS
from kattr.engine.experiments.on_text.steering import Scales, Steering, Toward, Values
from kattr.engine.records.options import Option, Units
from kattr.engine.records.results import Prediction
from kattr.prompts.errors import KattrError

_LEAST_TEMPERATURE = 0.01


class Generation(Steering, frozen=True, kw_only=True):
    """Steer text: generate it while neurons are scaled or fixed.

    A causal model continues the prompt, and a masked one fills its [MASK]. Several scales or values make a chart.
    """

    prompt: Annotated[str, Option("The prompt.", argument=True)]
    neurons: Annotated[Units, Option("Such as L9:1234, a group, or heads.", flag="--neuron", usual=True)] = ()
    scale: Scales = ()
    value: Values = ()
    toward: Toward = ""
    target: Annotated[str, Option("An answer whose probability to follow.", metavar="WORD")] = ""
    tokens: Annotated[int, Option("How many to write.", 1, 1000)] = 20
    temperature: Annotated[float, Option("Sample at this; 0 is greedy.", 0, 10)] = 0
    limit: Annotated[int, Option("At most this many texts for the loss.", 1, MOST_TEXTS)] = 100

    def check(self) -> None:
        super().check()
        if not (self.scale or self.value or self.toward):
            raise KattrError("Give one of 'scale' and 'value', or 'toward'.")
        if 0 < self.temperature < _LEAST_TEMPERATURE:
            raise KattrError(f"'temperature' is {self.temperature:g}; it must be 0, or at least {_LEAST_TEMPERATURE}.")

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("test",)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads a stored spec. Version 1 kept scales and values under `doses`, beside the flag `fixed`."""
        record = msgspec.json.decode(text, type=dict)
        if "doses" in record:
            record["value" if record.get("fixed") else "scale"] = record["doses"]
        return msgspec.convert(record, cls)


class Steered(Struct):
    dose: float | None  # None for the unchanged model
    text: str  # the continuation, or what fills the mask
    predictions: tuple[Prediction, ...]  # of the first token
    usual: float  # the probability of the unchanged model's first choice
    target: float | None
    sums: list[float]  # of the loss, for each of the other texts
    tokens: list[int]
