"""A workspace that is full, read-only, damaged, too new or in use elsewhere, as a real command meets it."""

import ctypes
import json
import os
import resource
import sqlite3
import stat

import pytest

from kattr.engine.workspace import drafts
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item, make_set
from tests.support.processes import command

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


@pytest.fixture
def database(home):
    Workspace().store.db.close()
    return home / "kattr.db"


def test_a_full_disk_stops_a_run_which_then_goes_on_from_there(database, tiny):
    workspace = Workspace()
    items = [Item(f"The capital of {' '.join(str(number))} is [MASK].", "Paris") for number in range(1500)]
    workspace.store.sets.add([make_set("long", items)])

    def small_disk():  # for the command, and so for the worker that it starts
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, resource.RLIM_INFINITY))

    try:
        said = command("run", "long", "--model", tiny, code=2, preexec_fn=small_disk).stderr
        assert "space" in said and "what was stored is safe" in said
        stored = workspace.store.db.value("SELECT count(*) FROM results")
        assert 0 < stored == workspace.store.runs.get(1).computed < 1500
        command("worker", "stop")
        command("retry", 1)
        assert json.loads(command("wait", 1, "--json").stdout)["computed"] == 1500
        workspace.store.db.check_integrity()
    finally:
        workspace.supervisor.stop()


def test_a_read_only_workspace(database):
    def as_an_ordinary_user():  # root may write anywhere
        if os.geteuid() == 0:
            ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE)

    before, paths = database.read_bytes(), [database.parent, *database.parent.rglob("*")]
    for path in paths:
        path.chmod(0o500)
    try:
        assert "Make it writable" in command("sets", "new", "mine", code=2, preexec_fn=as_an_ordinary_user).stderr
        assert "Make it writable" in command("doctor", code=1, preexec_fn=as_an_ordinary_user).stdout
    finally:
        for path in paths:
            path.chmod(0o700)
    assert database.read_bytes() == before


@pytest.mark.parametrize("start", [0, 4096 * 12])
def test_a_damaged_database_is_named_and_left_alone(database, start):
    whole = database.read_bytes()
    database.write_bytes(damaged := whole[:start] + b"\xff" * (len(whole) - start))
    assert "Restore it from a backup" in command("sets", "show", "agreement", code=2).stderr
    assert database.read_bytes() == damaged


def test_a_database_from_a_newer_release_is_refused_untouched(database):
    connection = sqlite3.connect(database)
    connection.execute("PRAGMA user_version = 999")
    connection.close()
    before = database.read_bytes()
    assert "from a newer kattr" in command("status", code=2).stderr
    assert database.read_bytes() == before


def test_a_workspace_in_a_shared_folder_is_private(home, tiny):
    home.mkdir(mode=0o755)
    command("run", "france-en", "--model", tiny, "--detach", umask=0)
    workspace = Workspace()
    try:
        drafts.open_draft(workspace.store, workspace.set_named("france-en"))
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in home.iterdir()}
    finally:
        workspace.supervisor.stop()
    assert {"kattr.db", "kattr.db-wal", "worker.log", "drafts", "locks"} <= modes.keys()
    assert not any(mode & 0o077 for mode in modes.values()), modes
