"""What an experiment is: its spec, how it is prepared, its steps and its report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from kattr.engine.analysis.data import ViewData
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.spec import Spec
from kattr.engine.records.models import Model, Scope
from kattr.engine.records.runs import Priority
from kattr.engine.records.sets import StoredSet, title_of
from kattr.engine.scoring.settings import Settings
from kattr.prompts.builtin import assorted_facts
from kattr.prompts.items import Item, make_set
from kattr.store.store import Store

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

S = TypeVar("S", bound=Spec)
UNRELATED = "unrelated"  # the role of a set of other facts, which should be left unharmed
SOURCE = "source"  # of a set whose prompts choose the neurons that are then tested on the others
TEST = "test"  # of a set that judges what was found on the others


@dataclass(frozen=True)
class Order:
    """What the user has named, and where an experiment may look for the rest."""

    sets: Sequence[StoredSet]
    store: Store
    scope: Scope | None
    settings: Settings
    controls: Mapping[str, StoredSet]  # by role
    model: Model | None = None  # once a worker has identified it

    @property
    def title(self) -> str:
        return title_of([stored.name for stored in self.sets])

    def unrelated_facts(self) -> StoredSet:
        """The user's choice, or else the built-in ones."""
        if UNRELATED in self.controls:
            return self.controls[UNRELATED]
        shipped = assorted_facts()
        current = self.store.sets.find(shipped.name)
        return current if current and current.size else self.store.sets.freeze(shipped)

    def frozen(self, name: str, items: Sequence[Item], kind: str = "") -> StoredSet:
        return self.store.sets.freeze(make_set(name, items, kind))


@dataclass(frozen=True)
class Prepared:
    """An experiment that is ready to be queued."""

    name: str  # of its run
    spec: Spec
    subjects: Sequence[StoredSet]  # what it is about
    controls: Mapping[str, StoredSet] = field(default_factory=dict)  # by role


@dataclass(frozen=True)
class Experiment(Generic[S]):
    """Only `plan` runs in the worker. It needs no torch of its own, since the bench does the computing."""

    name: str  # the kind of its runs
    spec: type[S]
    measures: tuple[type[Struct], ...]  # what its findings may hold
    plan: Callable[["Bench", S], list[Step]]
    report: Callable[[S, Sequence[Finding]], ViewData]
    prepare: Callable[[S, Order], Prepared] | None = None  # if it needs more than the sets that were named
    scores: bool = True  # whether it scores its sets. If not, it needs none, and its spec holds all that decides it.
    shows_scores: bool = True  # whether its report rests on scores, and so on the rule and the objective
    priority: int = Priority.EXPERIMENT
    # The settings that it runs with, given the user's and whether its sets have twins.
    adapt: Callable[[Settings, bool], Settings] = lambda settings, has_twins: settings
    # For estimates: a prompt's cost in nodes of a rule, given its tokens and the cost of scoring it.
    cost: Callable[[S, float, float], float] | None = None

    def prepared(self, spec: S, order: Order) -> Prepared:
        if self.prepare:
            return self.prepare(spec, order)
        return Prepared(f"{self.name} of {order.title}", spec, order.sets)

    def spec_from(self, job: str) -> S:
        """A run of format 2 holds the fields of every experiment, and the others' are ignored."""
        return msgspec.json.decode(job, type=self.spec)

    def report_from(self, job: str, records: Sequence[Mapping[str, Any]]) -> ViewData:
        return self.report(self.spec_from(job), [Finding.from_record(each, self.measures) for each in records])
