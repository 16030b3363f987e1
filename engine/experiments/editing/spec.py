"""An edit's options, and what its steps measure."""

from typing import Annotated

from msgspec import Struct, field

from kattr.engine.experiments.finding import AnswerStats, ChangedPrompt
from kattr.engine.experiments.spec import Limit, Selecting, Unrelated
from kattr.engine.records.options import Option
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron
from kattr.store.store import Store

# The groups of prompts that are measured, beside the unrelated ones.
OWN = "edited"
PARAPHRASES = "paraphrases"
RELATION = "same relation"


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

    It moves the value vectors of the fact's neurons towards that answer.
    """

    to: Annotated[str, Option("The fact's new answer, of one token.", metavar="WORD")] = field(name="answer")
    fact: Annotated[str, Option("Which fact, by its subject or name, if the set has several.", metavar="SUBJECT")] = ""

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("sets", "fact")

    def helps(self, group: str, target: str) -> bool:
        """Returns whether a prompt of another fact has the new answer already. Its gain would hide the damage."""
        return group not in (OWN, PARAPHRASES) and target.casefold() == self.to.casefold()


class Erasure(Editing, frozen=True, kw_only=True):
    """Erase a relation: zero the 20 neurons that its facts use most."""


class EditedPrompt(ChangedPrompt, omit_defaults=True):
    new_before: AnswerStats | None = None  # of an update's new answer, on the fact's own prompts
    new_after: AnswerStats | None = None
    fact: str = ""  # a hash that its paraphrases share


class EditedGroup(Struct):
    group: str
    prompts: list[EditedPrompt]


class ChangedNeurons(Struct):
    neurons: tuple[Neuron, ...]
