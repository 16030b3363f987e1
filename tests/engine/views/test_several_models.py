"""One command over several models, and the Models view."""

import gc
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from kattr.engine import Lab
from kattr.engine.analysis.model_comparison import ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.machine.memory import bytes_to_compute
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.models.sketch import are_kindred
from kattr.engine.views.models import compare
from kattr.engine.worker.executor import Executor
from kattr.engine.worker.resolving import resolve_device
from kattr.engine.workspace.model_families import training_step
from kattr.prompts.names import labels_for
from tests.support.arrays import prompt, scored_set
from tests.support.driving import running_app
from tests.support.tiny import LAYERS, WIDTH, save_byte_level, save_tiny, tiny_model


def tuned(amount):
    model = tiny_model()
    for parameter in model.parameters():
        parameter.data += amount * torch.randn_like(parameter)
    return model


@pytest.fixture
def training(tmp_path):
    """Its tokenizer was saved only once, above the checkpoints."""
    for step in (100, 5, 20):
        tuned(step / 2000).save_pretrained(tmp_path / f"out/checkpoint-{step}")
    save_tiny(tmp_path / "out")
    for name in ("config.json", "model.safetensors"):
        (tmp_path / "out" / name).unlink()
    return tmp_path / "out"


def model_scores(name, family, *facts, layers=2):
    """Each fact is its probability, and its neurons among 4 a layer."""
    prompts = [
        prompt(np.isin(np.arange(4 * layers), own).reshape(layers, 4), p, 1 if p > 0.5 else 2, fact=str(place))
        for place, (p, own) in enumerate(facts)
    ]
    return ModelScores(
        name, name, training_step(f"m@{name}"), family, (scored_set("facts", *prompts, unscored=2 - len(facts)),)
    )


def test_the_view_equals_values_worked_out_by_hand():
    data = compare(
        [
            model_scores("step1", 0, (0.1, [0, 1]), (0.2, [0])),
            model_scores("step2", 0, (0.6, [1, 5, 6]), (0.2, [4])),
            model_scores("step9", 0, (0.9, [1, 5, 7]), (0.7, [0, 4])),
        ],
        Parameters(),
    )
    rows = data.rows.columns
    assert rows["probability"] == pytest.approx([0.15, 0.4, 0.8]) and rows["accuracy"] == [0, 0.5, 1]
    assert rows["overlap"] == pytest.approx([(1 / 4 + 1 / 2) / 2, (2 / 4 + 1 / 2) / 2, 1])
    assert rows["centre_layer"] == pytest.approx([0, 3 / 4, 3 / 5])
    assert (rows["gained"], rows["lost"]) == ([None, 3, 2], [None, 2, 1])
    panels = {each.key: each for each in data.panels}
    assert panels["probability"].x == (1, 2, 9)
    changes = {
        (row["fact"], 4 * row["layer"] + row["index"]): (row["change"], row["appears"], row["stays_from"])
        for row in panels["changes"].records()
    }
    assert changes == {
        ("0", 0): ("lost", "step1", None),
        ("0", 1): ("kept", "step1", "step1"),
        ("0", 5): ("gained", "step2", "step2"),
        ("0", 6): ("passing", "step2", None),
        ("0", 7): ("gained", "step9", "step9"),
        ("1", 0): ("kept", "step1", "step9"),
        ("1", 4): ("gained", "step2", "step2"),
    }


def test_unrelated_models_get_no_overlap_and_only_their_own_depths_on_common_prompts():
    models = [
        model_scores("a", 0, (0.1, [0]), (0.9, [0]), layers=3),
        model_scores("b", 1, (0.3, [0]), layers=4),
        model_scores("c", 2),
    ]
    data = compare(models, Parameters())
    assert [(row["model"], row["probability"], row["overlap"]) for row in data.rows.records()] == [
        ("a", pytest.approx(0.1), None),
        ("b", pytest.approx(0.3), None),
    ]
    panels = {each.key: each for each in data.panels}
    assert panels.keys() == {"probability", "accuracy", "max", "models"}
    depths = [[x for x, y in zip(panels["max"].x, each.y, strict=True) if y == y] for each in panels["max"].series]
    assert depths == [[0, 1 / 2, 1], [0, 1 / 3, 2 / 3, 1]]
    assert all(words in " ".join(data.notes) for words in ("no scores: c", "1 prompt that not every", "not compared"))


def test_labels_are_short_and_differ():
    assert labels_for(["/a/x/checkpoint-1", "/a/y/checkpoint-1", "org/m@step5", "gpt2", "org/gpt2"]) == [
        *("x/checkpoint-1", "y/checkpoint-1", "m@step5", "gpt2", "org/gpt2")
    ]


def test_a_trainers_folder_runs_in_step_order_and_one_bad_model_fails_alone(kattr, training):
    (training / "checkpoint-7").mkdir()
    ran = kattr("run", "france-en", "--models", f"{training},edit:gone", "--json", code=1).json
    assert [(Path(run["model"]).name, run["state"]) for run in ran["runs"]] == [
        *(("checkpoint-5", "done"), ("checkpoint-7", "failed"), ("checkpoint-20", "done")),
        *(("checkpoint-100", "done"), ("edit:gone", "failed")),
    ]
    assert (ran["computed"], len(ran["failed_models"])) == (24, 2)
    shown = kattr("view", "models", "france-en", "--models", training, "--json").json
    assert [row["step"] for row in shown["rows"]] == [5, 20, 100] and shown["missing"] == 8 and "model" not in shown
    for row in shown["rows"]:
        scores = Lab(model=row["model"]).score_set("france-en")
        assert row["probability"] == pytest.approx(np.mean([each.probability for each in scores]))
    first, last = ({*map(tuple, Lab(model=shown["rows"][at]["model"]).neurons("france-en").tolist())} for at in (0, 2))
    assert [row["overlap"] for row in shown["rows"]][::2] == pytest.approx([len(first & last) / len(first | last), 1])
    assert kattr("view", "models", "france-en", "--json").json["rows"] == shown["rows"]
    assert "use --models" in kattr("run", "france-en", model=str(training), code=2).stderr
    kattr("run", "france-en", "--models", "/no/such,/nor/this", code=2)


def test_a_series_that_was_cut_off_goes_on_with_one_model_in_memory(
    kattr, training, inline_worker, workspace, monkeypatch
):
    inline_worker.enabled = False
    queued = kattr("run", "france-en", "--models", training, "--detach", "--json").json["runs"]
    held, load = [], Checkpoint._load

    def counting(*arguments):
        gc.collect()
        held.append(sum(isinstance(type(each), type) and issubclass(type(each), Network) for each in gc.get_objects()))
        return load(*arguments)

    monkeypatch.setattr(Checkpoint, "_load", counting)
    jobs = Executor(workspace.store, 0, resolve_device("cpu"), None)
    for run in queued[:2]:
        jobs.carry_out(workspace.store.runs.get(run["run"]))
    assert held[0] == held[1]
    assert len(kattr("pause", "--all", "--json").json["runs"]) == 1
    kattr("resume", "--all")
    inline_worker.enabled = True
    again = kattr("run", "france-en", "--models", training, "--json").json
    assert [run["computed"] for run in again["runs"]] == [0, 0, 8] and again["runs"][2]["run"] == queued[2]["run"]


def test_a_fine_tune_and_an_edit_are_followed_but_another_model_of_the_same_shape_is_not(kattr, tiny, tmp_path):
    other, own = save_tiny(tmp_path / "other", tiny_model(seed=1)), save_tiny(tmp_path / "own", tuned(0.05))
    kattr("edit", "erase", "gone", "france-en")
    models = [other, tiny, own, "edit:gone"]
    with pytest.warns(UserWarning, match="/none failed"):
        runs = Lab().run_models("france-en", models=[*models, tmp_path / "none"])
    rows = Lab().view("models", "france-en", models=models).rows
    assert [row["overlap"] is None for row in rows] == [True, False, False, False]
    for place, compared in ((0, False), (2, True), (3, True)):
        diff = kattr("history", "diff", runs[1].id, runs[place].id, "--json").json
        assert (diff["neurons"] is not None, "changes" in diff, len(diff["models"])) == (compared, compared, 2)


def test_a_diff_names_its_models_and_marks_only_the_layers_that_each_has(kattr, tmp_path):
    for layers in (3, 6):
        kattr(
            "run",
            "france-en",
            model=save_byte_level(tmp_path / f"deep{layers}", "gpt2", True, num_hidden_layers=layers),
        )
    rows = kattr("history", "diff", 1, 2, "--json").json["max"]
    assert [sum(row[name] is not None for row in rows) for name in ("run 1", "run 2")] == [3, 6]
    printed = kattr("history", "diff", 1, 2).stdout
    assert "● deep3" in printed and "run 1" not in printed
    figure = Lab().runs.diff(1, 2).only("max").figure()
    assert [len(line.get_xdata()) for line in figure.axes[0].lines[:2]] == [3, 6]


def test_the_remedy_and_the_estimate_cover_every_model(kattr, training):
    refusal = kattr("view", "models", "france-en", "--models", training, code=2).stderr
    assert re.search(f"kattr run --models {training} france-en", refusal)
    assert kattr("run", "france-en", "--models", training, "--estimate", "--json").json["prompts"] == 24
    assert "Only the models view" in kattr("view", "layers", "--models", training, code=2).stderr


def test_available_models_have_their_size_and_say_if_they_fit(kattr, tiny, tmp_path, monkeypatch):
    save_tiny(tmp_path / "hub/models--owner--kept/snapshots/abc")
    (tmp_path / "hub/models--owner--bare/snapshots/abc").mkdir(parents=True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    kattr("run", "france-en")
    size = Path(tiny, "model.safetensors").stat().st_size
    free = size + bytes_to_compute(LAYERS, 32, WIDTH, gated=False) - 1
    monkeypatch.setattr("kattr.engine.machine.limits.free_memory", lambda: free)
    assert kattr("models", "--device", "cpu", "--json").json["models"] == [
        {"name": tiny, "recent": True, "size": size, "fits": False, "gpus": 0},
        {"name": "owner/kept", "recent": False, "size": size, "fits": False, "gpus": 0},
    ]
    assert kattr("models", "--device", "cpu", "--precision", "bfloat16").stdout.count("fits") == 2


async def test_the_app_chooses_models_runs_them_and_draws_them(workspace, tiny, training):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("enter", "5")
        await app.sees("Press r to choose the models")
        await app.press("r")
        await app.type(str(training))
        await app.sees("3 models: checkpoint-5, checkpoint-20")
        await app.press("enter")
        await app.sees("the last of 3", "The answer's probability")
        await app.press(*"ccccc", "v", "enter")
        await app.sees("When each neuron appears", "First choose the model")


def test_by_default_checkpoints_are_in_step_order_and_old_weights_are_named(kattr, training):
    kattr("run", "france-en", "germany-en", model=str(training / "checkpoint-20"))
    kattr("run", "france-en", "--models", training)
    shown = kattr("view", "models", "france-en", "germany-en", "--json")
    assert [row["step"] for row in shown.json["rows"]] == [5, 20, 100]
    assert "changed" not in shown.stderr and f"--models {training / 'checkpoint-5'}," in shown.stderr
    tuned(0.5).save_pretrained(training / "checkpoint-5")
    assert "may have changed since they were scored" in kattr("view", "models", "france-en").stderr


def test_pruning_does_not_make_strangers_kin():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(2, 4096))
    pruned = weights * (rng.random(weights.shape) < 0.5)
    whole, own, other = (np.packbits(each > 0).tobytes().hex() for each in (weights[0], *pruned))
    assert are_kindred(whole, own) and not are_kindred(own, other)


def test_a_group_does_not_pass_to_another_training_in_the_same_folder(kattr, training):
    name = str(training / "checkpoint-5")
    kattr("groups", "save", "mine", "--neuron", "1:2", model=name)
    tiny_model(seed=7).save_pretrained(name)
    kattr("try", "It is [MASK].", model=name)
    refused = kattr("activations", "Paris", "--neuron", "mine", model=name, code=2)
    assert "not known to be a version" in refused.stderr
