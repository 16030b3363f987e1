"""A request for the words that some neurons promote."""

from msgspec import Struct

from kattr.engine.records.space import Neuron
from kattr.prompts.items import Item


class WordsWanted(Struct, frozen=True):
    neurons: tuple[Neuron, ...]
    contexts: tuple[tuple[str, str], ...]  # the prompts, with their targets, on which the words are read
    # For each neuron, the prompts that tell whether it fires above or below 0. A model with no gates needs none.
    firing: tuple[tuple[Item, ...], ...] = ()

    def only(self, places: list[int]) -> "WordsWanted":
        firing = tuple(self.firing[place] for place in places) if self.firing else ()
        return WordsWanted(tuple(self.neurons[place] for place in places), self.contexts, firing)
