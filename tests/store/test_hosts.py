"""One workspace from several hosts, under each kind of lock that a cluster's file system has, and on an old SQLite."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.store import presence
from kattr.store.store import Store
from tests.support.paths import SIMULATED
from tests.support.processes import KATTR, PATIENCE_SECONDS, Terminal, command, freeze, is_running, until
from tests.support.tiny import save_tiny, tiny_model

SLOW = ("--rule", "gauss:150")
HOLDER = """
import sys
from kattr.engine.workspace.workspace import Workspace
store = Workspace().store
print("open", flush=True)
sys.stdin.readline()
store.preferences.set("written by", "the sleeper")
"""
COUNTER = """
import time
from pathlib import Path
from kattr.engine.workspace.workspace import workspace_folder
from kattr.store import presence
folder = workspace_folder()
presence.PATIENCE_SECONDS = 120
for _ in range(10):
    own = presence.enter(folder)
    count = int((folder / "count").read_text())
    time.sleep(0.01)
    (folder / "count").write_text(str(count + 1))
    own.leave()
"""


@pytest.fixture
def host(tmp_path):
    """The environment of a process on a named host."""
    (tmp_path / "local locks").mkdir()

    def environment(name, locks="local", **more):
        return (
            os.environ
            | more
            | {
                "PYTHONPATH": str(SIMULATED),
                "SIMULATED_HOST": name,
                "SIMULATED_LOCKS": locks,
                "SIMULATED_LOCK_FOLDER": str(tmp_path / "local locks"),
            }
        )

    return environment


def status(env):
    return json.loads(command("status", "--json", env=env).stdout)


def main_job(tiny, env):
    def kattr(*arguments, code=0):
        return json.loads(command("--model", tiny, *arguments, "--json", env=env, code=code).stdout)

    try:
        assert kattr("run", "france-en", "germany-en", "windows-en")["computed"] == 24
        assert kattr("view", "overlap")["rows"]
        assert len(kattr("worker", "stop")["stopped"]) == 1
        assert kattr("run", "france-en")["cached"] == 8
    finally:
        command("worker", "stop", env=env)


@pytest.mark.skipif(sys.platform != "linux", reason="imitates Linux's file systems")
@pytest.mark.parametrize("locks", ["nfs", "local", "no-flock"])
def test_the_main_job_under_each_kind_of_lock(host, tiny, locks):
    main_job(tiny, host("node-1", locks))


@pytest.mark.skipif("KATTR_TEST_OLD_SQLITE" not in os.environ, reason="set KATTR_TEST_OLD_SQLITE; see .ci/old-sqlite")
def test_the_main_job_and_the_stores_own_tests_on_an_old_sqlite(tiny):
    env = os.environ | {"LD_PRELOAD": os.environ.get("KATTR_TEST_OLD_SQLITE", "")}
    version = subprocess.check_output([sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"], env=env)
    assert version.startswith(b"3.26.")
    main_job(tiny, env)
    files = [str(Path(__file__).with_name(f"test_{name}.py")) for name in ("store", "released_formats", "set_editing")]
    inner = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n0", *files], env=env, capture_output=True, text=True
    )
    assert inner.returncode == 0, inner.stdout[-3000:]


@pytest.mark.skipif(sys.platform != "linux", reason="imitates Linux's file systems")
def test_a_batch_job_is_watched_from_afar_cut_off_and_continued(host, tiny, home):
    login, first, second = host("login"), host("gpu-1", SLURM_JOB_ID="1"), host("gpu-2", SLURM_JOB_ID="2")
    run = ["run", "agreement", "--model", tiny, *SLOW]
    job = subprocess.Popen([*KATTR, *run], env=first, stderr=subprocess.PIPE, text=True)
    try:
        assert job.stderr.readline().startswith("Estimate: 240 prompts")
        assert "--rule quick" in job.stderr.readline()
        assert "Run 1" in job.stderr.readline()
        seen = until(lambda: (found := status(login))["runs"] and found["runs"][0]["computed"] and found)
        assert (seen["host"], seen["runs"][0]["device"], len(seen["workers"])) == ("gpu-1", "cpu", 1)
        freeze(seen["workers"][0]["pid"], home)  # so that the run cannot finish meanwhile
        assert "in use on the host gpu-1" in command("sets", "new", "mine", code=2, env=login).stderr
    finally:
        job.terminate()
    assert "goes on from there" in job.communicate(timeout=PATIENCE_SECONDS)[1] and job.returncode == 143
    assert not list(home.glob("hosts/*@*"))

    app = Terminal("--model", tiny, env=login)
    app.sees("started elsewhere")
    assert status(login)["workers"] == []
    app.quits()

    [kept] = status(login)["runs"]
    assert 0 < kept["computed"] < 240
    ran = command(*run, "--json", env=second)
    assert f"Run 1 goes on from {kept['computed']} of 240" in ran.stderr
    assert [json.loads(ran.stdout)[key] for key in ("run", "state", "computed", "cached")] == [1, "done", 240, 0]
    # The worker is idle now, and makes way.
    command("sets", "new", "mine", env=login)


def test_a_worker_that_is_terminated_blames_no_prompt(tiny, home):
    store = Workspace().store
    command("run", "agreement", "--model", tiny, *SLOW, "--detach")
    until(lambda: store.runs.get(1).computed)
    [worker] = store.workers.living()
    os.kill(worker.pid, signal.SIGTERM)
    until(lambda: not store.workers.living())
    command("worker", "stop")
    assert tuple(store.db.one("SELECT max(deaths), count(worker) FROM tasks")) == (0, 0)
    assert len(list(home.glob("hosts/*@*"))) == 1


def test_hosts_that_come_at_once_take_turns(host, home):
    home.mkdir()
    (home / "count").write_text("0")
    racers = [subprocess.Popen([sys.executable, "-P", "-c", COUNTER], env=host(f"node-{n}")) for n in range(4)]
    assert [racer.wait(PATIENCE_SECONDS) for racer in racers] == [0] * 4
    assert (home / "count").read_text() == "40"


@pytest.mark.skipif(sys.platform != "linux", reason="imitates Linux's file systems")
def test_a_silent_host_is_taken_for_dead_and_writes_nothing_if_it_wakes(host, home):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    sleeper = subprocess.Popen([sys.executable, "-P", "-c", HOLDER], env=host("node-1"), text=True, **pipes)
    sleeper.stdout.readline()
    sleeper.send_signal(signal.SIGSTOP)
    os.waitpid(sleeper.pid, os.WUNTRACED)
    [file] = home.glob("hosts/*@*")
    os.utime(file, (time.time() - presence.SILENCE_SECONDS,) * 2)
    command("sets", "new", "mine", env=host("node-2"))
    before = {path.name: path.read_bytes() for path in home.glob("kattr.db*") if not path.name.endswith("shm")}
    sleeper.send_signal(signal.SIGCONT)
    assert "another host took it over" in sleeper.communicate("\n", timeout=PATIENCE_SECONDS)[1]
    assert {name: (home / name).read_bytes() for name in before} == before


def test_a_host_whose_lock_shows_is_never_taken_for_dead(host, home, monkeypatch):
    monkeypatch.setattr(presence, "PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr(presence, "SILENCE_SECONDS", 0)
    monkeypatch.setattr(presence, "BEAT_SECONDS", 0.01)
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    holder = subprocess.Popen([sys.executable, "-P", "-c", HOLDER], env=host("node-1", "nfs"), text=True, **pipes)
    holder.stdout.readline()
    with pytest.raises(KattrError, match="in use on the host node-1"):
        Store(home)
    holder.communicate("\n", timeout=PATIENCE_SECONDS)
    assert Store(home).preferences.get("written by") == "the sleeper"


@pytest.mark.parametrize("change", ["moved", "deleted", "replaced by a copy"])
def test_a_workspace_never_gets_the_results_of_the_one_that_was_there(home, tiny, tmp_path, change):
    for name in ("agreement", "agreement-causal"):
        command("run", name, "--model", tiny, *SLOW, "--detach")
    old = Workspace()
    until(lambda: old.store.runs.get(1).computed)
    [worker] = old.store.workers.living()
    os.kill(worker.pid, signal.SIGSTOP)
    home.rename(tmp_path / "aside")
    if change == "deleted":
        shutil.rmtree(tmp_path / "aside")
    if change == "replaced by a copy":
        shutil.copytree(tmp_path / "aside", home)
    new = Workspace()
    try:
        for run in new.store.runs.unfinished():
            new.store.runs.cancel(run.id)
        other = Settings(save_tiny(tmp_path / "other", tiny_model(seed=1)))
        before = new.store.db.value("SELECT count(*) FROM results")
        run = new.submit(new.sets_named(["france-en"]), other)
        os.kill(worker.pid, signal.SIGCONT)
        assert new.wait(run).computed == 8
        until(lambda: not is_running(worker.pid))
        assert new.store.db.value("SELECT count(*) FROM results") == before + 8
        with pytest.raises(KattrError, match="moved or replaced"):
            old.store.preferences.set("theme", "nord")
        old.store.db.close()
        new.store.db.check_integrity()
    finally:
        new.supervisor.stop()
    if change == "moved":
        moved = Store(tmp_path / "aside")
        moved.db.check_integrity()
        assert moved.runs.get(1).computed


def test_a_stored_pid_of_some_other_process_is_not_killed(tiny):
    workspace = Workspace()
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    workspace.submit(workspace.sets_named(["agreement"]), Settings(tiny, "gauss:150"))
    [worker] = workspace.store.workers.living()
    workspace.store.workers.set_pid(worker.id, bystander.pid)  # as it would be from another namespace
    workspace.supervisor.stop()
    assert not workspace.store.workers.living()
    bystander.communicate(b"\n")
    assert bystander.returncode == 0
