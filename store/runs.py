"""The table of runs: creating them with their tasks, finding them, and moving them from state to state."""

import json
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import Scope
from kattr.engine.records.runs import UNFINISHED, Failure, Priority, Request, Run, is_dense_by_default
from kattr.engine.records.sets import StoredSet
from kattr.prompts.builtin import CAUSAL_TWINS
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MID_SENTENCE
from kattr.store.database import Database
from kattr.store.lists import Lists
from kattr.store.models import Models
from kattr.store.results import ITEM_IS_SCORED, scored_in

IS_ACTIVE = "state IN ('queued', 'running')"
_LATEST = 10
# A run with at most this many prompts to score goes ahead of longer ones.
_SHORT_RUN = 32
# The column `dense` has this while the run's size is to decide, and its model is not yet known.
_UNDECIDED = 2
# A role that begins with this marks a set that a job was prepared from, and that its steps do not see.
_INPUT = "input:"
_IS_OWN = f"role NOT LIKE '{_INPUT}%'"


class Runs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def create(
        self,
        request: Request,
        sets: Sequence[StoredSet],
        scope: Scope | None,
        controls: Mapping[str, StoredSet] | None = None,
        in_history: bool = True,
    ) -> Run:
        """Creates a run, with a task for each item that is not scored yet, or with one task for a whole job."""
        total = 1 if request.job else sum(each.size for each in sets)
        wanted_id = None if in_history else -1 - secrets.randbits(62)
        scope_id = scope.id if scope else None
        dense = _dense_column(request, total, scope)
        asked = vars(request) | {"dense": dense}
        with self._db.writing():
            run_id = self._db.insert(
                "runs", id=wanted_id, **asked, state="queued", scope=scope_id, total=total, created=time.time()
            )
            for role, stored in [*(("", each) for each in sets), *(controls or {}).items()]:
                Lists(self._db).restore(stored.list_id)
                self._db.insert("run_sets", run=run_id, role=role, **stored.columns())
            if request.job:
                self._db.insert("tasks", run=run_id, run_set=0, position=0)
            else:
                self._queue_missing(run_id, scope, bool(dense))
        return self.get(run_id)

    def finished_like(self, request: Request, scope: Scope) -> list[Run]:
        """Returns the finished experiments that made the same choices, on any sets, newest first."""
        return self._select(
            "kind = ? AND job = ? AND scope = ? AND state = 'done' ORDER BY id DESC",
            [request.kind, request.job, scope.id],
        )

    def unfinished_like(self, request: Request, scope: Scope | None) -> list[Run]:
        """Returns the unfinished experiments that made the same choices, on any sets, oldest first."""
        return self._select(
            "kind = ? AND job = ? AND model = ? AND settings = ? AND (scope IS NULL OR scope IS ?) "
            f"AND ({IS_ACTIVE} OR state = 'paused') ORDER BY id",
            [request.kind, request.job, request.model, request.settings, scope and scope.id],
        )

    def interrupted(self, request: Request, sets: Sequence[StoredSet], scope: Scope | None) -> list[Run]:
        """Returns the unfinished runs of exactly this request, except those that a user has paused."""
        total = sum(each.size for each in sets)
        dense = [_dense_column(request, total, each) for each in (None, scope)]  # before it began, and after
        alike = self._select(
            "kind = ? AND model = ? AND settings = ? AND dense IN (?, ?) AND (scope IS NULL OR scope IS ?) "
            f"AND ({IS_ACTIVE} OR state = 'paused' AND error != '') ORDER BY id",
            [request.kind, request.model, request.settings, *dense, scope and scope.id],
        )
        return [run for run in alike if self.sets(run) == list(sets)]

    def get(self, run_id: int) -> Run:
        found = self._select("id = ?", [run_id]) if abs(run_id) < 2**63 else []
        if not found:
            raise KattrError(f"There is no run {run_id}. 'kattr history' lists them.")
        return found[0]

    def unfinished(self) -> list[Run]:
        return self._select("state IN ('queued', 'running', 'paused') ORDER BY id")

    def recent(self, limit: int = -1, containing: str = "") -> list[Run]:
        """Returns runs, newest first. Each word of `containing` must be in a run's description or its prompts."""
        runs = self._select("id > 0 ORDER BY id DESC LIMIT ?", [limit])
        for word in containing.casefold().split():
            doubtful = {run.id for run in runs if word not in _searched(run)}
            doubtful -= self._with_prompt(word, doubtful)
            runs = [run for run in runs if run.id not in doubtful]
        return runs

    def latest_with_set(self, name: str) -> int | None:
        return self._db.value(f"SELECT max(run) FROM run_sets WHERE name = ? AND run > 0 AND {_IS_OWN}", [name])

    def current(self) -> list[Run]:
        """Returns the unfinished runs and the latest few others, newest first."""
        runs = {run.id: run for run in self.unfinished() + self.recent(_LATEST) if not run.is_errand}
        return sorted(runs.values(), key=lambda run: -run.id)

    def sets(self, run: Run) -> list[StoredSet]:
        """Returns all the sets that the run froze, whatever their roles."""
        return [stored for _, stored in self.sets_by_role(run)]

    def subjects(self, run: Run) -> list[StoredSet]:
        return [stored for role, stored in self.sets_by_role(run) if not role]

    def controls(self, run: Run) -> dict[str, StoredSet]:
        return {role: stored for role, stored in self.sets_by_role(run) if role}

    def sets_by_role(self, run: Run) -> list[tuple[str, StoredSet]]:
        """Returns the run's sets with their roles. The role is "" for the sets that the run is about."""
        return self._frozen(run, _IS_OWN)

    def inputs(self, run: Run) -> list[tuple[str, StoredSet]]:
        """Returns the sets that `keep_inputs` was given, with their labels."""
        return [(role.removeprefix(_INPUT), stored) for role, stored in self._frozen(run, f"NOT {_IS_OWN}")]

    def keep_inputs(self, run: Run, inputs: Sequence[tuple[str, StoredSet]]) -> None:
        """Freezes the sets that a job was prepared from, unless the run has some already."""
        if not inputs:
            return
        with self._db.writing():
            if self.inputs(run):
                return
            for label, stored in inputs:
                Lists(self._db).restore(stored.list_id)
                self._db.insert("run_sets", run=run.id, role=_INPUT + label, **stored.columns())

    def failures(self, run: Run, limit: int = -1) -> list[Failure]:
        rows = self._db.all(
            "SELECT s.name, t.position + 1, prompt, target, error FROM tasks t JOIN run_sets s ON s.id = run_set "
            "JOIN items i ON i.list = s.list AND i.position = t.position "
            "WHERE t.run = ? AND error IS NOT NULL ORDER BY t.id LIMIT ?",
            [run.id, limit if run.failed else 0],
        )
        return [Failure(*row) for row in rows]

    def reasons(self, stored: StoredSet, scope: Scope | None, positions: Sequence[int]) -> dict[int, str]:
        """Returns why the items at these positions failed when they were last tried, for those that did."""
        rows = self._db.all(
            "SELECT position, t.error FROM runs r JOIN run_sets s ON s.run = r.id "
            "JOIN tasks t ON t.run = r.id AND run_set = s.id WHERE r.failed AND list = ? AND scope = ? "
            "AND t.error IS NOT NULL AND position IN (SELECT value FROM json_each(?)) ORDER BY t.id",
            [stored.list_id, scope and scope.id, json.dumps(list(positions))],
        )
        return dict(map(tuple, rows))

    def is_undecided(self, run: Run) -> bool:
        """Whether what the run keeps still waits for its model's shape. Until then, `run.dense` is true."""
        return self._db.value("SELECT dense FROM runs WHERE id = ?", [run.id]) == _UNDECIDED

    def set_environment(self, run: Run, environment: dict[str, str]) -> None:
        self._db.change("UPDATE runs SET environment = ? WHERE id = ?", [json.dumps(environment), run.id])

    def begin(self, run: Run, scope: Scope, environment: dict[str, str]) -> None:
        """Starts the run and fixes its scope, so that scores from two versions of a model never mix."""
        with self._db.writing():
            current = self.get(run.id)
            if current.scope not in (None, scope.id):
                self._change_scope(current, scope)
            self._db.change(
                "UPDATE runs SET scope = ?, environment = ?, "
                "state = CASE state WHEN 'queued' THEN 'running' ELSE state END WHERE id = ?",
                [scope.id, json.dumps(environment), run.id],
            )
            if self.is_undecided(run):
                dense = is_dense_by_default(run.total, scope.model.space)
                self._db.change("UPDATE runs SET dense = ? WHERE id = ?", [dense, run.id])
            if current.scope != scope.id and not run.job:
                self._skip_unusable(run.id, scope)

    def advance(self, run_id: int, computed: int = 0, cached: int = 0, failed: int = 0, seconds: float = 0) -> None:
        with self._db.writing():
            self._db.change(
                "UPDATE runs SET computed = computed + ?, cached = cached + ?, failed = failed + ?, "
                "seconds = seconds + ? WHERE id = ?",
                [computed, cached, failed, seconds, run_id],
            )
            self._db.change(
                "UPDATE runs SET state = 'done', finished = ? "
                "WHERE id = ? AND computed + cached + failed + skipped = total AND state != 'done'",
                [time.time(), run_id],
            )

    def fail(self, run: Run, reason: str) -> None:
        sql = f"UPDATE runs SET state = 'failed', error = ?, finished = ? WHERE id = ? AND {IS_ACTIVE}"
        self._db.urgently(lambda: self._db.change(sql, [reason, time.time(), run.id]))

    def hold(self, run: Run, reason: str) -> None:
        """Pauses a run that could go on elsewhere."""
        self._db.change(f"UPDATE runs SET state = 'paused', error = ? WHERE id = ? AND {IS_ACTIVE}", [reason, run.id])

    def move(self, run_id: int, origin: str, device: str) -> None:
        """Hands a run to the workers of other surroundings."""
        self._db.change("UPDATE runs SET origin = ?, device = ? WHERE id = ?", [origin, device, run_id])

    def annotate(self, run: Run, name: str, notes: str) -> Run:
        self._db.change("UPDATE runs SET name = ?, notes = ? WHERE id = ?", [name, notes, run.id])
        return self.get(run.id)

    def remember_view(self, run_id: int, view: dict[str, Any]) -> None:
        self._db.change("UPDATE runs SET view = ? WHERE id = ?", [json.dumps(view), run_id])

    def remove(self, run_id: int) -> None:
        """Deletes a run. Its scores stay in the cache until `kattr gc` removes them."""

        def removal() -> None:
            run = self.get(run_id)
            if run.active and not run.is_errand:
                raise KattrError(f"Run {run_id} is {run.state}. Cancel it first.")
            self._db.change("DELETE FROM runs WHERE id = ?", [run_id])

        self._db.urgently(removal)

    def copy_of(self, run: Run, scope: Scope) -> Run | None:
        """Returns this workspace's copy of a run from another workspace, if it has one."""
        found = self._select("created = ? AND scope = ? AND total = ?", [run.created, scope.id, run.total])
        return found[0] if found else None

    def restore(
        self,
        run: Run,
        sets: Sequence[StoredSet],
        controls: Mapping[str, StoredSet],
        scope: Scope,
        failures: Sequence[Failure],
    ) -> Run:
        """Adds an imported run, whose results are here, in place of any copy. An unfinished one is cancelled."""
        with self._db.writing():
            if copy := self.copy_of(run, scope):
                run = replace(run, name=copy.name or run.name, notes=copy.notes or run.notes)
                self.remove(copy.id)
            new = self.create(
                Request(run.model, run.settings, "auto", run.kind, 0, run.job, run.dense), sets, scope, controls
            )
            failed = self._db.change_many(
                "UPDATE tasks SET error = ? WHERE run = ? AND position = ? "
                "AND run_set IN (SELECT id FROM run_sets WHERE run = tasks.run AND name = ?)",
                [(each.reason, new.id, each.row - 1, each.set_name) for each in failures],
            )
            values = {name: getattr(run, name) for name in ("seconds", "created", "finished", "name", "notes")}
            values |= {"environment": json.dumps(run.environment), "view": json.dumps(run.view)}
            computed = min(run.computed, new.cached)
            values |= {"computed": computed, "cached": new.cached - computed, "failed": failed}
            values["state"] = "done" if new.done + failed == new.total else "cancelled"
            if run.state == "failed":
                values |= {"state": run.state, "error": run.error}
            assignments = ", ".join(f"{column} = :{column}" for column in values)
            self._db.change(f"UPDATE runs SET {assignments} WHERE id = :id", values | {"id": new.id})
        return self.get(new.id)

    def pause(self, run_id: int) -> Run:
        return self._set_state(run_id, "paused", UNFINISHED, "paused")

    def resume(self, run_id: int) -> Run:
        return self._set_state(run_id, "resumed", UNFINISHED, "queued")

    def cancel(self, run_id: int) -> Run:
        return self._set_state(run_id, "cancelled", (*UNFINISHED, "cancelled"), "cancelled")

    def retry(self, run_id: int) -> Run:
        """Queues again the items that failed or were never reached."""
        with self._db.writing():
            run = self.get(run_id)
            if run.done - run.failed == run.total:
                raise KattrError(f"Run {run_id} has nothing to retry: every prompt is scored.")
            self._db.change("UPDATE tasks SET error = NULL, deaths = 0 WHERE run = ?", [run_id])
            self._db.change(
                "UPDATE runs SET state = 'queued', failed = 0, error = '', finished = NULL WHERE id = ?", [run_id]
            )
        return self.get(run_id)

    def _frozen(self, run: Run, condition: str) -> list[tuple[str, StoredSet]]:
        rows = self._db.all(
            "SELECT run_sets.*, size FROM run_sets JOIN lists ON lists.id = list "
            f"WHERE run = ? AND {condition} ORDER BY run_sets.id",
            [run.id],
        )
        return [(row["role"], StoredSet.from_row(row)) for row in rows]

    def _with_prompt(self, word: str, among: set[int]) -> set[int]:
        """Returns those of these runs that have the word in a prompt. An experiment's controls do not count."""
        sql = "SELECT run, list FROM run_sets WHERE role = '' AND run IN (SELECT value FROM json_each(?))"
        frozen = self._db.all(sql, [json.dumps([*among])])
        sql = (
            "SELECT 1 FROM items WHERE list = ? AND instr(casefold(prompt || ' ' || target || ' ' || foil), ?) LIMIT 1"
        )
        matching = {list_id for list_id in {row["list"] for row in frozen} if self._db.one(sql, [list_id, word])}
        return {row["run"] for row in frozen if row["list"] in matching}

    def _set_state(self, run_id: int, verb: str, allowed_from: Sequence[str], state: str) -> Run:
        def change() -> None:
            run = self.get(run_id)
            if run.state not in allowed_from:
                raise KattrError(f"Run {run_id} is {run.state}, so it cannot be {verb}.")
            finished = None if state in UNFINISHED else time.time()
            sql = "UPDATE runs SET state = ?, finished = ?, error = '' WHERE id = ?"
            self._db.change(sql, [state, finished, run_id])

        self._db.urgently(change)
        return self.get(run_id)

    def _change_scope(self, run: Run, scope: Scope) -> None:
        """Restarts a run that an earlier kattr began. Raises if the model has changed under a run with results."""
        assert run.scope
        before = Models(self._db).scope(run.scope)
        if before.model.identity != scope.model.identity:
            if run.model.startswith(EDIT_PREFIX):
                raise KattrError(f"{run.model} is now another edit than the one that run {run.id} used.")
            if run.computed + run.cached:
                raise KattrError(f"The model has changed since run {run.id} began. Run it again to use the new one.")
        elif run.job:
            self._db.change("DELETE FROM findings WHERE run = ?", [run.id])
            self._db.change("UPDATE runs SET computed = 0, seconds = 0 WHERE id = ?", [run.id])
        else:
            self._db.change("DELETE FROM tasks WHERE run = ?", [run.id])
            self._db.change("UPDATE runs SET computed = 0, failed = 0, skipped = 0, seconds = 0 WHERE id = ?", [run.id])
            self._queue_missing(run.id, scope, run.dense)

    def _queue_missing(self, run_id: int, scope: Scope | None, dense: bool) -> None:
        queued = self._db.change(
            "INSERT INTO tasks (run, run_set, position) SELECT run, s.id, position FROM run_sets s "
            f"JOIN items ON items.list = s.list WHERE run = :run AND NOT {ITEM_IS_SCORED} ORDER BY s.id, position",
            scored_in(scope, dense) | {"run": run_id},
        )
        self._db.change(
            "UPDATE runs SET cached = total - ?, priority = max(priority, ?) WHERE id = ?",
            [queued, Priority.SHORT_RUN if queued <= _SHORT_RUN else Priority.LONG_RUN, run_id],
        )
        self._skip_unusable(run_id, scope)

    def _skip_unusable(self, run_id: int, scope: Scope | None) -> None:
        if scope and scope.model.causal:
            skipped = self._db.change(
                "DELETE FROM tasks WHERE run = ? AND NOT (SELECT ends_in_answer(prompt) FROM run_sets s "
                "JOIN items i USING (list) WHERE s.id = run_set AND i.position = tasks.position)",
                [run_id],
            )
            self._db.change("UPDATE runs SET skipped = skipped + ? WHERE id = ?", [skipped, run_id])
            if (run := self.get(run_id)).skipped == run.total:
                twins = [CAUSAL_TWINS[name] for name in run.set_names if name in CAUSAL_TWINS]
                raise KattrError(MID_SENTENCE + (f" Use {twins[0]}." if twins else " Here none does."))
        self.advance(run_id)

    def _select(self, condition: str, parameters: Sequence[Any] = ()) -> list[Run]:
        rows = self._db.all(
            f"SELECT *, (SELECT json_group_array(name) FROM run_sets WHERE run = runs.id AND {_IS_OWN}) AS set_names "
            f"FROM runs WHERE {condition}",
            parameters,
        )
        return [_run(dict(row)) for row in rows]


def _dense_column(request: Request, prompts: int, scope: Scope | None) -> int:
    if request.dense is not None:
        return request.dense
    return is_dense_by_default(prompts, scope.model.space) if scope else _UNDECIDED


def _run(row: dict[str, Any]) -> Run:
    del row["output"]  # an unused column, which SQLite 3.26 cannot drop
    decoded = {name: json.loads(row[name]) for name in ("environment", "view", "set_names")}
    decoded |= {"set_names": tuple(decoded["set_names"]), "dense": bool(row["dense"])}
    return Run(**row | decoded)


def _searched(run: Run) -> str:
    choices = map(str, json.loads(run.settings).values())
    began = datetime.fromtimestamp(run.created)
    days_ago = {0: "today", 1: "yesterday"}.get((date.today() - began.date()).days, "")
    when = f"{began:%Y-%m-%d %H:%M %A %B} {days_ago}"
    described = [f"#{run.id}", run.name, run.notes, run.model, run.kind, run.state, when, *choices, *run.set_names]
    return "\n".join(described).casefold()
