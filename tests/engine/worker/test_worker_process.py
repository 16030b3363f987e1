"""Real worker processes on a real database."""

import json
import os
import pty
import signal
import subprocess

import pytest

from kattr.engine.records.runs import WorkerStopped
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace import supervisor
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item, make_set
from tests.support.processes import KATTR, PATIENCE_SECONDS, command, until

PROMPTS = 240


@pytest.fixture
def workspace():
    opened = Workspace()
    items = [Item(f"The capital of {' '.join(str(number))} is [MASK].", "Paris") for number in range(PROMPTS)]
    opened.store.sets.add([make_set("long", items), make_set("renamed", items[::-1])])
    yield opened
    opened.supervisor.stop()


def test_a_run_survives_its_terminal_and_kill_9_and_is_then_cached(workspace, tiny):
    store, settings = workspace.store, ["--model", tiny, "--rule", "gauss:100"]
    terminal, its_end = pty.openpty()
    client = subprocess.Popen(
        [*KATTR, "run", "long", *settings], stdin=its_end, stdout=its_end, stderr=its_end, start_new_session=True
    )
    [worker] = until(store.workers.living)
    os.close(terminal)
    os.close(its_end)
    os.killpg(client.pid, signal.SIGHUP)
    client.wait()

    until(lambda: store.runs.get(1).computed)
    os.kill(worker.pid, signal.SIGKILL)
    until(lambda: not store.workers.living())
    assert 0 < store.runs.get(1).done < PROMPTS

    finished = json.loads(command("wait", "1", "--json").stdout)
    assert (finished["state"], finished["computed"], finished["cached"]) == ("done", PROMPTS, 0)
    for table, rows in {"results": PROMPTS, "dense_scores": PROMPTS, "lookups": PROMPTS, "tasks": 0}.items():
        assert store.db.value(f"SELECT count(*) FROM {table}") == rows

    assert len(json.loads(command("worker", "stop", "--json").stdout)["stopped"]) == 1
    again = json.loads(command("run", "renamed", "--json", *settings).stdout)
    assert (again["computed"], again["cached"]) == (0, PROMPTS)
    assert not store.workers.living()

    readers = [["status"], ["history"], ["sets", "list"], ["neurons", "long"], ["view", "overlap", "long", "renamed"]]
    for arguments in [*readers, ["run", "long"]]:
        imports = command(*settings, *arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
        assert "sqlite3" in modules
        assert not modules & {"torch", "transformers"}


def test_clients_share_one_worker_which_leaves_when_idle(workspace, tiny, monkeypatch):
    monkeypatch.setenv("KATTR_IDLE_SECONDS", "1")
    clients = [subprocess.Popen([*KATTR, "run", name, "--model", tiny]) for name in ("france-en", "germany-en")]
    assert [client.wait(PATIENCE_SECONDS) for client in clients] == [0, 0]
    until(lambda: not workspace.store.workers.living())
    assert (workspace.store.folder / "worker.log").read_text().count("serves") == 1


def test_a_missing_gpu_fails_the_run_with_advice(workspace, tiny):
    run = workspace.wait(workspace.submit(workspace.sets_named(["long"]), Settings(tiny), "cuda:99"))
    assert run.state == "failed"
    assert "Cannot use cuda:99" in run.error


def test_a_stopped_worker_stays_stopped_until_work_is_asked_for(workspace, tiny):
    run = workspace.submit(workspace.sets_named(["long"]), Settings(tiny))
    with pytest.raises(WorkerStopped):
        workspace.wait(run, lambda _: workspace.supervisor.stop())
    workspace.supervisor.revive()
    assert not workspace.store.workers.living()
    workspace.supervisor.wake()
    assert len(workspace.store.workers.living()) == 1


def test_a_worker_that_cannot_start_is_not_restarted_for_ever(workspace, tiny, monkeypatch):
    monkeypatch.setattr(supervisor.sys, "executable", "false")
    with pytest.raises(WorkerStopped, match="keeps dying"):
        workspace.wait(workspace.submit(workspace.sets_named(["long"]), Settings(tiny)))


def test_a_worker_from_another_version_is_replaced(workspace, tiny, monkeypatch):
    workspace.submit(workspace.sets_named(["long"]), Settings(tiny))
    [old] = workspace.store.workers.living()
    monkeypatch.setattr(supervisor, "worker_version", lambda: "newer")
    workspace.supervisor.wake()
    [new] = workspace.store.workers.living()
    assert (new.version, new.pid != old.pid) == ("newer", True)
