"""The options of steered generation, and what each dose gives. A dose is one scale, or one fixed value."""

import hashlib
from functools import partial
from typing import Annotated, Self

import msgspec
from msgspec import Struct, field

from kattr.engine.experiments.on_text.sources import MOST_TEXTS
from kattr.engine.experiments.spec import Seed, Spec
from kattr.engine.models.folder import generation_file
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX
from kattr.engine.records.options import Neurons, Numbers, Option, Texts
from kattr.engine.records.results import Prediction
from kattr.engine.records.runs import Run
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

_LEAST_TEMPERATURE = 0.01
_Dose = partial(Option, low=-1000, high=1000, most=50)


class Generation(Spec, frozen=True, kw_only=True):
    """Steer text: generate it while neurons are scaled or fixed.

    A causal model continues the prompt, and a masked one fills its [MASK]. Several scales or values make a chart.
    """

    ALTERNATIVES = ("scale", "value")
    prompt: Annotated[str, Option("The prompt.", argument=True)]
    neurons: Annotated[Neurons, Option("Such as L9:1234, or a group's name.", flag="--neuron")]
    scale: Annotated[Numbers, _Dose("Multiply them by this at every token, such as 5, or 0,2,5.")] = ()
    value: Annotated[Numbers, _Dose("Or fix them at this.")] = ()
    target: Annotated[str, Option("An answer whose probability to follow.", metavar="WORD")] = ""
    tokens: Annotated[int, Option("How many to write.", 1, 1000)] = 20
    temperature: Annotated[float, Option("Sample at this; 0 is greedy.", 0, 10)] = 0
    test: Annotated[Texts, Option("Files or sets to measure the cost on. Default: assorted-en.")] = field(
        default=(), name="files"
    )
    limit: Annotated[int, Option("At most this many of those texts.", 1, MOST_TEXTS)] = 100
    seed: Seed = 0

    def check(self) -> None:
        if bool(self.scale) == bool(self.value):
            raise KattrError("Give one of 'scale' and 'value'.")
        if 0 < self.temperature < _LEAST_TEMPERATURE:
            raise KattrError(f"'temperature' is {self.temperature:g}; it must be 0, or at least {_LEAST_TEMPERATURE}.")

    @property
    def doses(self) -> Numbers:
        """The scales or values to try. The report's `after` shows the first."""
        return self.scale or self.value

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("test",)


class PreparedGeneration(Generation, frozen=True, kw_only=True):
    stored: tuple[str, ...] = ()  # the texts that the cost is measured on
    config_hash: str = ""  # of a folder's generation config, which is no part of the model's identity

    @property
    def texts_read(self) -> object:
        return self.stored

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads a stored spec. Version 1 kept scales and values under `doses`, beside the flag `fixed`."""
        record = msgspec.json.decode(text, type=dict)
        if "doses" in record:
            record["value" if record.get("fixed") else "scale"] = record["doses"]
        return msgspec.convert(record, cls)

    def still_stands(self, store: Store, run: Run) -> bool:
        """Returns whether the run surely had today's generation config. That is never sure for a model in memory."""
        model = _unedited(store, run.model)
        if model is None or model.startswith(LIVE_PREFIX):
            return False
        file = generation_file(model)
        is_untouched = file is None or file.stat().st_ctime < run.created
        return is_untouched and config_hash_of(store, run.model) == self.config_hash


class Steered(Struct):
    dose: float | None  # None for the unchanged model
    text: str  # the continuation, or what fills the mask
    predictions: tuple[Prediction, ...]  # of the first token
    usual: float  # the probability of the unchanged model's first choice
    target: float | None
    sums: list[float]  # of the loss, for each of the other texts
    tokens: list[int]


def config_hash_of(store: Store, model: str) -> str:
    """Returns the hash of a folder's generation config, or "" for a hub model, whose commit fixes the config."""
    file = generation_file(_unedited(store, model) or "")
    return hashlib.sha256(file.read_bytes()).hexdigest() if file else ""


def _unedited(store: Store, model: str) -> str | None:
    """Returns the name of an edit's base, or None if the edit is removed. Any other name is returned as it is."""
    if not model.startswith(EDIT_PREFIX):
        return model
    return next((edit.base for edit in store.edits.all() if edit.model_name == model), None)
