"""Killed and crowded processes, against a real database. Nothing that was committed may be lost."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from kattr.engine.records.runs import Request
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item, make_set
from tests.support.paths import ROOT, SIMULATED
from tests.support.processes import KATTR, PATIENCE_SECONDS, Terminal, command, freeze, is_running, until
from tests.support.tiny import save_tiny, tiny_architecture, vocabulary


@pytest.fixture
def workspace():
    opened = Workspace()
    yield opened
    opened.supervisor.stop()


def numbered(workspace, count):
    items = [Item(f"{'the ' * 45}capital of {' '.join(str(number))} is [MASK].", "Paris") for number in range(count)]
    return workspace.store.sets.add([make_set("long", items)])


def assert_whole(workspace, results):
    workspace.store.db.check_integrity()
    for table, rows in {"results": results, "dense_scores": results, "lookups": results, "tasks": 0}.items():
        assert workspace.store.db.value(f"SELECT count(*) FROM {table}") == rows


def test_a_worker_killed_at_fifty_random_moments(workspace, tiny):
    count = 600  # several times what the fifty get through
    workspace.store.runs.create(Request(tiny, Settings(tiny).text, "auto"), numbered(workspace, count), None)
    killer = [sys.executable, "-m", "tests.support.killing", workspace.store.folder, "50"]
    killed = subprocess.run(killer, cwd=ROOT, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert killed.stdout.strip() == "50", killed.stderr[-2000:]
    assert 0 < workspace.store.runs.get(1).done < count
    assert json.loads(command("wait", 1, "--json").stdout)["computed"] == count
    assert_whole(workspace, count)


def test_a_run_outlives_an_app_that_is_killed_or_hung_up_on(workspace, tiny):
    for number, ending in enumerate((signal.SIGKILL, signal.SIGHUP), 1):
        app = Terminal("--model", tiny, "--rule", f"gauss:{60 + number}")
        app.sees("Press r to score")
        app.types("r")
        until(lambda number=number: len(workspace.store.runs.recent()) == number and workspace.store.workers.living())
        os.killpg(app.process.pid, ending)
        assert app.process.wait(PATIENCE_SECONDS) == -ending
        until(lambda number=number: workspace.store.runs.get(number).state == "done")
    assert_whole(workspace, 48)
    again = Terminal("--model", tiny, "--rule", "gauss:62")
    again.sees("of 8 prompts")
    again.quits()


def test_two_apps_and_a_command_share_a_workspace(workspace, tiny):
    apps = [Terminal("--model", tiny) for _ in range(2)]
    for app in apps:
        app.sees("Press r to score")
    for app in apps:
        app.types("raD")  # score, and duplicate a set
    assert json.loads(command("run", "france-en", "italy-en", "--model", tiny, "--json").stdout)["done"] == 16
    for app in apps:
        app.sees("of 8 prompts")
        app.quits()
    assert {"france-en-3", "france-en-4"} <= {each.name for each in workspace.store.sets.all()}
    assert (workspace.store.folder / "worker.log").read_text().count("serves") == 1
    assert_whole(workspace, 32)


def test_a_worker_left_by_another_version_is_named_and_replaced(workspace, tiny):
    command("run", "france-en", "--model", tiny, "--detach")
    [old] = workspace.store.workers.living()
    workspace.store.db.change("UPDATE workers SET version = '0.0.1 algorithm 0'")
    assert "another version" in command("doctor", code=1).stdout
    command("run", "france-en", "germany-en", "--model", tiny)
    assert [worker.pid != old.pid for worker in workspace.store.workers.living()] == [True]
    assert not is_running(old.pid)
    assert_whole(workspace, 16)


def test_ctrl_c_leaves_each_run_going(workspace, tiny, tmp_path):
    command("run", "germany-en", "--model", tiny, "--detach")
    [worker] = workspace.store.workers.living()
    freeze(worker.pid, workspace.store.folder)  # while it imports torch, so that every command must wait
    prompt = ["Cows eat [MASK].", "--target", "grass"]
    for arguments in (
        ["run", "france-en"],
        ["wait", "1"],
        ["attribute", *prompt],
        ["try", *prompt],
        ["reproduce", "--quick", "--out", tmp_path],
        ["intervene", "france-en", "--suppress"],
        ["compare", "france-en", "--limit", "1"],
        ["inspect", "1.2"],
        ["edit", "erase", "gone", "france-en"],
    ):
        client = subprocess.Popen([*KATTR, "--model", tiny, *arguments], stderr=subprocess.PIPE, text=True)
        assert "starting the worker" in client.stderr.readline()
        client.send_signal(signal.SIGINT)
        said = client.communicate(timeout=PATIENCE_SECONDS)[1]
        assert client.returncode == 130
        assert said.strip() == "Interrupted." if arguments[0] == "try" else "goes on in the background" in said
    os.kill(worker.pid, signal.SIGCONT)
    assert [run["state"] for run in json.loads(command("wait", "--json").stdout)["runs"]] == ["done"] * 8


def test_ctrl_c_in_an_import_or_an_export_leaves_nothing_half_done(workspace, tiny, tmp_path):
    def interrupt(arguments, begun):
        client = subprocess.Popen([*KATTR, *arguments], stderr=subprocess.PIPE, text=True)
        until(begun)
        client.send_signal(signal.SIGINT)
        assert (client.communicate(timeout=PATIENCE_SECONDS)[1].strip(), client.returncode) == ("Interrupted.", 130)

    def writing_to(folder):
        log = folder / "kattr.db-wal"
        return lambda: log.exists() and log.stat().st_size > 2_000_000

    file, store = tmp_path / "large.csv", workspace.store
    file.write_text("prompt,target\n" + "".join(f"{'word ' * 100}{number} is [MASK].,x\n" for number in range(30_000)))
    interrupt(["sets", "import", file], writing_to(store.folder))
    assert not store.sets.find("large")

    command("sets", "import", file)
    model = store.models.named(tiny, None) or (
        command("run", "cow-en", "--model", tiny) and store.models.named(tiny, None)
    )
    run = store.runs.create(
        Request(tiny, Settings(tiny).text, "nowhere"),
        [store.sets.find("large")],
        store.models.find_scope(model, Settings(tiny).text),
    )
    exported = tmp_path / "out" / "run.kattr"
    exported.parent.mkdir()
    interrupt(["history", "export", str(run.id), exported], lambda: any(exported.parent.iterdir()))
    assert not any(exported.parent.iterdir())
    command("history", "export", run.id, exported)
    interrupt(["history", "import", exported, "--workspace", tmp_path / "other"], writing_to(tmp_path / "other"))
    assert Workspace(tmp_path / "other").store.runs.recent() == []


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's memory")
@pytest.mark.parametrize("is_misled", [False, True])
def test_a_worker_keeps_within_its_limit_or_takes_smaller_steps_once_it_runs_out(
    workspace, tmp_path, monkeypatch, is_misled
):
    if is_misled:
        monkeypatch.setenv("PYTHONPATH", str(SIMULATED), prepend=os.pathsep)
        monkeypatch.setenv("SIMULATED_FREE_MEMORY", str(10**10))
    wide = tiny_architecture(
        "bert", False, intermediate_size=2**15, vocab_size=len(vocabulary()), initializer_range=0.02
    )
    model = save_tiny(tmp_path / "wide", wide)
    # The worker starts under a limit, as in a scheduler's job. It is tightened once the worker's size is known.
    limited = ("sh", "-c", f'ulimit -v {2**30} && exec "$@"', "sh")
    command("attribute", "It is [MASK].", "--target", "Paris", "--model", model, "--rule", "gauss:1", within=limited)
    worker = psutil.Process(workspace.store.workers.living()[0].pid)
    worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + 150_000_000,) * 2)
    ran = json.loads(command("run", "france-en", "--model", model, "--rule", "gauss:12", "--json").stdout)
    assert (ran["computed"], ran["failed"]) == (8, 0)
    assert ("allocate memory" in (workspace.store.folder / "worker.log").read_text()) == is_misled
    assert_whole(workspace, 9)
