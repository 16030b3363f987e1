"""A model that the caller holds: computed in this process, left as it was, and never taken for another."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.models.precision import precision_restored
from kattr.engine.scoring.methods import integrated
from kattr.engine.workspace.supervisor import Supervisor
from tests.support.accuracy import relative_error
from tests.support.architectures import GROUPED
from tests.support.simulated.gpu import Simulation
from tests.support.tiny import save_byte_level

FRANCE = ("The capital of France is [MASK].", "Paris")


@pytest.fixture
def model(tiny):
    return AutoModelForMaskedLM.from_pretrained(tiny)


@pytest.fixture
def live(model, tiny, monkeypatch):
    monkeypatch.setattr(Supervisor, "_spawn", lambda *_: pytest.fail("a worker was started"))
    return Lab(model=model, tokenizer=AutoTokenizer.from_pretrained(tiny))


def state_of(model):
    tensors = [*model.named_parameters(), *model.named_buffers()]
    return (
        {name: (each.data_ptr(), each.dtype, each.requires_grad, each.grad, each.tolist()) for name, each in tensors},
        {
            name: (each.training, len(each._forward_pre_hooks), len(each._forward_hooks), sorted(vars(each)))
            for name, each in model.named_modules()
        },
        model.config.to_dict(),
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
    )


@pytest.mark.parametrize(
    ("kind", "dtype"), [("roberta", torch.float32), ("llama", torch.bfloat16), ("opt", torch.float32)]
)
def test_it_scores_as_its_saved_folder_does_and_stays_as_it_was(workspace, tmp_path, kind, dtype):
    causal = kind != "roberta"
    choices = {"llama": GROUPED, "opt": {"word_embed_proj_dim": 32}}.get(kind, {})
    folder = save_byte_level(tmp_path / "model", kind, causal, **choices)
    model = (AutoModelForCausalLM if causal else AutoModelForMaskedLM).from_pretrained(folder, dtype=dtype)
    model.save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    expected = Lab(model=folder, rule="gauss:2").score(*FRANCE)
    model(**tokenizer("It is", truncation=True, max_length=3, return_tensors="pt"), output_hidden_states=True)
    before = state_of(model.train())

    lab = Lab(model=model, tokenizer=tokenizer, rule="gauss:2")
    with torch.inference_mode(), torch.autocast("cpu"):
        found = lab.score(*FRANCE)
    assert relative_error(found.array, expected.array) < 1e-5 and lab.runs.all()[0].computed == 1
    lab.edits.erase("gone", "france-en", limit=4)
    assert relative_error(lab.using(model="edit:gone").score(*FRANCE).array, found.array) > 1e-3
    assert relative_error(lab.using(precision="bfloat16").score(*FRANCE).array, found.array) > 1e-4
    assert state_of(model) == before and tokenizer.backend_tokenizer.truncation


def test_any_change_to_it_misses_the_cache_and_undoing_that_finds_it(live, model):
    first = live.score(*FRANCE)
    weight = model.bert.encoder.layer[1].output.dense.weight
    weight.data[:, [0, 1]] = weight.data[:, [1, 0]]  # which changes no sum, and no version counter
    assert relative_error(live.score(*FRANCE).array, first.array) > 1e-3
    weight.data[:, [0, 1]] = weight.data[:, [1, 0]]
    assert live.score(*FRANCE).array.tobytes() == first.array.tobytes()
    model.config.hidden_dropout_prob = 0.3
    live.score(*FRANCE)
    assert len({run.model for run in live.runs.all()}) == len(live.runs.all()) == 3


def test_its_runs_are_in_the_history_but_only_a_lab_computes_them(live, kattr, tiny, inline_worker):
    inline_worker.enabled = False
    run = live.run("france-en")
    assert (run.computed, live.predict(FRANCE[0]).tokens[0]) == (8, "[CLS]")
    assert kattr("view", "layers", "--run", run.id, "--json").json["rows"] == live.view("layers", "france-en").rows
    assert "Not scored" in kattr("view", "layers", "france-en", code=2).stderr
    assert "only a Lab can" in kattr("history", "again", run.id, code=2).stderr
    assert live.runs.again(live.intervene("france-en").run).state == "done"
    assert not live.store.workers.living()


def test_an_interruption_leaves_nothing_running(live, monkeypatch):
    def interrupt(_work):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(integrated, "attribute", interrupt)
        live.run("france-en")
    assert (live.runs.get(1).state, live.store.workers.living()) == ("cancelled", [])
    assert live.runs.retry(1).computed == 8


def test_on_a_gpu_it_computes_where_it_lies(live, model):
    expected = live.using(rule="gauss:2").score(*FRANCE)
    model.config.hidden_dropout_prob = 0.2  # for another identity with the same scores
    with Simulation():
        model.to("cuda")
        found = live.using(rule="gauss:2").score(*FRANCE)
    assert live.runs.all()[0].environment["device"] == "cuda:0"
    assert relative_error(found.array, expected.array) < 1e-5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda model: model.bert.encoder.layer[0].register_forward_hook(lambda *_: None),
            "hook on bert.encoder.layer.0",
        ),
        (
            lambda model: setattr(model.bert.encoder.layer[1].output, "dense", torch.nn.Identity()),
            "differs from its config",
        ),
        (lambda model: model.bert.encoder.layer.pop(3), "differs from its config at bert.encoder.layer.3"),
        (lambda model: setattr(model.config, "layer_norm_eps", 0.5), "differs from its config at .*eps"),
        (lambda model: model.to("meta"), "is on meta"),
    ],
)
def test_what_kattr_would_not_see_is_refused(live, model, change, message):
    change(model)
    with pytest.raises(KattrError, match=message):
        live.score(*FRANCE)


def test_a_kernel_from_the_hub_is_no_hook(live, model):
    expected = live.score(*FRANCE)
    norm = model.bert.encoder.layer[0].output.LayerNorm
    norm.forward = lambda _: pytest.fail("the kernel was run")
    with pytest.raises(KattrError, match="hook on"):
        live.score(*FRANCE)
    norm._kernel_repo = "some/kernel"  # This is how the kernels package marks what it replaced.
    assert live.score(*FRANCE).array.tolist() == expected.array.tolist()


def test_it_needs_a_language_head_and_a_tokenizer(model, tiny):
    with pytest.raises(KattrError, match="needs its tokenizer"):
        Lab(model=model)
    with pytest.raises(KattrError, match="will not move it to cuda"):
        Lab(model=model, tokenizer=AutoTokenizer.from_pretrained(tiny), device="cuda")
    with pytest.raises(KattrError, match="is a BertModel"):
        Lab(model=model.bert, tokenizer=AutoTokenizer.from_pretrained(tiny))


def test_a_hook_on_all_modules_is_refused(live):
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: None), pytest.raises(KattrError, match="hook"):
        live.score(*FRANCE)


@pytest.mark.skipif(not hasattr(torch.backends.cuda.matmul, "fp32_precision"), reason="needs torch 2.9")
@pytest.mark.parametrize("by_backend", [False, True])
def test_the_callers_choice_of_products_is_set_aside_and_put_back(live, monkeypatch, by_backend):
    backends, attribute, seen = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul), integrated.attribute, []
    monkeypatch.setattr(
        integrated, "attribute", lambda work: seen.extend(each.fp32_precision for each in backends) or attribute(work)
    )
    with precision_restored():
        if by_backend:
            backends[0].fp32_precision = "tf32"
        else:
            torch.set_float32_matmul_precision("medium")
        before = [each.fp32_precision for each in backends]
        live.score(*FRANCE)
        assert seen == ["ieee", "ieee"] and [each.fp32_precision for each in backends] == before
        assert by_backend or torch.get_float32_matmul_precision() == "medium"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_flag_on_a_module_is_refused_even_once_the_scores_are_cached(workspace, tmp_path, dtype):
    folder = save_byte_level(tmp_path / "model", "llama", True, **GROUPED)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).train()
    model.model.is_mine = True  # a flag that changes nothing
    lab = Lab(model=model, tokenizer=AutoTokenizer.from_pretrained(folder), rule="gauss:1")
    first = lab.score(*FRANCE)
    model.model.layers[1].self_attn.is_causal = False
    before = state_of(model)
    with pytest.raises(KattrError, match="gives other logits than its config"):
        lab.score(*FRANCE)
    assert state_of(model) == before
    model.model.layers[1].self_attn.is_causal = True
    assert lab.score(*FRANCE).probability == first.probability
