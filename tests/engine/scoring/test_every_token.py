"""Scores at every token and exact patching, for every architecture, against their definitions."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from kattr.engine.models.network import Network
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.tracing import patched
from tests.support.accuracy import relative_error
from tests.support.architectures import FAST, GROUPED, PLAIN, network_of
from tests.support.patching import Plain, placed_query
from tests.support.simulated.gpu import Simulation


def batch_for(kind, causal, choices, pieces=2, **placing):
    lengths = (7, 12, 9) if (kind, causal, choices) in FAST else (9, 9)
    return [placed_query(seed, pieces, causal, length, **placing) for seed, length in enumerate(lengths)]


def attributed(network, queries, method, objective, rule="gauss:3", budget=9000):
    return METHODS[method](Work(network, queries, OBJECTIVES[objective], rule, "float32", budget))


def traced(network, queries, site, objective="margin", budget=9000):
    forms = [[replace(query, answers=(answer,)) for answer in query.answers] for query in queries]
    contrasts = OBJECTIVES[objective].contrasts
    questions = [Question(good, OBJECTIVES[objective], bad if contrasts else None) for good, bad in forms]
    return patched(network, questions, site, budget)


def plain(network, query, objective):
    return Plain(network.model, network.down_projections, query, objective)


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_a_padded_batch_equals_the_formula(kind, causal, choices):
    network = network_of(kind, causal, choices)
    for at, baseline, objective in (
        ("all", "twin", "margin"),
        ("all", "zero", "probability"),
        ("subject", "subject", "log-probability"),
        ("answer", "twin", "probability"),
    ):
        queries = batch_for(kind, causal, choices, at=at, baseline=baseline)
        found = attributed(network, queries, "ig", objective)
        cheap = attributed(network, queries, "ig-input", objective, "auto") if baseline != "zero" else None
        for row, query in enumerate(queries):
            truth = plain(network, query, objective)
            length = len(query.token_ids)
            assert relative_error(found.by_token[row, 0, :, :length].numpy(), truth.ig(3)) < 1e-4
            assert relative_error(found.change[row, 0].numpy(), truth.replaced()) < 1e-3  # a small difference
            assert not found.by_token[row, :, :, length:].any()
            if cheap:
                assert relative_error(cheap.by_token[row, 0, :, :length].numpy(), truth.ig_input()) < 1e-4


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_a_trace_equals_patching_one_cell_at_a_time(kind, causal, choices):
    network = network_of(kind, causal, choices)
    for site, modules, baseline, objective in (
        ("mlp", network.down_projections, "twin", "margin"),
        ("attention", network.attention_projections, "subject", "probability"),
        ("stream", network.layer_modules, "twin", "log-probability"),
    ):
        queries = batch_for(kind, causal, choices, baseline=baseline)
        for query, found in zip(queries, traced(network, queries, site, objective), strict=True):
            truth = plain(network, query, objective)
            assert relative_error(found.gains, truth.gains(modules)) < 1e-3
            # A margin near 0 is a difference of logits, and keeps their rounding.
            close = partial(pytest.approx, rel=1e-4, abs=1e-5 if objective == "margin" else 0)
            assert found.clean == close(truth.run(truth.words).item())
            assert found.baseline == close(truth.run(truth.other_words).item())


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_a_trace_of_heads_equals_patching_one_head_at_a_time(kind, causal, choices):
    network = network_of(kind, causal, choices)
    queries = batch_for(kind, causal, choices)
    for query, found in zip(queries, traced(network, queries, "heads"), strict=True):
        truth = plain(network, query, "margin").gains_of_heads(network.attention_projections, 4)
        assert relative_error(found.gains, truth) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_the_simulated_gpu_gives_what_the_cpu_gives(kind, causal, choices, monkeypatch):
    monkeypatch.setattr("kattr.engine.models.post_norm._SHORT_ROW", 0)  # so that both round alike
    queries = batch_for(kind, causal, choices, baseline="subject")[:2]

    def results(device):
        network = network_of(kind, causal, choices, device)
        scores = [attributed(network, queries, method, "margin", "gauss:1") for method in ("ig", "ig-input")]
        gains = [traced(network, queries, site)[1].gains for site in ("mlp", "attention", "stream", "heads")]
        return [each.by_token.cpu().numpy() for each in scores] + gains

    with Simulation():
        on_card = results("cuda")
    for ours, expected in zip(on_card, results("cpu"), strict=True):
        assert relative_error(ours, expected) < 1e-5


@pytest.mark.parametrize(("kind", "causal", "choices"), [("bert", False, {}), ("llama", True, GROUPED)])
def test_auto_converges_whatever_the_budget_and_the_path(kind, causal, choices):
    network = network_of(kind, causal, choices)
    query = placed_query(0, 1, causal, 9, baseline="zero")
    truth = plain(network, query, "probability").ig(48)
    assert relative_error(plain(network, query, "probability").ig(1), truth) > 2e-2
    for own, budget in ((network, 9000), (network, 1), (Network(network.model, network.down_projections), 9000)):
        found = attributed(own, [query], "ig", "probability", "auto", budget)
        assert relative_error(found.by_token[0, 0].numpy(), truth) < 5e-3
        assert (found.scores.sum(3) - found.change).norm() < 5e-3 * found.scores.norm()


def test_a_trace_does_not_depend_on_the_budget():
    network, queries = network_of("gpt2", True, {}), batch_for("gpt2", True, {})
    for roomy, tight in zip(traced(network, queries, "mlp"), traced(network, queries, "mlp", budget=1), strict=True):
        assert np.allclose(roomy.gains, tight.gains, atol=1e-5) and np.abs(roomy.gains).max() > 1e-2


def test_at_the_answer_from_zero_it_is_the_usual_score():
    network = network_of("bert", False, {})
    queries = batch_for("bert", False, {}, at="answer", baseline="zero")
    usual = attributed(network, [replace(each, moved=(), subject=()) for each in queries], "ig", "probability")
    assert relative_error(attributed(network, queries, "ig", "probability").scores, usual.scores) < 1e-5
