"""Reads a long list's results straight into columns, which is three times as fast as making a `Scored` of each.

The flags here must be those of `Scored`, and a test compares the two.
"""

import json

import numpy as np

from kattr.engine.analysis.digest import Page
from kattr.engine.analysis.scored import are_imprecise
from kattr.engine.records.models import Scope
from kattr.engine.records.results import FLOATS
from kattr.engine.records.sets import StoredSet
from kattr.prompts.items import ITEM_FIELDS
from kattr.store.database import Database
from kattr.store.lists import Lists, item_in
from kattr.store.results import FIRST_ANSWER, FOIL_ANSWER, scored_in

_HAS_DENSE = "EXISTS (SELECT 1 FROM dense_scores WHERE result = {}.id)"
# `t` is the target's result, and `f` the foil's if it has one of its own. `tl` and `fl` are their lookups.
_COLUMNS = {
    "position": "position",
    "target_is_dense": _HAS_DENSE.format("t"),
    "top_neurons": "t.top_neurons",
    "top_scores": "t.top_scores",
    "foil_top_scores": f"CASE WHEN f.id IS NULL OR {_HAS_DENSE.format('f')} THEN x'' ELSE f.top_scores END",
    "known": "coalesce(json_extract(t.choice, '$.is_right'), t.log_probability > f.log_probability, t.rank = 1)",
    "indistinct": "t.tokens IS f.tokens",
    "token_warnings": "tl.warnings || t.warning || ifnull(fl.warnings || f.warning, '') "
    "|| ifnull(json_extract(t.contrasted_with, '$.warning'), '') != ''",
    "residuals": "t.residuals",
    "log_probability": "t.log_probability",
    "contrasted_with": "t.contrasted_with",
}
_QUERY = f"""
SELECT {", ".join(_COLUMNS.values())}, {", ".join(f"items.{name}" for name in ITEM_FIELDS)}
FROM items CROSS JOIN lookups tl CROSS JOIN results t
LEFT JOIN lookups fl ON fl.scope = CASE WHEN foil != '' AND NOT :contrasts THEN :scope END
    AND fl.prompt = items.prompt AND fl.answer = {FOIL_ANSWER}
LEFT JOIN results f ON f.id = fl.result
WHERE list = :list AND position >= :start AND position < :stop
AND tl.scope = :scope AND tl.prompt = items.prompt AND tl.answer = {FIRST_ANSWER} AND t.id = tl.result
AND (foil = '' OR :contrasts OR f.id IS NOT NULL) ORDER BY position"""


def read_page(db: Database, scope: Scope, stored: StoredSet, positions: range) -> Page:
    """Reads the items at these positions that have all their results."""
    bounds = {"list": stored.list_id, "start": positions.start, "stop": positions.stop}
    rows = Lists(db).query(_QUERY, scored_in(scope, dense=False) | bounds)
    columns = list(zip(*rows, strict=True)) or [()] * (len(_COLUMNS) + len(ITEM_FIELDS))
    found = dict(zip(_COLUMNS, columns, strict=False))

    flags: dict[str, object] = {name: found[name] for name in ("known", "indistinct", "token_warnings")}
    if scope.contrasts:  # SQLite's JSON may round a number, which would break a tie
        rows_of_flag = zip(found["known"], found["log_probability"], found["contrasted_with"], strict=True)
        flags["known"] = [
            own > json.loads(foil)["log_probability"] if foil else known for known, own, foil in rows_of_flag
        ]
    flags["dense"] = np.logical_and(found["target_is_dense"], [not each for each in found["foil_top_scores"]])
    unmeasured = bytes(FLOATS.itemsize * scope.model.layers)
    residuals = np.frombuffer(b"".join([each or unmeasured for each in found["residuals"]]), FLOATS)
    flags["imprecise"] = are_imprecise(residuals.reshape(-1, scope.model.layers))
    items = (item_in(row[len(_COLUMNS) :]) for row in rows)  # a list of them would keep the garbage collector busy
    return Page(found["position"], items, flags, *(found[name] for name in Page._fields[3:]))
