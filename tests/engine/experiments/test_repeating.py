"""Work that takes up an earlier run: the same command after a kill, and --run with other settings."""

import json

import pytest

from kattr.engine import Lab
from kattr.engine.experiments.spec import JOB_VERSION
from kattr.engine.worker.executor import Executor
from kattr.engine.worker.loop import WorkLoop
from kattr.engine.worker.resolving import resolve_device
from tests.support.tiny import save_tiny, tiny_model

QUICK = ("--method", "gradient", "--json")
ERASE = ("edit", "erase", "gone", "france-en", "germany-en", "--limit", 8)


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("other"), tiny_model(seed=1))


@pytest.mark.parametrize(
    "command",
    [ERASE, ("trace", "france-en", "--limit", 2), ("circuit", "agreement", "--limit", 2, "--top", 3),
     ("intervene", "france-en", "--suppress")],
)  # fmt: skip
def test_the_same_command_goes_on_with_a_run_that_was_cut_off(kattr, workspace, inline_worker, monkeypatch, command):
    store = workspace.store
    inline_worker.enabled = False
    kattr(*command, *QUICK, "--detach")
    with monkeypatch.context() as patch:
        patch.setattr(Executor, "_should_yield", lambda jobs, run: True)
        WorkLoop(store, 0, resolve_device("cpu")).work_on(store.runs.get(1))
    assert store.runs.get(1).active and store.runs.get(1).computed == 1
    assert kattr(*command, *QUICK, "--seed", 0, "--detach").json["run"] == 1
    assert kattr("history", "again", 1, "--json", "--detach").json["run"] == 1
    inline_worker.enabled = True
    for _ in range(2):
        found = kattr(*command, *QUICK).json
        assert (found["run"], found["state"], len(store.runs.recent())) == (1, "done", 1)


def test_other_prompts_or_choices_make_another_run(kattr, inline_worker, add_set):
    inline_worker.enabled = False
    numbers = []
    for target, seed in (("Paris", 0), ("Rome", 0), ("Rome", 1)):
        add_set("mine", ("The capital of France is [MASK].", target))
        numbers.append(kattr("intervene", "mine", "--suppress", "--seed", seed, "--detach", "--json").json["run"])
    assert numbers == [1, 2, 3]


def test_an_edit_that_was_undone_is_made_again(kattr):
    kattr(*ERASE, *QUICK)
    assert "already named" in kattr(*ERASE, *QUICK, "--seed", 1, code=2).stderr
    kattr("edit", "undo", "gone")
    assert kattr(*ERASE, *QUICK).json["run"] == 2
    assert kattr("edit", "list", "--json").json["edits"][0]["run"] == 2


def test_an_earlier_versions_experiment_runs_again_as_todays(kattr, workspace):
    kattr("trace", "france-en", "--limit", 2, *QUICK)
    job = json.loads(workspace.store.runs.get(1).job) | {"version": JOB_VERSION - 1}
    workspace.store.db.change("UPDATE runs SET job = ?", [json.dumps(job)])
    assert kattr("history", "again", 1, "--json").json["state"] == "done"


def test_a_given_model_or_setting_counts_over_a_past_runs(kattr, add_set, tiny, other):
    trace = ("trace", "france-en", "--limit", 2)
    first = kattr(*trace, *QUICK).json
    direct = kattr(*trace, *QUICK, model=other).json
    kattr("sets", "rm", "france-en")
    assert kattr(*trace, "--run", 1, "--json").json["rows"] == first["rows"] != direct["rows"]
    moved = kattr(*trace, "--run", 1, "--model", other, "--json").json
    assert (moved["model"], moved["method"], moved["rows"]) == (other, "gradient", direct["rows"])
    changed = kattr(*trace, "--run", 1, "--objective", "logit", "--json").json
    assert (changed["model"], changed["objective"]) == (tiny, "logit")
    assert f" · {tiny}\n" in kattr(*trace, "--run", 1).stdout


def test_a_past_runs_scores_do_not_pass_for_another_models(kattr, tiny, other):
    kattr("run", "france-en", *QUICK)
    kattr("sets", "rm", "france-en")
    asked = ("france-en", "--run", 1, "--model", other)
    for verb in (["view", "layers"], ["neurons"]):
        remedy = kattr(*verb, *asked, code=2).stderr.partition("To score: kattr ")[2].splitlines()[0].split()
    assert kattr("sets", "list", *asked[1:], "--json").json["sets"][0]["scored"] == 0
    kattr(*remedy)
    lab = Lab(model=other, method="gradient")
    assert kattr("view", "layers", *asked, "--json").json["rows"] == lab.view("layers", run=2).rows
    assert lab.view("layers", run=2).rows != lab.view("layers", run=1).rows
    assert other in kattr("view", "layers", *asked).stdout and tiny in kattr("view", "layers", "--run", 1).stdout
    assert other in kattr("neurons", *asked).stderr


def test_a_figure_names_picked_neurons_and_cites_no_threshold(inline_worker, tiny):
    lab = Lab(model=tiny, method="gradient")
    reports = [lab.intervene("france-en", neurons=each) for each in (["L0:3", "L1:4", "L2:7", "L3:1"], None)]
    picked, selected = (" ".join(each.figure().get_supxlabel().split()) for each in reports)
    assert "L0:3 L1:4 L2:7 L3:1" in picked and "threshold" not in picked and "of prompts" not in picked
    assert "threshold = 0.3 · in over 50% of prompts" in selected
    assert "t" not in reports[0].record()["parameters"] and len(reports[0].record()["picked"]) == 4
