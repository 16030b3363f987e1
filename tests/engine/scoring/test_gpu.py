"""CUDA against the CPU. None of these needs a network."""

import pytest
import torch

from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.paths import shortlist
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from tests.support.accuracy import relative_error
from tests.support.architectures import FAST, PLAIN, network_of
from tests.support.queries import attribute, random_query

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]


@pytest.fixture
def workspace():
    opened = Workspace()
    yield opened
    opened.supervisor.stop()


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_every_architecture_and_method(kind, causal, choices):
    cpu, gpu = network_of(kind, causal, choices), network_of(kind, causal, choices, "cuda")
    queries = [random_query(seed, 2, 2, causal, None if (kind, causal, choices) in FAST else 9) for seed in range(3)]
    for method in METHODS:
        for a, b in zip(*(attribute(each, queries, "gauss:4", method=method) for each in (gpu, cpu)), strict=True):
            assert relative_error(a[1].scores, b[1].scores) < 1e-4


@pytest.mark.parametrize("rule", ["auto", "quick"])
def test_frozen_rows_and_shortlists(monkeypatch, rule):
    monkeypatch.setattr(shortlist, "LISTED_WORDS", 100)
    queries = [random_query(seed, 2, 2) for seed in range(6)]
    gpu, cpu = (attribute(network_of("bert", False, {}, device), queries, rule) for device in ("cuda", "cpu"))
    for a, b in zip(gpu, cpu, strict=True):
        assert relative_error(a[1].scores, b[1].scores) < 5e-3  # rounding may change where auto refines


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-2), ("tf32", 5e-2), ("bfloat16", 0.5)])
def test_a_real_worker_on_every_gpu(workspace, tiny, tmp_path, precision, tolerance):
    elsewhere, found = Workspace(tmp_path / "cpu"), []
    for place, settings, device in (
        (workspace, Settings(tiny, precision=precision), "all"),
        (elsewhere, Settings(tiny), "cpu"),
    ):
        [stored] = place.sets_named(["agreement"])
        run = place.wait(place.submit([stored], settings, device))
        assert (run.computed, run.environment["device"].startswith("cuda")) == (240, device == "all")
        found.append(place.reader.scores(place.reader.scored_set(stored, place.scope_of(run)).prompts[0].target))
    elsewhere.supervisor.stop()
    assert relative_error(*found) < tolerance
