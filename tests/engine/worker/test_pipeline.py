"""The host's side of a run: keys, and writing many results at once."""

import hashlib
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kattr.engine.models.query import Query
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker import pipeline
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.engine.worker.writer import Writer
from kattr.prompts.items import Item
from kattr.store.queue import Outcome, Task
from tests.support.processes import PATIENCE_SECONDS


@pytest.mark.parametrize("foil", [None, Query((5, 3, 3), (1, 2), ((8, 9),))])
def test_a_key_is_the_hash_of_one_json_list(foil):
    setup = ScoringSetup('folder:"巴黎"]', Settings(), dense=True)
    deciding = [setup.identity, Settings().text, [5, 3], [1], [7], *([[5, 3, 3], [1, 2], [8, 9]] if foil else [])]
    key = setup.key(Question(Query((5, 3), (1,), ((7,),)), setup.objective, foil))
    assert key == hashlib.sha256(json.dumps(deciding).encode()).hexdigest()[:32]


def test_batches_that_arrive_during_a_write_are_stored_together():
    began, may_end, written = threading.Event(), threading.Event(), []

    def finish(outcomes, seconds):
        began.set()
        assert may_end.wait(PATIENCE_SECONDS)
        written.append(([each.task.id for each in outcomes], seconds))

    with ThreadPoolExecutor(1) as thread:
        writer = Writer(thread, finish)
        for number in range(4):
            writer.add([Outcome(Task(number, Item("[MASK]", "x")))], seconds=number)
            assert began.wait(PATIENCE_SECONDS)
        may_end.set()
        writer.flush()
        assert written == [([0], 0), ([1, 2, 3], 6)]


def test_a_failed_write_is_raised_at_the_next_batch():
    with ThreadPoolExecutor(1) as thread:
        writer = Writer(thread, lambda outcomes, seconds: 1 / 0)
        writer.add([], 0)
        thread.submit(int).result()
        with pytest.raises(ZeroDivisionError):
            writer.add([], 0)


@pytest.mark.parametrize("limited", [False, True])
def test_a_stage_has_its_own_thread_unless_the_address_space_is_limited(monkeypatch, limited):
    monkeypatch.setattr(pipeline.limits, "address_space_is_limited", lambda: limited)
    with pipeline._stage() as stage:
        assert (stage.submit(threading.get_ident).result() == threading.get_ident()) == limited


def test_more_rows_than_one_statement_takes_are_all_written(workspace):
    db, rows = workspace.store.db, [(f"row {number:04}", str(number)) for number in range(1234)]
    db._connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)  # as in SQLite 3.26
    db.change_at_once("INSERT INTO preferences {rows}", rows)
    assert [tuple(row) for row in db.all("SELECT * FROM preferences WHERE key LIKE 'row %' ORDER BY key")] == rows
