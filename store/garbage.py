"""Disk use, and the removal of what nothing needs any more."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from kattr.engine.records.garbage import UnusedData
from kattr.prompts.errors import KattrError
from kattr.store.changes import Changes
from kattr.store.database import FILE_NAME, Database
from kattr.store.digest_files import DigestFiles
from kattr.store.errors import DiskFull
from kattr.store.results import EVERY_ANSWER
from kattr.store.runs import IS_ACTIVE
from kattr.store.scan_files import ScanFiles
from kattr.store.token_score_files import TokenScoreFiles

_FIRST_STEP = 16
_LARGEST_STEP = 8192
_ITEMS_AT_ONCE = 32
# A past run keeps even the results whose tokens are outdated, and a set does not.
_USED_BY_RUNS = "SELECT scope, list, 1 FROM runs JOIN run_sets ON run = runs.id"
_USED_BY_SETS = "SELECT scopes.id, list, 0 FROM scopes, sets"
_UNUSED_RESULTS = f"""
WITH uses (scope, list, is_past) AS ({{uses}})
SELECT id FROM results WHERE id NOT IN (
    SELECT result FROM uses CROSS JOIN items USING (list) CROSS JOIN lookups l
    WHERE l.scope = uses.scope AND l.prompt = items.prompt AND l.answer IN ({EVERY_ANSWER})
    AND (is_past OR outdated IS NOT 1)
)"""
_UNUSED_LISTS = """
SELECT id, size * (id NOT IN (SELECT list FROM thinned_lists)) FROM lists WHERE id NOT IN (
    SELECT list FROM sets UNION SELECT list FROM run_sets WHERE run > 0
)"""


_FORGET_UNUSED_WORDS = """
DELETE FROM words WHERE NOT EXISTS (
    SELECT 1 FROM scopes JOIN lookups ON scope = scopes.id
    WHERE scopes.model = words.model AND prompt = json_extract(contexts, '$[0][0]')
)"""


class Garbage:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._digests = DigestFiles(db)
        self._scans = ScanFiles(db)
        self._token_scores = TokenScoreFiles(db)

    def disk_use(self) -> int:
        """The bytes that the database, its log, the digests, the scans and uncollected scores take."""
        database = sum(file.stat().st_size for file in self._db.folder.glob(f"{FILE_NAME}*"))
        uncollected = sum(self._token_scores.uncollected().values())
        return database + self._digests.disk_use() + self._scans.disk_use() + uncollected

    def find(self, keep_sets: bool = True) -> UnusedData:
        """Runs always keep their results. With `keep_sets`, so do today's sets, under every model and setting."""
        uses = f"{_USED_BY_RUNS} UNION {_USED_BY_SETS}" if keep_sets else _USED_BY_RUNS
        results = [row[0] for row in self._db.all(_UNUSED_RESULTS.format(uses=uses))]
        lists = dict(map(tuple, self._db.all(_UNUSED_LISTS)))
        sql = (
            "SELECT total(length(scores)) + total(length(record)) + 2 * total(length(top_scores)) FROM results "
            "LEFT JOIN dense_scores d ON d.result = id LEFT JOIN token_scores t ON t.result = id "
            "WHERE id IN (SELECT value FROM json_each(?))"
        )
        result_bytes = int(self._db.value(sql, [json.dumps(results)]))
        steps = self._db.value("SELECT count(*) FROM set_changes")
        prompts = sum(lists.values())
        digests = self._digests.disk_use()
        scans = self._scans.unused()
        uncollected = self._token_scores.uncollected()
        return UnusedData(
            keep_sets, frozenset(results), result_bytes, frozenset(lists), prompts, steps, digests, scans, uncollected
        )

    def collect(self, announced: UnusedData) -> int:
        """Removes exactly what was announced, and returns the bytes freed.

        Deleting is itself written to the log, so it goes in steps, each of which makes room for a larger one.
        """
        before = self.disk_use()
        if announced.digest_bytes:
            self._digests.clear()  # first, since that makes room for the rest
        self._db.empty_log()
        users = self._db.urgently(lambda: self._begin(announced))

        for file in (*announced.scan_files, *announced.token_score_files):
            file.unlink(missing_ok=True)

        def in_steps(sql: str, rows: Sequence[Sequence[int]]) -> None:
            self._in_steps(rows, lambda some: self._delete(sql, some, users))

        in_steps("DELETE FROM results WHERE id = ?", [[each] for each in sorted(announced.results, reverse=True)])
        in_steps("DELETE FROM items WHERE list = ? AND position BETWEEN ? AND ?", self._item_ranges(announced))
        in_steps("DELETE FROM lists WHERE id = ?", [[each] for each in announced.lists])
        self._db.change(_FORGET_UNUSED_WORDS)
        return max(0, before - self.disk_use())

    def _begin(self, announced: UnusedData) -> tuple[int, ...]:
        if self._db.value(f"SELECT count(*) FROM runs WHERE {IS_ACTIVE} AND id > 0"):
            raise KattrError("A run is in progress. Wait for it, or pause or cancel it, then free space.")
        if self.find(announced.keep_sets) != announced:
            raise KattrError("The workspace changed in the meantime, so nothing was removed. Ask again.")
        self._db.change("DELETE FROM runs WHERE id < 0")
        Changes(self._db).forget()
        self._db.change("DELETE FROM thinned_lists")
        return self._users()

    def _users(self) -> tuple[int, ...]:
        """Changes whenever something may have come to use what was unused."""
        sql = (
            "SELECT (SELECT total(seq) FROM sqlite_sequence WHERE name IN ('runs', 'sets', 'lists')), "
            f"(SELECT count(*) FROM runs WHERE {IS_ACTIVE} AND id > 0)"
        )
        return tuple(self._db.one(sql))

    def _delete(self, sql: str, rows: Sequence[Sequence[int]], users: tuple[int, ...]) -> None:
        with self._db.writing():
            if self._users() != users:
                raise KattrError("The workspace changed in the meantime, so only a part was removed. Ask again.")
            self._db.change_many(sql, rows)
            self._db.change("UPDATE scopes SET revision = revision + 1")

    def _in_steps(self, rows: Sequence[Sequence[int]], delete: Callable[[Sequence[Sequence[int]]], None]) -> None:
        done = 0
        step = _FIRST_STEP
        while done < len(rows):
            some = rows[done : done + step]
            try:
                if step > 1:
                    delete(some)
                else:
                    self._db.urgently(partial(delete, some))
            except DiskFull:
                if step == 1:
                    raise
                step = max(1, step // 4)
            else:
                done += len(some)
                step = min(_LARGEST_STEP, 2 * step)
            self._db.empty_log()

    def _item_ranges(self, announced: UnusedData) -> list[list[int]]:
        sizes = dict(map(tuple, self._db.all("SELECT id, size FROM lists")))
        return [
            [list_id, start, start + _ITEMS_AT_ONCE - 1]
            for list_id in announced.lists
            for start in range(0, sizes.get(list_id, 0), _ITEMS_AT_ONCE)
        ]
