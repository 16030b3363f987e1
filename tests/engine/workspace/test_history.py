import json
import shutil
import zipfile
from datetime import date

import numpy as np
import pytest

from kattr.engine import KattrError, Lab
from kattr.engine.analysis.model_comparison import ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.views.run_comparison import ComparedRun, compare
from kattr.engine.workspace.workspace import Workspace
from tests.support.arrays import prompt, scored_set
from tests.support.tiny import LAYERS, WIDTH, save_tiny, tiny_model


def rows(kattr, *arguments, **options):
    return kattr("view", *arguments, "--json", **options).json["rows"]


def count(workspace, table):
    return workspace.store.db.value(f"SELECT count(*) FROM {table}")


def test_a_run_keeps_its_views_without_its_sets_or_its_model(kattr, tiny, tmp_path):
    model = str(shutil.copytree(tiny, tmp_path / "model"))
    kattr("run", "france-en", "germany-en", model=model)
    before = rows(kattr, "overlap", "france-en", "germany-en", model=model)
    kattr("sets", "rm", "france-en", "germany-en")
    shutil.rmtree(model)
    kattr("gc", "--yes")
    assert rows(kattr, "overlap", "--run", 1) == before
    assert kattr("neurons", "france-en", "--run", 1, "--p", 0, "--json").json["neurons"]


def test_runs_are_named_searched_repeated_and_deleted(kattr):
    kattr("run", "france-en", "--rule", "dai")
    kattr("run", "italy-en")
    kattr("history", "name", 1, "Baseline", "--notes", "für the paper")

    def found(words):
        return [run["run"] for run in kattr("history", "--search", words, "--json").json["runs"]]

    assert [found(words) for words in ("baseline FÜR", "dai", "italy", "nothing")] == [[1], [1], [2], []]
    again = kattr("history", "again", 1, "--json").json
    assert (again["run"], again["rule"], again["cached"]) == (3, "dai", 8)
    kattr("history", "rm", 1)
    assert found("") == [3, 2]


def test_comparing_runs_shows_settings_profiles_and_only_comparable_neurons(kattr, tmp_path):
    kattr("run", "france-en")
    kattr("run", "france-en", "--rule", "gauss:16")
    kattr("run", "france-en-2")
    kattr("run", "france-en", model=save_tiny(tmp_path / "other", tiny_model(seed=1)))
    rule, wording, model = (kattr("history", "diff", 1, other, "--p", 0.1, "--json").json for other in (2, 3, 4))
    assert rule["settings"] == [{"setting": "rule", "a": "auto", "b": "gauss:16"}]
    assert [row["run 1"] for row in rule["max"]] == pytest.approx(
        [row["max"] for row in rows(kattr, "layers", "france-en")]
    )
    assert rule["neurons"][0]["jaccard"] > 0.9 > wording["neurons"][0]["jaccard"]
    assert wording["settings"][-1] == {"setting": "prompts", "a": "8 of 8 only here", "b": "8 of 8 only here"}
    assert (model["neurons"], len(model["mean"])) == (None, LAYERS)
    kattr("run", "germany-en", "france-en")
    wider = kattr("history", "diff", 1, 5, "--json")
    assert [row["run 1"] for row in wider.json["max"]] == [row["run 5"] for row in wider.json["max"]]
    assert "only one run has them: germany-en" in wider.stderr
    assert "are the same" in kattr("history", "diff", 1, 1).stdout


def test_a_comparison_leaves_out_on_both_sides_what_one_lacks_or_gets_wrong():
    first = prompt([[1, 0, 0]], target="first")
    wrong = prompt([[0, 1, 0]], target="wrong", rank=2)
    last = prompt([[0, 0, 1]], target="last")
    items = [each.item for each in (first, wrong, last)]

    def side(name, *prompts):
        sets = (scored_set("s", *prompts),)
        return ComparedRun(name, name, "model", ModelScores(name, name, None, 0, sets), {}, ("s",), items, sets)

    for known_only, size in ((False, 2), (True, 1)):
        found = compare(side("a", first, wrong, last), side("b", first, wrong), Parameters(known_only=known_only))
        [row] = next(each for each in found.panels if each.key == "neurons").records()
        assert (row["size_a"], row["jaccard"]) == (size, 1)
        assert found.notes[0] == "Left out 1 prompt that a run has not scored."


def test_a_run_file_keeps_a_failure(kattr, workspace, inline_worker, tmp_path):
    kattr("run", "france-en")
    inline_worker.enabled = False
    kattr("run", "germany-en", "--detach")
    workspace.store.runs.fail(workspace.store.runs.get(2), "The card was lost.")
    kattr("history", "export", 2, tmp_path / "run.kattr")
    found = kattr("history", "import", tmp_path / "run.kattr", "--workspace", tmp_path / "other", "--json").json
    assert (found["state"], found["error"]) == ("failed", "The card was lost.")


@pytest.fixture
def exported(kattr, add_set, tmp_path):
    add_set("mixed", ("It [MASK].", "is", "has"), ("It is [MASK].", "ᚠ"), ("It is [MASK].", "Rome"))
    kattr("run", "france-en", "mixed", code=1)
    kattr("history", "name", 1, "From the GPU box")
    kattr("history", "export", 1, tmp_path / "run.kattr")
    return tmp_path / "run.kattr"


def test_an_exported_run_is_the_same_in_another_workspace(kattr, exported, tmp_path):
    laptop = ("--workspace", tmp_path / "laptop")
    for _ in range(2):
        imported = kattr("history", "import", exported, *laptop, "--json").json
        assert len(imported.pop("runs")) == 1 and imported == kattr("history", "show", 1, "--json").json
    assert len(kattr("history", *laptop, "--json").json["runs"]) == 1
    for view in ("layers", "overlap", "agreement", "decided", "kinds"):
        assert rows(kattr, view, "--run", 1, *laptop) == rows(kattr, view, "--run", 1)


@pytest.mark.parametrize("damage", ["cut", "short scores", "nan", "lost item", "no model", "newer", "foreign"])
def test_a_damaged_run_file_is_refused_whole(kattr, exported, tmp_path, damage):
    with zipfile.ZipFile(exported) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(parts["run.json"])
    parts |= {
        "short scores": {"scores.f32": parts["scores.f32"][:-4]},
        "nan": {"scores.f32": parts["scores.f32"][:-4] + np.float32("nan").tobytes()},
        "lost item": {"sets.jsonl": parts["sets.jsonl"].partition(b"\n")[2]},
        "no model": {"run.json": json.dumps(manifest | {"model": None})},
        "newer": {"run.json": json.dumps(manifest | {"format": 99})},
    }.get(damage, {})
    with zipfile.ZipFile(exported, "w") as archive:
        for name, content in ({"notes.txt": "hello"} if damage == "foreign" else parts).items():
            archive.writestr(name, content)
    exported.write_bytes(exported.read_bytes()[: -50 if damage == "cut" else None])
    message = kattr("history", "import", exported, "--workspace", tmp_path / "laptop", code=2).stderr
    assert ("Upgrade kattr" if damage == "newer" else "Nothing was imported") in message
    assert [count(Workspace(tmp_path / "laptop"), table) for table in ("runs", "results", "models")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("part", "content", "message"),
    [
        ("sets.jsonl", lambda _: b'["' + b"a" * 50_000_000 + b'"]', "over the limit of 300 times its size"),
        ("sets.jsonl", lambda _: b'["' + np.random.default_rng(0).bytes(4_100_000).hex().encode(), "a line is over"),
        ("run.json", lambda _: b"[" * 100_000, "Nothing was imported"),
        ("run.json", lambda own: own.rstrip()[:-1] + b', "x": ' + b"[" * 50 + b"]" * 50 + b"}", "nested more than"),
        ("run.json", lambda own: own.rstrip()[:-1] + b', "x": NaN}', "Nothing was imported"),
        ("run.json", lambda own: own.rstrip()[:-1] + b', "x": 1e999}', "Nothing was imported"),
    ],
)
def test_a_run_file_past_the_limits_is_refused(kattr, exported, tmp_path, part, content, message):
    with zipfile.ZipFile(exported) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(exported, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, own in parts.items():
            archive.writestr(name, content(own) if name == part else own)
    assert message in kattr("history", "import", exported, "--workspace", tmp_path / "laptop", code=2).stderr
    assert count(Workspace(tmp_path / "laptop"), "runs") == 0


def test_gc_says_first_and_removes_only_what_nothing_uses(kattr, workspace, add_set):
    add_set("pairs", ("It [MASK].", "is", "has"))
    for name in ("france-en", "germany-en", "italy-en", "pairs"):
        kattr("run", name)
    for run in (1, 2):
        kattr("history", "rm", run)
    kattr("sets", "rm", "france-en", "italy-en", "pairs")
    asked = kattr("gc")
    assert "8 results" in asked.stdout
    assert "Nothing was removed" in asked.stdout
    assert count(workspace, "results") == 26
    assert kattr("gc", "--yes", "--json").json["freed_bytes"] > 8 * LAYERS * WIDTH * 4
    assert count(workspace, "results") == count(workspace, "dense_scores") == count(workspace, "lookups") == 18
    assert rows(kattr, "layers", "germany-en") and rows(kattr, "decided", "--run", 4)
    assert "Nothing to remove" in kattr("gc").stdout
    assert kattr("gc", "--runs-only", "--yes", "--json").json["results"] == 8


def test_gc_refuses_if_the_workspace_changed_or_a_run_is_active(kattr, workspace, inline_worker):
    kattr("sets", "rm", "cow-en")
    announced = workspace.store.garbage.find()
    kattr("sets", "rm", "italy-en")
    with pytest.raises(KattrError, match="changed in the meantime"):
        workspace.store.garbage.collect(announced)
    inline_worker.enabled = False
    kattr("run", "france-en", "--detach")
    assert "run is in progress" in kattr("gc", "--yes", code=2).stderr
    assert "Cancel it first" in kattr("history", "rm", 1, code=2).stderr


def test_the_lab_shares_the_cache_with_the_commands(kattr, tiny, tmp_path):
    lab, prompt = Lab(model=tiny), "The capital of France is [MASK]."
    scores = lab.score(prompt, "Paris")
    answer = kattr("attribute", prompt, "--target", "Paris", "--npy", tmp_path / "a.npy", "--json").json
    assert (answer["cached"], answer["probability"], answer["rank"]) == (True, scores.probability, scores.rank)
    assert np.array_equal(scores.array, np.load(tmp_path / "a.npy"))
    scores.array[:] = 0
    assert np.array_equal(lab.score_set("france-en")[0].array, np.load(tmp_path / "a.npy"))
    listed = kattr("neurons", "france-en", "--p", 0.2, "--json").json["neurons"]
    assert lab.neurons("france-en", p=0.2).tolist() == [[each["layer"], each["index"]] for each in listed] != []
    assert [each.target for each in lab.score_many([(prompt, "Rome"), (prompt, "Paris")])] == ["Rome", "Paris"]
    assert lab.score_many([]) == []
    for bad, message in ((("No mask", "x"), "Row 2: the prompt has no mask"), ((prompt, "ᚠ"), "Row 2: The model's")):
        with pytest.raises(KattrError, match=message):
            lab.score_many([(prompt, "Paris"), bad])


def test_a_finished_export_replaces_an_earlier_unfinished_one(kattr, inline_worker, tmp_path):
    laptop, file = ("--workspace", tmp_path / "laptop"), tmp_path / "run.kattr"
    kattr("run", "france-en")
    inline_worker.enabled = False
    kattr("run", "france-en", "germany-en", "--detach")
    for expected in (("cancelled", 8), ("done", 16)):
        kattr("history", "export", 2, file)
        kattr("history", "import", file, *laptop)
        assert [(run["state"], run["done"]) for run in kattr("history", *laptop, "--json").json["runs"]] == [expected]
        inline_worker.enabled = True
        kattr("wait")


def test_an_experiment_keeps_its_users_notes_beside_its_reports(kattr):
    run = kattr("intervene", "france-en", "--suppress", "--json").json["run"]
    kattr("history", "name", run, "--notes", "for the rebuttal")
    assert kattr("history", "show", run, "--json").json["user_notes"] == "for the rebuttal"


def test_runs_are_found_by_prompt_and_date(kattr, workspace):
    kattr("run", "france-en")
    kattr("run", "germany-en")
    with workspace.store.db.writing():
        workspace.store.db.change("UPDATE runs SET created = 1710504000 WHERE id = 1")
    searches = {"BERLIN": [2], "flew paris": [1], "2024-03": [1], "today": [2], str(date.today()): [2], "%": []}
    for words, expected in searches.items():
        assert [run["run"] for run in kattr("history", "--search", words, "--json").json["runs"]] == expected, words


@pytest.fixture
def several(kattr, add_set, tmp_path):
    add_set("mine", ("It is [MASK].", "Paris"))
    kattr("run", "mine")
    kattr("intervene", "mine", "--suppress")
    kattr("history", "export", 1, 2, tmp_path / "both.kattr")
    return tmp_path / "both.kattr"


def test_several_runs_travel_as_one_file_and_their_sets_can_be_used(kattr, several, tmp_path):
    laptop = ("--workspace", tmp_path / "laptop")
    assert [run["run"] for run in kattr("history", "import", several, *laptop, "--json").json["runs"]] == [1, 2]
    for run in (1, 2):
        assert kattr("history", "show", run, *laptop, "--json").json == kattr("history", "show", run, "--json").json
    assert "--run" in kattr("run", "mine", *laptop, code=2).stderr
    assert kattr("run", "mine", "--run", 1, *laptop, "--json").json["cached"] == 1
    assert kattr("intervene", "mine", "--amplify", "--run", 1, *laptop, "--json").json["effect"] > 0
    kattr("sets", "copy", "mine", "kept", "--run", 1, *laptop)
    assert kattr("sets", "show", "kept", *laptop, "--json").json["items"][0]["target"] == "Paris"
    lab = Lab(tmp_path / "laptop")
    assert lab.sets.items(lab.runs.sets(1)[0]) == lab.sets.items("kept")


def test_one_damaged_run_keeps_the_others_out_too(kattr, several, tmp_path):
    with zipfile.ZipFile(several) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    last = max(name for name in parts if name.endswith("sets.jsonl"))
    with zipfile.ZipFile(several, "w") as archive:
        for name, content in (parts | {last: b"{"}).items():
            archive.writestr(name, content)
    assert "Nothing was imported" in kattr("history", "import", several, "--workspace", tmp_path / "l", code=2).stderr
    assert count(Workspace(tmp_path / "l"), "runs") == 0
