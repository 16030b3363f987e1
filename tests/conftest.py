import gc
import json
import os
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner

from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.loop import WorkLoop
from kattr.engine.worker.resolving import resolve_device
from kattr.engine.workspace.supervisor import Supervisor
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item, make_set
from kattr_tui.cli import main
from tests.support.tiny import save_byte_level, save_tiny

# Files whose tests start other processes, drive the app or draw many figures.
SLOW = {
    *("cluster", "extending", "faults", "full_disk", "hosts", "hub", "simulated_gpu", "worker_process"),
    *("app", "app_experiments", "app_history", "app_sets", "exports", "public_data", "snapshots", "workspace_faults"),
    *("quick_rule", "monkey", "app_menu", "app_newcomer", "app_faults", "app_tokens", "app_texts"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        marked = any(item.get_closest_marker(name) for name in ("real_model", "gpu", "slow"))
        if not marked and item.path.stem.removeprefix("test_") not in SLOW:
            item.add_marker("quick")


def pytest_collection_finish():
    gc.freeze()  # the libraries' objects last, and sweeping them again and again is slow


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("KATTR_TEST_SHARED")
    if not folder:
        pytest.skip("set KATTR_TEST_SHARED to the folder of public data and published results")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def tiny_gpt(tmp_path_factory):
    return save_byte_level(tmp_path_factory.mktemp("tiny-gpt"), "gpt2", causal=True)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KATTR_HOME", str(tmp_path / "workspace"))
    monkeypatch.setenv("KATTR_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("KATTR_IDLE_SECONDS", "60")
    return tmp_path / "workspace"


class InlineWorker:
    """Does the worker's job in the test's own process, which saves importing torch each time."""

    def __init__(self):
        self.enabled = True
        self._lock = threading.Lock()

    def drain(self, store):
        device = resolve_device("cpu")
        with self._lock:
            while self.enabled and (run := store.queue.next_run(["auto", "cpu"])):
                WorkLoop(store, 0, device).work_on(run)


@pytest.fixture
def inline_worker(monkeypatch):
    worker = InlineWorker()
    monkeypatch.setattr(Supervisor, "revive", lambda supervisor: worker.drain(supervisor._store))
    return worker


@pytest.fixture
def workspace(inline_worker):
    opened = Workspace()
    yield opened
    opened.store.db.close()


@pytest.fixture
def score(workspace, tiny):
    """Scores (prompt, target[, foil]) rows. Returns the run, and each row's result or None."""

    def scoring(*rows, model=tiny, **settings):
        items = [Item(*row) for row in rows]
        run = workspace.wait(workspace.submit_items(items, Settings(model, **settings)))
        return run, workspace.reader.scored(items, workspace.scope_of(run))

    return scoring


@pytest.fixture
def add_set(workspace):
    def adding(name, *rows, **details):
        items = [row if isinstance(row, Item) else Item(*row) for row in rows]
        return workspace.store.sets.add([make_set(name, items, **details)], replace=True)[0]

    return adding


@pytest.fixture
def kattr(inline_worker, tiny):
    """Runs a command with the tiny model and checks its exit code. `.json` holds what --json printed."""

    def running(*arguments, code=0, model=tiny, input=None):
        brings_model = "--models" in arguments or ("--run" in arguments and arguments[0] != "run")
        chosen = [] if brings_model else ["--model", model]
        result = CliRunner().invoke(main, [*chosen, *map(str, arguments)], input=input)
        assert result.exit_code == code, result.output
        assert "Unexpected" not in result.stderr
        result.json = json.loads(result.stdout) if "--json" in arguments and result.stdout else None
        return result

    return running
