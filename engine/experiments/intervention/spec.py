"""What an intervention is asked to do, and what it measures."""

from typing import Any

from msgspec import Struct

from kattr.engine.experiments.finding import ChangedPrompt
from kattr.engine.experiments.spec import Selecting
from kattr.engine.records.space import Neuron
from kattr.prompts.errors import KattrError

SUPPRESS: float = 0
AMPLIFY: float = 2
_LARGEST_FACTOR = 1000


class Intervention(Selecting, frozen=True, kw_only=True):
    UNSAID = ("version", "factor")
    factor: float = SUPPRESS
    neurons: tuple[Neuron, ...] = ()  # picked, in place of each fact's own
    dai: bool = False  # select neurons as Dai et al. do, in place of t and P

    def __post_init__(self) -> None:
        super().__post_init__()
        if not abs(self.factor) <= _LARGEST_FACTOR:
            raise KattrError(f"The scale is {self.factor:g}; it must be from -{_LARGEST_FACTOR} to {_LARGEST_FACTOR}.")

    @property
    def used_parameters(self) -> dict[str, Any]:
        if self.neurons or self.dai:  # t and P then select nothing
            return {"known_only": self.known_only}
        return super().used_parameters

    @property
    def picked(self) -> tuple[Neuron, ...]:
        return self.neurons


class Margins(Struct, omit_defaults=True):
    """The answer's log-probability less the foil's, under each condition."""

    before: float
    after: float
    random: float
    activation: float
    other_fact: float | None = None


class IntervenedPrompt(ChangedPrompt, omit_defaults=True):
    random: float  # the answer's probability under each control
    activation: float
    margins: Margins | None = None  # if it is a pair
    other_fact: float | None = None  # in a transfer, the probability under another fact's neurons


class IntervenedFact(Struct, omit_defaults=True):
    fact: str
    neurons: tuple[Neuron, ...]
    prompts: tuple[IntervenedPrompt, ...] = ()
    unrelated: tuple[float, ...] = ()  # the probability before and after, for each unrelated prompt in turn
    same_answer: bool | None = None  # in a transfer, whether its tokens are the same where the neurons were chosen
