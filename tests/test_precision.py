"""Products in each precision and by each routine, and models that do not fit in float32."""

import pytest
import torch

from kattr.engine import KattrError
from kattr.engine.models import product
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.precision import Storage, choose_storage
from tests.conftest import relative_error
from tests.queries import attribute, random_query
from tests.test_architectures import network_of
from tests.tiny import save_byte_level, tiny_architecture

FRANCE = ("The capital of France is [MASK].", "Paris")


@pytest.mark.parametrize(("kind", "causal"), [("bert", False), ("gpt2", True)])
def test_onednns_product_gives_the_same_scores(monkeypatch, kind, causal):
    monkeypatch.setattr(product, "onednn_pays", lambda: True)
    plain, tuned = (network_of(kind, causal, {}) for _ in range(2))
    tuned.hold_as(Storage(may_use_onednn=True, may_pack=True))
    queries = [random_query(seed, 2, causal=causal) for seed in range(3)]
    for [a], [b] in zip(attribute(plain, queries), attribute(tuned, queries), strict=True):
        assert relative_error(a.scores, b.scores) < 1e-5
    assert tuned.product(tuned.unembedding).by_onednn and not plain.product(plain.unembedding).by_onednn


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
