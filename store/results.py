"""Scores, keyed by all that decides them, and found again by their text."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.store.database import Database
from kattr.store.models import Scope
from kattr.store.sets import ITEM_COLUMNS, StoredSet

# True for a row of `items` whose target, and foil if it has one, are scored in :scope.
ITEM_IS_SCORED = """(
    EXISTS (SELECT 1 FROM lookups l WHERE scope = :scope AND l.prompt = items.prompt AND answer = target)
    AND (foil = '' OR
         EXISTS (SELECT 1 FROM lookups l WHERE scope = :scope AND l.prompt = items.prompt AND answer = foil))
)"""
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
    residuals: np.ndarray  # [layers], (Σ scores − change in F) / ‖scores‖
    statistics: np.ndarray  # [3, layers]: mean, standard deviation, maximum
    top_neurons: np.ndarray  # layer · width + index, best first
    top_scores: np.ndarray

    @property
    def residual(self) -> float:
        return float(np.linalg.norm(self.residuals))


@dataclass(frozen=True)
class Result:
    summary: Summary
    scores: np.ndarray  # [layers, width], float32


@dataclass(frozen=True)
class Lookup:
    prompt: str
    answer: str
    key: str


class Results:
    def __init__(self, db: Database) -> None:
        self._db = db

    def known(self, keys: Iterable[str]) -> set[str]:
        sql = "SELECT key FROM results WHERE key IN (SELECT value FROM json_each(?))"
        rows = self._db.all(sql, [json.dumps(list(keys))])
        return {row[0] for row in rows}

    def add(self, result: Result) -> None:
        """Does nothing if the key is stored already."""
        summary = result.summary
        with self._db.writing():
            if self.known([summary.key]):
                return
            result_id = self._db.insert(
                "results",
                key=summary.key,
                log_probability=summary.log_probability,
                logit=summary.logit,
                rank=summary.rank,
                tokens=json.dumps(summary.tokens),
                predictions=json.dumps([[each.text, each.probability] for each in summary.predictions]),
                residuals=summary.residuals.astype(_FLOATS).tobytes(),
                statistics=summary.statistics.astype(_FLOATS).tobytes(),
                top_neurons=summary.top_neurons.astype(_INDICES).tobytes(),
                top_scores=summary.top_scores.astype(_FLOATS).tobytes(),
            )
            self._db.insert("dense_scores", result=result_id, scores=result.scores.astype(_FLOATS).tobytes())

    def link(self, scope: Scope, lookups: Iterable[Lookup]) -> None:
        with self._db.writing():
            self._db.change_many(
                "INSERT OR IGNORE INTO lookups SELECT ?, ?, ?, id FROM results WHERE key = ?",
                ((scope.id, each.prompt, each.answer, each.key) for each in lookups),
            )
            self._db.change("UPDATE scopes SET revision = revision + 1 WHERE id = ?", [scope.id])

    def summaries(self, scope: Scope | None, texts: Sequence[tuple[str, str]]) -> list[Summary | None]:
        """The summary of each (prompt, answer), or None where it is not scored."""
        found: list[Summary | None] = [None] * len(texts)
        rows = self._db.all(
            "SELECT j.key AS place, results.* FROM json_each(?) j CROSS JOIN lookups CROSS JOIN results "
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
        return np.frombuffer(blob, _FLOATS).reshape(len(summary.residuals), -1)

    def scored_items(self, scope: Scope | None, stored: StoredSet) -> list[Item]:
        sql = f"SELECT {ITEM_COLUMNS} FROM items WHERE list = :list AND {ITEM_IS_SCORED} ORDER BY position"
        return [Item(*row) for row in self._db.all(sql, {"list": stored.list_id, "scope": scope and scope.id})]

    def count_missing(self, scope: Scope | None, stored: StoredSet) -> tuple[int, int]:
        """How many items are not scored, and how many answers they have."""
        sql = f"SELECT count(*), total(foil != '') FROM items WHERE list = :list AND NOT {ITEM_IS_SCORED}"
        items, foils = self._db.one(sql, {"list": stored.list_id, "scope": scope and scope.id})
        return items, items + int(foils)

    def count_scored(self, scope: Scope | None, stored: StoredSet) -> int:
        if scope is None:
            return 0
        sql = f"SELECT count(*) FROM items WHERE list = :list AND {ITEM_IS_SCORED}"
        return self._db.value(sql, {"list": stored.list_id, "scope": scope.id})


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
    )
