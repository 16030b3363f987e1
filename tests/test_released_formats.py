"""What a released kattr stored must open whole. The files in fixtures/ were written by it, and never change."""

import gzip
import json
from pathlib import Path

import pytest

from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.settings import Settings
from kattr.engine.worker.computing import Assignment
from kattr.engine.workspace import Workspace
from kattr.prompts.formats import read_sets
from kattr.store.database import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
NEURONS = json.loads((FIXTURES / "neurons.json").read_text())


@pytest.fixture
def old(home, kattr):
    home.mkdir()
    (home / "kattr.db").write_bytes(gzip.decompress((FIXTURES / "kattr.db.gz").read_bytes()))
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
    assert read_sets(FIXTURES / "prompts.toml").sets == [workspace.store.sets.load(workspace.set_named("rivers"))]


def test_a_format_1_run_file(kattr):
    assert kattr("history", "import", FIXTURES / "run.kattr", "--json").json["computed"] == 11
    assert kattr("neurons", "france-en", "--run", 1, "--json").json == NEURONS


def test_a_result_keeps_its_key(old, tiny):
    workspace, settings = Workspace(), Settings("tiny-bert")
    scope, text = workspace.scope(settings), ("The capital of France is [MASK].", "Paris")
    [stored] = workspace.store.results.summaries(scope, [text])
    assert Assignment(scope.model.identity, settings, True).keys(Checkpoint(tiny, None).encoder.encode(*text)) == [
        stored.key
    ]
