"""A sweep of ParaRel's size through the real queue, tokenizer and store, with made-up results in place of a model.

It gives the store's rate and size, how quickly the app then opens, and what the relation view costs.
"""

import argparse
import asyncio
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import prompts
from benchmarks.worker import score, scratch_workspace
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.experiments.sampling import chunks
from kattr.engine.lab.lab import Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.records.results import TOP_NEURONS, Prediction, Result, Summary
from kattr.engine.records.runs import Request, Run
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.scorer import Answered
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings
from kattr.engine.views import VIEWS
from kattr.engine.worker.pipeline import Pipeline
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.engine.workspace.viewing import view_report
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item, make_set
from kattr_tui.app import KattrApp
from kattr_tui.session import Session
from kattr_tui.views.pane import ViewPane

_GPU_BATCH, _CPU_BATCH = 512, 16
_FETCHED_AT_ONCE = 2048


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=250_000)
    count, checkpoint, opening = parser.parse_args().count, Checkpoint(DEFAULT_MODEL, None), {}
    with scratch_workspace() as workspace:
        real = score(workspace, prompts.sample(None, 32, checkpoint.tokeniser), Settings(), "cpu")
        _, rate = pretend(workspace, checkpoint, 512, _CPU_BATCH, dense=True)
        assert real.rate
        print(f"all but the model, as in a CPU run: {rate:.0f} prompts/s, {real.rate / rate:.1%} of its time")
    for size in (250, count):
        with scratch_workspace() as workspace:
            run, rate = pretend(workspace, checkpoint, size, _GPU_BATCH, dense=False)
            opening[size] = min(asyncio.run(time_opening(Workspace(workspace.store.folder))) for _ in range(3))
            gigabytes = workspace.store.garbage.disk_use() / 1e9
            print(f"{size:9,} results: {rate:.0f} a second, in {gigabytes:.2f} GB")
            print(f"{'':10}the app opens in {opening[size]:.2f} s")
            report_relations(workspace, run)
    print(f"opening takes {opening[count] / opening[250]:.2f}x as long")


def report_relations(workspace: Workspace, run: Run) -> None:
    """Each time is also a ratio to fetching the top neurons and doing nothing with them."""
    folder, db = workspace.store.folder, workspace.store.db
    started = time.perf_counter()
    for first in range(0, run.total, _FETCHED_AT_ONCE):
        sql = "SELECT top_neurons, top_scores FROM results WHERE id > ? LIMIT ?"
        db.all(sql, [first, _FETCHED_AT_ONCE])
    fetching = time.perf_counter() - started
    print(f"{'':10}their top neurons are fetched in {fetching:.2f} s")

    def report(what: str, seconds: float) -> None:
        print(f"{'':10}the relation view {what} in {seconds:.2f} s ({seconds / fetching:.2f}x that)", flush=True)

    before = workspace.store.garbage.disk_use()
    report("opens", time_relations(workspace, run))
    report("follows t", time_relations(workspace, run, t=0.35))
    report("follows P", time_relations(workspace, run, p=0.7))
    report("reopens", time_relations(workspace, run))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as another:
        report("reopens in another process", another.submit(time_reopening, folder, run.id).result())
    print(f"{'':10}its digest takes {(workspace.store.garbage.disk_use() - before) / 1e9:.2f} GB")


def time_relations(workspace: Workspace, run: Run, t: float = 0.3, p: float = 0.5) -> float:
    started, sets = time.perf_counter(), workspace.available_sets(run)
    view_report(workspace, VIEWS["relations"], sets, workspace.scope_of(run), Parameters(t=t, p=p))
    return time.perf_counter() - started


def time_reopening(folder: Path, run_id: int) -> float:
    workspace = Workspace(folder)
    return time_relations(workspace, workspace.store.runs.get(run_id))


def pretend(workspace: Workspace, checkpoint: Checkpoint, size: int, batch: int, dense: bool) -> tuple[Run, float]:
    """With its prompts a second, from the first claim until the last result is stored."""
    store, model, settings, rng = workspace.store, checkpoint.model, Settings(), np.random.default_rng(0)
    setup, shape = ScoringSetup(model.identity, settings, dense), (model.layers, model.width)
    scores, statistics = rng.random(shape, np.float32), rng.random((3, model.layers), np.float32)
    # Each of these ranks its top neurons much as the others do, like paraphrases, so that a fact selects some.
    tops = [np.argsort(np.arange(400) * rng.lognormal(size=400))[:TOP_NEURONS] * 90 for _ in range(64)]
    top_scores, predictions = (
        np.arange(1, TOP_NEURONS + 1, dtype=np.float32) ** -0.4,
        (Prediction("word", 0.123456789),) * 5,
    )

    def compute(questions: Sequence[Question]) -> Iterator[Answered]:
        for places in chunks(range(len(questions)), batch):
            yield {place: result(place) for place in places}

    def result(place: int) -> Result:
        arrays = (statistics[0], statistics, tops[place % len(tops)], top_scores)
        return Result(
            Summary(-1, 1, 1, ("paris",), predictions, *arrays, dense), scores if dense else None, model.space
        )

    items = [
        Item(
            f"The capital of country number {n} is [MASK].",
            "Paris",
            subject=f"country {n // 8}",
            relation=f"P{n // 8 % 38}",
        )
        for n in range(size)
    ]
    store.models.bind_name(model, "")
    scope, sets = store.models.ensure_scope(model, settings.text), store.sets.add([make_set("sweep", items)])
    run = store.runs.create(Request(settings.model, settings.text, "nowhere", dense=dense), sets, scope)
    started = time.perf_counter()
    Pipeline(store, 0, run, scope, checkpoint.tokeniser, setup).run(lambda: compute, lambda: False, lambda: None)
    return store.runs.get(run.id), size / (time.perf_counter() - started)


async def time_opening(workspace: Workspace) -> float:
    """Until the sets are listed and the chart pane is drawn."""
    started, app = (
        time.perf_counter(),
        KattrApp(lambda app: Session(app, Lab(workspace.store.folder), Settings(), "auto")),
    )
    async with app.run_test(size=(120, 35)):
        while not any(pane.drawing for pane in app.screen.query(ViewPane)):
            await asyncio.sleep(0.002)
        return time.perf_counter() - started


if __name__ == "__main__":
    main()
