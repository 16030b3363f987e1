"""A spec holds a user's choices for one job. These are the choices that several jobs share."""

from typing import Annotated, Any, ClassVar, Self

import msgspec
from msgspec import Struct

from kattr.engine.analysis.parameters import Absolute, Agreement, KnownOnly, Parameters, Threshold
from kattr.engine.records.options import Field, Neurons, Option, OtherSet, Sets, Texts, fields_of, shown
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Unit, neuron_names
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

# Raise this when a change alters an experiment's findings, so that old ones are not taken for a repeat.
JOB_VERSION = 3
_NEURONS_NAMED = 40
_PARAMETERS = ("t", "p", "absolute", "known_only", "pool")

Seed = Annotated[int, Option("For whatever is drawn at random.", 0, 2**32 - 1)]
Limit = Annotated[int, Option("At most this many prompts, as a seeded sample.", 1, 100_000)]
Unrelated = Annotated[OtherSet, Option("A set of other facts, as a control. Default: assorted-en.")]
TestPairs = Annotated[OtherSet, Option("The pairs to judge it on. Default: half of the others, split by the seed.")]


class Spec(Struct, frozen=True, kw_only=True):
    """It is stored with its run as JSON, but for its sets, which the run freezes.

    A field that has been renamed keeps its stored key, by `msgspec.field(name=…)`.
    """

    # Whether it was prepared from stored data about its model, which must not pass for another model's.
    DESCRIBES_MODEL: ClassVar[bool] = False
    # Fields of which only one is given, so that a change to one drops the others.
    ALTERNATIVES: ClassVar[tuple[str, ...]] = ()
    version: int = JOB_VERSION

    def __post_init__(self) -> None:
        for name, field in self.fields().items():
            field.check(getattr(self, name))

    @classmethod
    def fields(cls) -> dict[str, Field]:
        return fields_of(cls)

    @classmethod
    def of(cls, given: dict[str, Any], parameters: Parameters | None = None) -> Self:
        """Builds and checks a spec from values that have been read. `parameters` supply those not given."""
        for name, field in cls.fields().items():
            if field.is_required and (given.get(name, ()) == () or not str(given[name]).strip()):
                raise KattrError(f"'{name}' is missing. {field.option.help}")
        usual = cls.choices_in(parameters or Parameters())
        unused = cls(**usual | given).unused()
        for name, reason in unused.items():
            if name in given:
                raise KattrError(f"'{name}' has no effect {reason}. Leave it out.")
        spec = cls(**{name: value for name, value in (usual | given).items() if name not in unused})
        spec.check()
        return spec

    @classmethod
    def prepared(cls, spec: "Spec", **data: Any) -> Self:
        """Builds this subclass from the choices of `spec` and the data that its job has prepared."""
        return cls(**msgspec.structs.asdict(spec), **data)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads a stored spec. Unknown keys are ignored, since format 2 stored the fields of every experiment."""
        return msgspec.json.decode(text, type=cls)

    def to_json(self) -> str:
        emptied: dict[str, Any] = {name: field.default for name, field in self._fields_of_type(Sets, OtherSet).items()}
        files = self.files_by_field
        record = msgspec.to_builtins(msgspec.structs.replace(self, **emptied, **files))
        # Converting makes a float of a whole number, so that equal choices always give one text.
        return msgspec.json.encode(msgspec.convert(record, type(self))).decode()

    def unused(self) -> dict[str, str]:
        """Returns the fields that other choices leave without effect, each with a reason such as "with 'dai'"."""
        return {}

    def check(self) -> None:
        """Raises if its choices do not go together. A stored spec is not checked, so that it always opens."""
        Parameters(**self._parameters())

    @classmethod
    def choices_in(cls, parameters: Parameters) -> dict[str, Any]:
        """Returns the values of a view's parameters that this spec has fields for."""
        choices = {name: getattr(parameters, name) for name in _PARAMETERS if name in cls.fields()}
        if parameters.absolute and "absolute" not in choices:  # the job reads t as a share, and this one is a score
            choices.pop("t", None)
        return choices

    @property
    def used_parameters(self) -> dict[str, Any]:
        """The view parameters, such as t and P, that the job's report depends on."""
        return {"known_only": False} | {name: v for name, v in self._parameters().items() if name not in self.unused()}

    @property
    def picked(self) -> tuple[Unit, ...]:
        """The neurons or heads that the user named, which the model must have."""
        return tuple(self._values_of_type(Neurons))

    @property
    def subjects(self) -> list[StoredSet]:
        """The sets that the job is about, or takes texts from."""
        return [each for each in dict.fromkeys(self._values_of_type(Sets, Texts)) if isinstance(each, StoredSet)]

    @property
    def controls(self) -> dict[str, StoredSet]:
        """The job's other sets, such as a control, by role."""
        return {role: getattr(self, role) for role in self._fields_of_type(OtherSet) if getattr(self, role)}

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(file for own in self.files_by_field.values() for file in own)

    @property
    def files_by_field(self) -> dict[str, Any]:
        names = self._fields_of_type(Texts)
        return {name: tuple(each for each in getattr(self, name) if isinstance(each, str)) for name in names}

    @property
    def notable(self) -> dict[str, Any]:
        """The choices that differ from the defaults, and any t, P and seed that have an effect."""
        always = {"t", "p", "seed"} - self.unused().keys()
        fields = self.fields().items()
        return {
            name: value for name, field in fields if (value := getattr(self, name)) != field.default or name in always
        }

    @property
    def described(self) -> str:
        """The notable choices, as one line of text."""
        return ", ".join(f"{name} {self.choice_in_words(name)}" for name in self.notable)

    def choice_in_words(self, name: str) -> str:
        return _described(self.fields()[name], getattr(self, name))

    @property
    def derived_from(self) -> tuple[str, ...]:
        """The fields from which `prepare` derives other prompts or texts. A run keeps their sets beside its own."""
        return ()

    @property
    def texts_read(self) -> object:
        """What `prepare` took from the job's files and texts, by which to tell whether those have changed."""
        return None

    @property
    def reads_scan(self) -> bool:
        """Whether `prepare` looks at a scan of the model."""
        return False

    @property
    def reads_runs(self) -> tuple[int, ...]:
        """The other experiments whose findings `prepare` took."""
        return ()

    def renewed(self) -> Self:
        """Returns the spec at today's `JOB_VERSION`, or raises if it holds data that another version prepared."""
        if self.version > JOB_VERSION or (self.version < JOB_VERSION and self.DESCRIBES_MODEL):
            raise KattrError("Another version of kattr prepared this experiment. Start it afresh.")
        return msgspec.structs.replace(self, version=JOB_VERSION)

    def check_repeatable(self, store: Store) -> None:
        """Raises if it cannot be carried out just now."""

    def still_stands(self, store: Store, run: Run) -> bool:
        """Whether this finished run can be returned in place of running the spec again."""
        return True

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PARAMETERS if name in self.fields()}

    def _fields_of_type(self, *types: Any) -> dict[str, Field]:
        return {name: field for name, field in self.fields().items() if field.type in types}

    def _values_of_type(self, *types: Any) -> list[Any]:
        return [each for name in self._fields_of_type(*types) for each in getattr(self, name)]


class Sampling(Spec, frozen=True, kw_only=True):
    """For an experiment on a seeded sample of its sets."""

    sets: Annotated[Sets, Option("The sets of prompts.", required=True, argument=True)] = ()
    limit: Limit = 1000  # each experiment's default is a few minutes' work for BERT-base on two cores
    seed: Seed = 0
    known_only: KnownOnly = False


class Selecting(Sampling, frozen=True, kw_only=True):
    """For an experiment that also selects each fact's neurons."""

    t: Threshold = Parameters.t
    p: Agreement = Parameters.p
    absolute: Absolute = False


def _described(field: Field, value: Any) -> str:
    if field.type == Neurons:
        names = neuron_names(value[:_NEURONS_NAMED])
        return names if len(value) <= _NEURONS_NAMED else f"{names} and {len(value) - _NEURONS_NAMED:,} more"
    values = value if isinstance(value, tuple) else (value,)
    values = tuple(each.name if isinstance(each, StoredSet) else each for each in values if each is not None)
    return " ".join(each if isinstance(each, str) else shown(each) for each in values)
