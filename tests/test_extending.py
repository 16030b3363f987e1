"""A method, an objective, a view and an experiment are each one module and one registry line.

They are added to a copy of the source, and used through real commands and a real worker.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch

from kattr.engine import Lab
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
from typing import Annotated

from msgspec import Struct

from kattr.engine.analysis.data import Table, ViewData
from kattr.engine.experiments.finding import Finding, required
from kattr.engine.experiments.job import Job
from kattr.engine.experiments.spec import Sampling
from kattr.engine.models.query import Scaling
from kattr.engine.records.options import Neurons, Option, OtherSet

class Lesion(Sampling, frozen=True, kw_only=True):
    "Lesion some neurons, in two sets."

    neurons: Annotated[Neurons, Option("Those to zero.")]
    first: Annotated[int | None, Option("Only this many prompts of each set.", 1, 100)] = None
    beside: Annotated[OtherSet, Option("A second set.", required=True)] = None

class Lesioned(Struct):
    probabilities: list[float]

def plan(bench, spec):
    def step():
        cases, _ = bench.cases([*bench.subjects[0].items[: spec.first], *bench.control("beside")[: spec.first]])
        scalings = [Scaling(case.query, bench.space.ravel(spec.neurons), 0) for case in cases]
        return Finding(Lesioned(bench.probabilities(scalings)))

    return [step]

def report(spec, findings):
    table = Table("rows", "Without them", {"p": required(Lesioned, findings)[0].probabilities})
    return ViewData((table,), table, f"{len(table)} lesioned prompts")

JOB = Job("lesion", Lesion, (Lesioned,), plan, report)
"""
# It runs beside the copy of the source, and prints what Python and the app give.
USER = """
import asyncio, json, sys

from kattr.engine import Lab
from tests.support.driving import running_app

async def in_the_app(lab):
    async with running_app(lab.workspace, sys.argv[1]) as app:
        await app.choose("Lesion some")
        await app.fill(neurons="L1:2 L2:5", first="3", beside="germany-en")
        await app.press("enter")
        await app.sees("6 lesioned prompts")

lab = Lab(model=sys.argv[1])
from_python = lab.submit("lesion", "france-en", neurons=[(1, 2), (2, 5)], first=2, beside="germany-en").wait()
asyncio.run(in_the_app(lab))
print(json.dumps([from_python.rows, lab.runs.report(lab.runs.all()[0]).rows]))
"""
# Each with its folder, the import that its line needs, and the line with the one that it follows.
ADDITIONS = [
    (METHOD, "scoring/methods", "", "METHODS = {", '"toy": Method("toy.attribute"),'),
    (OBJECTIVE, "scoring/objectives", "toy", '"margin": Margin(),', '"root": toy.Root(),'),
    (VIEW, "views", "toy", "    _METHODS,", "toy.VIEW,"),
    (EXPERIMENT, "experiments", "toy", "inspection.JOB,", "toy.JOB,"),
]


@pytest.fixture
def extended(tmp_path, tiny, monkeypatch):
    site = tmp_path / "site"
    for package in ("engine", "store", "prompts"):
        shutil.copytree(ROOT / package, site / "kattr" / package)
    (site / "kattr/__init__.py").touch()
    for module, place, needed, anchor, line in ADDITIONS:
        folder = site / "kattr/engine" / place
        (folder / "toy.py").write_text(module)
        registry = (folder / "__init__.py").read_text().replace(anchor, f"{anchor}\n    {line}")
        (folder / "__init__.py").write_text((f"from . import {needed}\n" if needed else "") + registry)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), str(ROOT)]))
    yield lambda *arguments: json.loads(command("--model", tiny, *arguments, "--json").stdout)
    command("worker", "stop")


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
    neurons = network.space.ravel([(1, 2), (2, 5)])
    france, germany = (
        [by_hand(network, source.tokeniser.encode(each["prompt"], each["target"]), neurons) for each in items]
        for items in map(Lab().sets.items, ("france-en", "germany-en"))
    )
    rows = extended("lesion", "france-en", "--neurons", "L1:2", "--neurons", "L2:5", "--beside", "germany-en")["rows"]
    user = subprocess.run([sys.executable, "-P", "-c", USER, tiny], capture_output=True, text=True, check=False)
    assert user.returncode == 0, user.stderr
    for found, first in zip([rows, *json.loads(user.stdout)], (None, 2, 3), strict=True):
        assert [row["p"] for row in found] == pytest.approx(france[:first] + germany[:first], rel=1e-4)
