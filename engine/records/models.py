"""A model at one version, and the scope that its results belong to."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kattr.engine.records.space import Space
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

# A name that begins with this is of a model in the memory of a Python process.
LIVE_PREFIX = "live:"
# The edition rises when a release corrects some scores. `store/earlier_scores.py` describes the earlier ones.
EDITION = 3
_UNGATED = ("bert", "roberta", "xlm-roberta", "distilbert", "gpt2", "gpt_neox")
# ADAPTER::BASE puts an adapter on another base than the one that its config names.
BASE_MARK = "::"
# This begins the lookup of an item with several forms. No answer begins with it.
_SEVERAL = "\n"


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

    @property
    def may_be_gated(self) -> bool:
        """Whether the architecture's name allows for gated neurons. Only a loaded network can tell for sure."""
        return self.architecture not in _UNGATED


@dataclass(frozen=True)
class Scope:
    """One model with one choice of settings."""

    id: int
    model: Model
    settings: str
    generation: int  # rises whenever its results change, so that readers know when to look again
    edition: int = EDITION  # of the kattr that filled it

    @property
    def is_earlier(self) -> bool:
        return self.edition < EDITION

    @cached_property
    def contrasts(self) -> bool:
        """Whether a pair has one result, for its two forms together."""
        return bool(json.loads(self.settings).get("contrast"))

    @cached_property
    def by_token(self) -> bool:
        """Whether its results are of single tokens, and so depend on an item's twin and subject too."""
        return not json.loads(self.settings).keys().isdisjoint(("at", "baseline"))

    @cached_property
    def chat(self) -> bool:
        return bool(json.loads(self.settings).get("chat"))

    @cached_property
    def precision(self) -> str:
        return json.loads(self.settings)["precision"]

    def answers(self, item: Item) -> tuple[str, ...]:
        """Returns the texts that look up the item's results, beside its prompt. Views show the first one's."""
        return lookup_answers(item, self.contrasts, self.by_token)

    def named(self, name: str) -> "Scope":
        """Returns the scope with its model under this name, since one model may go by several."""
        return replace(self, model=replace(self.model, name=name))


@dataclass(frozen=True)
class AvailableModel:
    name: str
    recent: bool
    size: int | None  # of its weights' files, in bytes; None if they are not here
    fits: bool | None  # in the device's free memory, at the precision; None if either is unknown
    gpus: int = 0  # how many it needs, if it fits on GPUs


def lookup_answers(item: Item, contrasts: bool, by_token: bool) -> tuple[str, ...]:
    """Returns the answers that an item is looked up by. `store.results` builds the same texts in SQL."""
    # Each text but the last follows its length, so that two different items never give the same answer.
    context = f"{len(item.twin)}:{item.twin}{len(item.subject)}:{item.subject}" if by_token else ""
    if item.has_several_forms:
        return (_SEVERAL.join([context, forms_text(item.aliases), forms_text(item.foils), item.target]),)
    if contrasts:
        return (f"{context}{len(item.target)}:{item.target}{item.foil}",)
    return (context + item.target, context + item.foil) if item.foil else (context + item.target,)


def item_looked_up(prompt: str, answer: str, contrasts: bool, by_token: bool) -> Item:
    """Undoes `lookup_answers`. A foil that has its own result comes back as the target."""
    twin = subject = ""
    if by_token:
        twin, answer = _first_text(answer)
        subject, answer = _first_text(answer)
    if answer.startswith(_SEVERAL):
        _, aliases, foils, target = answer.split(_SEVERAL, 3)
        return Item(prompt, target, subject=subject, twin=twin, aliases=forms_in(aliases), foils=forms_in(foils))
    target, foil = _first_text(answer) if contrasts else (answer, "")
    return Item(prompt, target, foil, subject, twin=twin)


def forms_text(forms: Sequence[str]) -> str:
    """Writes aliases or foils on one line, as the store keeps them."""
    return json.dumps(forms, ensure_ascii=False) if forms else ""


def forms_in(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text)) if text else ()


def _first_text(joined: str) -> tuple[str, str]:
    """Splits "LENGTH:TEXT..." into the text of that length and the rest."""
    length, _, rest = joined.partition(":")
    return rest[: int(length)], rest[int(length) :]


def only_in_a_lab(name: str) -> KattrError:
    return KattrError(f"'{name}' is a model that was given to Lab in Python, so only a Lab can compute with it.")


def without_base(name: str) -> str:
    return name.partition(BASE_MARK)[0]


def chosen_base(name: str) -> str:
    """Returns BASE if the name is ADAPTER::BASE, and else ""."""
    return name.partition(BASE_MARK)[2]


def on_base(name: str, base: str) -> str:
    return f"{name}{BASE_MARK}{base}" if base else name


def repository_of(name: str) -> str:
    """Returns a name on the hub without its @REVISION."""
    return without_base(name).partition("@")[0]


def revision_of(name: str) -> str | None:
    return without_base(name).partition("@")[2] or None
