"""Reads the results of a long list as columns."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kattr.engine.records.briefs import BriefPage, Briefs
from kattr.engine.records.models import Scope
from kattr.engine.records.results import FLOATS, INDICES
from kattr.engine.records.sets import StoredSet
from kattr.prompts.items import ITEM_FIELDS, Item
from kattr.store.database import Database
from kattr.store.lists import Lists
from kattr.store.results import FIRST_ANSWER, FOIL_ANSWER, IS_DENSE, scored_in

_BRIEF = (
    "log_probability",
    "contrasted_with",
    "rank",
    IS_DENSE,
    "warnings != ''",
    "warning != ''",
    "tokens",
    "residuals",
    "top_neurons",
    "top_scores",
)
_ITEM = tuple(f"items.{name}" for name in ITEM_FIELDS)
_SELECT = """
SELECT {columns}, position FROM items CROSS JOIN lookups l CROSS JOIN results
WHERE list = :list AND position >= :start AND position < :stop AND {wanted}
AND scope = :scope AND l.prompt = items.prompt AND answer = {answer} AND results.id = l.result ORDER BY position"""
_TARGETS = _SELECT.format(columns=", ".join(_BRIEF + _ITEM), wanted="1", answer=FIRST_ANSWER)
_FOILS = _SELECT.format(columns=", ".join(_BRIEF), wanted="foil != ''", answer=FOIL_ANSWER)


def read_briefs(db: Database, scope: Scope, stored: StoredSet, positions: range) -> BriefPage:
    """Of the items at these positions that have all their results."""
    lists = Lists(db)
    bindings = scored_in(scope, dense=False) | {
        "list": stored.list_id,
        "start": positions.start,
        "stop": positions.stop,
    }
    targets = lists.query(_TARGETS, bindings)
    foils = {}
    if not scope.contrasts and any(row["foil"] for row in targets):
        foils = {row[-1]: row for row in lists.query(_FOILS, bindings)}
        targets = [row for row in targets if not row["foil"] or row[-1] in foils]
    found = [row[-1] for row in targets]
    return BriefPage(
        positions=np.array(found, int),
        items=[Item(*row[len(_BRIEF) : -1]) for row in targets],
        targets=_briefs(targets),
        paired=np.array([position in foils for position in found], bool),
        foils=_briefs([foils[position] for position in found if position in foils]),
    )


def _briefs(rows: Sequence[Any]) -> Briefs:
    columns = list(zip(*rows, strict=True))[: len(_BRIEF)] or [()] * len(_BRIEF)
    log_probability, contrasted, rank, dense, warned, misjoined, tokens, residuals, neurons, scores = columns
    return Briefs(
        log_probability=np.array(log_probability, float),
        contrasted=np.array([json.loads(each)["log_probability"] if each else math.nan for each in contrasted], float),
        rank=np.array(rank, int),
        dense=np.array(dense, bool),
        warned=np.array(warned, bool),
        misjoined=np.array(misjoined, bool),
        tokens=tokens,
        residuals=residuals,
        top_counts=np.array([len(each) for each in scores], int) // FLOATS.itemsize,
        top_neurons=np.frombuffer(b"".join(neurons), INDICES),
        top_scores=np.frombuffer(b"".join(scores), FLOATS),
    )
