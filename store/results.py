"""Scores, keyed by all that decides them, and found again by their text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kattr.engine.records.inputs import ModelInput
from kattr.engine.records.models import Scope
from kattr.engine.records.results import FLOATS, INDICES, Choice, Guess, Prediction, Result, Summary
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.token_scores import TokenScores
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS, Item
from kattr.store.database import Database
from kattr.store.lists import ITEM_COLUMNS, Lists, item_in
from kattr.store.models import Models

SCORES_REMOVED = "These scores were removed from the workspace. Run their set again."
_ANSWER_IS_SCORED = """EXISTS (
    SELECT 1 FROM lookups l WHERE scope = :scope AND l.prompt = items.prompt AND answer = {}
    AND (NOT :dense OR EXISTS (SELECT 1 FROM dense_scores d WHERE d.result = l.result))
)"""
# `lookup_answers` in SQL, for a row of `items`.
_CONTRASTED = "length(target) || ':' || target || foil"
_SEVERAL = "char(10) || aliases || char(10) || foils || char(10) || target"
_CONTEXT = "length(twin) || ':' || twin || length(subject) || ':' || subject"
_CONTEXT_IF_ANY = f"CASE WHEN :by_token THEN {_CONTEXT} ELSE '' END"
FIRST_ANSWER = (
    f"{_CONTEXT_IF_ANY} || CASE WHEN aliases != '' OR foils != '' THEN {_SEVERAL} "
    f"WHEN :contrasts THEN {_CONTRASTED} ELSE target END"
)
FOIL_ANSWER = f"{_CONTEXT_IF_ANY} || foil"
EVERY_ANSWER = ", ".join(
    f"{context}{answer}" for context in ("", f"{_CONTEXT} || ") for answer in ("target", "foil", _CONTRASTED, _SEVERAL)
)
# True for a row of `items` that has all its results. It takes the parameters that `scored_in` gives.
ITEM_IS_SCORED = (
    f"({_ANSWER_IS_SCORED.format(FIRST_ANSWER)} "
    f"AND (foil = '' OR :contrasts OR {_ANSWER_IS_SCORED.format(FOIL_ANSWER)}))"
)
_RESULT_COLUMNS = (
    "key, log_probability, logit, rank, tokens, predictions, residuals, statistics, top_neurons, top_scores, "
    "contrasted_with, warning, choice"
)
_SUMMARY = "results.*, warnings, EXISTS (SELECT 1 FROM dense_scores d WHERE d.result = results.id) AS dense"


@dataclass(frozen=True)
class Lookup:
    prompt: str
    answer: str
    key: str
    shown: ModelInput | None = None  # None if an earlier kattr scored it


class Results:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._lists = Lists(db)

    def known(self, keys: Iterable[str], dense: bool = False) -> set[str]:
        """The keys whose results are stored. With `dense`, all of a result's scores must be."""
        found = self._db.value(
            "SELECT json_group_array(key) FROM results WHERE key IN (SELECT value FROM json_each(?)) "
            "AND (NOT ? OR EXISTS (SELECT 1 FROM dense_scores WHERE result = id))",
            [json.dumps(list(keys)), dense],
        )
        return set(json.loads(found))

    def add(self, results: Sequence[Result]) -> None:
        """A result that is stored already stays as it is, but gains its dense scores if it had none."""
        summaries = [_columns(each.summary) for each in results]
        dense = [(each.summary.key, each.scores) for each in results if each.scores is not None]
        by_token = [(each.by_token.to_bytes(), each.summary.key) for each in results if each.by_token]
        with self._db.writing():
            self._db.change_at_once(f"INSERT OR IGNORE INTO results ({_RESULT_COLUMNS}) {{rows}}", summaries)
            if dense:
                self._add_dense(dense)
            if by_token:
                self._db.change_many(
                    "INSERT OR IGNORE INTO token_scores SELECT id, ? FROM results WHERE key = ?", by_token
                )

    def _add_dense(self, dense: Sequence[tuple[str, np.ndarray]]) -> None:
        """Stores dense scores, and raises the generation of every scope that already has one of these results."""
        self._db.change(
            "UPDATE scopes SET revision = revision + 1 WHERE id IN (SELECT scope FROM results CROSS JOIN lookups "
            "WHERE key IN (SELECT value FROM json_each(?)) AND result = results.id)",
            [json.dumps([key for key, _ in dense])],
        )
        self._db.change_many(
            "INSERT OR IGNORE INTO dense_scores SELECT id, ? FROM results WHERE key = ?",
            ((_floats(scores), key) for key, scores in dense),
        )

    def link(self, scope: Scope, lookups: Iterable[Lookup]) -> None:
        """A lookup that is there already stays, but gains its input if it had none."""
        with self._db.writing():
            self._db.change_at_once(
                "INSERT INTO lookups (scope, prompt, answer, input, warnings, result) "
                "SELECT column1, column2, column3, column4, column5, id FROM ({rows}) CROSS JOIN results "
                "WHERE key = column6 ON CONFLICT (scope, prompt, answer) "
                "DO UPDATE SET input = excluded.input, warnings = excluded.warnings "
                "WHERE input IS NULL AND result = excluded.result",
                [_lookup_columns(scope, each) for each in lookups],
            )
            Models(self._db).touch(scope)

    def model_input(self, scope: Scope | None, prompt: str, answer: str) -> ModelInput | None:
        """The prompt's tokens. None if it is not scored, or an earlier kattr scored it and no worker has checked it."""
        row = self._db.one(
            "SELECT input, warnings FROM lookups WHERE scope = ? AND prompt = ? AND answer = ? AND input IS NOT NULL",
            [scope and scope.id, prompt, answer],
        )
        return row and ModelInput.from_columns(*row)

    def summaries(self, scope: Scope | None, texts: Sequence[tuple[str, str]]) -> list[Summary | None]:
        """The summary of each (prompt, answer), or None where it is not scored."""
        found: list[Summary | None] = [None] * len(texts)
        rows = self._db.all(
            f"SELECT j.key AS place, {_SUMMARY} FROM json_each(?) j CROSS JOIN lookups CROSS JOIN results "
            "WHERE scope = ? AND prompt = json_extract(j.value, '$[0]') "
            "AND answer = json_extract(j.value, '$[1]') AND results.id = result",
            [json.dumps(texts, ensure_ascii=False), scope and scope.id],
        )
        for row in rows:
            found[row["place"]] = _summary(row)
        return found

    def first_summaries(self, scope: Scope | None, items: Sequence[Item]) -> list[Summary | None]:
        """The summary of each item's target, or of its contrast with the foil."""
        if scope is None:
            return [None] * len(items)
        return self.summaries(scope, [(item.prompt, scope.answers(item)[0]) for item in items])

    def scores(self, summary: Summary) -> np.ndarray:
        """[layers, width], read-only."""
        blob = self._db.value(
            "SELECT scores FROM dense_scores JOIN results ON id = result WHERE key = ?", [summary.key]
        )
        if blob is None:
            raise KattrError(SCORES_REMOVED)
        return np.frombuffer(blob, FLOATS).reshape(summary.statistics.shape[1], -1)

    def token_scores(self, summary: Summary) -> TokenScores:
        blob = self._db.value(
            "SELECT record FROM token_scores JOIN results ON id = result WHERE key = ?", [summary.key]
        )
        if blob is None:
            raise KattrError(SCORES_REMOVED)
        return TokenScores.from_bytes(blob)

    def with_top_neuron(self, scope: Scope, stored: StoredSet, neuron: int) -> list[tuple[Item, Summary]]:
        """The items whose target has this neuron among its top ones."""
        rows = self._lists.query(
            f"SELECT {', '.join(f'items.{name}' for name in ITEM_FIELDS)}, {_SUMMARY} FROM items "
            "CROSS JOIN lookups l CROSS JOIN results WHERE list = :list AND scope = :scope AND l.prompt = items.prompt "
            f"AND answer = {FIRST_ANSWER} AND results.id = l.result AND instr(top_neurons, :neuron) ORDER BY position",
            _of(scope, stored) | {"neuron": np.array(neuron, INDICES).tobytes()},
        )
        found = ((item_in(row[: len(ITEM_FIELDS)]), _summary(row)) for row in rows)
        return [pair for pair in found if neuron in pair[1].top_neurons]  # the bytes may have straddled two numbers

    def scored_items(self, scope: Scope | None, stored: StoredSet) -> list[Item]:
        sql = f"SELECT {ITEM_COLUMNS} FROM items WHERE list = :list AND {ITEM_IS_SCORED} ORDER BY position"
        return [item_in(row) for row in self._lists.query(sql, _of(scope, stored))]

    def missing(self, scope: Scope | None, stored: StoredSet, dense: bool) -> list[int]:
        """The positions of the items that are still to score."""
        return [
            row[0] for row in self._lists.query(f"SELECT position {_still_to_score(scope)}", _of(scope, stored, dense))
        ]

    def count_missing(self, scope: Scope | None, stored: StoredSet, dense: bool = False) -> tuple[int, int]:
        """How many items are still to score, and how many of those have a foil."""
        sql = f"SELECT count(*), total(foil != '' OR foils != '') {_still_to_score(scope)}"
        [(items, foils)] = self._lists.query(sql, _of(scope, stored, dense))
        return items, int(foils)

    def count_scored(self, scope: Scope | None, stored: StoredSet, dense: bool = False) -> int:
        sql = f"SELECT count(*) FROM items WHERE list = :list AND {ITEM_IS_SCORED}"
        return self._lists.query(sql, _of(scope, stored, dense))[0][0] if scope else 0


def scored_in(scope: Scope | None, dense: bool) -> dict[str, Any]:
    """The parameters of ITEM_IS_SCORED. With `dense`, a result that kept only its top neurons does not count."""
    kind = {"contrasts": bool(scope and scope.contrasts), "by_token": bool(scope and scope.by_token)}
    return {"scope": scope and scope.id, "dense": dense, **kind}


def _of(scope: Scope | None, stored: StoredSet, dense: bool = False) -> dict[str, Any]:
    return scored_in(scope, dense) | {"list": stored.list_id}


def _still_to_score(scope: Scope | None) -> str:
    usable = "AND ends_in_answer(prompt)" if scope and scope.model.causal else ""
    return f"FROM items WHERE list = :list AND NOT {ITEM_IS_SCORED} {usable}"


def _lookup_columns(scope: Scope, lookup: Lookup) -> tuple[Any, ...]:
    shown = lookup.shown.columns() if lookup.shown else (None, "")
    return scope.id, lookup.prompt, lookup.answer, *shown, lookup.key


def _floats(values: np.ndarray) -> bytes:
    return values.astype(FLOATS, copy=False).tobytes()


def _columns(summary: Summary) -> tuple[Any, ...]:
    return (
        summary.key,
        summary.log_probability,
        summary.logit,
        summary.rank,
        json.dumps(summary.tokens),
        json.dumps([[each.text, each.probability, each.spaced] for each in summary.predictions]),
        _floats(summary.residuals),
        _floats(summary.statistics),
        summary.top_neurons.astype(INDICES).tobytes(),
        _floats(summary.top_scores),
        summary.foil and json.dumps(summary.foil.record()),
        summary.warning,
        summary.choice and json.dumps(vars(summary.choice)),
    )


def _summary(row: Any) -> Summary:
    return Summary(
        key=row["key"],
        log_probability=row["log_probability"],
        logit=row["logit"],
        rank=row["rank"],
        tokens=tuple(json.loads(row["tokens"])),
        predictions=tuple(Prediction(*each) for each in json.loads(row["predictions"])),
        warning=row["warning"],
        residuals=np.frombuffer(row["residuals"], FLOATS),
        statistics=np.frombuffer(row["statistics"], FLOATS).reshape(3, -1),
        top_neurons=np.frombuffer(row["top_neurons"], INDICES),
        top_scores=np.frombuffer(row["top_scores"], FLOATS),
        dense=bool(row["dense"]),
        foil=row["contrasted_with"] and Guess.from_record(json.loads(row["contrasted_with"])),
        choice=row["choice"] and Choice(**json.loads(row["choice"])),
        token_warnings=tuple(row["warnings"].splitlines()),
    )
