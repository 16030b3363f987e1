"""A job is declared once. Its command, its form, its entry in the palette and its Python call follow from that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from msgspec import Struct

from kattr.engine.experiments.account import Account, plain_methods
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.spec import Spec
from kattr.engine.models.shape import Shape
from kattr.engine.records.models import Model, Scope
from kattr.engine.records.options import fields_of
from kattr.engine.records.runs import Priority
from kattr.engine.records.sets import StoredSet, title_of
from kattr.engine.scoring.settings import Settings
from kattr.prompts.builtin import assorted_facts
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Continues, Item, make_set
from kattr.store.store import Store

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

R = TypeVar("R")
UNRELATED = "unrelated"  # the role of a set of other facts, which should be left unharmed
SOURCE = "source"  # of a set whose prompts choose the neurons that are then tested on the others
TEST = "test"  # of a set that judges what was found on the others


@dataclass(frozen=True)
class Context:
    """What a job may look at while it is prepared, before any worker has it."""

    store: Store
    settings: Settings
    scope: Scope | None
    model: Model | None  # once a worker has identified it
    continues: Continues
    available: Callable[[], Sequence[StoredSet]]  # today's sets, or those of the past run that the user named
    around: Callable[[], Sequence[StoredSet]]  # today's sets, or those that a run read, if it is being repeated
    before: int | None = None  # if given, only scans with a lower number count

    def assorted_facts(self) -> StoredSet:
        """The built-in set of unrelated facts, as the workspace has it."""
        shipped = assorted_facts()
        current = self.store.sets.find(shipped.name)
        return current if current and current.size else self.store.sets.freeze(shipped)

    def frozen(self, name: str, items: Sequence[Item], kind: str = "") -> StoredSet:
        return self.store.sets.freeze(make_set(name, items, kind))


@dataclass(frozen=True)
class Prepared:
    """A job that is ready to be queued."""

    name: str  # of its run
    spec: Spec
    subjects: Sequence[StoredSet] = ()  # the sets that it is about
    controls: Mapping[str, StoredSet] = field(default_factory=dict)  # by role
    read: Sequence[StoredSet] = ()  # the sets that went into it without being named, in the workspace's order

    @classmethod
    def of(cls, words: str, spec: Spec) -> "Prepared":
        """Prepares a job on the sets that its spec names. The run's name is `words`, followed by those sets."""
        name = f"{words} {title_of([each.name for each in spec.subjects])}" if spec.subjects else words
        return cls(name, spec, spec.subjects, spec.controls)


@dataclass(frozen=True)
class Workload:
    """What an estimate knows of a job's usual prompt, and of its model."""

    settings: Settings
    shape: Shape
    tokens: float
    scoring: float  # the cost of the prompt's scores, in nodes of a rule


@dataclass(frozen=True, eq=False)
class Job(Generic[R]):
    """Only `plan` runs in the worker. It needs no torch of its own, since the bench does the computing."""

    name: str  # the kind of its runs
    spec: type[Spec]  # whose docstring is the job's help
    measures: tuple[type[Struct], ...]  # what its findings may hold
    plan: Callable[["Bench", Any], list[Step]]
    report: Callable[[Any, Sequence[Finding]], R]  # for an experiment, it gives `ViewData`
    prepare: Callable[[Any, Context], Prepared] | None = None  # if it needs more than the sets that were named
    stored: type[Spec] | None = None  # a subclass of the spec, if `prepare` adds data for `plan` and `report`
    command: str = ""  # if it is not the name: such as "intervene", "edit update" or "intervene --curve"
    in_history: bool = True  # an experiment is, and an errand is not
    priority: int = Priority.EXPERIMENT

    scores: bool = True  # whether it scores its sets. If not, it needs none, and its spec holds all that decides it.
    needs_weights: bool = True
    settings: tuple[str, ...] = tuple(fields_of(Settings))  # those that matter to it; the rest are at their defaults
    fixed: Mapping[str, Any] = field(default_factory=dict)  # settings that it always runs with
    asks: tuple[str, ...] = ()  # settings that its form offers
    # Changes the settings further, given whether its sets have twins.
    adapt: Callable[[Settings, bool], Settings] = lambda settings, has_twins: settings
    # For estimates: a prompt's cost in nodes of a rule, and the bytes that one prompt needs beside the weights.
    cost: Callable[[Any, Workload], float] | None = None
    memory: Callable[[Any, Workload], int] | None = None
    # Its sentences in a paper's methods, from a spec that has its sets.
    methods: Callable[[Any, Account], Sequence[str]] = plain_methods

    @property
    def verb(self) -> str:
        return self.command or self.name

    @property
    def summary(self) -> str:
        return (self.spec.__doc__ or self.name).strip().splitlines()[0]

    @property
    def shows_scores(self) -> bool:
        """Whether its report rests on scores, and so on the rule and the objective."""
        return "rule" in self.settings

    def settings_for(self, usual: Settings, given: Mapping[str, Any], has_twins: bool) -> Settings:
        """Returns the job's settings. A `usual` one that it cannot use is replaced, and a `given` one refused."""
        asked = replace(usual, **given)
        unused = {name: each.default for name, each in fields_of(Settings).items() if name not in self.settings}
        used = self.adapt(replace(asked, **unused, **self.fixed), has_twins)
        for name in given:
            if getattr(used, name) != getattr(asked, name):
                raise KattrError(
                    f"'{name}' is {getattr(asked, name)}, which {self.verb} cannot use. "
                    f"Leave it out, and it is {getattr(used, name)}."
                )
        return used

    def prepared(self, spec: Spec, context: Context) -> Prepared:
        return self.prepare(spec, context) if self.prepare else Prepared.of(f"{self.name} of", spec)

    def spec_from(self, text: str) -> Spec:
        return (self.stored or self.spec).from_json(text)

    def report_from(self, text: str, records: Sequence[Mapping[str, Any]]) -> R:
        return self.report(self.spec_from(text), [Finding.from_record(each, self.measures) for each in records])
