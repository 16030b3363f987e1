"""The choices that decide an experiment, and what every kind of experiment has."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.parameters import Parameters
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.store.findings import Record
from kattr.store.models import Model

# Raise this when a change alters an experiment's findings, so that old ones are not taken for a repeat.
JOB_VERSION = 1
MOST_PROMPTS = 100_000
MOST_PICKED = 1000
Neuron = tuple[int, int]  # layer, index


@dataclass(frozen=True)
class Job:
    limit: int = 1000  # prompts, in a seeded sample of whole facts
    seed: int = 0
    t: float = Parameters.t
    p: float = Parameters.p
    absolute: bool = False
    known_only: bool = False
    dai: bool = False  # select neurons as Dai et al. do, in place of t and P
    neurons: tuple[Neuron, ...] = ()  # picked, in place of each fact's own
    factor: float = 0
    top: int = 20  # the most neurons that a faithfulness curve removes
    edit: str = ""  # the name of the edit to make
    answer: str = ""  # a fact's new answer
    roles: tuple[str, ...] = ()  # what the run's last sets are for; the others are its subject
    stored: dict[str, Any] = field(default_factory=dict)  # what stored scores said when it began
    version: int = JOB_VERSION

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= MOST_PROMPTS:
            raise KattrError(f"The limit is {self.limit:,} prompts; it must be from 1 to {MOST_PROMPTS:,}.")
        if not 0 <= self.seed < 2**32:
            raise KattrError(f"The seed must be from 0 to {2**32 - 1}.")

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.t, self.p, self.absolute, known_only=self.known_only)

    @property
    def described(self) -> str:
        """The choices that are not the defaults."""
        shown = vars(self) | {"neurons": neuron_names(self.neurons) or ()}
        names = ("t", "p", "absolute", "known_only", "dai", "neurons", "top", "answer", "limit", "seed")
        return ", ".join(f"{name} {shown[name]}" for name in names if shown[name] != getattr(Job, name))

    def selecting(self, parameters: Parameters) -> "Job":
        chosen = {name: getattr(parameters, name) for name in ("t", "p", "absolute", "known_only")}
        return Job(**vars(self) | chosen)

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "Job":
        choices = json.loads(text)
        return cls(**choices | {"neurons": tuple(map(tuple, choices["neurons"])), "roles": tuple(choices["roles"])})


@dataclass(frozen=True)
class Experiment:
    name: str  # the kind of its runs
    report: Callable[[Job, Sequence[Record]], ViewData]
    uses: tuple[str, ...] = ("t", "p", "absolute")


def parse_neurons(text: str) -> tuple[Neuron, ...]:
    neurons = []
    for word in text.replace(",", " ").split():
        if not (found := re.fullmatch(r"(\d{1,4})[.:](\d{1,7})", word)):
            raise KattrError(f"Cannot read '{text.strip()[:80]}' as neurons. Write LAYER.INDEX, such as 9.1234.")
        neurons.append((int(found[1]), int(found[2])))
    if len(neurons) > MOST_PICKED:
        raise KattrError(f"That is {len(neurons):,} neurons; the limit is {MOST_PICKED:,}.")
    return tuple(dict.fromkeys(neurons))


def parse_one_neuron(text: str) -> Neuron:
    neurons = parse_neurons(text)
    if len(neurons) != 1:
        raise KattrError("Name one neuron as LAYER.INDEX, such as 9.1234.")
    return neurons[0]


def neuron_names(neurons: Iterable[Sequence[int]]) -> str:
    return " ".join(f"{layer}.{index}" for layer, index in neurons)


def check_neurons(neurons: Iterable[Neuron], model: Model) -> None:
    for layer, index in neurons:
        if layer >= model.layers or index >= model.width:
            raise KattrError(
                f"The model has no neuron {layer}.{index}: its layers are 0 to {model.layers - 1}, "
                f"and their neurons 0 to {model.width - 1}."
            )


def by_fact(items: Iterable[Item]) -> list[list[Item]]:
    grouped = defaultdict(list)
    for item in items:
        grouped[item.fact_key].append(item)
    return list(grouped.values())


def sampled(facts: Sequence[list[Item]], limit: int, seed: int) -> list[list[Item]]:
    """Whole facts with at most `limit` prompts in all, in their own order. One larger fact is cut."""
    taken: dict[int, list[Item]] = {}
    room = limit
    for place in random.Random(seed).sample(range(len(facts)), len(facts)):
        if len(facts[place]) <= room or not taken:
            taken[place] = facts[place][:room]
            room -= len(taken[place])
    return [taken[place] for place in sorted(taken)]
