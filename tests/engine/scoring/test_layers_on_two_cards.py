"""Every kind of change, on a model whose upper layers lie on a second imitated card."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kattr.engine.models.architectures import recognise
from kattr.engine.models.pre_norm import PreNormNetwork
from kattr.engine.models.query import Scaling
from kattr.engine.models.spreading import spread
from kattr.engine.models.steering import steered
from kattr.engine.records.graphs import Wiring
from kattr.engine.records.scans import Passage
from kattr.engine.scoring import circuits, scaling
from kattr.engine.scoring.edges.judging import values_under
from kattr.engine.scoring.edges.scores import edge_scores
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives.margin import Margin
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.rules.quadrature import fixed_rule
from kattr.engine.scoring.texts import losses, passes
from kattr.engine.scoring.texts.tallying import tally_of
from kattr.engine.scoring.tracing import patched
from kattr.engine.scoring.words import firing_activations
from tests.support.accuracy import relative_error
from tests.support.architectures import FAST, PLAIN, network_of
from tests.support.patching import placed_query
from tests.support.simulated.gpu import Simulation

NEURONS = np.array([3, 70, 150])  # in layers 0, 1 and 3
BUDGET = 9000


def spread_over_two(model, outline):
    """Puts the upper layers and an untied head on the second card, as transformers' own maps do."""
    upper = {id(each) for layer in outline.layer_modules[2:] for each in (*layer.parameters(), *layer.buffers())}
    upper |= {id(outline.unembedding.weight)} - {id(outline.embedding.weight)}
    spread(model, lambda _name, tensor: torch.device("cuda", int(id(tensor) in upper)))


def measurements(network, causal):
    queries = [placed_query(seed, 2, causal, 9) for seed in range(2)]
    at_answer = [replace(query, moved=(), baseline=()) for query in queries]
    found = {}
    for name, group in (("all", queries), ("answer", at_answer)):
        scalings = [Scaling(query, NEURONS, 3) for query in group]
        found[f"scaled at {name}"] = scaling.scaled_values(network, scalings, Margin(), BUDGET)
        found[f"activations at {name}"] = scaling.activations_of(network, group, BUDGET)
        work = Work(network, group, Margin(), "gauss:1", "float32", BUDGET)
        found[f"scores at {name}"] = METHODS["ig"](work).scores.cpu().numpy()
    for rule in ("auto", "quick"):
        found[rule] = METHODS["ig"](Work(network, at_answer, Margin(), rule, "float32", BUDGET)).scores.cpu().numpy()
    found["firing"] = firing_activations(network, queries, BUDGET)
    found["words"] = scaling.direct_effects(network, [(0, 1), (3, 2)], np.ones(2), at_answer, BUDGET)

    good, bad = (replace(queries[0], answers=(answer,)) for answer in queries[0].answers)
    for site in ("mlp", "attention", "stream", "heads"):
        found[site] = patched(network, [Question(good, Margin(), bad)], site, BUDGET)[0].gains

    pairs = [circuits.Slotted(query, np.arange(9) % 3) for query in queries]
    means = circuits.baseline_means(network, pairs, 3, BUDGET)
    is_kept = np.arange(means.size).reshape(means.shape) % 2 == 0
    found["circuit"] = circuits.margins_keeping(network, pairs, is_kept, means, BUDGET)

    if isinstance(network, PreNormNetwork):
        wiring = Wiring(network.layers, network.head_count, network.is_parallel, network.space.neurons(NEURONS))
        [(_, found["edges"])] = edge_scores(network, wiring, queries[:1], Margin(), fixed_rule("gauss:1"), BUDGET)
        found["graph"] = values_under(network, wiring, queries, [found["edges"] > 0], Margin(), BUDGET)

    passages = [Passage(query.token_ids, slice(1, 9)) for query in queries]
    found["scan"] = tally_of(network, passages, 1, BUDGET, None).extremes[:, :2]
    found["one text"] = passes.activations_on(network, passages[0], NEURONS)
    with steered(network, NEURONS, 3):
        found["loss"] = losses.losses(network, passages, [np.arange(1, 9)] * 2, None, BUDGET)
    return found


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_they_give_what_one_device_gives(kind, causal, choices):
    expected = measurements(network_of(kind, causal, choices), causal)
    with Simulation(cards=2):
        outline = network_of(kind, causal, choices)
        model = outline.model
        spread_over_two(model, outline)
        network = recognise("tiny", model.config.to_dict() | {"architectures": [type(model).__name__]}).network(model)
        assert len(network.devices) == 2
        found = measurements(network, causal)
    for name, values in expected.items():
        assert relative_error(found[name], values) < 1e-4, name
