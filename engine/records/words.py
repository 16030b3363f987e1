"""A question about the words that some neurons promote."""

from msgspec import Struct

from kattr.engine.records.space import Neuron


class WordsWanted(Struct, frozen=True):
    neurons: tuple[Neuron, ...]
    contexts: tuple[tuple[str, str], ...]  # the prompts, with their targets, on which the words are read
