import shlex

import numpy as np
import pytest

from tests.support.tiny import LAYERS, WIDTH

PROMPT = "The capital of France is [mask]."
HOSTILE = "[/b][@click=app.quit]x[/] \x1b[2J 巴黎'; DROP TABLE sets; --"


def test_attribute_reports_the_answer_and_saves_the_scores(kattr, tmp_path):
    first = kattr("attribute", PROMPT, "--target", "Paris", "--npy", tmp_path / "scores", "--json")
    scores, neurons = np.load(tmp_path / "scores"), first.json["neurons"]
    assert (scores.shape, scores.dtype) == ((LAYERS, WIDTH), np.float32)
    assert [n["score"] for n in neurons] == sorted(scores[scores > 0.3 * scores.max()], reverse=True)
    assert scores[neurons[0]["layer"], neurons[0]["index"]] == scores.max()
    assert (first.json["target_tokens"], first.json["cached"]) == (["paris"], False)
    assert f"ranks it {first.json['rank']}" in first.stderr
    assert kattr("attribute", PROMPT, "--target", "Paris", "--json").json == first.json | {"cached": True}
    assert f"logit {first.json['logit']:.2f}" in kattr("attribute", PROMPT, "--target", "Paris").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["attribute", "No mask.", "--target", "x"], "no mask"),
        (["attribute", PROMPT, "--target", "x", "--rule", "gauss:0"], "gauss:N"),
        (["attribute", PROMPT, "--target", "x", "--device", "tpu"], "auto, cpu, cuda"),
        (["attribute", PROMPT, "--target", "x", "--model", "./nowhere"], "not a model folder"),
        (["attribute", PROMPT, "--target", "x", "--npy", "nowhere/x.npy"], "does not exist"),
        (["run", "germany"], "Did you mean 'germany-en'"),
        (["neurons", "france-en", "--p", "50"], "'p' is 50"),
        (["neurons", "france-en", "--t", "nan"], "'t' is nan"),
        (["view", "overlap", "france-en"], "at least 2 sets"),
        (["wait", "99999999999999999999999"], "There is no run"),
        (["cancel"], "no run to cancel"),
        (["sets", "import", "nowhere.csv"], "no such file"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(kattr, tiny, arguments, message):
    result = kattr(*arguments, code=2, model=arguments[-1] if "--model" in arguments else tiny)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_the_main_job(kattr):
    assert kattr("run", "france-en", "germany-en", "--json").json["computed"] == 16
    again = kattr("run", "germany-en", "--json").json
    assert (again["run"], again["computed"], again["cached"], again["failed"], again["seconds"]) == (2, 0, 8, 0, 0)
    assert [run["run"] for run in kattr("history", "--json").json["runs"]] == [2, 1]
    assert kattr("status", "--json").json["runs"][1].items() >= {"state": "done", "done": 16, "total": 16}.items()

    layers = kattr("view", "layers", "france-en", "germany-en", "--json").json["rows"]
    assert len(layers) == 2 * LAYERS
    assert layers[0].keys() >= {"set", "layer", "mean", "std", "max"}
    france, germany = (
        {(n["layer"], n["index"]) for n in kattr("neurons", name, "--t", 0.1, "--p", 0.2, "--json").json["neurons"]}
        for name in ("france-en", "germany-en")
    )
    row = kattr("view", "overlap", "france-en", "germany-en", "--p", 0.2, "--json").json["rows"][10]
    assert (row["t"], row["size_a"], row["size_b"]) == (0.1, len(france), len(germany))
    assert row["jaccard"] == len(france & germany) / len(france | germany) > 0
    assert "Overlap of france-en against t" in kattr("view", "overlap").stdout


def test_a_view_of_unscored_sets_names_a_command_that_scores_them(kattr, add_set):
    name = "-my set's $(name)"
    add_set(name, ("The capital is [MASK].", "Paris"))
    advice = kattr("view", "layers", "--rule", "dai", "--", name, code=2).stderr.partition("To score: ")[2]
    kattr(*shlex.split(advice)[1:])
    assert "Mean by layer" in kattr("view", "layers", "--rule", "dai", "--", name).stdout


def test_failed_items_are_named_and_exit_1(kattr, add_set):
    add_set("mixed", ("It is [MASK].", "Paris"), ("It is [MASK].", "ᚠ"))
    result = kattr("run", "mixed", "--json", code=1)
    assert (result.json["computed"], result.json["failed"]) == (1, 1)
    assert "mixed, row 2: The model's vocabulary cannot spell" in result.stderr
    assert "cannot spell" in kattr("attribute", PROMPT, "--target", "ᚠ", code=1).stderr


def test_a_run_can_be_paused_resumed_cancelled_and_retried(kattr, inline_worker):
    inline_worker.enabled = False
    assert kattr("run", "france-en", "--detach", "--json").json["state"] == "queued"
    states = [kattr(verb, "--json").json["state"] for verb in ("pause", "resume", "cancel")]
    assert states == ["paused", "queued", "cancelled"]
    inline_worker.enabled = True
    assert kattr("wait", 1, "--json", code=1).json["done"] == 0
    kattr("retry", 1)
    assert kattr("wait", 1, "--json").json["computed"] == 8
    assert "is done" in kattr("cancel", 1, code=2).stderr


def test_a_failed_import_changes_nothing(kattr, tmp_path):
    before, file = kattr("sets", "list", "--json").json, tmp_path / "sets.csv"
    file.write_text("set,prompt,target\nnew,[MASK],x\nfrance-en,[MASK],y\n")
    assert "already named 'france-en'" in kattr("sets", "import", file, code=2).stderr
    assert kattr("sets", "list", "--json").json == before
    imported = kattr("sets", "import", file, "--replace", "--json").json["sets"]
    assert imported == [{"name": "new", "items": 1, "facts": 1}, {"name": "france-en", "items": 1, "facts": 1}]
    assert kattr("sets", "show", "france-en", "--json").json["items"] == [{"prompt": "[MASK]", "target": "y"}]


def test_users_text_reaches_the_terminal_as_text(kattr, add_set):
    add_set(HOSTILE, (f"{HOSTILE[:30]} [MASK]", "Paris"))
    kattr("run", HOSTILE)
    for arguments in (["sets", "list"], ["sets", "show", HOSTILE], ["view", "layers", HOSTILE], ["status"]):
        assert "[/b][@click=app.quit]x[/] \\x1b[2J 巴黎" in kattr(*arguments).stdout


def test_a_second_model_is_not_dropped_in_silence(kattr, tiny, tiny_gpt):
    assert f"so not {tiny}" in kattr("run", "france-en", "--model", tiny_gpt).stderr
    assert "only the last" not in kattr("run", "france-en", "--model", tiny).stderr


def test_history_says_why_an_experiment_has_no_report(kattr):
    kattr("intervene", "france-en", "--suppress", "--t", 1, code=2)
    assert "has no report. No fact has a neuron" in kattr("history", "show", 1).stderr
