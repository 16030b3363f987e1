"""Runs commands on imitated cards, and compares what they find with the CPU's."""

import pytest

from kattr.engine.worker.loop import WorkLoop
from kattr.engine.worker.resolving import resolve_device
from kattr.engine.workspace.supervisor import Supervisor

EXPERIMENTS = [
    ["intervene", "france-en", "--suppress"],
    ["intervene", "france-en", "--amplify"],
    ["intervene", "france-en", "--curve", "--limit", 2],
    ["compare", "france-en", "--limit", 1],
    ["intervene", "france-en", "--scale", 3, "--at", "subject", "--limit", 2],
    ["trace", "france-en", "--limit", 2],
    ["circuit", "agreement", "--limit", 2, "--top", 3, "--pool", "role", "--method", "ig-input"],
    ["graph", "agreement", "--limit", 2, "--top", 1, "--neurons", 2],
    ["inspect", "H1:2", "france-en"],
    ["intervene", "france-en", "--neuron", "H1:2", "--limit", 2],
    ["scan", "france-en", "cow-en"],
    ["select", "--top", 3, "--test", "japan-en", "--limit", 3],
    ["activations", "Paris is a city.", "--neuron", "1:2"],
    ["generate", "It is [MASK].", "--neuron", "1:2", "--scale", "0,5", "--limit", 3],
    ["evaluate", "france-en", "--neuron", "1:2", "--scale", 3, "--unrelated", "agreement", "--limit", 4],
    ["inspect", "1.2", "france-en"],
    ["edit", "update", "moved", "france-en", "--to", "Rome", "--t", 0.1, "--limit", 8],
    ["edit", "update", "few", "france-en", "--to", "Rome", "--limit", 8],
    ["edit", "test", "france-en", "italy-en", "--way", "neurons,dense,dai", "--cumulative", "--t", 0.1],
    ["edit", "erase", "gone", "france-en", "--limit", 8],
]


def experiments(causal):
    """The arguments of every experiment, for a random model of this kind."""
    for arguments in EXPERIMENTS:
        arguments = ["agreement-causal" if causal and each == "agreement" else each for each in arguments]
        if arguments[0] == "graph" and not causal:
            continue
        if arguments[0] in ("intervene", "edit") and not {"--curve", "--neuron"} & {*arguments}:
            arguments += ["--p", 0]  # A random model's prompts agree on few neurons.
        yield [*arguments, "--json"]


def work_on(simulation, monkeypatch):
    """Has the commands' worker compute on the simulation, in this process. A workspace named `cpu` gets the CPU."""
    loops = {}

    def work(supervisor):
        store = supervisor._store
        while run := store.queue.next_run(["auto", "all", "cuda:0"]):
            if store.folder.name == "cpu":
                WorkLoop(store, 0, resolve_device("cpu")).work_on(run)
                continue
            with simulation:
                loops.setdefault("only", WorkLoop(store, 0, resolve_device("auto"))).work_on(run)

    monkeypatch.setattr(Supervisor, "revive", work)
    return simulation


def assert_same_rows(ours, theirs):
    for row, expected in zip(ours["rows"], theirs["rows"], strict=True):
        for key in expected.keys() - {"seconds"}:
            value = expected[key]
            assert row[key] == (pytest.approx(value, rel=1e-3, abs=1e-6) if isinstance(value, float) else value)
