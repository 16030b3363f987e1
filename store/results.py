"""Scores, keyed by all that decides them, and found again by their text."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS, Item
from kattr.store.database import Database
from kattr.store.inputs import ModelInput
from kattr.store.models import Models, Scope
from kattr.store.sets import ITEM_COLUMNS, StoredSet

TOP_NEURONS = 256
_ANSWER_IS_SCORED = """EXISTS (
    SELECT 1 FROM lookups l WHERE scope = :scope AND l.prompt = items.prompt AND answer = {}
    AND (NOT :dense OR EXISTS (SELECT 1 FROM dense_scores d WHERE d.result = l.result))
)"""
# True for a row of `items` whose target, and foil if it has one, are scored in :scope; with :dense, in full.
ITEM_IS_SCORED = f"({_ANSWER_IS_SCORED.format('target')} AND (foil = '' OR {_ANSWER_IS_SCORED.format('foil')}))"
_SUMMARY = "results.*, warnings, EXISTS (SELECT 1 FROM dense_scores d WHERE d.result = results.id) AS dense"
_FLOATS, _INDICES = np.dtype("<f4"), np.dtype("<u4")


@dataclass(frozen=True)
class Prediction:
    text: str
    probability: float


@dataclass(frozen=True, eq=False)
class Guess:
    """What the model makes of one answer."""

    log_probability: float
    logit: float
    rank: int  # from 1; for an answer of several tokens, the worst of theirs
    tokens: tuple[str, ...]
    predictions: tuple[Prediction, ...]

    @property
    def probability(self) -> float:
        return math.exp(self.log_probability)

    def record(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("log_probability", "logit", "rank", "tokens")}
        return plain | {"predictions": [vars(each) for each in self.predictions]}

    @staticmethod
    def from_record(record: dict[str, Any]) -> "Guess":
        predictions = tuple(Prediction(str(p["text"]), float(p["probability"])) for p in record["predictions"])
        numbers = (float(record["log_probability"]), float(record["logit"]), int(record["rank"]))
        return Guess(*numbers, tuple(map(str, record["tokens"])), predictions)


@dataclass(frozen=True, eq=False)
class Summary(Guess):
    """The small part of a result."""

    key: str
    residuals: np.ndarray  # [layers], (Σ scores − change in F) / ‖scores‖; empty unless the method is ig
    statistics: np.ndarray  # [3, layers]: mean, standard deviation, maximum
    top_neurons: np.ndarray  # layer · width + index, best first; of a sparse method, all that it measured
    top_scores: np.ndarray
    dense: bool = True  # whether every score is stored, and not only the top ones
    token_warnings: tuple[str, ...] = ()  # about the prompt and answer that it was looked up by

    @classmethod
    def of(cls, guess: Guess, key: str, *arrays: np.ndarray, dense: bool) -> "Summary":
        residuals, statistics, top_neurons, top_scores = arrays
        plain = (guess.log_probability, guess.logit, guess.rank, guess.tokens, guess.predictions)
        return cls(*plain, key, residuals, statistics, top_neurons, top_scores, dense)

    @property
    def residual(self) -> float | None:
        return float(np.linalg.norm(self.residuals)) if len(self.residuals) else None


@dataclass(frozen=True)
class Result:
    summary: Summary
    scores: np.ndarray | None  # [layers, width], float32; None if only the top neurons are kept


@dataclass(frozen=True)
class Lookup:
    prompt: str
    answer: str
    key: str
    shown: ModelInput | None = None  # None if an earlier kattr scored it


class Results:
    def __init__(self, db: Database) -> None:
        self._db = db

    def known(self, keys: Iterable[str], dense: bool = False) -> set[str]:
        """Those that are stored; with `dense`, in full."""
        rows = self._db.all(
            "SELECT key FROM results WHERE key IN (SELECT value FROM json_each(?)) "
            "AND (NOT ? OR EXISTS (SELECT 1 FROM dense_scores WHERE result = id))",
            [json.dumps(list(keys)), dense],
        )
        return {row[0] for row in rows}

    def add(self, results: Sequence[Result]) -> None:
        """A result that is stored already stays as it is, but gains its dense scores if it had none."""
        with self._db.writing():
            self._db.change_many(
                "INSERT OR IGNORE INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (_columns(each.summary) for each in results),
            )
            self._db.change_many(
                "INSERT OR IGNORE INTO dense_scores SELECT id, ? FROM results WHERE key = ?",
                ((_floats(each.scores), each.summary.key) for each in results if each.scores is not None),
            )

    def link(self, scope: Scope, lookups: Iterable[Lookup]) -> None:
        """A lookup that is there already stays, but gains its input if it had none."""
        with self._db.writing():
            self._db.change_many(
                "INSERT INTO lookups (scope, prompt, answer, input, warnings, result) "
                "SELECT ?, ?, ?, ?, ?, id FROM results WHERE key = ? ON CONFLICT (scope, prompt, answer) "
                "DO UPDATE SET input = excluded.input, warnings = excluded.warnings "
                "WHERE input IS NULL AND result = excluded.result",
                (_lookup_columns(scope, each) for each in lookups),
            )
            Models(self._db).touch(scope)

    def model_input(self, scope: Scope | None, prompt: str, answer: str) -> ModelInput | None:
        """None if it is not scored, or an earlier kattr scored it and no worker has tokenised it since."""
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

    def scores(self, summary: Summary) -> np.ndarray:
        """[layers, width], read-only."""
        blob = self._db.value(
            "SELECT scores FROM dense_scores JOIN results ON id = result WHERE key = ?", [summary.key]
        )
        if blob is None:
            raise KattrError("These scores were removed from the workspace. Run their set again.")
        return np.frombuffer(blob, _FLOATS).reshape(summary.statistics.shape[1], -1)

    def with_top_neuron(self, scope: Scope, stored: StoredSet, neuron: int) -> list[tuple[Item, Summary]]:
        """The items whose target has this neuron among its top ones."""
        rows = self._db.all(
            f"SELECT {', '.join(f'items.{name}' for name in ITEM_FIELDS)}, {_SUMMARY} FROM items "
            "CROSS JOIN lookups l CROSS JOIN results WHERE list = ? AND scope = ? AND l.prompt = items.prompt "
            "AND answer = target AND results.id = l.result AND instr(top_neurons, ?) ORDER BY position",
            [stored.list_id, scope.id, np.array(neuron, _INDICES).tobytes()],
        )
        found = ((Item(*row[: len(ITEM_FIELDS)]), _summary(row)) for row in rows)
        return [pair for pair in found if neuron in pair[1].top_neurons]  # the bytes may have straddled two numbers

    def scored_items(self, scope: Scope | None, stored: StoredSet) -> list[Item]:
        sql = f"SELECT {ITEM_COLUMNS} FROM items WHERE list = :list AND {ITEM_IS_SCORED} ORDER BY position"
        return [Item(*row) for row in self._db.all(sql, _of(scope, stored))]

    def count_missing(self, scope: Scope | None, stored: StoredSet, dense: bool = False) -> tuple[int, int]:
        """How many items are still to score, and how many answers they have."""
        usable = "AND ends_in_answer(prompt)" if scope and scope.model.causal else ""
        sql = f"SELECT count(*), total(foil != '') FROM items WHERE list = :list AND NOT {ITEM_IS_SCORED} {usable}"
        items, foils = self._db.one(sql, _of(scope, stored, dense))
        return items, items + int(foils)

    def count_scored(self, scope: Scope | None, stored: StoredSet, dense: bool = False) -> int:
        sql = f"SELECT count(*) FROM items WHERE list = :list AND {ITEM_IS_SCORED}"
        return self._db.value(sql, _of(scope, stored, dense)) if scope else 0


def _of(scope: Scope | None, stored: StoredSet, dense: bool = False) -> dict[str, Any]:
    return {"list": stored.list_id, "scope": scope and scope.id, "dense": dense}


def _lookup_columns(scope: Scope, lookup: Lookup) -> tuple[Any, ...]:
    shown = lookup.shown.columns() if lookup.shown else (None, "")
    return scope.id, lookup.prompt, lookup.answer, *shown, lookup.key


def _floats(values: np.ndarray) -> bytes:
    return values.astype(_FLOATS, copy=False).tobytes()


def _columns(summary: Summary) -> tuple[Any, ...]:
    return (
        summary.key,
        summary.log_probability,
        summary.logit,
        summary.rank,
        json.dumps(summary.tokens),
        json.dumps([[each.text, each.probability] for each in summary.predictions]),
        _floats(summary.residuals),
        _floats(summary.statistics),
        summary.top_neurons.astype(_INDICES).tobytes(),
        _floats(summary.top_scores),
    )


def _summary(row: Any) -> Summary:
    return Summary(
        key=row["key"],
        log_probability=row["log_probability"],
        logit=row["logit"],
        rank=row["rank"],
        tokens=tuple(json.loads(row["tokens"])),
        predictions=tuple(Prediction(*pair) for pair in json.loads(row["predictions"])),
        residuals=np.frombuffer(row["residuals"], _FLOATS),
        statistics=np.frombuffer(row["statistics"], _FLOATS).reshape(3, -1),
        top_neurons=np.frombuffer(row["top_neurons"], _INDICES),
        top_scores=np.frombuffer(row["top_scores"], _FLOATS),
        dense=bool(row["dense"]),
        token_warnings=tuple(row["warnings"].splitlines()),
    )
