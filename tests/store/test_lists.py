"""Long sets are edited without keeping a copy for every step of the undo history."""

import random

import pytest

from kattr.engine.scoring.settings import Settings
from kattr.prompts.items import Item
from kattr.store import lists


@pytest.mark.parametrize("seed", range(5))
def test_any_edits_undos_and_redos_give_the_items_of_plain_lists(workspace, add_set, monkeypatch, seed):
    monkeypatch.setattr(lists, "_SHORTEST_THINNED", 1)
    rng, sets = random.Random(seed), workspace.store.sets
    versions, place = [[Item(f"{number} [MASK]", "x") for number in range(20)]], 0
    held = [(add_set("mine", *versions[0]), versions[0])]
    for step in range(60):
        stored, choice = workspace.set_named("mine"), rng.random()
        if choice < 0.25 and place:
            sets.changes.undo()
            place -= 1
        elif choice < 0.4 and place < len(versions) - 1:
            sets.changes.redo()
            place += 1
        else:
            start, stop = sorted(rng.choices(range(stored.size + 1), k=2))
            added = [Item(f"{step}.{number} [MASK]", "x") for number in range(rng.randrange(5))]
            versions[place + 1 :] = [versions[place][:start] + added + versions[place][stop:]]
            place += 1
            held.append((sets.splice(stored, start, stop, added), versions[place]))
        # By SQL alone, as the queue and the views read them.
        current = workspace.set_named("mine")
        rows = workspace.store.db.all("SELECT prompt FROM items WHERE list = ? ORDER BY position", [current.list_id])
        assert [row[0] for row in rows] == [item.prompt for item in versions[place]]
    for stale, items in rng.sample(held, len(held)):
        assert sets.items(stale) == items


def test_ten_deletions_add_no_copies_and_a_run_keeps_its_own(workspace, add_set, inline_worker, tiny):
    inline_worker.enabled, store = False, workspace.store
    first = stored = add_set("long", *[(f"{number} [MASK]", "x") for number in range(2000)])
    before = store.db.value("SELECT count(*) FROM items")
    for _ in range(10):
        stored = store.sets.splice(stored, 5, 6, [])
    assert store.db.value("SELECT count(*) FROM items") == before
    run = workspace.submit([first], Settings(tiny))  # from a process that has not seen the deletions
    assert (run.cached, store.db.value("SELECT count(*) FROM tasks")) == (0, 2000)
    store.runs.cancel(run.id)
    store.sets.splice(stored, 0, 1, [])
    store.garbage.collect(store.garbage.find())
    assert [len(store.sets.items(each)) for each in (first, workspace.set_named("long"))] == [2000, 1989]
    store.db.check_integrity()


@pytest.mark.parametrize(
    "read",
    [
        lambda store, stored: store.results.count_missing(None, stored)[0],
        lambda store, stored: len(store.results.missing(None, stored, False)),
        lambda store, stored: store.sets.count_usable(stored, True),
        lambda store, stored: len(store.sets.search(stored, "mask")),
    ],
)
def test_a_set_from_before_an_edit_never_reads_as_empty(workspace, add_set, read):
    stale = add_set("long", *[(f"{number} [MASK]", "x") for number in range(1000)])
    workspace.store.sets.splice(stale, 0, 1, [])
    assert read(workspace.store, stale) == 1000
