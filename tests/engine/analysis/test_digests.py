"""Relations on large sets: a digest shows what the results themselves do, and one on disk is never stale."""

import errno
import itertools
import json
import random
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest

from kattr.engine.analysis import sparse
from kattr.engine.analysis.digest import FLAGS
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.inputs import ModelInput
from kattr.engine.records.models import Model
from kattr.engine.records.results import Guess, Result
from kattr.engine.scoring.settings import Settings
from kattr.engine.views import VIEWS
from kattr.engine.workspace import reader, viewing
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, make_set
from kattr.store import digest_files
from kattr.store.results import Lookup
from kattr_tui.actions import BY_ID
from kattr_tui.views import pane
from tests.support.arrays import pair, scored_set, summary, view
from tests.support.driving import running_app
from tests.support.processes import PATIENCE_SECONDS

MODEL = Model("made-up", "made-up", "", "bert", False, 3, 40)
TOP = 16
WARNINGS = ["", "", "", "It expects a space."]


@pytest.fixture(autouse=True)
def every_set_is_large(monkeypatch):
    monkeypatch.setattr(viewing, "_MANY_PROMPTS", 0)
    monkeypatch.setattr(reader, "_PAGE", 7)
    monkeypatch.setattr(sparse, "TOP_NEURONS", TOP)
    monkeypatch.setattr(digest_files, "_SPARE_BYTES", 0)


def scope_in(workspace, objective="probability"):
    workspace.store.models.record(MODEL)
    return workspace.store.models.ensure_scope(MODEL, Settings(objective=objective).text)


def some_items(seed, count=60):
    rng = random.Random(seed)
    return [
        Item(
            f"{seed} {number} [MASK]",
            "good",
            foil=rng.choice(["", "bad"]),
            subject=rng.choice(["a", "A", "b", "c", "d"]),
            relation=rng.choice(["", "near", "Near", "far"]),
            language=rng.choice(["", "en", f"rare-{number}"]),
        )
        for number in range(count)
    ]


def made_up(key, contrasts=False, dense=None):
    """The key decides all of it."""
    rng = np.random.default_rng(list(key.encode()))
    common = np.random.default_rng(0).standard_t(2, MODEL.space)
    scores = (common + rng.standard_t(2, MODEL.space)).astype(np.float32)
    scores = -abs(scores) if rng.random() < 0.05 else scores
    whole = summary(scores, rng.random(), int(rng.integers(1, 3)), (str(rng.integers(4)),))
    kept = rng.choice([TOP, TOP, TOP, 5])
    is_dense = rng.random() < 0.3 and kept == TOP
    found = replace(
        whole,
        key=key,
        top_neurons=whole.top_neurons[:kept],
        top_scores=whole.top_scores[:kept],
        residuals=np.array([[0, 0, 0], [0.03, 0.04, 0], [0, 0.05, 0], [0.03, 0.03, 0.03], []][rng.integers(5)]),
        warning=rng.choice(WARNINGS),
        foil=Guess(np.log(rng.random()), 0, 1, ("bad",), (), warning=rng.choice(WARNINGS)) if contrasts else None,
    )
    return Result(found, scores if (is_dense if dense is None else dense) else None, MODEL.space)


def fill(workspace, scope, items, share=1.0, dense=None):
    rng = random.Random(0)
    for item in items:
        for answer in scope.answers(item):
            if rng.random() < share:
                key = f"{item.prompt} {answer}"
                shown = ModelInput((), ("doubtful",) * (rng.random() < 0.2))
                workspace.store.results.add([made_up(key, scope.contrasts, dense)])
                workspace.store.results.link(scope, [Lookup(item.prompt, answer, key, shown)])


def add(workspace, name, items, kind=""):
    return workspace.store.sets.add([make_set(name, items, kind)], replace=True)[0]


def drawn(workspace, sets, scope, plainly=False, on_reading=None, **choices):
    relations = replace(VIEWS["relations"], needs_prompts=plainly)
    scope = workspace.store.models.scope(scope.id)
    try:
        report = viewing.view_report(workspace, relations, sets, scope, Parameters(**choices), on_reading)
    except KattrError as error:
        return str(error)
    return json.dumps(report.record()), report.data.caption, report.data.notes, report.data.too_sparse


def reopened(sets, scope, **choices):
    """Whether another process had to read the results. What it shows must be right either way."""
    other, shares = Workspace(), []
    assert drawn(other, sets, scope, on_reading=shares.append, **choices) == drawn(other, sets, scope, True, **choices)
    other.store.db.close()
    return bool(shares)


@pytest.fixture
def digested(workspace):
    scope, items = scope_in(workspace), some_items(0)
    fill(workspace, scope, items[:50], dense=False)
    sets = [add(workspace, "facts", items)]
    assert reopened(sets, scope) and not reopened(sets, scope)
    return sets, scope


@pytest.mark.parametrize("objective", ["probability", "margin"])
def test_a_digest_shows_what_the_results_do(workspace, objective):
    scope, sets = scope_in(workspace, objective), []
    for seed, kind in enumerate(["factual", "grammatical"]):
        fill(workspace, scope, some_items(seed), share=0.9)
        sets.append(add(workspace, kind, some_items(seed), kind))
    sets += [add(workspace, "unscored", some_items(2, 3)), add(workspace, "empty", [])]
    seen = set()
    for absolute, thresholds in ((False, (0.6, 0.4, 0.2, 0.1, 0, 1)), (True, (6, 2.5, 0.5))):
        for t, p, known_only in itertools.product(thresholds, (0, 0.5, 0.8), (False, True)):
            choices = {"t": t, "p": p, "known_only": known_only, "absolute": absolute}
            seen.add(expected := drawn(workspace, sets, scope, plainly=True, **choices))
            assert drawn(workspace, sets, scope, **choices) == expected, choices
    assert len(seen) == 54 and not any(isinstance(each, str) for each in seen)


@pytest.mark.parametrize("objective", ["probability", "margin"])
def test_the_columns_that_sql_gives_are_those_of_the_prompts(workspace, objective):
    scope, items = scope_in(workspace, objective), some_items(0, 200)
    fill(workspace, scope, items, share=0.9)
    stored = add(workspace, "facts", items)
    plain = workspace.reader.scored_set(stored, scope)
    unread = workspace.reader.scored_set(stored, scope, only_for=Parameters())
    for name in ("fact", "floor", *FLAGS):
        assert (unread.digest().column(name) == plain.digest().column(name)).all(), name
    # A digest that lacks what is asked for gives way to the prompts themselves.
    for parameters in (Parameters(t=0.1), Parameters(absolute=True)):
        assert (unread.known().levels(parameters).values == plain.known().levels(parameters).values).all()


@pytest.mark.parametrize("contrasts", [False, True])
def test_a_foils_warning_is_shown(contrasts):
    both = pair([[1]], [[1]])
    foil = replace(both.foil, warning="It expects a space.")
    both = replace(both, target=replace(both.target, foil=foil), foil=None) if contrasts else replace(both, foil=foil)
    assert both.warnings == ["For the foil: It expects a space."]
    assert "1 prompt of s with an unknown word" in view("layers", scored_set("s", both))[0].notes[0]


def test_progress_rises_over_all_the_sets(workspace):
    scope = scope_in(workspace)
    sets = [add(workspace, str(seed), some_items(seed, 14)) for seed in range(2)]
    fill(workspace, scope, some_items(0, 14) + some_items(1, 14))
    for plainly in (False, True):
        shares = []
        drawn(workspace, sets, scope, plainly, shares.append)
        assert shares == [0, 0.25, 0.5, 0.5, 0.75, 1]


def test_a_kept_digest_serves_only_the_choices_that_it_can(workspace, digested):
    sets, scope = digested
    assert not reopened(sets, scope, t=0.2, p=0.1, known_only=True)
    assert reopened(sets, scope, t=0.19)
    assert reopened(sets, scope, t=3, absolute=True)
    assert reopened([replace(sets[0], kind="grammatical")], scope, t=3, absolute=True)


def test_new_results_are_shown_here_and_in_another_process(workspace, digested):
    sets, scope = digested
    before = drawn(workspace, sets, scope)
    fill(workspace, scope, some_items(0)[50:])
    assert reopened(sets, scope)
    assert before != drawn(workspace, sets, scope) == drawn(workspace, sets, scope, plainly=True)


def test_dense_scores_that_come_without_a_lookup_are_shown(workspace, digested):
    workspace.store.results.add([made_up(f"{item.prompt} good", dense=True) for item in some_items(0)])
    assert reopened(*digested)


def test_a_digest_is_not_taken_for_that_of_a_list_in_a_restored_database(workspace, home, tmp_path):
    scope = scope_in(workspace)
    fill(workspace, scope, some_items(0))
    workspace.store.db.empty_log()
    shutil.copy(home / "kattr.db", tmp_path / "backup")
    first = add(workspace, "facts", some_items(0)[:30])
    assert reopened([first], scope)
    workspace.store.db.close()
    shutil.copy(tmp_path / "backup", home / "kattr.db")
    second = add(Workspace(), "facts", some_items(0)[30:])
    assert second == first and reopened([second], scope)


@pytest.mark.parametrize("damage", [lambda whole: whole[:100], lambda whole: whole[:999] + b"\xff" * 9 + whole[1008:]])
def test_a_damaged_digest_is_made_again(digested, home, damage):
    [file] = (home / "digests").iterdir()
    assert file.stat().st_mode & 0o077 == 0
    file.write_bytes(damage(file.read_bytes()))
    assert reopened(*digested) and not reopened(*digested)


def test_a_digest_that_cannot_be_kept_is_done_without(workspace, digested, home, monkeypatch):
    def fail_midway(path, *_, **__):
        path.write_bytes(b"half")
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    workspace.store.digests.clear()
    for name, value in (("open", fail_midway), ("_SPARE_BYTES", 2**62)):
        with monkeypatch.context() as patch:
            patch.setattr(digest_files, name, value, raising=False)
            assert reopened(*digested) and not list((home / "digests").iterdir())
    with workspace.store.db.writing():
        assert reopened(*digested, t=0.1) and not list((home / "digests").iterdir())


def test_digests_go_with_their_lists_and_with_gc(workspace, digested, home, kattr):
    sets = [add(workspace, "facts", some_items(0)[:50])]
    kattr("gc", "--yes")
    assert not list((home / "digests").iterdir()) and reopened(sets, digested[1])
    assert "the digests of large sets" in kattr("gc").stdout
    assert reopened([add(workspace, "facts", some_items(0)[:40])], digested[1])
    assert len(list((home / "digests").iterdir())) == 1


@pytest.mark.slow
async def test_the_app_shows_progress_and_then_the_view(workspace, tiny, kattr, monkeypatch):
    kattr("run", *VIEWS["relations"].examples)
    read_page, may_go_on = reader.read_page, threading.Event()

    def held_up(db, scope, stored, page):
        assert not page.start or may_go_on.wait(PATIENCE_SECONDS)
        return read_page(db, scope, stored, page)

    monkeypatch.setattr(reader, "read_page", held_up)
    monkeypatch.setattr(pane, "_SECONDS_BETWEEN_PROGRESS", 0)
    async with running_app(workspace, tiny, (80, 24)) as app:
        app.app.session.mark(VIEWS["relations"].examples)
        await app.app.screen.carry_out(BY_ID["views.relations"])
        await app.sees("Reading the results ██░", VIEWS["relations"].question)
        may_go_on.set()
        await app.settle()
        assert "7 facts" in app.screen and "Reading" not in app.screen
