"""A user's texts stay with the user, in the workspace and in run files."""

import os
import zipfile

import pytest

from kattr.engine import Lab
from kattr.engine.experiments.errands import TOKEN_SCORES
from kattr.engine.workspace import drafts
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item


@pytest.fixture
def no_umask():
    usual = os.umask(0)
    yield
    os.umask(usual)


@pytest.fixture
def texts(tmp_path):
    folder = tmp_path / "patients"
    folder.mkdir()
    for name in ("first", "second", "tested"):
        (folder / f"{name}.txt").write_text("".join(f"The capital zebra{n} of {name} is Paris\n" for n in range(6)))
    return [folder / f"{name}.txt" for name in ("first", "second", "tested")]


def open_to_others(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.stat().st_mode & 0o077)


def leave_token_scores(tiny):
    """As a caller does that is interrupted while it waits."""
    Lab(model=tiny, at="all").submit(TOKEN_SCORES, Item("The capital of France is [MASK].", "Paris"))


def test_all_that_kattr_makes_in_an_open_folder_is_private(home, no_umask, inline_worker, tiny, texts):
    home.mkdir()
    lab = Lab(model=tiny)
    workspace = Workspace()  # before there are files, since opening it would mend them
    lab.scan(texts[0])
    lab.using(at="all").submit(TOKEN_SCORES, Item("The capital of France is [MASK].", "Paris"))
    drafts.open_draft(workspace.store, workspace.set_named("france-en"))
    assert {".jsonl", ".npz", ".npy", ".toml", ".json"} <= {path.suffix for path in home.rglob("*")}
    assert open_to_others(home) == []


def test_what_was_left_readable_is_closed_and_a_users_own_files_are_not(home, kattr, tiny, texts):
    kattr("scan", texts[0])
    leave_token_scores(tiny)
    own = [home / "notes.txt", home / "scans/page.pdf"]
    for path in own:
        path.write_text("mine")
    for path in [home, *home.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    kattr("history", "rm", 1)
    assert open_to_others(home) == ["notes.txt", "scans/page.pdf"] and home.stat().st_mode & 0o777 == 0o755

    said = kattr("gc", "--yes").stdout
    assert "deleted scans" in said and "interrupted commands" in said
    assert not list(home.glob("*.npy")) and list(home.glob("scans/*")) == own[1:]
    assert "Nothing to remove" in kattr("gc").stdout


def test_a_run_file_has_the_numbers_and_none_of_the_texts(kattr, tiny_gpt, texts, tmp_path):
    first, second, tested = texts
    steering = ("generate", "The capital of France is", "--neuron", "1:1", "--scale", 0, "--tokens", 2, "--limit", 3)
    commands = [("scan", first, second), ("select", "--test", tested), (*steering, "--test", tested), steering]
    reports = [kattr(*each, "--json", model=tiny_gpt).json for each in [*commands, ("inspect", "1:1")]]
    assert "zebra" in reports[4]["examples"][0]["text"]
    kattr("history", "export", 1, 2, 3, 4, 5, tmp_path / "runs.kattr")
    with zipfile.ZipFile(tmp_path / "runs.kattr") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"tested.txt" in content and b"zebra" not in content and b"patients" not in content

    elsewhere = ("--workspace", tmp_path / "elsewhere")
    kattr("history", "import", tmp_path / "runs.kattr", *elsewhere)
    imported = [kattr("history", "show", number, "--json", *elsewhere).json for number in range(1, 6)]
    assert [each["charts"] for each in imported[:4]] == [each["charts"] for each in reports[:4]]
    assert (imported[4]["rows"], imported[4]["spread"]) == (reports[4]["rows"], reports[4]["spread"])
    assert imported[4]["examples"] == [] and "examples are left out" in imported[4]["notes"][0]
    for number in (2, 3):
        assert "leaves out its test's texts" in kattr("history", "again", number, *elsewhere, code=2).stderr
    assert kattr("history", "again", 4, "--json", *elsewhere).json["loss"] == pytest.approx(reports[3]["loss"])


def test_an_unfinished_run_from_a_file_is_not_tested_on_blanks(kattr, inline_worker, tiny, texts, tmp_path):
    kattr("generate", "It is [MASK].", "--neuron", "1:1", "--scale", "0,2", "--test", texts[2])
    store = Workspace().store
    store.db.change("DELETE FROM findings WHERE step = 2")
    kattr("history", "export", 1, tmp_path / "run.kattr")
    elsewhere = ("--workspace", tmp_path / "elsewhere")
    assert kattr("history", "import", tmp_path / "run.kattr", "--json", *elsewhere).json["state"] == "cancelled"
    kattr("retry", 1, *elsewhere)
    assert "leaves out its test's texts" in kattr("wait", 1, *elsewhere, code=2).stderr
