"""The words that a neuron promotes when it fires.

In a gated block, negating a neuron's up row and its down column changes nothing that the model computes. So a value
vector means something only together with the sign of its activation.
"""

from collections.abc import Sequence

import numpy as np
import torch

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import Network
from kattr.engine.models.placing import placed
from kattr.engine.models.query import Query
from kattr.engine.models.running import in_layers, run
from kattr.engine.models.sites import Place
from kattr.engine.models.source import ModelSource
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.places import ANSWER, ZERO
from kattr.engine.records.words import WordsWanted
from kattr.engine.scoring.scaling import activations_of, direct_effects
from kattr.prompts.items import Item

_WORDS = 5


def firing_signs(network: Network, activations: np.ndarray) -> np.ndarray:
    """Returns -1 for each gated neuron whose mean in `activations` [prompts, neurons] is below 0, and else 1."""
    return np.where(network.gated & (activations.sum(0) < 0), -1, 1).astype(np.float32)


def firing_activations(network: Network, queries: Sequence[Query], budget: int) -> np.ndarray:
    """Returns each neuron's mean activation at the positions where it moves, as [queries, neurons].

    A gated neuron may have one sign at the token where it matters, and the other at the rest. So if tokens other than
    the answer's move, each counts by the size of the neuron's effect there.
    """
    if network.gated and any(query.moved for query in queries):
        return np.stack([_weighted_by_effect(network, query) for query in queries])
    return activations_of(network, queries, budget)


@torch.enable_grad()
def _weighted_by_effect(network: Network, query: Query) -> np.ndarray:
    """Averages activations over tokens, each weighted by the size of activation × gradient of the answer's log p."""
    batch = Batch.of([query], network.device)
    by_layer = []

    def keep(_layer: int, activations: torch.Tensor) -> torch.Tensor:
        by_layer.append(activations.requires_grad_())
        return activations

    logits = run(network, batch, in_layers(Place.NEURONS, range(network.layers), keep))[0]
    log_probability = logits.float().log_softmax(-1).gather(1, batch.answers[0, 0, :, None]).sum()
    moved = list(query.moved)
    # Both are [layers, moved positions, width].
    gradients, values = (
        torch.cat([each.detach()[:, moved].to(network.device) for each in tensors]).double()
        for tensors in (torch.autograd.grad(log_probability, by_layer), by_layer)
    )
    effects = (values * gradients).abs()
    weights = effects.where(effects.sum(1, keepdim=True) > 0, 1)
    return ((values * weights).sum(1) / weights.sum(1)).float().flatten().cpu().numpy()


def moving_query(tokeniser: Tokeniser, item: Item, at: str) -> Query:
    """Returns the item's query, whose moved positions are those that `at` scores."""
    query = tokeniser.encode(item.prompt, item.target)
    return query if at == ANSWER else placed(tokeniser, query, item, item.target, at, ZERO)


def promoted_words(
    network: Network, source: ModelSource, at: str, wanted: WordsWanted, budget: int
) -> list[tuple[str, ...]]:
    """Returns, for each neuron, the few words whose logits it raises most."""
    signs = np.ones(len(wanted.neurons), np.float32)
    if network.gated:
        signs = _signs(network, source.tokeniser, at, wanted, budget)
    tokeniser = source.plain_tokeniser
    queries = [tokeniser.encode(prompt, target) for prompt, target in wanted.contexts]
    effects = direct_effects(network, wanted.neurons, signs, queries, budget)[:, : len(tokeniser.pretrained)]
    return [tokeniser.words(np.argsort(-each, kind="stable")[:_WORDS].tolist()) for each in effects]


def _signs(network: Network, tokeniser: Tokeniser, at: str, wanted: WordsWanted, budget: int) -> np.ndarray:
    numbers = network.space.ravel(wanted.neurons)

    def signs_on(items: Sequence[Item]) -> np.ndarray:
        queries = [moving_query(tokeniser, item, at) for item in items]
        return firing_signs(network, firing_activations(network, queries, budget)[:, numbers])

    by_prompts = {items: signs_on(items) for items in set(wanted.firing)}
    return np.array([by_prompts[items][place] for place, items in enumerate(wanted.firing)])
