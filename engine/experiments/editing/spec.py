"""What an edit is asked for with, and what it measures."""

from msgspec import Struct

from kattr.engine.experiments.finding import ChangedPrompt, Standing
from kattr.engine.experiments.spec import Selecting
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron
from kattr.store.store import Store

# The groups of prompts that are measured, beside the unrelated ones.
OWN = "edited"
PARAPHRASES = "paraphrases"
RELATION = "same relation"


class Editing(Selecting, frozen=True, kw_only=True):
    UNSAID = ("version", "edit")
    edit: str  # its name
    limit: int = 200

    def check_repeatable(self, store: Store) -> None:
        store.edits.check_unused(self.edit)

    def still_stands(self, store: Store, run: Run) -> bool:
        return any((each.name, each.run) == (self.edit, run.id) for each in store.edits.all())


class Update(Editing, frozen=True, kw_only=True):
    answer: str  # the new one
    fact: str = ""  # its subject or its name, if the set has several

    def helps(self, group: str, target: str) -> bool:
        """Whether a prompt of another fact has the new answer already. Its gain would hide what the rest lose."""
        return group not in (OWN, PARAPHRASES) and target.casefold() == self.answer.casefold()


class Erasure(Editing, frozen=True, kw_only=True):
    pass


class EditedPrompt(ChangedPrompt, omit_defaults=True):
    new_before: Standing | None = None  # of an update's new answer, on the fact's own prompts
    new_after: Standing | None = None
    fact: str = ""  # a hash that its paraphrases share


class EditedGroup(Struct):
    group: str
    prompts: list[EditedPrompt]


class ChangedNeurons(Struct):
    neurons: tuple[Neuron, ...]
