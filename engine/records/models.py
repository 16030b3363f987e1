"""A model at one version, and the scope that its results belong to."""

import json
from dataclasses import dataclass, replace
from functools import cached_property

from kattr.engine.records.space import Space
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

# A name that begins with this is of a model in the memory of a Python process.
LIVE_PREFIX = "live:"


@dataclass(frozen=True)
class Model:
    identity: str
    name: str
    revision: str
    architecture: str
    causal: bool
    layers: int
    width: int

    @property
    def space(self) -> Space:
        return Space(self.layers, self.width)


@dataclass(frozen=True)
class Scope:
    """One model with one choice of settings."""

    id: int
    model: Model
    settings: str
    generation: int  # rises whenever its results change, so that readers know when to look again
    earlier_tokens: bool = False  # whether an earlier kattr's way of tokenising filled it

    @cached_property
    def contrasts(self) -> bool:
        """Whether a pair has one result, for its two forms together."""
        return bool(json.loads(self.settings).get("contrast"))

    def answers(self, item: Item) -> tuple[str, ...]:
        """What the item's results are looked up by, beside its prompt. The first is the one that views show."""
        return lookup_answers(item.target, item.foil, self.contrasts)

    def named(self, name: str) -> "Scope":
        """One model may go by several names, and what is shown should use the one that was asked for."""
        return replace(self, model=replace(self.model, name=name))


def lookup_answers(target: str, foil: str, contrasts: bool) -> tuple[str, ...]:
    """`store.results` has the same in SQL. The length keeps two pairs from running together alike."""
    if contrasts:
        return (f"{len(target)}:{target}{foil}",)
    return (target, foil) if foil else (target,)


def only_in_a_lab(name: str) -> KattrError:
    return KattrError(f"'{name}' is a model that was given to Lab in Python, so only a Lab can compute with it.")
