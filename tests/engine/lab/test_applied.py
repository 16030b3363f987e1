"""A group in a model of the caller's, and in a saved folder."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from kattr.engine import KattrError, Lab
from kattr.engine.lab.groups import Group
from kattr.engine.records.models import Model
from tests.support.architectures import FAST, PLAIN, network_of
from tests.support.plain_replies import Plain
from tests.support.tiny import LAYERS, WIDTH, tiny_architecture

NEURONS = ((0, 5), (2, 7), (2, 1), (3, 40))
IDS = torch.tensor([[5, 80, 17, 200, 9]])


def group_for(model):
    return Group("some", Model("", "tiny", "", model.config.model_type, True, LAYERS, WIDTH), NEURONS)


def state_of(model):
    modules = [(each.training, len(each._forward_pre_hooks), sorted(vars(each))) for each in model.modules()]
    return modules, [(each.requires_grad, each.data_ptr(), each._version) for each in model.parameters()]


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_every_architecture_is_changed_and_left_as_it_was(kind, causal, choices):
    model = tiny_architecture(kind, causal, **choices)
    scaled = network_of(kind, causal, choices)
    for layer, index in NEURONS:
        scaled.value_vectors(layer)[:, index] *= -4
    before = model(IDS).logits
    state, config = state_of(model), model.config.to_json_string()
    with pytest.raises(ZeroDivisionError), group_for(model).applied(model, scale=-4):
        inside = model(IDS).logits
        raise ZeroDivisionError
    assert torch.allclose(inside, scaled.model(IDS).logits, atol=1e-4) and not torch.allclose(inside, before, atol=1e-3)
    assert (state_of(model), model.config.to_json_string()) == (state, config)
    assert torch.equal(model(IDS).logits, before)


def test_values_training_half_weights_and_other_heads(inline_worker, tiny_gpt):
    group, plain = Lab(model=tiny_gpt).groups.save("some", NEURONS), Plain(tiny_gpt)
    model = AutoModelForCausalLM.from_pretrained(tiny_gpt)
    with plain.changed(NEURONS, values=[1, 2, 3, 4]), group.applied(model, value=[1, 2, 3, 4]):
        with torch.inference_mode():
            assert torch.equal(model(IDS).logits, plain.model(IDS).logits)
        model.train()(IDS, labels=IDS).loss.backward()
    assert model.training and not model.transformer.h[2].mlp.c_fc.weight.grad[:, 7].any()

    classifier = AutoModelForSequenceClassification.from_pretrained(tiny_gpt)
    wrapped = torch.nn.Sequential(model.eval().bfloat16())
    for other in (classifier, model.transformer, wrapped):
        before = other(IDS)[0]
        with group.applied(other, scale=50):
            assert not torch.equal(other(IDS)[0], before)


def test_another_model_or_a_bad_dose_is_refused():
    model = tiny_architecture("gpt2", True)
    for other, dose, said in [
        (tiny_architecture("llama", True), {}, "This model is a llama"),
        (tiny_architecture("gpt2", True, n_inner=64), {}, "of 64 neurons"),
        ("gpt2", {}, "Give a model of transformers"),
        (model, {"value": [1, 2]}, "one for each of the 4 neurons"),
        (model, {"scale": float("nan")}, "finite"),
        (model, {"scale": 1, "value": 1}, "only one"),
    ]:
        with pytest.raises(KattrError, match=said), group_for(model).applied(other, **dose):
            pytest.fail("It was applied.")


def test_a_model_is_saved_with_a_group_scaled(kattr, tiny_gpt, tmp_path):
    lab, plain = Lab(model=tiny_gpt), Plain(tiny_gpt)
    lab.groups.save("some", NEURONS)
    before = lab.predict("It is", "Paris").guesses[0].probability
    kattr("groups", "export", "some", tmp_path / "zeroed", "--scale", 0, model=tiny_gpt)
    Lab().groups.export("some", tmp_path / "doubled", scale=2)
    for name, scale in (("zeroed", 0), ("doubled", 2)):
        with plain.changed(NEURONS, scale):
            assert torch.allclose(Plain(tmp_path / name).model(IDS).logits, plain.model(IDS).logits, atol=1e-5)
    assert lab.predict("It is", "Paris").guesses[0].probability == before
    for path, said in ((tmp_path / "zeroed", "empty"), (tmp_path / "a.csv", "written as a folder")):
        with pytest.raises(KattrError, match=said):
            lab.groups.export("some", path, scale=0)
