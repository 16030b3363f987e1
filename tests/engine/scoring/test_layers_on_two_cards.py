"""Every kind of change, on a model whose upper layers lie on a second imitated card."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map_only

from kattr.engine.models.network import Network
from kattr.engine.models.query import Scaling
from kattr.engine.records.scans import Passage
from kattr.engine.scoring import circuits, scaling
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives.margin import Margin
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.texts import passes, steering
from kattr.engine.scoring.texts.tallying import tally_of
from kattr.engine.scoring.tracing import patched
from tests.support.accuracy import relative_error
from tests.support.architectures import CHOICES, network_of
from tests.support.patching import placed_query
from tests.support.simulated.gpu import Simulation

NEURONS = np.array([3, 70, 150])  # in layers 0, 1 and 3
BUDGET = 9000


def move_inputs(device, forward, *args, **kwargs):
    args, kwargs = tree_map_only(torch.Tensor, lambda each: each.to(device), (args, kwargs))
    return forward(*args, **kwargs)


def spread(network):
    """Wraps each module's `forward` so that it fetches its inputs, as transformers' `device_map` does."""
    body = network.model.model
    for module, device in ((body.layers[2], "cuda:1"), (body.layers[3], "cuda:1"), (body.norm, "cuda:0")):
        module.to(device)
        module.forward = partial(move_inputs, device, module.forward)


def measurements(network):
    queries = [placed_query(seed, 2, True, 9) for seed in range(2)]
    at_answer = [replace(query, moved=(), baseline=()) for query in queries]
    found = {}
    for name, group in (("all", queries), ("answer", at_answer)):
        scalings = [Scaling(query, NEURONS, 3) for query in group]
        found[f"scaled at {name}"] = scaling.scaled_values(network, scalings, Margin(), BUDGET)
        found[f"activations at {name}"] = scaling.activations_of(network, group, BUDGET)
        work = Work(network, group, Margin(), "gauss:1", "float32", BUDGET)
        found[f"scores at {name}"] = METHODS["ig"](work).scores.cpu().numpy()
    found["words"] = scaling.direct_effects(network, [(0, 1), (3, 2)], np.ones(2), at_answer, BUDGET)

    good, bad = (replace(queries[0], answers=(answer,)) for answer in queries[0].answers)
    for site in ("mlp", "attention", "stream"):
        found[site] = patched(network, [Question(good, Margin(), bad)], site, BUDGET)[0].gains

    pairs = [circuits.Slotted(query, np.arange(9) % 3) for query in queries]
    means = circuits.baseline_means(network, pairs, 3, BUDGET)
    is_kept = np.arange(means.size).reshape(means.shape) % 2 == 0
    found["circuit"] = circuits.margins_keeping(network, pairs, is_kept, means, BUDGET)

    passages = [Passage(query.token_ids, slice(1, 9)) for query in queries]
    found["scan"] = tally_of(network, passages, 1, BUDGET, None).extremes[:, :2]
    found["one text"] = passes.activations_on(network, passages[0], NEURONS)
    with steering.steered(network, NEURONS, 3):
        found["loss"] = steering.losses(network, passages, [np.arange(1, 9)] * 2, None, BUDGET)
    return found


@pytest.mark.parametrize("kind", ["qwen3", "gemma2"])
def test_they_give_what_one_device_gives(kind):
    def plain_network(device):
        network = network_of(kind, True, CHOICES[kind] | {"use_cache": False}, device)
        plain = Network(network.model, network.down_projections)
        plain.output_norms = network.output_norms
        return plain

    expected = measurements(plain_network("cpu"))
    with Simulation(cards=2):
        network = plain_network("cuda:0")
        spread(network)
        assert network.value_vectors(3).device != network.device
        found = measurements(network)
    for name, values in expected.items():
        assert relative_error(found[name], values) < 1e-5, name
