import random
import subprocess
import sys

import pytest

from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr.store.queue import DEATHS_BEFORE_FAILURE, Outcome
from kattr.store.store import Store


@pytest.fixture
def queued(workspace, add_set, inline_worker, tiny):
    def queueing(size):
        inline_worker.enabled = False
        rows = [(f"{size} {number} [MASK]", "Paris") for number in range(size)]
        return workspace.submit([add_set(f"set of {size}", *rows)], Settings(tiny))

    return queueing


@pytest.fixture
def scope(score, workspace):
    return workspace.scope_of(score(("[MASK]", "Paris"))[0])


def test_processes_can_create_one_workspace_at_once(home):
    program = "from kattr.engine.workspace.workspace import Workspace; print(len(Workspace().store.sets.all()))"
    racers = [subprocess.Popen([sys.executable, "-P", "-c", program], stdout=subprocess.PIPE) for _ in range(5)]
    assert {int(racer.communicate()[0]) for racer in racers} == {len(Store(home).sets.all())}
    assert home.stat().st_mode & 0o077 == (home / "kattr.db").stat().st_mode & 0o077 == 0


def test_a_run_keeps_its_prompts_when_their_set_is_replaced(workspace, queued, add_set):
    run = queued(3)
    add_set("set of 3", ("Something [MASK].", "else"))
    [frozen] = workspace.store.runs.sets(run)
    assert [item.prompt for item in workspace.store.sets.items(frozen)] == [f"3 {n} [MASK]" for n in range(3)]


def test_a_short_run_goes_ahead_of_a_long_one(workspace, queued):
    long, short = queued(100), queued(1)
    assert workspace.store.queue.next_run(["auto"]).id == short.id
    workspace.store.runs.pause(short.id)
    assert workspace.store.queue.next_run(["auto"]).id == long.id
    assert workspace.store.queue.next_run(["cuda:0"]) is None


def test_a_prompt_that_keeps_killing_workers_fails_alone(workspace, scope, queued):
    run, queue, deaths = queued(20), workspace.store.queue, 0
    while tasks := queue.claim(run, 1, 8):
        if any(task.item.prompt == "20 5 [MASK]" for task in tasks):
            deaths += 1
            queue.release(1, died=True)
        else:
            queue.finish(run, scope, 1, [Outcome(task, computed=True) for task in tasks], 0)
    run = workspace.store.runs.get(run.id)
    [failure] = workspace.store.runs.failures(run)
    assert (run.state, run.computed, failure.row, deaths) == ("done", 19, 6, DEATHS_BEFORE_FAILURE)


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_events_counts_each_prompt_exactly_once(workspace, scope, queued, seed):
    rng, store, run = random.Random(seed), workspace.store, queued(30)
    held, finished = {1: [], 2: []}, []
    for _ in range(120):
        worker, event = rng.choice([1, 2]), rng.choice(["claim", "finish"] * 3 + ["fail", "die", "steer"])
        if event == "claim":
            claimed = store.queue.claim(run, worker, rng.randint(1, 4))
            assert not claimed or store.runs.get(run.id).active
            held[worker] += claimed
        elif event == "die":
            store.queue.release(worker, died=True)
            store.queue.finish(run, scope, worker, [Outcome(task) for task in held[worker]], 0)  # too late to count
            held[worker] = []
        elif event == "steer":
            before = store.runs.get(run.id)
            try:
                rng.choice([store.runs.pause, store.runs.resume, store.runs.cancel, store.runs.retry])(run.id)
            except KattrError:
                assert store.runs.get(run.id) == before
        elif held[worker]:
            task = held[worker].pop()
            store.queue.finish(run, scope, worker, [Outcome(task, error="no" if event == "fail" else None)], 0)
            finished += [task.id] * (event == "finish")
        now = store.runs.get(run.id)
        assert now.cached == len(finished) == len(set(finished))
        assert now.failed == len(store.runs.failures(now))
        assert now.total - now.cached == store.db.value("SELECT count(*) FROM tasks")
        assert (now.state == "done") == (now.done == now.total)
