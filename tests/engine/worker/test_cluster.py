"""A real Ray cluster on loopback, with an actor killed in the middle of a run."""

import json
import subprocess
import sys
import tempfile
from unittest.mock import Mock

import psutil
import pytest
import torch

from kattr.engine.machine import device_names
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.records.space import BERT_BASE, Space
from kattr.engine.worker.cluster import Cluster
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item, make_set
from tests.support.accuracy import relative_error
from tests.support.processes import PATIENCE_SECONDS, command, until
from tests.support.queries import attribute

PROMPTS = 96
HEAD = """
import sys, ray
context = ray.init(num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1", _temp_dir=sys.argv[1],
                   object_store_memory=100_000_000)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cluster(monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every part of Ray on loopback
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # Ray's socket paths must be short
        head = subprocess.Popen(
            [sys.executable, "-P", "-c", HEAD, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        yield head.stdout.readline().strip(), psutil.Process(head.pid)
        head.communicate(timeout=PATIENCE_SECONDS)


def actors(head):
    return [
        each for each in head.children(recursive=True) if each.is_running() and each.name().startswith("ray::Actor")
    ]


def test_a_run_survives_the_death_of_an_actor(cluster, tiny, tmp_path):
    (address, head), workspace = cluster, Workspace()
    assert address.startswith("127.0.0.1:")
    items = [Item(f"The capital of {' '.join(str(number))} is [MASK].", "Paris") for number in range(PROMPTS)]
    [stored] = workspace.store.sets.add([make_set("long", items)])
    try:
        command("run", "long", "--model", tiny, "--rule", "gauss:50", "--ray", address, "--detach")
        until(lambda: workspace.store.runs.get(1).computed or workspace.store.runs.get(1).error)
        [actor] = actors(head)
        assert not any("kattr.db" in file.path for file in actor.open_files())
        actor.kill()
        assert workspace.store.runs.get(1).done < PROMPTS
        finished = json.loads(command("wait", "1", "--json").stdout)
    finally:
        workspace.supervisor.stop()
    assert [finished[key] for key in ("state", "computed", "failed", "device")] == [
        "done",
        PROMPTS,
        0,
        f"ray:{address}",
    ]
    assert "An actor died" in (workspace.store.folder / "worker.log").read_text()
    assert workspace.store.db.value("SELECT count(*) FROM results") == PROMPTS
    until(lambda: not actors(head))

    checkpoint, last = (
        Checkpoint(tiny, None),
        workspace.reader.scored_set(stored, workspace.scope_of(workspace.store.runs.get(1))).prompts[-1],
    )
    query = checkpoint.tokeniser.encode(last.item.prompt, last.item.target)
    [[local]] = attribute(checkpoint.network(torch.device("cpu"), lambda *_: None), [query], "gauss:50")
    assert relative_error(workspace.reader.scores(last.target), local.scores) < 1e-5


@pytest.mark.parametrize(
    ("space", "dense", "prompts"),
    [(BERT_BASE, True, 1024), (Space(32, 14_336), True, 87), (Space(32, 14_336), False, 1024)],
)
def test_a_shipment_is_limited_by_the_size_of_its_scores(space, dense, prompts):
    ray = Mock(nodes=lambda: [{"Alive": True, "Resources": {"GPU": 1}}])
    assert Cluster(ray, Mock(model=Mock(space=space)), Mock(dense=dense))._shipment == prompts


def test_without_ray_the_extra_is_named(kattr, monkeypatch):
    monkeypatch.setattr(device_names, "find_spec", lambda name: None)
    assert "kattr[ray]" in kattr("run", "france-en", "--ray", "auto", code=2).stderr
