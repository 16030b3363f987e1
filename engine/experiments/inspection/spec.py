"""An inspection's options, what stored scores say of the neuron, and what the model adds."""

from typing import Annotated

from msgspec import UNSET, Struct, UnsetType

from kattr.engine.analysis.parameters import Absolute, Agreement, Parameters, Threshold
from kattr.engine.experiments.on_text.sources import NO_SCAN
from kattr.engine.experiments.spec import Spec
from kattr.engine.records.options import Option, Sets, Units
from kattr.engine.records.scans import ActivationSpread, Corpus
from kattr.engine.records.space import are_heads


class PromptUse(Struct, frozen=True):
    prompt: str
    target: str
    set: str
    score: float | None  # None if the prompt is not scored, or this score was not kept
    level: float | None  # the score over the prompt's highest


class FactUse(Struct, frozen=True):
    fact: str
    language: str
    selecting: int  # how many of its prompts select the neuron
    prompts: int
    kept: bool  # whether those are enough at P
    level: float
    set: str


class ScannedUses(Struct, frozen=True):
    scan: int  # the scan's run
    corpus: Corpus
    spread: ActivationSpread
    highest: tuple[int, ...]  # the places of passages
    lowest: tuple[int, ...]
    window: int = 0  # the passages' length in tokens, on which those places depend


class StoredUses(Struct, frozen=True):
    prompts: tuple[PromptUse, ...] = ()
    facts: tuple[FactUse, ...] = ()
    scanned: ScannedUses | None = None
    why_unscanned: str = NO_SCAN


class Inspection(Spec, frozen=True, kw_only=True):
    """Inspect a neuron or a head: its examples, words and facts, or where it attends.

    It lists the prompts of the given sets, or else the stored prompts that score the neuron highest.
    """

    neurons: Annotated[Units, Option("One neuron or head, such as L9:1234 or H9:9.", most=1, argument=True)]
    sets: Annotated[Sets, Option("The sets whose prompts to list.", argument=True)] = ()
    t: Threshold = Parameters.t
    p: Agreement = Parameters.p
    absolute: Absolute = False

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("sets",)

    @property
    def reads_scan(self) -> bool:
        return not are_heads(self.neurons)

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(("t", "p", "absolute"), "with a head") if are_heads(self.neurons) else {}


class PreparedInspection(Inspection, frozen=True, kw_only=True):
    DESCRIBES_MODEL = True
    stored: StoredUses = StoredUses()  # read when the run was queued
    digest: str | UnsetType = UNSET  # of a head's prompts, so that the spec holds all that decides the run


class Word(Struct):
    text: str
    logit: float


class Example(Struct):
    text: str
    group: str
    pieces: list[str]
    values: list[float]
    position: int  # of its extreme
    lead: str = ""  # the text before its pieces, such as a first word whose value does not count


class Inspected(Struct):
    activations: list[float | None]  # for each of the stored prompts
    promotes: list[Word]
    suppresses: list[Word]
    highest: list[Example] = []
    lowest: list[Example] = []
    sign: int = 1  # the sign that its words are read with
    signed_by: str = ""  # for a gated neuron, where it was seen with that sign, such as "in the scan"
