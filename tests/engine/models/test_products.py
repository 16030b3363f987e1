"""Each routine's products, and how a device's routine is chosen."""

import resource

import pytest
import torch

from kattr.engine.models import network as networks
from kattr.engine.models import product, routines, tuning
from kattr.engine.models.fitting import Room
from kattr.engine.models.precision import Storage
from kattr.engine.models.routines import ONEDNN, PLAIN, ROUNDED_ONEDNN, SPLIT
from kattr.engine.scoring.methods import integrated
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives.probability import Probability
from tests.support.accuracy import relative_error
from tests.support.architectures import GROUPED, network_of
from tests.support.loading import CPU, loaded, save_as
from tests.support.queries import attribute, random_query
from tests.support.simulated.gpu import Simulation, imitated_tensor_cores

CUDA = torch.device("cuda:0")
DTYPES = [torch.float32, torch.bfloat16, torch.float16]


@pytest.fixture
def trial(monkeypatch):
    """Makes a fresh trial of each routine, in which it is `speed[0]` times as fast as the usual one."""
    speed = [5.0]
    monkeypatch.setattr(tuning, "rates_of", lambda *_: [speed[0], 1.0])
    tuning._pays.cache_clear()
    yield speed
    tuning._pays.cache_clear()


@pytest.mark.parametrize("routine", [PLAIN, ONEDNN, SPLIT])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("may_copy", [False, True])
def test_both_ways_have_float32s_accuracy_for_rows_of_any_size(monkeypatch, routine, dtype, may_copy):
    monkeypatch.setattr(routines, "tensor_core_product", lambda rows, weight: imitated_tensor_cores(rows, weight.T))
    monkeypatch.setattr(routines, "_LONGEST_SUM", 40)
    monkeypatch.setattr(product, "_CPU_TILE", 32)
    monkeypatch.setattr(product, "_ROWS_WORTH_SPLITTING", 1)
    torch.manual_seed(0)
    module = torch.nn.Linear(70, 90).requires_grad_(False)
    module.weight.data = module.weight.to(dtype)
    sizes = torch.tensor([1e-20, 1e-6, 1, 1e6, 1e20])[:, None]
    states, gradient, weight = sizes * torch.randn(5, 70), sizes * torch.randn(5, 90), module.weight.double()
    own = product.Product(module, routine, may_copy)
    for found, expected in (
        (own.forward(states), states.double() @ weight.T + module.bias),
        (own.without_bias(states), states.double() @ weight.T),
        (own.backward(gradient), gradient.double() @ weight),
    ):
        assert found.dtype == torch.float32
        assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < 1e-5
    assert not own.backward(torch.zeros(1, 90)).any()


@pytest.mark.parametrize(("kind", "causal"), [("bert", False), ("gpt2", True)])
def test_onednns_product_gives_the_same_scores(trial, kind, causal):
    plain, tuned = (network_of(kind, causal, {}) for _ in range(2))
    tuned.hold_as(Storage(tuned=True, may_copy=True))
    queries = [random_query(seed, 2, causal=causal) for seed in range(3)]
    for [a], [b] in zip(attribute(plain, queries), attribute(tuned, queries), strict=True):
        assert relative_error(a.scores, b.scores) < 1e-5
    assert [each.product(each.unembedding).routine for each in (tuned, plain)] == [ONEDNN, PLAIN]


@pytest.mark.parametrize("limited", [None, resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_onednn_is_not_used_where_an_allocation_can_be_refused(trial, monkeypatch, limited):
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (2**40 if kind == limited else resource.RLIM_INFINITY,) * 2)
    assert tuning.exact_routine(CPU, torch.float32) is (PLAIN if limited else ONEDNN)


@pytest.mark.parametrize("fault", [None, "slow", "missing", "rounds its sums"])
def test_a_card_gets_split_products_only_if_they_agree_and_are_quicker(trial, monkeypatch, fault):
    if fault == "slow":
        trial[0] = 1.0
    if fault == "rounds its sums":
        monkeypatch.setattr(routines, "tensor_core_product", lambda rows, weight: (rows @ weight.T).float())
    with Simulation(has_tensor_cores=fault != "missing"):
        assert [tuning.exact_routine(CUDA, dtype) for dtype in DTYPES] == [PLAIN if fault else SPLIT] * 3


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt2"])
def test_on_tensor_cores_half_weights_stay_half_and_give_float32s_scores(trial, tmp_path, kind, dtype):
    folder = save_as(tmp_path, kind, True, dtype, **({} if kind == "gpt2" else GROUPED))
    query = random_query(0, 2, causal=True)
    [[expected]] = attribute(loaded(folder), [query], "gauss:2")
    with Simulation(has_tensor_cores=True) as gpu:
        network = loaded(folder, [Room(CUDA, 10**10)])
        assert {each.dtype for each in network.model.parameters() if each.ndim > 1 and len(each) != 64} == {dtype}
        for method in ("ig", "activation"):  # by the fast path, and by the model's own pass
            before = gpu.tensor_core_products
            attribute(network, [query], "gauss:2", method=method)
            assert gpu.tensor_core_products > before + 4 * network.layers
        [[found]] = attribute(network, [query], "gauss:2")
    assert 0 < relative_error(found.scores, expected.scores) < 3e-4


def test_rough_rows_move_the_scores_a_little_and_the_probabilities_not_at_all(monkeypatch):
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("oneDNN has no bfloat16 on this CPU")
    monkeypatch.setattr(networks, "rounded_routine", lambda _device: ROUNDED_ONEDNN)
    network = network_of("bert", False, {})
    network.hold_as(Storage(tuned=True, may_copy=True))
    works = [Work(network, [random_query(0)], Probability(), rule, "float32", 9000) for rule in ("quick", "auto")]
    quick, auto = map(integrated.attribute, works)
    monkeypatch.setattr(networks, "_SMALLEST_ROUGH", 0)
    rough_quick, rough_auto = map(integrated.attribute, works)
    assert 1e-4 < relative_error(rough_quick.scores.numpy(), quick.scores.numpy()) < 5e-2
    assert 0 < relative_error(rough_auto.scores.numpy(), auto.scores.numpy()) < 1e-2
    assert torch.equal(rough_quick.logits, quick.logits) and torch.equal(rough_auto.change, auto.change)
