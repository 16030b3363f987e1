"""The workspace and the run files that commit c7fd38d wrote, which never change.

They were scored by format 2's tiny models and by `tiny-chat`, a gated one whose template begins a reply with a block
if there is a system message. `results.json.gz` has what that commit printed about them.
"""

import gzip
import json
import tarfile

import pytest

from kattr.engine.records.models import item_looked_up, lookup_answers
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item
from tests.support.paths import FIXTURES
from tests.support.released import assert_holds

FORMAT_6 = FIXTURES / "format-6"
PRINTED = {
    " ".join(each["command"]): each["json"]
    for each in json.loads(gzip.decompress((FORMAT_6 / "results.json.gz").read_bytes()))
}


@pytest.fixture
def fresh(kattr, hub, tmp_path):
    with tarfile.open(FORMAT_6 / "hub.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return lambda *arguments, model="tiny-chat", code=0: kattr(*arguments, "--json", model=model, code=code)


@pytest.fixture
def sixth(home, fresh):
    with tarfile.open(FORMAT_6 / "workspace.tar.xz") as archive:
        archive.extractall(home, filter="data")
    return fresh


def assert_undivided(found, printed):
    """A trace whose gap is only noise has no shares now, and the gains give those that were printed."""
    gap = printed["clean"] - printed["corrupted"]
    assert {row["effect"] for row in found["rows"]} == {None}
    assert [row["gain"] / gap for row in found["rows"]] == pytest.approx([row["effect"] for row in printed["rows"]])


def test_the_workspace_prints_what_it_printed_with_no_worker(sixth, inline_worker):
    inline_worker.enabled = False
    for command, printed in PRINTED.items():
        found = sixth(*command.split(), model="tiny-bert").json
        if command == "history show 12":
            assert_undivided(found, printed)
        else:
            assert_holds(found, printed, command)
    assert sixth("run", "france-en", "germany-en", "bare", model="tiny-bert").json["cached"] == 20
    assert sixth("run", "france-en", "germany-en").json["state"] == "done"
    Workspace().store.db.check_integrity()


@pytest.mark.parametrize(
    ("file", "runs"),
    [("format-4", (1, 6, 9, 14, 15, 16, 18)), ("format-5-chat", (4,)), ("format-5-twins", (8,))],
)
def test_a_run_file_gives_what_its_runs_gave(fresh, inline_worker, file, runs):
    inline_worker.enabled = False
    fresh("history", "import", FORMAT_6 / f"{file}.kattr")
    for here, there in enumerate(runs, 1):
        before = PRINTED[f"history show {there}"]
        kept = {key: before[key] for key in ("kind", "state", "total", "sets", "rows") if key in before}
        assert_holds(fresh("history", "show", here).json, kept, f"run {there}")
        for command in ("neurons france-en", "view tokens"):
            if printed := PRINTED.get(f"{command} --run {there}"):
                assert_holds(fresh(*command.split(), "--run", here).json, printed, command)


def test_only_what_changes_is_scored_afresh(sixth):
    assert "may differ for 5 prompts" in sixth("history", "show", 3).json["notices"][0]
    changes = {
        3: (["--chat"], False),
        4: (["--chat", "--system", "Be brief"], True),
        5: (["--chat", "--opening", 'It is "'], True),
        6: (["--method", "activation"], True),
        7: ([], False),
    }
    for run, (options, is_changed) in changes.items():
        assert sixth("run", "france-en", *options).json["computed"] == (5 if is_changed else 0)
        notices = " ".join(sixth("history", "show", run).json["notices"])
        assert ("would differ for 5 prompts" in notices) == is_changed and "may differ" not in notices
    sixth("gc", "--yes")
    for run, (options, is_changed) in changes.items():
        before = PRINTED[f"neurons france-en --run {run}"]
        assert sixth("neurons", "france-en", "--run", run).json == before
        assert (sixth("neurons", "france-en", *options).json != before) == is_changed


def test_so_it_is_from_a_run_file(fresh):
    fresh("history", "import", FORMAT_6 / "format-5-chat.kattr")
    assert fresh("history", "again", 1).json["computed"] == 5
    assert "would differ" in fresh("history", "show", 1).json["notices"][0]
    assert fresh("neurons", "france-en", "--run", 1).json == PRINTED["neurons france-en --run 4"]


@pytest.mark.parametrize(("contrasts", "by_token"), [(False, False), (True, False), (False, True), (True, True)])
def test_a_lookup_gives_back_the_item_to_check(contrasts, by_token):
    item = Item("At [MASK].", "3:4", "12:", subject="1:a", twin="In 2: [MASK].")
    [answer, *_] = lookup_answers(item, contrasts, by_token)
    assert lookup_answers(item_looked_up(item.prompt, answer, contrasts, by_token), contrasts, by_token)[0] == answer
    assert item_looked_up(item.prompt, answer, contrasts, by_token).target == item.target


def test_unfinished_runs_finish_and_past_ones_repeat(sixth):
    for run in (22, 23):
        sixth("resume", run)
        assert sixth("wait", run).json["state"] == "done"
    assert sixth("history", "again", 9).json["effect"] == pytest.approx(PRINTED["history show 9"]["effect"], rel=1e-3)
    assert "Start it afresh" in sixth("history", "again", 15, code=2).stderr


def test_what_ignored_signs_is_not_passed_for_todays(sixth):
    assert "the edit's direction may be wrong" in " ".join(sixth("history", "show", 19).json["notes"])
    assert "earlier kattr" not in " ".join(sixth("history", "show", 20).json["notes"])
    assert sixth("view", "overview", "--run", 1).json["rows"][0]["promotes"]
    assert not sixth("view", "overview", "--run", 7).json["rows"][0]["promotes"]

    assert "'kattr history again 14'" in sixth("select", code=2).stderr
    assert sixth("inspect", "L2:5").json["examples"] == []
    assert sixth("history", "again", 14).json["tokens"] == PRINTED["history show 14"]["tokens"]
    assert sixth("inspect", "L2:5").json["examples"] and sixth("select").json["rows"]
