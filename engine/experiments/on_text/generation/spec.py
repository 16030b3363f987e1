"""What steering is asked for with, and what each dose gives."""

import hashlib

from msgspec import Struct

from kattr.engine.experiments.on_text.selection.spec import MOST_TEXTS
from kattr.engine.experiments.spec import Spec
from kattr.engine.models.folder import generation_file
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX
from kattr.engine.records.results import Prediction
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

MOST_TOKENS = 1000
MOST_DOSES = 50
LARGEST_DOSE = 1000


class Generation(Spec, frozen=True, kw_only=True):
    UNSAID = ("version", "stored", "config_hash")
    prompt: str
    neurons: tuple[Neuron, ...]
    doses: tuple[float, ...]  # the first is the one that `after` is of
    fixed: bool = False  # whether a dose is the neurons' value, and not their factor
    target: str = ""  # an answer whose probability to follow
    tokens: int = 20
    temperature: float = 0
    seed: int = 0
    files: tuple[str, ...] = ()  # of the other text, beside its sets
    limit: int = 100  # of those texts
    stored: tuple[str, ...] = ()  # those texts
    config_hash: str = ""  # of a folder's generation config, which is no part of the model's identity

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.neurons:
            raise KattrError("Name the neurons to steer.")
        if not (0 < len(self.doses) <= MOST_DOSES and all(abs(dose) <= LARGEST_DOSE for dose in self.doses)):
            raise KattrError(f"Give 1 to {MOST_DOSES} scales or values, from −{LARGEST_DOSE:,} to {LARGEST_DOSE:,}.")
        if not (1 <= self.tokens <= MOST_TOKENS and 1 <= self.limit <= MOST_TEXTS):
            raise KattrError(f"It writes 1 to {MOST_TOKENS:,} tokens, and tests on 1 to {MOST_TEXTS:,} texts.")
        if not ((self.temperature == 0 or 0.01 <= self.temperature <= 10) and 0 <= self.seed < 2**32):
            raise KattrError("The temperature is 0, or from 0.01 to 10; and the seed is 0 or more.")

    @classmethod
    def choices(cls) -> tuple[str, ...]:
        return tuple(name for name in super().choices() if name != "config_hash")

    @property
    def picked(self) -> tuple[Neuron, ...]:
        return self.neurons

    def still_stands(self, store: Store, run: Run) -> bool:
        """Only if the run is known to have had today's generation config, which one in memory never is."""
        model = _unedited(store, run.model)
        if model is None or model.startswith(LIVE_PREFIX):
            return False
        file = generation_file(model)
        is_untouched = file is None or file.stat().st_ctime < run.created
        return is_untouched and config_hash_of(store, run.model) == self.config_hash


class Dosed(Struct):
    dose: float | None  # None for the unchanged model
    text: str  # the continuation, or what fills the mask
    predictions: tuple[Prediction, ...]  # of the first token
    usual: float  # the probability of the unchanged model's first choice
    target: float | None
    sums: list[float]  # of the loss, for each of the other texts
    tokens: list[int]


def config_hash_of(store: Store, model: str) -> str:
    """Empty for a model on the hub, whose commit fixes its generation config."""
    file = generation_file(_unedited(store, model) or "")
    return hashlib.sha256(file.read_bytes()).hexdigest() if file else ""


def _unedited(store: Store, model: str) -> str | None:
    """None for an edit that has been removed."""
    if not model.startswith(EDIT_PREFIX):
        return model
    return next((edit.base for edit in store.edits.all() if edit.model_name == model), None)
