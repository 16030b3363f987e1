"""The workspace and the run files that commit c7fd38d wrote, which never change.

They were scored by format 2's tiny models and by `tiny-chat`, a gated one whose template begins a reply with a block
if there is a system message. `results.json.gz` has what that commit printed about them.
"""

import gzip
import json
import tarfile

import pytest

from kattr.engine.workspace.workspace import Workspace
from tests.test_released_formats import FIXTURES, assert_holds, hub  # noqa: F401

FORMAT_6 = FIXTURES.with_name("format-6")
PRINTED = {
    " ".join(each["command"]): each["json"]
    for each in json.loads(gzip.decompress((FORMAT_6 / "results.json.gz").read_bytes()))
}


@pytest.fixture
def fresh(kattr, hub, tmp_path):  # noqa: F811
    with tarfile.open(FORMAT_6 / "hub.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return lambda *arguments, model="tiny-chat", code=0: kattr(*arguments, "--json", model=model, code=code)


@pytest.fixture
def sixth(home, fresh):
    with tarfile.open(FORMAT_6 / "workspace.tar.xz") as archive:
        archive.extractall(home, filter="data")
    return fresh


def test_the_workspace_prints_what_it_printed_with_no_worker(sixth, inline_worker):
    inline_worker.enabled = False
    for command, printed in PRINTED.items():
        assert_holds(sixth(*command.split(), model="tiny-bert").json, printed, command)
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
