"""Frozen rows, the shortlist of words, and what `auto` and `quick` make of them."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid

from kattr.engine.models import adapters
from kattr.engine.models.adapters.bert import bert
from kattr.engine.models.batch import Batch
from kattr.engine.models.post_norm import PostNormEncoder
from kattr.engine.models.query import Query
from kattr.engine.scoring.approximation import TYPES_WITH_FROZEN_ROWS
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.paths import shortlist
from kattr.engine.scoring.paths.anchored_paths import AnchoredPaths
from kattr.engine.scoring.paths.building import exact_and_cheap_paths
from kattr.engine.scoring.paths.fast_paths import FastPaths
from kattr.engine.scoring.paths.points import Points, Samples, sample_all
from kattr.engine.scoring.rules import adaptive
from kattr.engine.scoring.rules.anchors import anchors_for
from tests.support.accuracy import relative_error
from tests.support.architectures import network_of
from tests.support.queries import attribute, random_query, reference
from tests.support.tiny import LAYERS, tiny_model

LOG_PROBABILITY = OBJECTIVES["log-probability"]


@pytest.fixture(scope="module")
def network():
    return bert(tiny_model())


@pytest.fixture
def short_lists(monkeypatch):
    """The tiny vocabulary would otherwise be too small to get any."""
    monkeypatch.setattr(shortlist, "LISTED_WORDS", 100)


@pytest.fixture
def full_rows(monkeypatch):
    """The α of each row that took a gradient through every position."""
    alphas = []
    sample = FastPaths.sample

    def counting(paths, points):
        if paths._batch.context is None:
            alphas.extend(points.alpha)
        return sample(paths, points)

    monkeypatch.setattr(FastPaths, "sample", counting)
    return alphas


def paths_of(network, queries, companions=0):
    return exact_and_cheap_paths(network, Batch.of(queries, network.device), LOG_PROBABILITY, 9000, companions)


def errors_of(network, queries, rule, objective="probability", method="ig"):
    found = attribute(network, queries, rule, objective, method=method)
    truths = attribute(network, queries, "gauss:48", objective)
    return np.array([relative_error(a.scores, b.scores) for [a], [b] in zip(found, truths, strict=True)])


def frozen_by_hooks(model, query, layer, alpha):
    """log p and a · ∇log p, with every other position put back to its clean state after each layer."""
    tokens = torch.tensor([query.token_ids])
    at_answer = torch.zeros(1, tokens.shape[1], 1, dtype=torch.bool)
    at_answer[0, list(query.positions)] = True
    clean = model(tokens, output_hidden_states=True).hidden_states[1:]
    blocks = model.bert.encoder.layer
    factors = torch.full((model.config.intermediate_size,), alpha, requires_grad=True)

    def restore(index, _module, _inputs, output):
        return torch.where(at_answer, output, clean[index].detach())

    with ExitStack() as hooks:
        for index, block in enumerate(blocks):
            hooks.enter_context(block.output.register_forward_hook(partial(restore, index)))
        hooks.enter_context(
            blocks[layer].output.dense.register_forward_pre_hook(lambda _, a: a[0] * factors.where(at_answer, 1))
        )
        logits = model(tokens).logits[0, list(query.positions)]
    total = logits.log_softmax(-1)[range(len(logits)), query.answers[0]].sum()
    return total.item(), torch.autograd.grad(total, factors)[0].numpy()


@pytest.mark.parametrize("pieces", [1, 3])
def test_frozen_rows_equal_plain_hooks_that_hold_the_other_positions(network, pieces):
    queries = [random_query(seed, pieces) for seed in range(3)]
    points = Points.on_every_path(LAYERS, len(queries), np.array([0.0, 0.4]))
    paths = paths_of(network, queries)
    exact, frozen = sample_all(paths.exact, points), sample_all(paths.frozen, points)
    for row, (layer, prompt, alpha) in enumerate(zip(points.layer, points.prompt, points.alpha, strict=True)):
        total, rates = frozen_by_hooks(network.model, queries[prompt], layer, alpha)
        assert frozen.total[row, 0].item() == pytest.approx(total, abs=1e-4)
        assert relative_error(frozen.rates[row, 0].numpy(), rates) < 1e-4
    assert relative_error(frozen.rates.numpy(), exact.rates.numpy()) > 0.05


@pytest.mark.parametrize("kind", TYPES_WITH_FROZEN_ROWS)
def test_with_every_position_as_a_companion_a_frozen_row_is_exact(kind):
    queries = [random_query(seed, 2, 2) for seed in range(4)]
    points = Points.on_every_path(LAYERS, len(queries), np.array([0.2]))
    paths = paths_of(network_of(kind, False, {}), queries, 20)
    exact, frozen = sample_all(paths.exact, points), sample_all(paths.frozen, points)
    assert relative_error(frozen.rates.numpy(), exact.rates.numpy()) < 1e-4


def test_the_models_that_are_said_to_have_frozen_rows_are_those_that_do():
    networks = {kind: network_of(kind, False, {}) for kind in adapters.MASKED}
    assert set(TYPES_WITH_FROZEN_ROWS) == {kind for kind, own in networks.items() if isinstance(own, PostNormEncoder)}


def test_a_shortlist_is_exact_at_the_clean_state_and_errs_by_the_square_of_the_distance(network, monkeypatch):
    queries = [random_query(seed, 2, 2) for seed in range(5)]
    prompts = np.array([3, 0, 3, 4, 3, 0])  # unsorted, uneven, and not all of them

    def last_layer(alpha):
        return sample_all(paths_of(network, queries).frozen, Points(np.full(6, LAYERS - 1), prompts, np.full(6, alpha)))

    whole = [last_layer(alpha) for alpha in (1, 0.9, 0.8)]
    monkeypatch.setattr(shortlist, "LISTED_WORDS", 20)
    listed = [last_layer(alpha) for alpha in (1, 0.9, 0.8)]
    at_one, near, far = ((a.total - b.total).abs().sum().item() for a, b in zip(whole, listed, strict=True))
    assert relative_error(listed[0].rates.numpy(), whole[0].rates.numpy()) < 1e-5
    assert at_one < near / 100 and far / near == pytest.approx(4, rel=0.25)


@pytest.mark.parametrize("lowest", [0, 2, LAYERS])
def test_anchored_paths_are_exact_at_the_anchor_and_at_the_end(network, lowest):
    paths = paths_of(network, [random_query(seed, 2, 2) for seed in range(3)])
    anchors = np.random.default_rng(lowest).choice([1 / 4, 1 / 3, 1 / 2], (LAYERS, 3, 2))
    layer, prompt, result = np.indices(anchors.shape)
    points, row = Points.distinct(layer, prompt, np.stack([anchors, np.ones_like(anchors)]))
    found = sample_all(AnchoredPaths(paths, lowest, LOG_PROBABILITY, anchors), points).picked(row, result)
    expected = sample_all(paths.exact, points).picked(row, result)
    assert torch.allclose(found.total, expected.total, atol=1e-4)
    assert relative_error(found.rates.numpy(), expected.rates.numpy()) < 1e-4


def anchor_of(objective, zeroed, clean):
    """For a path whose log-odds rise in a line between the two."""
    total = logsigmoid(torch.tensor([[[zeroed]], [[clean]]], dtype=torch.float64))
    rates = (clean - zeroed) * -total[1:, ..., None].expm1()
    return anchors_for(Samples(total[1:], rates), total[:1], OBJECTIVES[objective]).item()


@pytest.mark.parametrize(("zeroed", "clean"), [(-3, -3), (-9, -4), (-4, -9), (3, 9), (-2, 2), (-8, -1), (-1, -7)])
def test_the_anchor_is_the_twelfth_at_which_a_line_best_integrates_a_parabola(zeroed, clean):
    alpha = (np.arange(2000) + 0.5) / 2000
    p = 1 / (1 + np.exp(-zeroed - (clean - zeroed) * alpha))
    twelfths = np.arange(1, 12) / 12
    misses = [abs(np.mean(p * (1 - p) * (alpha - anchor) * (alpha - 1))) for anchor in twelfths]
    assert anchor_of("probability", zeroed, clean) == twelfths[np.argmin(misses)]


def test_the_anchor_is_a_third_where_the_weight_is_even_or_unknown():
    assert anchor_of("logit", -9, -4) == anchor_of("probability", float("nan"), -4) == 1 / 3


def test_the_anchor_keeps_away_from_the_ends():
    assert (anchor_of("probability", -4, -200), anchor_of("probability", -200, -4)) == (1 / 12, 3 / 4)


def test_a_foil_beside_an_answer_changes_neither_score(network, short_lists):
    for seed in range(6):
        query = random_query(seed, 1, 2)
        for answer, together in zip(query.answers, attribute(network, [query], "auto")[0], strict=True):
            [[alone]] = attribute(network, [replace(query, answers=(answer,))], "auto")
            assert relative_error(together.scores, alone.scores) < 1e-4


@pytest.mark.parametrize("objective", ["probability", "logit", "log-probability", "margin"])
def test_autos_residual_is_against_the_real_model_with_the_layer_zeroed(network, short_lists, objective):
    query = random_query(4, 2, 2)
    result = attribute(network, [query], "auto", objective)[0][0]
    scores, change = reference(network, query, "gauss:24", objective)
    assert relative_error(result.change, change) < 1e-4
    assert relative_error(result.scores, scores) < 1.5e-2


def test_auto_redoes_on_exact_rows_the_layers_that_frozen_ones_get_wrong(network, short_lists, monkeypatch):
    queries = [random_query(seed) for seed in range(30)]
    errors = errors_of(network, queries, "auto")
    assert np.median(errors) < 4e-3 and errors.max() < 2e-2
    monkeypatch.setattr(adaptive, "_gap_errors", lambda _scores, residual, _drift: np.zeros(residual.numel()))
    assert np.median(errors_of(network, queries, "auto")) > 1e-2


def test_on_gentle_paths_auto_takes_about_one_full_row_a_layer_and_quick_none(full_rows):
    model = tiny_model()
    with torch.no_grad():
        for block in model.bert.encoder.layer:
            block.output.dense.weight /= 4
            block.attention.self.value.weight /= 20
    queries = [random_query(seed) for seed in range(6)]
    attribute(bert(model), queries, "quick")
    assert not full_rows
    attribute(bert(model), queries, "auto")
    anchors = list(takewhile(lambda alpha: alpha > 0, full_rows))  # a layer that is redone starts at 0
    assert len(anchors) == LAYERS * len(queries) > 2 / 3 * len(full_rows)


@pytest.mark.parametrize("objective", ["probability", "logit"])
def test_quick_is_closer_to_the_integral_than_the_gradient_is(network, short_lists, objective):
    queries = [random_query(seed) for seed in range(30)]
    quick = errors_of(network, queries, "quick", objective)
    assert np.median(quick) < np.median(errors_of(network, queries, "auto", objective, "gradient"))
    assert attribute(network, queries[:1], "quick")[0][0].change is False


@pytest.mark.parametrize("rule", ["auto", "quick"])
def test_neither_the_batch_nor_the_size_of_a_pass_changes_a_score(network, short_lists, rule):
    queries = [random_query(seed, 2) for seed in range(8)] + [Query((4, 4, 9), (0, 1), ((7, 8),))]
    for query, [together] in zip(queries, attribute(network, queries, rule), strict=True):
        [[alone]] = attribute(network, [query], rule, budget=40)
        assert relative_error(together.scores, alone.scores) < 1e-4


def test_a_prompt_that_is_only_its_mask_has_nothing_to_freeze(network):
    assert errors_of(network, [Query((4,), (0,), ((7,),))], "auto") < 5e-3
    assert np.isfinite(errors_of(network, [Query((4,), (0,), ((7,),))], "quick"))


@pytest.mark.parametrize("bias", [22, 50, -60])
def test_a_nearly_certain_or_impossible_answer_keeps_its_digits_under_auto(short_lists, bias):
    query, model = random_query(3), tiny_model()
    with torch.no_grad():
        model.cls.predictions.decoder.bias[query.answers[0][0]] += bias
    assert np.isfinite(attribute(bert(model), [query], "quick")[0][0].scores).all()
    assert errors_of(bert(model), [query], "auto") < 1e-2


@pytest.mark.parametrize(("kind", "causal"), [("gpt2", True), ("modernbert", False)])
def test_where_no_row_is_cheaper_quick_scores_as_auto_does(kind, causal):
    network = network_of(kind, causal, {})
    [[quick]], [[auto]] = (attribute(network, [random_query(0, causal=causal)], rule) for rule in ("quick", "auto"))
    assert np.array_equal(quick.scores, auto.scores) and np.array_equal(quick.change, auto.change)
