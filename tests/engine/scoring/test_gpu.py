"""CUDA against the CPU. None of these needs a network."""

import json

import pytest
import torch
from click.testing import CliRunner

from kattr.engine import Lab
from kattr.engine.models.fitting import Room
from kattr.engine.scoring.methods import methods_at_answer
from kattr.engine.scoring.paths import shortlist
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr_tui.cli import main
from tests.support.accuracy import relative_error
from tests.support.architectures import FAST, GROUPED, PLAIN, network_of
from tests.support.loading import cramped, loaded, save_as
from tests.support.on_cards import assert_same_rows, experiments
from tests.support.queries import attribute, random_query
from tests.support.tiny import save_byte_level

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
    for method in methods_at_answer():
        for a, b in zip(*(attribute(each, queries, "gauss:4", method=method) for each in (gpu, cpu)), strict=True):
            assert relative_error(a[1].scores, b[1].scores) < 1e-4


@pytest.mark.parametrize("rule", ["auto", "quick"])
def test_frozen_rows_and_shortlists(monkeypatch, rule):
    monkeypatch.setattr(shortlist, "LISTED_WORDS", 100)
    queries = [random_query(seed, 2, 2) for seed in range(6)]
    gpu, cpu = (attribute(network_of("bert", False, {}, device), queries, rule) for device in ("cuda", "cpu"))
    for a, b in zip(gpu, cpu, strict=True):
        assert relative_error(a[1].scores, b[1].scores) < 5e-3  # rounding may change where auto refines


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_cards_own_products_on_one_card_and_on_all(tmp_path, dtype):
    folder = save_as(tmp_path, "llama", True, dtype, intermediate_size=192, **GROUPED)
    queries = [random_query(seed, 2, causal=True) for seed in range(3)]
    expected = attribute(loaded(folder), queries, "gauss:4")
    cards = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    choices = [[Room(cards[0], 10**10)]]
    if len(cards) > 1:
        choices.append([cramped(folder, 0.7 * dtype.itemsize, card) for card in cards])
    for rooms in choices:
        network = loaded(folder, rooms)
        assert (len(network.devices) > 1) == (len(rooms) > 1)
        for [a], [b] in zip(attribute(network, queries, "gauss:4"), expected, strict=True):
            assert relative_error(a.scores, b.scores) < 3e-4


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


@pytest.mark.parametrize(("kind", "causal"), [("llama", True), ("roberta", False)])
def test_experiments_and_several_forms_in_a_real_worker(tmp_path, kind, causal):
    folder = save_byte_level(tmp_path / "model", kind, causal)
    labs = [Lab(tmp_path / device, model=folder, device=device) for device in ("cuda", "cpu")]
    forms = {"target": "Paris", "aliases": ["Lutetia"], "foils": ["Rome", "Lyon", "Marseille"]}
    try:
        ours, theirs = (lab.using(objective="margin", rule="gauss:4").score("It is [MASK].", **forms) for lab in labs)
        assert relative_error(ours.array, theirs.array) < 1e-3
        for arguments in experiments(causal):
            ours, theirs = (_report_of(lab, arguments) for lab in labs)
            assert_same_rows(ours, theirs)
    finally:
        for lab in labs:
            lab.workspace.supervisor.stop()


def _report_of(lab, arguments):
    where = ("--workspace", lab.store.folder, "--model", lab.settings.model, "--device", lab.device)
    result = CliRunner().invoke(main, [str(each) for each in (*where, *arguments)])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
