"""The choices that several experiments share. Each experiment's own spec adds to one of these."""

from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from msgspec import Struct

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron, neuron_names
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

# Raise this when a change alters an experiment's findings, so that old ones are not taken for a repeat.
JOB_VERSION = 2
MOST_PROMPTS = 100_000
_NEURONS_NAMED = 40
_PARAMETERS = ("t", "p", "absolute", "known_only", "pool")


class Spec(Struct, frozen=True, kw_only=True):
    """All that decides an experiment, beside its sets and settings. It is stored with the run, as JSON."""

    # The fields that `described` leaves out, since the run's name tells them or they are no one's choice.
    UNSAID: ClassVar[tuple[str, ...]] = ("version",)
    # Whether it holds what was stored about its model, which must not pass for another's.
    DESCRIBES_MODEL: ClassVar[bool] = False
    version: int = JOB_VERSION

    def __post_init__(self) -> None:
        _ = self.parameters  # which checks them

    @classmethod
    def of(cls, **choices: Any) -> Self:
        """From a user's values, whose names and types are checked."""
        for name in choices:
            if name not in cls.choices():
                raise KattrError(f"'{name}' is not one of this experiment's choices: {', '.join(cls.choices())}.")
        plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in choices.items()}
        try:
            return msgspec.convert(plain, cls)
        except msgspec.ValidationError as error:
            raise KattrError(str(error)) from None

    @classmethod
    def choices(cls) -> tuple[str, ...]:
        return tuple(name for name in cls.__struct_fields__ if name not in ("version", "stored", "corpus"))

    @classmethod
    def choices_in(cls, parameters: Parameters) -> dict[str, Any]:
        """Those of a view's parameters that this experiment takes."""
        return {name: getattr(parameters, name) for name in _PARAMETERS if name in cls.choices()}

    @property
    def parameters(self) -> Parameters:
        return Parameters(**{name: getattr(self, name) for name in _PARAMETERS if name in self.choices()})

    @property
    def used_parameters(self) -> dict[str, Any]:
        """Those that its report depends on."""
        return self.choices_in(self.parameters) | {"known_only": self.parameters.known_only}

    @property
    def picked(self) -> tuple[Neuron, ...]:
        """The neurons that it names, which the model must have."""
        return ()

    @property
    def described(self) -> str:
        """The choices that are not the defaults."""
        values = msgspec.structs.asdict(self)
        changed = [each.name for each in msgspec.structs.fields(self) if values[each.name] != each.default]
        more = len(self.picked) - _NEURONS_NAMED
        shown = values | {"neurons": neuron_names(self.picked[:_NEURONS_NAMED]) + f" and {more:,} more" * (more > 0)}
        return ", ".join(f"{name} {shown[name]}" for name in changed if name not in self.UNSAID)

    def renewed(self) -> Self:
        """As today's kattr would ask for it, if it holds only the user's choices."""
        if self.version > JOB_VERSION or (self.version < JOB_VERSION and self.DESCRIBES_MODEL):
            raise KattrError("Another version of kattr prepared this experiment. Start it afresh.")
        return msgspec.structs.replace(self, version=JOB_VERSION)

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    def check_repeatable(self, store: Store) -> None:
        """Raises if it cannot be carried out just now."""

    def still_stands(self, store: Store, run: Run) -> bool:
        """Whether a finished run of it will do in place of a new one."""
        return True


class Sampling(Spec, frozen=True, kw_only=True):
    """For an experiment on a seeded sample of its sets."""

    limit: int = 1000  # prompts. Each experiment's default is a few minutes' work for BERT-base on two cores.
    seed: int = 0
    known_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.limit <= MOST_PROMPTS:
            raise KattrError(f"The limit is {self.limit:,} prompts; it must be from 1 to {MOST_PROMPTS:,}.")
        if not 0 <= self.seed < 2**32:
            raise KattrError(f"The seed must be from 0 to {2**32 - 1}.")


class Selecting(Sampling, frozen=True, kw_only=True):
    """For an experiment that also selects each fact's neurons."""

    t: float = Parameters.t
    p: float = Parameters.p
    absolute: bool = False
