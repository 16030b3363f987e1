"""What a released kattr stored must open whole. The files in fixtures/ were written by it, and never change.

Format 2's `hub.tar.xz` is a hub cache with the three tiny models that scored its workspace. `results.json.gz` has what
that release printed about the workspace, and `keys.jsonl` the keys that each of its commands printed. Format 3's files
are by commit e6220c2, with the same models.
"""

import gzip
import json
import sqlite3

import pytest
from click.testing import CliRunner

from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.objectives.probability import Probability
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.formats import read_sets
from kattr.store.database import FORMAT_VERSION
from kattr_tui.cli import main
from tests.support.json_shapes import shape
from tests.support.paths import FIXTURES
from tests.support.released import assert_holds

FORMAT_1 = FIXTURES / "format-1"
FORMAT_2 = FIXTURES / "format-2"
FORMAT_3 = FIXTURES / "format-3"
NEURONS = json.loads((FORMAT_1 / "neurons.json").read_text())
PRINTED = json.loads(gzip.decompress((FORMAT_2 / "results.json.gz").read_bytes()))


@pytest.fixture
def old(home, kattr):
    home.mkdir()
    (home / "kattr.db").write_bytes(gzip.decompress((FORMAT_1 / "kattr.db.gz").read_bytes()))
    return lambda *arguments: kattr(*arguments, "--json", model="tiny-bert").json


def test_a_format_1_workspace_keeps_its_scores_runs_and_undo(old):
    assert old("neurons", "france-en") == NEURONS
    first, paused = (old("history", "show", number) for number in (1, 2))
    assert [first[key] for key in ("name", "notes", "state", "computed", "failed")] == [
        "first",
        "a note",
        "done",
        11,
        1,
    ]
    assert "cannot spell" in first["failures"][0]["reason"]
    assert (paused["state"], paused["done"], paused["total"]) == ("paused", 0, 8)
    assert old("run", "france-en")["cached"] == 8
    assert {"assorted-en", "rivers"} <= (names := {each["name"] for each in old("sets", "list")["sets"]})
    assert "cow-en" not in names
    old("sets", "undo")
    assert len(old("sets", "show", "cow-en")["items"]) == 8
    store = Workspace().store
    store.db.check_integrity()
    assert store.db.value("PRAGMA user_version") == FORMAT_VERSION


def test_a_format_1_prompt_file_gives_the_set_that_it_gave(old):
    workspace = Workspace()
    assert read_sets(FORMAT_1 / "prompts.toml").sets == [workspace.store.sets.load(workspace.set_named("rivers"))]


def test_a_format_1_run_file(kattr):
    assert kattr("history", "import", FORMAT_1 / "run.kattr", "--json").json["computed"] == 11
    assert kattr("neurons", "france-en", "--run", 1, "--json").json == NEURONS


def test_a_result_keeps_its_key(old, tiny):
    workspace, settings = Workspace(), Settings("tiny-bert")
    scope, text = workspace.scope(settings), ("The capital of France is [MASK].", "Paris")
    [stored] = workspace.store.results.summaries(scope, [text])
    question = Question(Checkpoint(tiny, None).tokeniser.encode(*text), Probability())
    assert ScoringSetup(scope.model.identity, settings, True).key(question) == stored.key


@pytest.fixture
def second(home, kattr, hub):
    home.mkdir()
    (home / "kattr.db").write_bytes(gzip.decompress((FORMAT_2 / "kattr.db.gz").read_bytes()))
    return lambda *arguments, model="tiny-bert", code=0: kattr(*arguments, "--json", model=model, code=code)


def test_a_format_2_workspace_prints_what_it_printed_with_no_worker(second, inline_worker):
    inline_worker.enabled = False
    for each in PRINTED:
        assert_holds(second(*each["command"]).json, each["json"], " ".join(each["command"]))
    assert second("run", "france-en", "germany-en").json["cached"] == 16
    assert second("run", "france-en", model="tiny-gpt").json["cached"] == 5
    assert second("history", "show", 5).json["user_notes"] == "my own note"
    Workspace().store.db.check_integrity()


def test_only_the_prompts_whose_tokens_change_are_scored_afresh(second):
    assert "may differ for 4 prompts" in second("history", "show", 1).json["notices"][0]
    assert second("neurons", "edges").json["missing"] == 4  # no doubtful result passes for today's
    counts = {
        # un##known. The prompt with a typed [CLS] and [SEP] changes too, to the tokens of one that is cached.
        ("edges", "tiny-bert"): (1, 4),
        # the typed BOS
        ("edges", "tiny-gpt"): (1, 3),
        ("france-en", "tiny-roberta"): (0, 8),
        ("germany-en", "edit:moved"): (0, 8),
    }
    for (name, model), expected in counts.items():
        ran = second("run", name, model=model).json
        assert (ran["computed"], ran["cached"]) == expected, model
    assert "would differ for 2 prompts." in second("history", "show", 1).json["notices"][0]
    assert "would differ for 2 prompts." in second("view", "layers", "edges", "--run", 1).stderr
    assert "would differ" in second("neurons", "edges", "--run", 1).stderr
    assert second("view", "layers", "france-en", "--run", 1).json["notes"] == []
    assert second("history", "show", 3).json["notices"] == []
    second("gc", "--yes")
    assert second("neurons", "edges", "--run", 1).json == PRINTED[1]["json"] != second("neurons", "edges").json


def test_a_result_from_format_2_gains_its_tokens(second):
    found = second("attribute", "The capital of France is [MASK].", "--target", "Paris").json
    assert found["cached"] and " ".join(found["tokens"]) == "[CLS] the capital of france is [MASK] . [SEP]"


def test_a_run_that_format_2_left_paused_finishes_with_todays_tokens(second):
    second("resume", 12)
    finished = second("wait", 12).json
    assert [finished[key] for key in ("state", "computed", "cached")] == ["done", 9, 4]
    assert second("history", "show", 12).json["notices"] == []


def test_an_experiment_that_format_2_left_unfinished_starts_over(second, home):
    with sqlite3.connect(home / "kattr.db") as db:
        db.execute("DELETE FROM findings WHERE run = 5 AND step = 2")
        db.execute("UPDATE runs SET state = 'paused', computed = 2 WHERE id = 5")
        db.execute("INSERT INTO tasks (run, run_set, position) SELECT 5, min(id), 0 FROM run_sets WHERE run = 5")
    db.close()
    second("resume", 5)
    [before] = (each["json"] for each in PRINTED if each["command"] == ["history", "show", "5"])
    assert second("history", "show", 5).json["effect"] == pytest.approx(before["effect"], rel=1e-3)


def test_format_2_run_files_and_their_note_travel_on(kattr, hub, tmp_path):
    kattr("history", "import", FORMAT_2 / "run.kattr")
    kattr("history", "export", 1, tmp_path / "again.kattr")
    other = ("--workspace", tmp_path / "other", "--json")
    assert "may differ for 4" in kattr("history", "import", tmp_path / "again.kattr", *other).json["notices"][0]
    assert kattr("neurons", "edges", "--run", 1, *other).json == PRINTED[1]["json"]
    assert kattr("history", "again", 1, *other).json["computed"] == 1
    kattr("history", "import", FORMAT_2 / "experiment.kattr")
    [before] = (each["json"] for each in PRINTED if each["command"] == ["history", "show", "5"])
    assert kattr("history", "show", 2, "--json").json["prompts"] == before["prompts"]


def test_the_prompt_file_of_format_2s_release(second):
    workspace = Workspace()
    assert read_sets(FORMAT_2 / "prompts.toml").sets == [workspace.store.sets.load(workspace.set_named("edges"))]


def test_a_format_3_workspace_and_run_file(home, kattr, hub, tmp_path):
    home.mkdir()
    (home / "kattr.db").write_bytes(gzip.decompress((FORMAT_3 / "kattr.db.gz").read_bytes()))
    printed = json.loads(gzip.decompress((FORMAT_3 / "results.json.gz").read_bytes()))
    for each in printed:
        assert_holds(kattr(*each["command"], "--json", model="tiny-bert").json, each["json"], " ".join(each["command"]))
    assert "the damage is too low" in kattr("history", "show", 4, "--json").json["notes"][-1]
    assert kattr("view", "overview", "--run", 1, "--words", "--json").json["rows"][0]["promotes"]
    assert kattr("run", "france-en", "--json", model="tiny-bert").json["cached"] == 8
    other = ("--workspace", tmp_path / "other", "--json")
    kattr("history", "import", FORMAT_3 / "run.kattr", *other)
    assert kattr(*printed[0]["command"], *other).json == printed[0]["json"]


@pytest.mark.slow
def test_every_command_still_prints_every_key(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    try:
        for line in (FORMAT_2 / "keys.jsonl").read_text().splitlines():
            released = json.loads(line)
            printed = CliRunner().invoke(main, ["--model", "tiny-bert", *released["command"], "--json"])
            assert set(released["keys"]) - shape(json.loads(printed.stdout)) == set(), released["command"]
    finally:
        Workspace().supervisor.stop()
