"""Every view against a stored picture of it, and every screen at every size.

After a deliberate change, write the pictures again with KATTR_UPDATE_SNAPSHOTS=1 and read their diff.
"""

import os
from pathlib import Path

import numpy as np
import pytest

from kattr.engine.experiments.comparison.spec import Comparison
from kattr.engine.records.models import Model
from kattr.engine.records.results import Prediction, Result, Summary
from kattr.engine.records.runs import Request
from kattr.engine.records.space import Space
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.settings import Settings
from kattr.engine.views import VIEWS
from kattr.store.results import Lookup
from tests.support.driving import running_app

SNAPSHOTS = Path(__file__).parent / "snapshots"
LAYERS, WIDTH = 6, 40
SIZES = [(80, 24), (120, 35), (200, 50)]


def noise(text):
    """From whole numbers and a generator whose stream numpy keeps fixed, so that every machine draws the same."""
    return np.random.RandomState(list(text.encode())).randint(0, 64, (LAYERS, WIDTH)) ** 4 / 2**24


@pytest.fixture
def filled(workspace, inline_worker):
    """The built-in sets with made-up scores, in which a fact's prompts and a relation's facts are alike."""
    inline_worker.enabled = False
    store, spec = workspace.store, Settings().text
    store.models.bind_name(model := Model("made up", "made-up", "", "bert", False, LAYERS, WIDTH), "")
    scope = store.models.ensure_scope(model, spec)
    with store.db.writing():
        for item in (item for each in store.sets.all() for item in store.sets.items(each)):
            for answer in filter(None, (item.target, item.foil)):
                name = f"{item.prompt} {answer}"
                mixed = 2 * noise(answer) + 2 * noise(f"r{item.relation}") + noise(name)
                scores = (mixed**2 * np.arange(1, LAYERS + 1)[:, None] / 1024).astype(np.float32)
                top, guess = np.argsort(-scores.ravel(), kind="stable"), (-1 - (answer == item.foil), 1, 1, (answer,))
                layers = np.stack([scores.mean(1), scores.std(1), scores.max(1)])
                summary = Summary(
                    *guess, (Prediction(answer, 0.4),), np.zeros(LAYERS), layers, top, scores.ravel()[top], key=name
                )
                store.results.add([Result(summary, scores, Space(*scores.shape))])
                store.results.link(scope, [Lookup(item.prompt, answer, name)])
    request = Request("made-up", spec, "cpu", "comparison", 0, Comparison().to_json())
    run = store.runs.create(request, workspace.sets_named(VIEWS["methods"].examples), scope)
    methods = {
        method: {
            "tops": [[*range(place, place + 10)]],
            "curves": [[0.5 / (1 + k / (place + 1)) for k in range(11)]],
            "seconds": [2**place],
        }
        for place, method in enumerate(METHODS)
    }
    store.findings.restore(run, [{}, {"methods": methods, "random": [[0.5] * 11]}], 2)
    return workspace


@pytest.mark.parametrize("size", [SIZES[0], SIZES[2]], ids=str)
async def test_each_view_looks_as_it_did(filled, size):
    async with running_app(filled, "made-up", size) as app:
        for name in (name for name, view in VIEWS.items() if view.tab):
            await app.view(name)
            await app.mark_examples()
            picture = "".join(line.rstrip() + "\n" for line in app.screen.split("\n"))
            file = SNAPSHOTS / f"{name}-{size[0]}x{size[1]}.txt"
            if os.environ.get("KATTR_UPDATE_SNAPSHOTS"):
                file.write_text(picture, encoding="utf-8")
            assert picture == file.read_text(encoding="utf-8"), name


@pytest.mark.parametrize(
    ("size", "theme"), [*zip(SIZES, ["textual-light", "textual-dark", "ansi-dark"], strict=True)], ids=str
)
async def test_every_dialog_shows_its_title_and_its_way_out(filled, size, theme):
    keys = {"n": "New set", "i": "Import", "s": "Suppress", ".": "Inspect", ":": "Ask", "m": "Model and", "a": "Set: "}
    keys |= {"h": "History", "x": "Export", "S": "Save a group", "t": "Steer", "?": "Help"}
    entries = [("More", "Build a set"), ("Prompt", "New prompt"), ("Prompt", "Paste"), ("More", "Test the paper")]
    entries += [("Set", "Score with"), ("Run", "Again"), ("Run", "Methods"), ("Run", "Write a script")]
    async with running_app(filled, "made-up", size) as app:
        app.app.theme = theme
        for pressed, title in keys.items():
            await app.press(pressed)
            await app.sees(title, "esc c")
            await app.press("escape")
        for page, label in entries:
            await app.menu(page, label)
            await app.sees("esc c")
            await app.press("escape")


async def test_maximising_and_copying(filled):
    async with running_app(filled, "made-up", (80, 24)) as app:
        await app.press("tab")
        await app.menu("More", "Maximise")
        assert "We flew to [Paris], the French capital, last spring." in app.screen and "Prompt sets" not in app.screen
        await app.menu("Prompt", "Copy")
        assert app.app.clipboard == "The capital of France is [MASK]."
        await app.menu("More", "Maximise")
        await app.view("layers")
        await app.menu("Chart", "Copy")
        assert "Prompt sets" in app.screen
        assert app.app.clipboard.splitlines()[0].startswith("layer,france-en,")
