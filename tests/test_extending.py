"""A method, an objective, a view and an experiment are each one module and one registry line.

They are added to a copy of the source, and used through real commands and a real worker.
"""

import json
import os
import shutil

import pytest
import torch

from kattr.engine.models.checkpoint import Checkpoint
from tests.support.paths import ROOT
from tests.support.processes import command
from tests.support.queries import by_hand

METHOD = """
from kattr.engine.scoring.methods.local import gradient_times_activation
from kattr.engine.scoring.methods.work import Attributions

def attribute(work):
    found = gradient_times_activation(work)
    return Attributions(3 * found.scores, found.logits)
"""
OBJECTIVE = """
from kattr.engine.scoring.objectives.objective import Objective

class Root(Objective):
    term = "log-probability"

    def value(self, total):
        return (total / 2).exp()

    def slope(self, total):
        return (total / 2).exp() / 2
"""
VIEW = """
from kattr.engine.analysis.data import Table, ViewData
from kattr.engine.views.view import View

def compute(sets, parameters):
    table = Table.of_rows("rows", "Ranks", [{"rank": each.target.rank} for each in sets[0].prompts])
    return ViewData((table,), table, "")

VIEW = View("ranks", "How does each answer rank?", compute, ("france-en",), uses=())
"""
EXPERIMENT = """
from msgspec import Struct

from kattr.engine.analysis.data import Table, ViewData
from kattr.engine.experiments.experiment import Experiment
from kattr.engine.experiments.finding import Finding, required
from kattr.engine.experiments.spec import Sampling
from kattr.engine.models.query import Scaling

class Lesion(Sampling, frozen=True, kw_only=True):
    layer: int = 0

class Lesioned(Struct):
    probabilities: list[float]

def plan(bench, spec):
    def step():
        cases, _ = bench.cases(bench.subjects[0].items)
        scalings = [Scaling(case.query, bench.space.in_layer(spec.layer), 0) for case in cases]
        return Finding(Lesioned(bench.probabilities(scalings)))

    return [step]

def report(spec, findings):
    table = Table("rows", "Without the layer", {"p": required(Lesioned, findings)[0].probabilities})
    return ViewData((table,), table, f"layer {spec.layer}")

EXPERIMENT = Experiment("lesion", Lesion, (Lesioned,), plan, report)
"""
# Each with its folder, the import that its line needs, and the line with the one that it follows.
ADDITIONS = [
    (METHOD, "scoring/methods", "", "METHODS = {", '"toy": Method("toy.attribute"),'),
    (OBJECTIVE, "scoring/objectives", "toy", '"margin": Margin(),', '"root": toy.Root(),'),
    (VIEW, "views", "toy", "    _METHODS,", "toy.VIEW,"),
    (EXPERIMENT, "experiments", "toy", "inspection.EXPERIMENT,", "toy.EXPERIMENT,"),
]


@pytest.fixture
def extended(tmp_path, tiny):
    site = tmp_path / "site"
    for package in ("engine", "store", "prompts"):
        shutil.copytree(ROOT / package, site / "kattr" / package)
    (site / "kattr/__init__.py").touch()
    for module, place, needed, anchor, line in ADDITIONS:
        folder = site / "kattr/engine" / place
        (folder / "toy.py").write_text(module)
        registry = (folder / "__init__.py").read_text().replace(anchor, f"{anchor}\n    {line}")
        (folder / "__init__.py").write_text((f"from . import {needed}\n" if needed else "") + registry)
    env = os.environ | {"PYTHONPATH": str(site)}
    yield lambda *arguments: json.loads(command("--model", tiny, *arguments, "--json", env=env).stdout)
    command("worker", "stop", env=env)


def test_one_of_each(extended, tiny):
    asked = ("attribute", "The capital of France is [MASK].", "--target", "Paris")
    plain = extended(*asked, "--method", "gradient")
    toy = extended(*asked, "--method", "toy", "--objective", "root")
    slope_of_root = 0.5 / plain["probability"] ** 0.5
    assert toy["neurons"][0]["score"] == pytest.approx(3 * slope_of_root * plain["neurons"][0]["score"], rel=1e-4)
    assert extended(*asked, "--objective", "root")["residual"] < 0.05

    assert extended("run", "france-en", "--method", "toy")["computed"] == 8
    assert extended("view", "ranks", "--method", "toy")["rows"][0] == {"rank": plain["rank"]}
    assert {"action": "views.ranks", "keys": ""}.items() <= next(
        each for each in extended("config", "keys")["keys"] if "ranks" in each["action"]
    ).items()

    source = Checkpoint(tiny, None)
    network = source.network(torch.device("cpu"), lambda *_: None)
    without = by_hand(network, source.tokeniser.encode(asked[1], "Paris"), network.space.in_layer(2))
    assert extended("lesion", "france-en", "--layer", 2)["rows"][0]["p"] == pytest.approx(without, rel=1e-4)
