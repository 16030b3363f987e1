"""Edges' scores, and the model with only some edges, against transformers' own modules."""

import numpy as np
import pytest
import torch

from kattr.engine.models import adapters
from kattr.engine.models.architectures import recognise
from kattr.engine.records.graphs import Wiring
from kattr.engine.scoring.edges.judging import final_states, values_under
from kattr.engine.scoring.edges.passes import with_edges
from kattr.engine.scoring.edges.scores import edge_scores
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.paths.head import Head
from kattr.engine.scoring.paths.window import Window
from kattr.engine.scoring.rules.quadrature import fixed_rule
from kattr.prompts.errors import KattrError
from tests.support.architectures import CHOICES, FAST, PLAIN, network_of
from tests.support.edges import PlainGraph, ungrouped
from tests.support.patching import Plain, gauss, placed_query
from tests.support.tiny import tiny_architecture

MARGIN = OBJECTIVES["margin"]
BUDGET = 9000
NEURONS = [(0, 3), (2, 1), (2, 7), (3, 0)]
SUMS = [each for each in FAST if each[0] in (*adapters.CAUSAL, "modernbert")]
NORMED_BEFORE = [each for each in SUMS if each[0] in ("gpt2", "gpt_neox", "modernbert", "llama", "qwen2", "qwen3")]


def ids(cases):
    return [f"{kind}-{place}" for place, (kind, _, _) in enumerate(cases)]


def wired(kind, causal, choices, neurons=NEURONS):
    network = with_edges(network_of(kind, causal, choices))
    return network, Wiring(network.layers, network.head_count, network.is_parallel, neurons)


def pairs(causal):
    """Their lengths differ, and so do the places where they first differ from their twins."""
    return [placed_query(seed, 1, causal, length) for seed, length in ((0, 9), (1, 11), (3, 11))]


def scores_of(network, wiring, queries, rule="gauss:2", objective=MARGIN, budget=BUDGET, **options):
    found = dict(edge_scores(network, wiring, queries, objective, fixed_rule(rule), budget, **options))
    return [found[place] for place in range(len(queries))]


def plain_of(network, query, objective="margin"):
    return Plain(network.model, network.down_projections, query, objective)


def reference(kind, causal, choices, wiring, query):
    network = network_of(kind, causal, choices)
    if "num_key_value_heads" in choices:
        model = ungrouped(network.model, tiny_architecture(kind, causal, **choices | {"num_key_value_heads": 4}))
        network = recognise("tiny", model.config.to_dict()).network(model)
    return PlainGraph(plain_of(network, query), network, wiring)


@pytest.mark.parametrize(("kind", "causal", "choices"), SUMS, ids=ids(SUMS))
@torch.no_grad()
def test_all_edges_give_the_prompts_logits_and_none_the_twins(kind, causal, choices):
    network, wiring = wired(kind, causal, choices)
    queries = pairs(causal)
    every = wiring.all_edges()
    *_, with_all, with_none = final_states(network, wiring, Window(network, queries), queries, [every, every & False])
    for states, field in ((with_all, "token_ids"), (with_none, "baseline")):
        for query, logits in zip(queries, Head.of(network, MARGIN).logits(states), strict=True):
            expected = network.model(torch.tensor([getattr(query, field)])).logits[0, list(query.positions)]
            torch.testing.assert_close(logits.float(), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize(("kind", "causal", "choices"), NORMED_BEFORE, ids=ids(NORMED_BEFORE))
def test_scores_and_a_graphs_value_are_those_of_plain_hooks(kind, causal, choices):
    network, wiring = wired(kind, causal, choices)
    queries = pairs(causal)
    rng = np.random.default_rng(0)
    graphs = [wiring.all_edges() & (rng.random(wiring.shape) < share) for share in (0.2, 0.8)]
    plain = reference(kind, causal, choices, wiring, queries[1])
    expected = plain.scores([*gauss(2)])
    np.testing.assert_allclose(scores_of(network, wiring, queries)[1], expected, atol=2e-4 * np.abs(expected).max())
    values = values_under(network, wiring, queries, graphs, MARGIN, BUDGET)[2:, 1]
    np.testing.assert_allclose(values, [plain.value_with(each) for each in graphs], atol=2e-4)


@pytest.mark.parametrize(("kind", "causal", "choices"), SUMS, ids=ids(SUMS))
def test_what_flows_out_of_the_input_is_the_gap_and_out_of_a_neuron_its_own_score(kind, causal, choices):
    network, wiring = wired(kind, causal, choices)
    query = pairs(causal)[0]
    plain = plain_of(network, query)
    [scores] = scores_of(network, wiring, [query], "gauss:48")
    if kind != "modernbert":  # whose embeddings pass a norm, so that the input does not move in a straight line
        gap = (plain.run(plain.words) - plain.run(plain.other_words)).item()
        assert abs(scores[0].sum() - gap) < 0.005 * np.abs(scores[0]).sum()
    if not network.output_norms:
        by_neuron = plain.ig_input(2).sum(1)
        [scores] = scores_of(network, wiring, [query])
        for layer, index in NEURONS:
            own = scores[wiring.sources.index(f"L{layer}:{index}")].sum()
            assert own == pytest.approx(by_neuron[layer, index], abs=1e-4)


@pytest.mark.parametrize(("kind", "causal", "choices"), SUMS, ids=ids(SUMS))
def test_near_the_twin_an_edges_score_is_what_leaving_it_out_costs(kind, causal, choices, monkeypatch):
    """This holds the scores to the judge in the families that have no plain reference."""
    network, wiring = wired(kind, causal, choices)
    network.model.double()
    query = pairs(causal)[0]
    own, other = (network.embedding(torch.tensor([each])) for each in (query.token_ids, query.baseline))
    monkeypatch.setattr(network, "baseline_embeddings", lambda _: own.lerp(other, 0.002))
    [scores] = scores_of(network, wiring, [query])
    by_stage = [
        np.unravel_index(np.abs(scores * (np.arange(wiring.shape[1]) == target)).argmax(), wiring.shape)
        for target in [*range(wiring.attention[2].targets.start, wiring.blocks[2].targets.stop), wiring.shape[1] - 1]
    ]
    graphs = [wiring.all_edges() for _ in by_stage]
    for kept, edge in zip(graphs, by_stage, strict=True):
        kept[edge] = False
    whole, _, *without = values_under(network, wiring, [query], graphs, MARGIN, BUDGET)[:, 0]
    expected = [scores[edge] for edge in by_stage]
    np.testing.assert_allclose(whole - np.array(without), expected, atol=0.03 * np.abs(expected).max())


def test_splitting_neurons_out_only_divides_their_blocks_edges():
    network, split = wired("llama", True, CHOICES["llama"])
    _, whole = wired("llama", True, CHOICES["llama"], [])
    [apart], [together] = (scores_of(network, each, pairs(True)[:1]) for each in (split, whole))
    sources = [whole.sources.index(f"M{name[1]}" if name[0] == "L" else name) for name in split.sources]
    targets = [whole.targets.index((f"M{name[1]}" if name[0] == "L" else name, own)) for name, own in split.targets]
    summed = np.zeros_like(together)
    np.add.at(summed, np.ix_(sources, targets), apart)
    np.testing.assert_allclose(summed, together, atol=1e-5)


def test_scores_do_not_depend_on_the_batch_and_are_the_sum_of_their_tokens():
    network, wiring = wired("llama", True, CHOICES["llama"])
    queries = pairs(True)
    edges = [wiring.edge(*ends) for ends in np.argwhere(wiring.all_edges())[::-3]]
    by_token = scores_of(network, wiring, queries, apart=edges)
    for query, alone, tokens in zip(queries, scores_of(network, wiring, queries, budget=1), by_token, strict=True):
        assert len(tokens) == len(query.token_ids)
        assert not tokens[: query.first_change].any()
        assert tokens[query.first_change].any()
        np.testing.assert_allclose(tokens.sum(0), alone[wiring.places_of(edges)], atol=1e-5)


def test_gpt2_has_the_published_number_of_edges():
    assert Wiring(12, 12, False).all_edges().sum() == 32_491


@pytest.mark.parametrize(
    ("case", "reason"), [(FAST[0], r"\(bert\) norms its stream"), (PLAIN[1], r"\(opt\) has no fast")]
)
def test_a_model_whose_stream_may_be_no_sum_is_refused_by_name(case, reason):
    with pytest.raises(KattrError, match=reason):
        with_edges(network_of(*case))
