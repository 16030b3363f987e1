"""The options of the three jobs that edit a model."""

from typing import Annotated, Any, Self

import msgspec
from msgspec import field

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.experiments.spec import Limit, Selecting, Unrelated
from kattr.engine.records.options import Option, OtherSet, Words
from kattr.engine.records.runs import Run
from kattr.store.store import Store

NEURONS = "neurons"
DENSE = "dense"
DAI = "dai"
WAYS = (NEURONS, DENSE, DAI)
USUAL_COUNT = 64
_OF_DAI = ("t", "p", "absolute")

Layer = Annotated[int | None, Option("The layer to change. Default: a quarter of the way up.", 0, 10_000)]
Count = Annotated[int, Option("How many neurons to change.", 1, 1000)]


class Editing(Selecting, frozen=True, kw_only=True):
    name: Annotated[str, Option("A name for the edit.", argument=True, metavar="EDIT")] = field(name="edit")
    unrelated: Unrelated = None
    limit: Limit = 200

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("sets",)

    def check_repeatable(self, store: Store) -> None:
        store.edits.check_unused(self.name)

    def still_stands(self, store: Store, run: Run) -> bool:
        return any((each.name, each.run) == (self.name, run.id) for each in store.edits.all())


class Update(Editing, frozen=True, kw_only=True):
    """Update a fact: give it a new answer.

    It changes a few neurons that fire on the fact's subject. The way dense changes a whole layer, as ROME does. The way
    dai is Dai et al.'s, and t and P belong to it.
    """

    to: Annotated[str, Option("The fact's new answer. Default: its new_target.", metavar="WORD")] = field(
        name="answer", default=""
    )
    way: Annotated[str, Option("Which neurons to change, and how.", choices=WAYS)] = NEURONS
    fact: Annotated[str, Option("Which fact, by its subject or name, if the set has several.", metavar="SUBJECT")] = ""
    subject: Annotated[str, Option("The words that the fact is about, if its prompts name no subject.")] = ""
    layer: Layer = None
    count: Count = USUAL_COUNT
    neighbours: Annotated[OtherSet, Option("A set of facts that should stay. Default: the fact's neighbours.")] = None
    new_target: str = ""  # the fact's own, which `prepare` fills in

    @classmethod
    def of(cls, given: dict[str, Any], parameters: Parameters | None = None) -> Self:
        """An option that only Dai's way has chooses that way."""
        implied = {"way": DAI} if given.keys() & {*_OF_DAI, "known_only"} else {}
        return super().of(implied | given, parameters)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """A stored update that names no way is from when Dai's was the only one."""
        return msgspec.convert({"way": DAI} | msgspec.json.decode(text), cls)

    @property
    def new(self) -> str:
        return self.to or self.new_target

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("sets", "fact", "subject")

    def unused(self) -> dict[str, str]:
        unused = _unused_by((self.way,))
        return unused if self.way == DAI else unused | {"known_only": unused["t"]}


class Erasure(Editing, frozen=True, kw_only=True):
    """Erase a relation: zero the 20 neurons that its facts use most."""


class Trial(Selecting, frozen=True, kw_only=True):
    """Test edits: update each fact in turn, and measure how well that works.

    A fact gets its new_target, or else its foil, or else the answer of another fact in its relation. No edit is kept.
    """

    way: Annotated[Words, Option("One or more of neurons, dense and dai. Default: neurons.", choices=WAYS)] = (NEURONS,)
    cumulative: Annotated[bool, Option("Make each edit on top of those before it.")] = False
    limit: Annotated[int, Option("At most this many facts, as a seeded sample.", 1, 10_000)] = 30
    layer: Layer = None
    count: Count = USUAL_COUNT

    def unused(self) -> dict[str, str]:
        return _unused_by(self.way)


def layer_of(spec: Update | Trial, layers: int) -> int:
    return (layers - 1) // 4 if spec.layer is None else spec.layer


def _unused_by(ways: Words) -> dict[str, str]:
    users = {"layer": {NEURONS, DENSE}, "count": {NEURONS}} | {name: {DAI} for name in _OF_DAI}
    reason = f"with the way {' or '.join(ways)}"
    return {name: reason for name, own in users.items() if own.isdisjoint(ways)}
