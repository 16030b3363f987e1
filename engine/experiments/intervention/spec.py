"""An intervention's options, and what its steps measure."""

from typing import Annotated

from msgspec import Struct, field

from kattr.engine.experiments.finding import ChangedPrompt
from kattr.engine.experiments.spec import Selecting, Unrelated
from kattr.engine.records.options import Option, OtherSet, Preset, Units

SUPPRESS: float = 0
AMPLIFY: float = 2
_PRESETS = (Preset("suppress", SUPPRESS, "Zero the neurons."), Preset("amplify", AMPLIFY, "Double them."))
_Scale = Annotated[
    float, Option("Multiply the neurons by this: 0 suppresses, and 2 amplifies.", -1000, 1000, presets=_PRESETS)
]
_THRESHOLDS = ("t", "p", "absolute")


class Intervention(Selecting, frozen=True, kw_only=True):
    """Suppress or amplify: test neurons or heads beside three controls."""

    scale: _Scale = field(default=SUPPRESS, name="factor")
    neurons: Annotated[
        Units, Option("Such as L9:1234, a group, or heads. Default: each fact's own.", flag="--neuron")
    ] = ()
    dai: Annotated[bool, Option("Select each fact's neurons as Dai et al. do, in place of t and P.")] = False
    source: Annotated[OtherSet, Option("Take each fact's neurons as chosen in this set.", flag="--from")] = None
    unrelated: Unrelated = None

    def unused(self) -> dict[str, str]:
        if self.neurons:
            return dict.fromkeys(("dai", "source", *_THRESHOLDS), "when 'neurons' are given")
        return dict.fromkeys(_THRESHOLDS, "with 'dai'") if self.dai else {}


class Margins(Struct, omit_defaults=True):
    """The log-probability of any right form less that of any foil, under each condition."""

    before: float
    after: float
    random: float
    activation: float
    other_fact: float | None = None
    right: list[bool] = []  # in that order, if there are several forms, since the margin's sign then does not tell

    def is_right(self, condition: str) -> bool:
        return self.right[CONDITIONS.index(condition)] if self.right else getattr(self, condition) > 0


CONDITIONS = Margins.__struct_fields__[:-1]


class IntervenedPrompt(ChangedPrompt, omit_defaults=True):
    random: float  # the answer's probability under each control
    activation: float
    margins: Margins | None = None  # if it is a pair
    other_fact: float | None = None  # in a transfer, the probability under another fact's neurons


class IntervenedFact(Struct, omit_defaults=True):
    fact: str
    neurons: Units
    prompts: tuple[IntervenedPrompt, ...] = ()
    unrelated: tuple[float, ...] = ()  # the probability before and after, for each unrelated prompt in turn
    same_answer: bool | None = None  # in a transfer, whether its tokens are the same where the neurons were chosen
