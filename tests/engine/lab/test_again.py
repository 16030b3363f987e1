"""A run's recipe, and repeating it with changes."""

import pytest

from kattr.engine import Lab
from kattr.prompts.errors import KattrError
from tests.support.tiny import save_tiny, tiny_model

ROWS = [("The capital of France is [MASK].", "Paris"), ("The capital of Italy is [MASK].", "Rome")]


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("other"), tiny_model(seed=1))


@pytest.fixture
def lab(inline_worker, tiny):
    return Lab(model=tiny, method="gradient")


def report_again(lab, run, **changes):
    return lab.runs.report(lab.runs.wait(lab.runs.again(run, **changes)))


def test_a_change_gives_what_asking_for_it_would_on_the_frozen_sets(lab, add_set, other):
    add_set("mine", *ROWS)
    first = lab.intervene("mine", t=0.2, seed=3)
    direct = lab.using(model=other).intervene("mine", t=0.2, seed=3, scale=2)
    lab.runs.remove(direct.run)
    add_set("mine", ROWS[0])
    lab.sets.remove("assorted-en")
    assert report_again(lab, first.run, model=other, amplify=True).rows == direct.rows != first.rows
    assert lab.runs.sets(lab.runs.again(first.run, sets="mine"))[0].size == 1
    recipe = lab.runs.recipe(lab.runs.again(first.run, t=None, limit="5"))
    assert recipe.choices.keys() == recipe.job.spec.fields().keys()
    assert [recipe.choices[name] for name in ("t", "limit", "seed")] == [0.3, 5, 3]
    assert (recipe.choices["sets"][0].size, recipe.choices["unrelated"].name) == (2, "assorted-en")


def test_a_scoring_run_takes_settings_sets_and_keep(lab):
    run = lab.run("france-en", keep="top")
    assert lab.runs.estimate_again(run, objective="logit").prompts == 8 and len(lab.runs.all()) == 1
    recipe = lab.runs.recipe(lab.runs.again(run, objective="logit", sets="germany-en"))
    assert (recipe.job, recipe.settings.objective, recipe.settings.method) == (None, "logit", "gradient")
    assert (recipe.choices["sets"][0].name, recipe.choices["keep"]) == ("germany-en", "top")
    assert lab.runs.again(run, keep=None).dense
    for changes, reason in [({"t": 0.2}, "no option of"), ({"rule": "quick"}, "no effect"), ({"sets": None}, "no pro")]:
        with pytest.raises(KattrError, match=reason):
            lab.runs.estimate_again(run, **changes)


def test_a_kept_choice_without_effect_is_dropped_and_a_changed_one_refused(lab):
    run = lab.intervene("france-en", t=0.2).run
    picked = lab.runs.again(run, neurons="L0:1")
    assert lab.runs.recipe(picked).choices["t"] == 0.3
    with pytest.raises(KattrError, match="'t' has no effect"):
        lab.runs.again(picked, t=0.1)
    steered = lab.generate(ROWS[0][0], "L0:1", scale=2, limit=2).run
    choices = lab.runs.recipe(lab.runs.again(steered, value="1,2")).choices
    assert (choices["scale"], choices["value"]) == ((), (1, 2))
    with pytest.raises(KattrError, match="no option of generate named 'rule'"):
        lab.runs.again(steered, rule="quick")
    with pytest.raises(KattrError, match="which circuit cannot use"):
        lab.runs.again(lab.circuit("agreement", limit=2, top=1).run, objective="probability")


def test_neurons_and_scans_do_not_pass_to_another_model(lab, other):
    run = lab.intervene("france-en", neurons="L0:1").run
    lab.scan("france-en", "germany-en")
    selection = lab.select(top=2).run
    lab.using(model=other).scan("france-en", "germany-en")
    with pytest.raises(KattrError, match="numbers mean nothing there"):
        lab.runs.again(run, model=other)
    with pytest.raises(KattrError, match="Scan 2 was made with another model"):
        lab.runs.again(selection, model=other)
    assert lab.runs.recipe(lab.runs.again(selection, model=other, scan=None)).choices["scan"] == 4
    assert lab.runs.recipe(lab.runs.again(run, model=other, neurons=None)).choices["neurons"] == ()
    assert lab.runs.again(run, model=other, neurons="L0:1").model == other
    lab.submit("edit erase", "gone", "france-en", limit=8).wait()
    assert lab.runs.again(run, model="edit:gone").model == "edit:gone"


def test_jobs_that_derive_their_sets_are_prepared_again_from_what_they_had(lab, kattr, other):
    edit = lab.submit("edit erase", "gone", "france-en", "germany-en", limit=16).wait()
    scan = lab.scan()
    steered = lab.generate(ROWS[0][0], "L0:1", scale=2, test="germany-en")
    lab.sets.remove("*")
    kattr("gc", "--yes")
    assert report_again(lab, edit.run, name="twice").rows == edit.rows
    assert report_again(lab, scan.run, model=other).summary == scan.summary
    assert report_again(lab, steered.run, target="Paris").summary["loss"] == steered.summary["loss"]
    assert lab.runs.get(steered.run).set_names == ("(steered)",)


def test_a_run_that_does_not_tell_its_sets_needs_them_anew(lab):
    run = lab.generate(ROWS[0][0], "L0:1", scale=2, test="germany-en").run
    lab.store.db.change("DELETE FROM run_sets WHERE role != ''")
    for ask in (lambda: lab.runs.recipe(run), lambda: lab.runs.again(run, scale=3)):
        with pytest.raises(KattrError, match="does not tell its 'test'"):
            ask()
    assert lab.runs.wait(lab.runs.again(run, scale=2)).state == "done"
    assert lab.runs.wait(lab.runs.again(run, scale=3, test="germany-en")).state == "done"


def test_a_file_that_has_changed_must_be_named_again(lab, tmp_path):
    file = tmp_path / "texts.txt"
    file.write_text("the capital of france\n")
    run = lab.generate(ROWS[0][0], "L0:1", scale=2, test=file).run
    lab.runs.again(run, scale=3)
    file.write_text("the capital of italy\n")
    with pytest.raises(KattrError, match="have changed since"):
        lab.runs.again(run, scale=4)
    assert "italy" in lab.runs.again(run, test=file).job


def test_the_command_takes_only_the_options_after_it_as_changes(kattr, tiny, other, tmp_path):
    first = kattr("intervene", "france-en", "--method", "gradient", "--t", 0.2, "--json").json
    kattr("config", "set", "objective", "logit")
    same = kattr("history", "again", 1, "--json", model=other)
    assert (same.json["model"], same.json["rows"]) == (tiny, first["rows"]) and "only a default" in same.stderr
    changes = ("--model", other, "--scale", 2, "--seed", 1, "--json")
    changed = kattr("history", "again", *changes, 1, "--default", "t", "--out", tmp_path / "rows.csv").json
    assert (
        changed == kattr("intervene", "france-en", *changes, "--method", "gradient", "--objective", "probability").json
    )
    assert (tmp_path / "rows.csv").exists()
    moved = kattr("history", "again", 1, "--sets", "germany-en", "--neuron", "L0:1", "--neuron", "L1:1", "--json").json
    assert (moved["sets"][0], len(moved["picked"])) == ("germany-en", 2)
    assert "no option of intervene named 'site'" in kattr("history", "again", 1, "--site", "mlp", code=2).stderr
    assert "not both" in kattr("history", "again", 1, "--t", 0.1, "--default", "t", code=2).stderr


def test_a_chat_can_be_changed_and_turned_off(kattr, inline_worker):
    inline_worker.enabled = False
    kattr("run", "france-en", "--chat", "--system", "Be brief.", "--detach")
    again = ("history", "again", 1, "--detach", "--json")
    assert [kattr(*again, "--opening", "It is").json[key] for key in ("system", "opening")] == ["Be brief.", "It is"]
    assert [kattr(*again, "--no-chat").json[key] for key in ("chat", "system")] == [False, ""]
    assert "no report" in kattr(*again, "--out", "rows.csv", code=2).stderr
