"""Running a model with changes at sites, against plain hooks on modules that are named here by hand."""

from contextlib import nullcontext

import pytest
import torch

from kattr.engine.models.batch import Batch
from kattr.engine.models.running import changing, in_layers, record, run
from kattr.engine.models.sites import Place, Site
from tests.support.architectures import CHOICES, PLAIN, network_of
from tests.support.queries import random_query
from tests.support.tiny import LAYERS, WIDTH

MODELS = {
    "bert": ("bert", False, {}),
    "gemma2": ("gemma2", True, CHOICES["gemma2"]),
    "opt": next(each for each in PLAIN if each[0] == "opt"),  # It flattens its tokens in the feed-forward block.
}
SITES = [
    ("bert", Place.EMBEDDINGS, "bert.embeddings.word_embeddings", "output"),
    ("bert", Place.STREAM, "bert.encoder.layer.2", "input"),
    ("bert", Place.ATTENTION, "bert.encoder.layer.2.attention.output.dense", "input"),
    ("bert", Place.NEURONS, "bert.encoder.layer.2.intermediate", "output"),
    ("bert", Place.FEED_FORWARD, "bert.encoder.layer.2.output.dense", "output"),
    ("bert", Place.FINAL_STATES, "cls.predictions.transform", "output"),
    ("gemma2", Place.EMBEDDINGS, "model.embed_tokens", "output"),
    ("gemma2", Place.STREAM, "model.layers.1", "output"),
    ("gemma2", Place.ATTENTION, "model.layers.2.self_attn.o_proj", "input"),
    ("gemma2", Place.GATE, "model.layers.2.mlp.act_fn", "output"),
    ("gemma2", Place.NEURONS, "model.layers.2.mlp.down_proj", "input"),
    ("gemma2", Place.DOWN_PROJECTION, "model.layers.2.mlp", "output"),
    ("gemma2", Place.FEED_FORWARD, "model.layers.2.post_feedforward_layernorm", "output"),
    ("gemma2", Place.FINAL_STATES, "model.norm", "output"),
    ("opt", Place.NEURONS, "model.decoder.layers.2.fc2", "input"),
    ("opt", Place.FEED_FORWARD, "model.decoder.layers.2.fc2", "output"),
]


def network_and_batch(model):
    kind, causal, choices = MODELS[model]
    network = network_of(kind, causal, choices)
    return network, Batch.of([random_query(seed, 2, 1, causal, 7) for seed in range(3)], network.device)


def bent(values):
    """Each row and token is changed in its own way, so a change of the wrong ones would show."""
    return values + torch.arange(values.numel()).view(values.shape).sin()


def hook_count(network):
    return sum(len(each._forward_hooks) + len(each._forward_pre_hooks) for each in network.model.modules())


@pytest.mark.parametrize(("model", "place", "name", "side"), SITES)
def test_a_change_at_a_site_equals_a_plain_hook(model, place, name, side):
    network, batch = network_and_batch(model)
    module = network.model.get_submodule(name)
    if side == "input":
        hook = module.register_forward_pre_hook(lambda _, given: (bent(given[0]), *given[1:]))
    else:
        hook = module.register_forward_hook(lambda _, __, output: bent(output))
    with hook:
        logits = network.model(batch.token_ids).logits
    expected = logits[torch.arange(3)[:, None], batch.positions]

    def change(values):
        assert values.shape[:-1] == (3, 7)
        return bent(values)

    layer = 0 if place in (Place.EMBEDDINGS, Place.FINAL_STATES) else 2
    assert torch.allclose(run(network, batch, {Site(place, layer): change}), expected, atol=1e-5)
    assert not torch.allclose(run(network, batch, {}), expected, atol=1e-2)


@pytest.mark.parametrize("model", MODELS)
def test_reading_changes_nothing_and_sees_an_outer_change(model):
    network, batch = network_and_batch(model)
    logits, found = record(network, batch, Place.NEURONS)
    assert torch.equal(logits, run(network, batch, {}))
    assert [each.shape for each in found] == [(3, 7, WIDTH)] * LAYERS
    with changing(network, {Site(Place.NEURONS, 1): lambda values: 2 * values}):
        _, doubled = record(network, batch, Place.NEURONS)
    assert torch.equal(doubled[0], found[0]) and torch.equal(doubled[1], 2 * found[1])


@pytest.mark.parametrize(
    ("last", "error"),
    [
        ({}, None),
        ({Site(Place.STREAM, 3): lambda _: 1 / 0}, ZeroDivisionError),
        ({Site(Place.STREAM, LAYERS): bent}, IndexError),
    ],
    ids=["no failure", "a change fails", "a site does not exist"],
)
def test_no_hook_is_left_behind(last, error):
    network, batch = network_and_batch("bert")
    clean = run(network, batch, {})
    before = hook_count(network)
    with pytest.raises(error) if error else nullcontext():
        run(network, batch, in_layers(Place.NEURONS, range(LAYERS), lambda _, values: bent(values)) | last)
    assert hook_count(network) == before and torch.equal(run(network, batch, {}), clean)
