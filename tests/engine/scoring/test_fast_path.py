import numpy as np
import pytest
import torch

from kattr.engine.models.adapters.bert import bert
from kattr.engine.models.product import Product
from kattr.engine.models.query import Query
from kattr.engine.scoring.paths import fast_paths
from kattr.engine.scoring.paths.vocabulary import all_logits, weighted_words
from kattr.engine.scoring.rules.quadrature import RADAU_2, RADAU_3, fixed_rule
from tests.support.accuracy import relative_error
from tests.support.queries import attribute, random_query, reference
from tests.support.tiny import tiny_model

OBJECTIVES = ["probability", "logit", "log-probability"]


@pytest.fixture(scope="module")
def network():
    return bert(tiny_model())


def fast(network, query, rule, objective="probability", **options):
    return attribute(network, [query], rule, objective, **options)[0][0]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_tiny_model_is_curved_enough_to_tell_rules_apart(network, objective):
    one_node, converged = (fast(network, random_query(0), rule, objective) for rule in ("gauss:1", "gauss:24"))
    assert relative_error(one_node.scores, converged.scores) > 0.03


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("rule", ["eleuther", "dai", "gauss:3"])
@pytest.mark.parametrize("pieces", [1, 3])
def test_a_padded_batch_equals_the_reference(network, rule, objective, pieces):
    queries = [random_query(seed, pieces) for seed in range(3)]
    assert len({len(query.token_ids) for query in queries}) > 1
    for query, [result] in zip(queries, attribute(network, queries, rule, objective), strict=True):
        scores, change = reference(network, query, rule, objective)
        assert relative_error(result.scores, scores) < 1e-4
        assert relative_error(result.change, change) < 1e-4


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_converged_scores_sum_to_the_effect_of_zeroing_each_layer(network, objective):
    result = fast(network, random_query(1, pieces=2), "gauss:32", objective)
    assert relative_error(result.scores.sum(1), result.change) < 1e-4


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_auto_is_closer_to_the_integral_than_twenty_even_steps(network, objective):
    queries = [random_query(seed) for seed in range(40)]
    results = (attribute(network, queries, rule, objective) for rule in ("auto", "eleuther", "gauss:48"))
    for [auto], [even], [truth] in zip(*results, strict=True):
        assert relative_error(auto.scores, truth.scores) < min(1e-2, relative_error(even.scores, truth.scores))


@pytest.mark.parametrize("rule", ["auto", "gauss:2"])
def test_a_prompt_scores_the_same_alone_in_a_batch_and_beside_a_foil(network, rule):
    queries = [random_query(seed, pieces=2, answers=2) for seed in range(8)]
    for query, pair in zip(queries, attribute(network, queries, rule, "probability"), strict=True):
        for answer, together in zip(query.answers, pair, strict=True):
            alone = fast(network, Query(query.token_ids, query.positions, (answer,)), rule)
            assert relative_error(together.scores, alone.scores) < 1e-5


def test_many_nodes_never_put_more_than_the_budget_in_one_pass(network, monkeypatch):
    query, rows = random_query(2), []
    unbounded = fast(network, query, "gauss:200", budget=10**9)
    evaluate = fast_paths.evaluate
    monkeypatch.setattr(fast_paths, "evaluate", lambda *given: rows.append(len(given[1])) or evaluate(*given))
    bounded = fast(network, query, "gauss:200", budget=500)
    assert max(rows) * len(query.token_ids) <= 500
    assert relative_error(bounded.scores, unbounded.scores) < 1e-5


def test_a_nearly_certain_answer_keeps_its_digits():
    query, model = random_query(3), tiny_model()
    with torch.no_grad():
        model.cls.predictions.decoder.bias[query.answers[0][0]] += 22
    result = fast(bert(model), query, "gauss:3")
    exact, change = reference(bert(model.double()), query, "gauss:3", "probability")
    assert np.abs(change).max() < 1e-5
    assert relative_error(result.scores, exact) < 1e-4


@pytest.mark.parametrize("rule", [RADAU_2, RADAU_3])
def test_radaus_rules_are_exact_up_to_their_degree(rule):
    for degree in range(2 * len(rule.nodes) - 1):
        assert rule.weights @ rule.nodes**degree == pytest.approx(1 / (degree + 1))


def test_blocked_vocabulary_products_equal_the_plain_ones():
    torch.manual_seed(0)
    words, states, weights = torch.nn.Linear(8, 2500).requires_grad_(False), torch.randn(3, 2, 8), torch.rand(3, 2500)
    assert torch.allclose(all_logits(Product(words), states), words(states), atol=1e-5)
    assert torch.allclose(weighted_words(Product(words), weights), weights @ words.weight, atol=1e-4)


def test_the_even_rules_use_their_published_nodes():
    assert fixed_rule("dai").nodes == pytest.approx([step / 20 for step in range(20)])
    assert fixed_rule("eleuther").nodes == pytest.approx([step / 19 for step in range(20)])
