"""Products in each precision and by each routine, and models that do not fit in float32."""

import resource

import numpy as np
import pytest
import torch

from kattr.engine import KattrError
from kattr.engine.analysis import scored
from kattr.engine.models import product
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.precision import Storage, choose_storage
from kattr.engine.scoring.methods import integrated, work
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives import OBJECTIVES
from tests.support.accuracy import relative_error
from tests.support.architectures import GROUPED, network_of
from tests.support.queries import attribute, random_query
from tests.support.tiny import save_byte_level, tiny_architecture

FRANCE = ("The capital of France is [MASK].", "Paris")


@pytest.mark.parametrize(("kind", "causal"), [("bert", False), ("gpt2", True)])
def test_onednns_product_gives_the_same_scores(monkeypatch, kind, causal):
    monkeypatch.setattr(product, "onednn_pays", lambda: True)
    monkeypatch.setattr(product.limits, "address_space_is_limited", lambda: False)
    plain, tuned = (network_of(kind, causal, {}) for _ in range(2))
    tuned.hold_as(Storage(may_use_onednn=True, may_pack=True))
    queries = [random_query(seed, 2, causal=causal) for seed in range(3)]
    for [a], [b] in zip(attribute(plain, queries), attribute(tuned, queries), strict=True):
        assert relative_error(a.scores, b.scores) < 1e-5
    assert tuned.product(tuned.unembedding).by_onednn and not plain.product(plain.unembedding).by_onednn


@pytest.mark.parametrize("limited", [None, resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_onednn_is_not_used_where_an_allocation_can_be_refused(monkeypatch, limited):
    monkeypatch.setattr(product, "onednn_pays", lambda: True)
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (2**40 if kind == limited else resource.RLIM_INFINITY,) * 2)
    assert product.Product(torch.nn.Linear(4, 4), may_use_onednn=True).by_onednn == (limited is None)


@pytest.mark.parametrize(
    ("kind", "causal"),
    [
        ("llama", True),
        ("gpt2", True),
        ("roberta", False),
        ("modernbert", False),
        ("electra", False),
        ("olmo2", True),
        ("gemma2", True),
    ],
)
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_weights_that_stay_half_give_float32s_scores(tmp_path, kind, causal, half):
    folder, model = save_byte_level(tmp_path, kind, causal), tiny_architecture(kind, causal).to(half)
    model.save_pretrained(folder)
    roomy, cramped = (
        Checkpoint(folder, None).network(torch.device("cpu"), lambda *_: None, "float32", lambda room=room: room)
        for room in (10**9, 3 * model.num_parameters())
    )
    assert (roomy.value_vectors(0).dtype, cramped.value_vectors(0).dtype) == (torch.float32, half)
    for method in ("ig", "ablation"):
        [[a]], [[b]] = (attribute(each, [random_query(0, causal=causal)], method=method) for each in (roomy, cramped))
        assert relative_error(a.scores, b.scores) < 1e-5


def test_a_model_that_does_not_fit_is_told_what_would():
    with pytest.raises(
        KattrError, match=r"needs 28 GB in float32, and the device has 24 GB free. --precision bfloat16"
    ):
        choose_storage("big", "float32", 7 * 10**9, torch.float32, 24 * 10**9)
    assert choose_storage("big", "bfloat16", 7 * 10**9, torch.float32, 24 * 10**9) == Storage(torch.bfloat16, True)
    with pytest.raises(KattrError, match="14 GB even in half"):
        choose_storage("big", "bfloat16", 7 * 10**9, torch.float16, 8 * 10**9)


def test_bfloat16_has_its_own_cache_and_a_residual_that_shows_it(score, workspace):
    (_, [exact]), (run, [rough]) = (score(FRANCE, rule="gauss:16", precision=each) for each in ("float32", "bfloat16"))
    assert run.computed == 1
    assert 1e-3 < relative_error(*(workspace.reader.scores(each.target) for each in (rough, exact))) < 0.3
    assert rough.target.residual > 100 * exact.target.residual


def test_tf32_is_refused_on_a_cpu(kattr):
    assert "needs a CUDA GPU" in kattr("run", "france-en", "--precision", "tf32", code=2).stderr


@pytest.mark.parametrize(("precision", "advice"), [("float32", "more nodes"), ("bfloat16", "--precision float32")])
def test_the_advice_on_a_large_residual_fits_the_precision(kattr, monkeypatch, precision, advice):
    monkeypatch.setattr(scored, "LARGE_RESIDUAL", 0)
    chosen = ("--rule", "gauss:2", "--precision", precision)
    assert advice in kattr("attribute", FRANCE[0], "--target", FRANCE[1], *chosen).stderr
    kattr("run", "france-en", *chosen)
    assert advice in kattr("view", "layers", "france-en", *chosen).stderr


def test_auto_keeps_its_allowance_under_bfloat16():
    """The model is exact here, so that all the error is the rule's."""
    network = network_of("llama", True, GROUPED)
    queries = [random_query(seed, causal=True) for seed in range(6)]
    truth, found = (
        integrated.attribute(Work(network, queries, OBJECTIVES["probability"], rule, "bfloat16", 9000)).scores.numpy()
        for rule in ("gauss:64", "auto")
    )
    assert np.median([*map(relative_error, found, truth)]) < 3e-3


@pytest.mark.real_model
def test_more_nodes_would_not_help_auto_under_bfloat16(monkeypatch):
    checkpoint = Checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct", None)
    queries = [checkpoint.tokeniser.encode(*fact) for fact in (FRANCE, ("The capital of Germany is [MASK].", "Berlin"))]

    def scores(precision):
        network = checkpoint.network(torch.device("cpu"), lambda *_: None, precision)
        return integrated.attribute(Work(network, queries, OBJECTIVES["probability"], "auto", precision, 9000)).scores

    truth, found = scores("float32"), scores("bfloat16")
    monkeypatch.setitem(work._ROUNDING, "bfloat16", 2e-2)  # it then chases the noise, with about twice the nodes
    errors = [np.mean([*map(relative_error, each.numpy(), truth.numpy())]) for each in (found, scores("bfloat16"))]
    print(f"\nauto errs by {errors[0]:.3f}, and with more nodes by {errors[1]:.3f}")
    assert errors[0] < 1.15 * errors[1]
