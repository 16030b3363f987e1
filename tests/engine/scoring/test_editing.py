"""The arithmetic of an update at the subject, against plain hooks and plain linear algebra."""

import numpy as np
import pytest
import torch

from kattr.engine.models.overlay import overlaid
from kattr.engine.models.query import Query
from kattr.engine.records.edits import Overlay, Shift
from kattr.engine.records.scans import Passage
from kattr.engine.scoring.editing.aiming import aim_at
from kattr.engine.scoring.editing.keys import Background, activations_in
from kattr.engine.scoring.editing.shifted import shifted_batches
from tests.support.architectures import FAST, PLAIN, network_of
from tests.support.tiny import LAYERS, WIDTH

LAYER = 1


def query(seed, length, token, pieces):
    ids = np.random.default_rng(seed).integers(5, 60, length + pieces).tolist()
    return Query(tuple(ids[:length]), tuple(range(length - pieces, length)), (tuple(ids[length:]),), moved=(token,))


def by_hook(network, asked, shift):
    """Returns the logits at the query's positions, and the activations at its token."""
    seen = []

    def add(_module, given, output):
        length = len(asked.token_ids)
        seen.append(given[0].reshape(length, -1)[asked.moved[-1]])
        here = torch.arange(length) == asked.moved[-1]
        return output + (here[:, None] * shift).reshape(output.shape)

    with network.down_projections[LAYER].register_forward_hook(add):
        logits = network.model(input_ids=torch.tensor([asked.token_ids])).logits
    return logits[0, list(asked.positions)], seen[0].detach()


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_a_shifted_pass_and_its_gradient_are_those_of_a_plain_hook(kind, causal, choices):
    network = network_of(kind, causal, choices)
    queries = [query(0, 7, 4, 1), query(1, 3, 1, 2), query(2, 7, 1, 2), query(3, 6, 5, 1)]
    shift = torch.randn(network.hidden, generator=torch.manual_seed(0), requires_grad=True)
    for indices, passes in shifted_batches(network, queries, LAYER, 9000):
        logits, activations = zip(*(by_hook(network, queries[index], shift) for index in indices), strict=True)
        ours, theirs = passes.logits(shift), torch.cat(logits)
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)
        torch.testing.assert_close(passes.activations, torch.stack(activations), rtol=1e-3, atol=1e-4)
        gradients = [torch.autograd.grad(each[:, 7].sum(), shift)[0] for each in (ours, theirs)]
        torch.testing.assert_close(*gradients, rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize(("kind", "causal"), [("bert", False), ("llama", True)])
def test_an_aim_raises_the_new_answer_within_its_bound_whatever_the_batches(kind, causal):
    network = network_of(kind, causal, {})
    wording, essence, other = query(0, 6, 2, 1), query(1, 5, 2, 1), query(2, 6, 2, 1)
    whole, single = (aim_at(network, [wording], essence, [other], LAYER, budget) for budget in (9000, 1))
    np.testing.assert_allclose(whole.shift, single.shift, atol=1e-2)

    (before, key), (after, _) = (
        by_hook(network, wording, each) for each in (torch.zeros(32), torch.tensor(whole.shift))
    )
    answer = wording.answers[0][0]
    assert after.log_softmax(-1)[0, answer] > before.log_softmax(-1)[0, answer] + 0.3
    assert np.linalg.norm(whole.shift) <= 4.001 * network.down_projections[LAYER](key).norm()
    torch.testing.assert_close(whole.key, key, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(
        whole.lookalikes[0] / 3, by_hook(network, other, torch.zeros(32))[1], rtol=1e-3, atol=1e-4
    )


def test_the_background_has_each_token_once_and_no_padding():
    network = network_of("llama", True, {})
    texts = [query(seed, length, 0, 1) for seed, length in enumerate((9, 8, 3))]
    found = activations_in(network, [Passage(each.token_ids, slice(0, 3)) for each in texts], LAYER, 800)
    tokens = [Query(each.token_ids, (0,), (), (at,)) for each in texts for at in range(len(each.token_ids))]
    expected = torch.stack([by_hook(network, each, torch.zeros(32))[1] for each in tokens])
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_neurons_are_chosen_as_a_search_over_the_whole_matrix_would(seed):
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(12, 12))
    text, lookalikes, [key] = (rng.normal(size=(rows, 12)) @ mixing for rows in (40, 5, 1))
    moments = text.T @ text + lookalikes.T @ lookalikes + 0.1 * np.sort((text**2).sum(0))[5] * np.eye(12)

    def solved(chosen):
        return np.linalg.solve(moments[np.ix_(chosen, chosen)], key[chosen])

    chosen = []
    for _ in range(5):
        chosen.append(max(set(range(12)) - set(chosen), key=lambda i: key[[*chosen, i]] @ solved([*chosen, i])))
    background = Background(torch.tensor(text))
    given = torch.tensor(key), torch.tensor(lookalikes)
    indices, weights = background.few_weights(*given, 5)
    assert indices.tolist() == chosen
    np.testing.assert_allclose(weights, solved(chosen) / (solved(chosen) @ key[chosen]), rtol=1e-5)

    dense = np.linalg.solve(moments, key)
    np.testing.assert_allclose(background.dense_weights(*given), dense / (dense @ key), rtol=1e-5)
    indices, weights = background.few_weights(*given, 12)
    np.testing.assert_allclose(weights, (dense / (dense @ key))[indices], rtol=1e-5)


def test_a_layer_whose_square_no_memory_holds_is_no_obstacle():
    rows = torch.randn(12, 1_000_000, generator=torch.manual_seed(0))  # C would take 8 TB
    indices, weights = Background(rows[2:]).few_weights(rows[0], rows[1:2], 4)
    assert rows[0].numpy()[indices] @ weights == pytest.approx(1, rel=1e-5)


def random_overlay(rng):
    neurons = np.sort(rng.choice(LAYERS * WIDTH, 60, replace=False))
    if rng.random() < 0.4:
        return Overlay(neurons, rng.normal(size=(60, 32)).astype(np.float32))
    return Overlay(shifts=(Shift.of(rng.permutation(neurons), rng.normal(size=60), rng.normal(size=32)),))


@pytest.mark.parametrize("seed", range(8))
def test_a_stored_stack_gives_the_bits_of_one_overlay_after_another_and_leaves_none(seed):
    network = network_of("gpt2", True, {})

    def weights():
        return torch.stack([network.value_vectors(layer) for layer in range(LAYERS)])

    original = weights()
    rng = np.random.default_rng(seed)
    first, second, third = (random_overlay(rng) for _ in range(3))
    with overlaid(network, first), overlaid(network, second), overlaid(network, third):
        expected = weights()
    stack = Overlay.from_blobs(*third.over(second.over(first)).blobs())
    with overlaid(network, stack):
        assert weights().equal(expected)
    assert weights().equal(original)
    assert (expected != original).any(1).flatten().nonzero().flatten().tolist() == stack.changed.tolist()
