"""kattr on an imitated CUDA device. This finds misplaced tensors and faults of recovery, not a real card's rounding."""

import json
import os
from dataclasses import replace

import pytest
import torch

from kattr.engine.experiments import bench
from kattr.engine.models import tuning
from kattr.engine.models.batch import Batch
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.methods import METHODS, methods_at_answer
from kattr.engine.scoring.objectives.probability import Probability
from kattr.engine.scoring.paths import fast_paths, shortlist
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.scorer import Scorer
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.score_cache import StoredScores
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.builtin.agreement import agreement_set
from kattr.prompts.items import Item, make_set
from tests.support.accuracy import relative_error
from tests.support.architectures import FAST, GROUPED, PLAIN, network_of
from tests.support.on_cards import assert_same_rows, experiments, work_on
from tests.support.paths import SIMULATED
from tests.support.processes import command, freeze, until
from tests.support.queries import attribute, random_query
from tests.support.simulated.gpu import Simulation
from tests.support.tiny import save_byte_level, tiny_architecture

CPU = torch.device("cpu")
CUDA = torch.device("cuda:0")


@pytest.fixture
def gpu(kattr, monkeypatch):
    return work_on(Simulation(), monkeypatch)


def test_it_catches_what_only_a_gpu_would():
    with Simulation(cards=2) as simulation:
        on_card = torch.ones(3, device="cuda")
        for other in (torch.ones(3), torch.ones(3, device="cuda:1")):
            with pytest.raises(RuntimeError, match="same device"):
                on_card + other
        with pytest.raises(TypeError, match="numpy"):
            (2 * on_card).numpy()
        early = on_card.to("cpu", non_blocking=True)
        assert early.isnan().all()
        torch.cuda.synchronize()
        assert early.sum() == 3
        weight = torch.ones(3, device="cuda", requires_grad=True)
        assert torch.autograd.grad((weight * on_card).sum(), weight)[0].is_cuda
        simulation.limit = 1000
        with pytest.raises(torch.OutOfMemoryError):
            torch.ones(1000, device="cuda")
    assert torch.ones(1).device.type == "cpu"


def test_a_misplaced_tensor_in_the_engine_stops_the_run_with_one_message(kattr, gpu, monkeypatch, caplog):
    right = Batch.of
    monkeypatch.setattr(Batch, "of", lambda queries, device: right(queries, torch.device("cpu")))
    said = kattr("run", "agreement", code=2).stderr
    assert said.count("same device") == 1 and "failed alike" in said
    assert caplog.text.count("Traceback") == 1
    monkeypatch.setattr(Batch, "of", right)
    assert kattr("run", "france-en", "--json").json["computed"] == 8


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_every_architecture(kind, causal, choices):
    queries = [random_query(seed, 2, 2, causal, 9) for seed in range(2)]
    methods = methods_at_answer() if kind in ("bert", "llama") and not choices.keys() - GROUPED.keys() else ["ig"]
    for method in methods:
        expected = attribute(network_of(kind, causal, choices), queries, "gauss:2", method=method)
        with Simulation():
            found = attribute(network_of(kind, causal, choices, "cuda"), queries, "gauss:2", method=method)
        assert relative_error(found[1][1].scores, expected[1][1].scores) < 1e-5


def test_scoring_and_every_experiment_give_what_the_cpu_gives(kattr, gpu, tmp_path, monkeypatch):
    # A CPU's own routines round otherwise, which a trace's small gap magnifies.
    monkeypatch.setattr("kattr.engine.models.post_norm._SHORT_ROW", 0)
    monkeypatch.setattr("kattr.engine.models.tuning._may_use_onednn", lambda: False)
    cpu = ("--workspace", tmp_path / "cpu")
    assert kattr("run", "france-en", "--json").json["device"] == "cuda:0"
    assert kattr("run", "france-en", "--json", *cpu).json["device"] == "cpu"
    ours, theirs = (kattr("neurons", "france-en", "--json", *where).json["neurons"] for where in ((), cpu))
    assert [each["score"] for each in ours] == pytest.approx([each["score"] for each in theirs], rel=1e-4)
    for arguments in experiments(causal=False):
        ours, theirs = (kattr(*arguments, *where).json for where in ((), cpu))
        assert ours["device"] == "cuda:0" and ours["rows"]
        assert_same_rows(ours, theirs)
    assert "cuda:0 (Simulated GPU)" in kattr("try", "It is [MASK].", model="edit:moved").stdout
    kattr("edit", "save", "moved", tmp_path / "saved")
    assert "on cuda:0 (Simulated GPU)" in kattr("run", "germany-en", "--precision", "bfloat16").stdout
    assert gpu.reserved <= gpu.allocated + 10_000  # no cache is kept between jobs


def test_the_margin_on_one_input_and_on_two_gives_what_the_cpu_gives(kattr, gpu, tmp_path):
    for foil in ("Rome", "qzxw"):
        asked = ("attribute", "It is [MASK].", "--target", "Paris", "--foil", foil, "--objective", "margin", "--json")
        ours, theirs = (kattr(*asked, *where).json["neurons"] for where in ((), ("--workspace", tmp_path / "cpu")))
        assert ours and [each["score"] for each in ours] == pytest.approx([each["score"] for each in theirs], rel=1e-4)
    assert gpu.products


@pytest.mark.parametrize("arguments", [["run", "germany-en"], ["intervene", "france-en", "--curve", "--limit", 8]])
def test_too_little_memory_makes_for_smaller_batches(kattr, gpu, arguments):
    kattr("run", "france-en")
    gpu.limit = gpu.allocated + 300_000
    ran = kattr(*arguments, "--json").json
    assert (ran["state"], ran["failed"]) == ("done", 0) and gpu.refusals


@pytest.mark.parametrize("kind", ["llama", "gemma"])
def test_half_weights_travel_as_halves_and_give_float32s_scores(tmp_path, kind):
    folder = save_byte_level(tmp_path, kind, True, **GROUPED)
    tiny_architecture(kind, True, **GROUPED).to(torch.bfloat16).save_pretrained(folder)
    query = random_query(0, causal=True)
    [[expected]] = attribute(Checkpoint(folder, None).network(torch.device("cpu"), lambda *_: None), [query], "gauss:2")
    with Simulation() as gpu:
        tuning.exact_routine(CUDA, torch.bfloat16)  # The trial of its products uploads a weight too.
        gpu.uploaded.clear()
        network = Checkpoint(folder, None).network(CUDA, lambda *_: None)
        assert gpu.uploaded[torch.float32] < gpu.uploaded[torch.bfloat16] / 100
        assert network.value_vectors(0).dtype == torch.float32
        [[found]] = attribute(network, [query], "gauss:2")
    assert relative_error(found.scores, expected.scores) < 1e-5


def test_no_pass_has_more_rows_than_attention_can_take(monkeypatch):
    monkeypatch.setattr(fast_paths, "MOST_ROWS", 7)
    with Simulation() as gpu:
        attribute(network_of("bert", False, {}, "cuda"), [random_query(0)], "gauss:12")
    assert gpu.most_attention_rows == 7


@pytest.mark.parametrize(
    ("kind", "causal"), [("bert", False), ("gpt2", True), ("modernbert", False), ("electra", False)]
)
@pytest.mark.parametrize("choice", ["auto", "quick", "gauss:2", "activation", "gradient", "ablation", "shapley"])
def test_synchronisations_do_not_grow_with_the_batch(tmp_path, monkeypatch, kind, causal, choice):
    monkeypatch.setattr(shortlist, "LISTED_WORDS", 100)
    checkpoint = Checkpoint(save_byte_level(tmp_path, kind, causal), None)
    settings = Settings(method=choice) if choice in METHODS else Settings(rule=choice)
    # Copies, so that `auto` refines for as many rounds whatever their number. No two neighbours can share a row.
    questions = [Question(random_query(seed, 1, 1, causal, 8), Probability()) for seed in range(2)]
    expected = {}
    for answered in Scorer(checkpoint.network(CPU, lambda *_: None), checkpoint.tokeniser, settings, 9000).score(
        questions
    ):
        expected |= answered
    counts = []
    with Simulation() as gpu:
        checkpoint.unload()
        scorer = Scorer(checkpoint.network(CUDA, lambda *_: None), checkpoint.tokeniser, settings, 10**6)
        for copies in (1, 2, 20):  # The first pass also tunes the products.
            before = gpu.synchronisations
            [answered] = scorer.score(questions * copies)
            counts.append(gpu.synchronisations - before)
            assert relative_error(answered[1].scores, expected[1].scores) < 1e-4
    assert 0 < counts[1] == counts[2]


@pytest.mark.parametrize(
    "arguments",
    [
        ["intervene", "agreement", "--curve", "--limit", 40, "--known-only"],
        ["compare", "agreement", "--limit", 9],
        ["edit", "erase", "gone", "one-relation", "--limit", 40, "--t", 0.1],
    ],
)
def test_an_experiment_measures_many_steps_at_once_and_finds_the_same(kattr, gpu, tmp_path, monkeypatch, arguments):
    # An erasure refuses prompts that name no relation and differ in wording, as the agreement pairs do.
    pairs = [replace(item, relation="agreement") for item in agreement_set().items]
    for workspace in (Workspace(), Workspace(tmp_path / "cpu")):
        workspace.store.sets.add([make_set("one-relation", pairs, "grammatical")])
    sizes = []
    score = StoredScores.score
    monkeypatch.setattr(
        StoredScores,
        "score",
        lambda own, items, *rest, **named: sizes.append(len(items)) or score(own, items, *rest, **named),
    )
    ours = kattr(*arguments, "--json").json
    on_gpu = max(sizes)
    sizes.clear()
    monkeypatch.setattr(bench, "capacity", lambda _: 1)
    theirs = kattr(*arguments, "--json", "--workspace", tmp_path / "cpu").json
    assert on_gpu > 2 * max(sizes) and ours["total"] == theirs["total"] and ours["notes"] == theirs["notes"]
    assert_same_rows(ours, theirs)


# The rest start real workers.


@pytest.fixture
def on_gpu(tiny):
    """Runs a command whose workers get a simulation with these choices."""

    def running(*arguments, code=0, env=(), **choices):
        simulated = {"PYTHONPATH": str(SIMULATED), "SIMULATED_GPU": json.dumps(choices)}
        return command(
            "--model", tiny, "--rule", "gauss:1", *arguments, code=code, env=os.environ | simulated | dict(env)
        )

    yield running
    Workspace().supervisor.stop()


def test_two_cards_share_a_run_that_an_older_cpu_worker_leaves_alone(on_gpu, tiny):
    command("run", "france-en", "--model", tiny, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    store = Workspace().store
    items = [Item(f"The capital of {' '.join(str(number))} is [MASK].", "Paris") for number in range(20_000)]
    store.sets.add([make_set("long", items)])
    on_gpu("run", "long", "--device", "all", "--rule", "gauss:30", "--detach", cards=2)
    until(lambda: store.queue.workers_on(store.runs.get(2)) == 2)
    assert {w.device for w in store.workers.living() if w.activity != "idle"} == {"cuda:0", "cuda:1"}
    until(lambda: store.runs.get(2).computed)
    assert store.runs.get(2).environment["device"].startswith("cuda") and not store.runs.get(2).failed


def test_after_a_sticky_error_in_any_job_the_next_one_works(on_gpu, tmp_path):
    tripwire = tmp_path / "tripwire"
    choices = {"tripwire": str(tripwire)}
    for job in (["try", "It is [MASK]."], ["intervene", "france-en", "--suppress"]):
        tripwire.touch()
        assert "The GPU failed (CUDA error: an illegal memory" in on_gpu(*job, code=2, **choices).stderr
        on_gpu(*job, **choices)
    # A run goes on by itself, though nobody is waiting who would start another worker.
    tripwire.touch()
    run = json.loads(on_gpu("run", "germany-en", "--detach", "--json", **choices).stdout)["run"]
    runs = Workspace().store.runs
    until(lambda: not runs.get(run).active)
    assert (runs.get(run).computed, tripwire.exists()) == (8, False)


def test_a_card_with_no_kernels_is_refused_at_once(on_gpu, home):
    said = on_gpu("run", "agreement", code=2, has_kernels=False).stderr
    assert "no kernel image" in said and "Install a build of torch" in said and "--device cpu" in said
    assert "Traceback" not in (home / "worker.log").read_text()


def test_a_run_that_began_on_a_gpu_never_slips_onto_a_cpu(on_gpu, tiny):
    workspace = Workspace()
    on_gpu("run", "agreement", "--rule", "gauss:20", "--detach")
    until(lambda: workspace.store.runs.get(1).computed)
    [worker] = workspace.store.workers.living()
    freeze(worker.pid, workspace.store.folder)  # or it might finish while the next command starts
    command("worker", "stop")
    workspace.supervisor.wake()  # as the app does when it opens
    assert not workspace.store.workers.living() and workspace.store.runs.get(1).active

    before = workspace.store.runs.get(1).computed
    assert "It began on a GPU" in command("wait", code=1).stderr
    assert (workspace.store.runs.get(1).state, workspace.store.runs.get(1).computed) == ("paused", before)
    run = workspace.wait(workspace.submit(workspace.sets_named(["agreement"]), Settings(tiny, "gauss:20"), "cpu"))
    assert (run.id, run.state, run.environment["device"]) == (1, "done", "cpu")
