"""How quickly each view opens and follows t and P, over 1,000 stored results of BERT's size.

Times run from the request to the finished lines of a 160x45 terminal's chart pane. Each is also given as
a ratio to reading the 1,000 score arrays from the store, which no view of them can beat by much.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kattr.engine import Lab
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.models import Model, Scope
from kattr.engine.records.results import Prediction, Result, Summary
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Space
from kattr.engine.scoring.settings import Settings
from kattr.engine.views import VIEWS
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.builtin.agreement import agreement_set
from kattr.prompts.items import Item, make_set
from kattr.store.results import Lookup
from kattr_tui.views.drawing import draw
from kattr_tui.views.request import DrawRequest

LAYERS, WIDTH = 12, 3072


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(folder)
        model = Model("random", "random", "", "bert", False, LAYERS, WIDTH)
        workspace.store.models.record(model)
        scope = workspace.store.models.ensure_scope(model, Settings().text)
        small = [stored(workspace, scope, f"fact {n}", facts(n, 1, 20)) for n in range(50)]
        large = [stored(workspace, scope, f"relation {n}", facts(50 + n, 50, 10)) for n in range(2)]
        pairs = [stored(workspace, scope, "pairs", list(agreement_set(rounds=9).items[:500]))]
        scope = workspace.store.models.scope(scope.id)

        summaries = [each.target for s in small for each in workspace.reader.scored_set(s, scope).prompts]
        reading = timed(lambda: [workspace.store.results.scores(each) for each in summaries])
        print(f"reading 1,000 arrays: {reading:.0f} ms\n")
        print(f"{'view':11}{'sets':>9}{'open, ms':>10}{'/ reading':>11}{'t, ms':>8}{'slowest':>9}{'P, ms':>8}")
        for name in (name for name, view in VIEWS.items() if view.compute and view.tab and not view.by_token):
            paired = VIEWS[name].examples == ("agreement",)
            for sets in [pairs] if paired else [small, large, small[:3]]:
                measure(Workspace(folder), name, sets, scope, reading)


def measure(workspace: Workspace, name: str, sets: list[StoredSet], scope: Scope, reading: float) -> None:
    lab = Lab(workspace.store.folder)
    request = DrawRequest(VIEWS[name], tuple(sets), scope, Parameters(), frozenset(), 0, 113, 36, True, None)

    def redraw(**choices: float) -> float:
        chosen = replace(request, parameters=Parameters(**choices))  # type: ignore[arg-type]
        return timed(lambda: draw(lab, chosen).data or exit(f"{name} drew nothing"))

    opening = redraw()
    by_t = [redraw(t=step / 20) for step in range(13)]
    by_p = statistics.median(redraw(p=p) for p in (0.2, 0.4, 0.6, 0.7, 0.8))
    shape = f"{len(sets)} x {sets[0].size}"
    print(
        f"{name:11}{shape:>9}{opening:10.0f}{opening / reading:11.1f}"
        f"{statistics.median(by_t):8.0f}{max(by_t):9.0f}{by_p:8.0f}"
    )


def facts(number: int, count: int, paraphrases: int) -> list[Item]:
    return [
        Item(
            f"{number} {fact} {n} [MASK]", "x", relation="r", language=f"l{number % 10}", fact=f"{number // 25} {fact}"
        )
        for fact in range(count)
        for n in range(paraphrases)
    ]


def stored(workspace: Workspace, scope: Scope, name: str, items: list[Item]) -> StoredSet:
    store, rng = workspace.store, np.random.default_rng(list(name.encode()))
    common = np.random.default_rng(0).standard_t(3, (LAYERS, WIDTH))
    with store.db.writing():
        for item in items:
            for answer in filter(None, (item.target, item.foil)):
                # Heavy tails that grow with depth, as real scores have.
                scores = (common + rng.standard_t(3, common.shape)) * np.geomspace(1e-4, 1e-3, LAYERS)[:, None]
                key = f"{item.prompt} {answer}"
                store.results.add([result(key, scores.astype(np.float32))])
                store.results.link(scope, [Lookup(item.prompt, answer, key)])
        return store.sets.add([make_set(name, items)])[0]


def result(key: str, scores: np.ndarray) -> Result:
    top = np.argsort(-scores.ravel())[:256]
    layers = np.stack([scores.mean(1), scores.std(1), scores.max(1)])
    best = (Prediction("x", 0.4),)
    return Result(
        Summary(-1, 1, 1, (key,), best, np.zeros(LAYERS), layers, top, scores.ravel()[top], key=key),
        scores,
        Space(*scores.shape),
    )


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


if __name__ == "__main__":
    main()
