"""The methods beside integrated gradients, against their definitions."""

import itertools

import numpy as np
import pytest
import torch

from kattr.engine import KattrError, Lab
from kattr.engine.models.adapters.bert import bert
from kattr.engine.scoring.methods import shapley
from kattr.engine.scoring.methods.ablation import CANDIDATES
from tests.support.accuracy import relative_error
from tests.support.queries import attribute, by_hand, random_query
from tests.support.tiny import WIDTH, tiny_model


@pytest.fixture(scope="module")
def network():
    return bert(tiny_model())


def test_gradient_times_activation_is_the_slope_of_scaling_one_neuron():
    network, query = bert(tiny_model().double()), random_query(0, pieces=2)
    scores = attribute(network, [query], method="gradient")[0][0].scores.ravel()
    for neuron in np.argsort(-np.abs(scores))[:5]:
        up, down = (by_hand(network, query, [neuron], 1 + step) for step in (1e-4, -1e-4))
        assert scores[neuron] == pytest.approx((up - down) / 2e-4, rel=1e-4)


def test_ablation_is_exact_for_the_candidates_and_zero_elsewhere(network):
    queries = [random_query(seed, answers=2) for seed in range(2)]
    scores = attribute(network, queries, method="ablation")[1][0].scores.ravel()
    screened = attribute(network, queries, method="gradient")[1][0].scores.ravel()
    candidates = np.argsort(-screened)[:CANDIDATES]
    assert set(np.flatnonzero(scores)) == set(candidates)
    exact = [by_hand(network, queries[1]) - by_hand(network, queries[1], [neuron]) for neuron in candidates]
    assert relative_error(scores[candidates], np.array(exact)) < 1e-4


def test_shapley_values_sum_to_the_effect_of_removing_every_candidate(network):
    query = random_query(1)
    scores = attribute(network, [query], method="shapley")[0][0].scores.ravel()
    assert scores.sum() == pytest.approx(
        by_hand(network, query) - by_hand(network, query, np.flatnonzero(scores)), rel=1e-4
    )


def test_shapley_is_exact_when_players_interact_in_pairs():
    pairs = np.random.default_rng(0).normal(size=(5, 5))

    def worth(removed):
        kept = ~np.isin(np.arange(5), removed)
        return kept @ pairs @ kept

    exact = np.zeros(5)
    for order in itertools.permutations(range(5)):
        for size, player in enumerate(order):
            exact[player] += (worth(order[:size]) - worth(order[: size + 1])) / 120
    assert shapley.shapley_values(lambda groups: np.array([*map(worth, groups)]), np.arange(5)) == pytest.approx(exact)


@pytest.mark.parametrize("method", ["activation", "gradient", "ablation", "shapley"])
def test_each_method_has_its_own_cache_whatever_the_rule(kattr, score, workspace, method, tmp_path):
    row = ("The capital of France is [MASK].", "Paris")
    score(row)
    run, [result] = score(row, method=method)
    assert (run.computed, score(row, method=method, rule="dai")[0].cached) == (1, 1)
    assert result.target.residual is None and not any("residual" in each for each in result.warnings)
    assert (len(result.target.top_neurons) == CANDIDATES) == (method in ("ablation", "shapley"))
    assert kattr("attribute", row[0], "--target", row[1], "--method", method, "--json").json["residual"] is None
    kattr("history", "export", run.id, tmp_path / "run.kattr")
    assert (
        kattr("history", "import", tmp_path / "run.kattr", "--workspace", tmp_path / "other", "--json").json["method"]
        == method
    )


def test_activation_in_a_padded_batch(network):
    queries, seen = [random_query(0, length=6), random_query(1, length=12)], []
    with network.down_projections[1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        network.model(torch.tensor([queries[0].token_ids]))
    scores = attribute(network, queries, method="activation")[0][0].scores
    assert scores.shape[1] == WIDTH
    assert scores[1] == pytest.approx(seen[0][0, queries[0].positions[0]].numpy(), abs=1e-5)


def test_the_methods_view_shows_the_latest_comparison(kattr):
    assert "kattr compare" in kattr("view", "methods", "france-en", code=2).stderr
    compared = kattr("compare", "france-en", "--limit", 3, "--json").json
    rows = {row["method"]: row for row in kattr("view", "methods", "france-en", "--json").json["rows"]}
    assert list(rows.values()) == compared["rows"]
    assert list(rows) == ["ig", "activation", "gradient", "ablation", "shapley"]
    assert rows["ig"]["agreement"] == 1 > rows["gradient"]["agreement"] > rows["activation"]["agreement"]
    assert rows["shapley"]["faithfulness"] > rows["activation"]["faithfulness"]
    assert all(row["seconds"] > 0 and row["n"] == 3 for row in rows.values())
    assert kattr("neurons", "france-en", "--method", "shapley", "--json").json["n"] == 3


def test_a_comparisons_agreement_does_not_depend_on_its_curves_length(inline_worker, tiny):
    lab = Lab(model=tiny)
    short, usual = ([row["agreement"] for row in lab.compare("france-en", limit=1, top=top).rows] for top in (2, 20))
    assert short == usual
    with pytest.raises(KattrError, match="ranks only 24"):
        lab.compare("france-en", limit=1, top=30)
