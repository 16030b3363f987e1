"""Scores from earlier editions of kattr, some of which today's would not give.

Edition 1, up to format 2, tokenised a prompt's two sides apart from its answer. Edition 2, up to format 6, differs only
where `may_be_corrected` says, and its other scopes count as today's.

Such lookups stay in scopes of their own, so that past runs open as they were. A lookup is copied to today's scope
once its key is known to be today's: from its text alone where that is certain, and else by a worker.
"""

import json
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

from kattr.engine.records.models import Model, Scope
from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import counted
from kattr.prompts.items import MASK
from kattr.store.database import Database
from kattr.store.models import Models
from kattr.store.results import FIRST_ANSWER, FOIL_ANSWER, Lookup, Results, scored_in

_WORDPIECE_MODELS = ("bert", "distilbert")
_PLAIN_CAUSAL_MODELS = ("gpt2", "gpt_neox")
# Brackets may hold a special token, and whitespace other than one space may join the answer's token.
_UNUSUAL = re.compile(r"[<\[]|[^\S ]|  ")
_ITEMS = "FROM items WHERE list IN (SELECT value FROM json_each(:lists))"
_NOT_CONFIRMED = f"""
SELECT prompt, outdated FROM lookups WHERE scope = :scope AND outdated IS NOT 0
AND (prompt, answer) IN (SELECT prompt, {FIRST_ANSWER} {_ITEMS} UNION SELECT prompt, {FOIL_ANSWER} {_ITEMS})"""
_NOT_SCORED = f"""
SELECT DISTINCT prompt {_ITEMS}
AND NOT EXISTS (SELECT 1 FROM lookups l WHERE scope = :scope AND l.prompt = items.prompt)"""


@dataclass(frozen=True)
class Drift:
    """How many of a past run's prompts today's kattr would score otherwise."""

    certain: int = 0
    possible: int = 0  # no worker has checked these yet

    @property
    def notes(self) -> tuple[str, ...]:
        counts = {"would differ": self.certain, "may differ": self.possible}
        found = [f"{verdict} for {counted(count, 'prompt')}" for verdict, count in counts.items() if count]
        if not found:
            return ()
        return (f"An earlier kattr scored this, and today's scores {' and '.join(found)}. Run it again to correct it.",)


def may_be_corrected(model: Model, settings: str) -> bool:
    """Whether edition 2 may have had other tokens or scores than today's, with this model and these settings."""
    choices = json.loads(settings)
    is_by_size = choices["method"] == "activation" and model.may_be_gated
    is_rounded = choices["precision"] == "bfloat16"
    return bool(choices.get("chat")) or is_by_size or is_rounded or model.architecture == "ministral"


class EarlierScores:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._models = Models(db)

    def carry_over_plain(self, earlier: Scope) -> None:
        """Copies the lookups whose text shows that their tokens are today's."""
        if earlier.edition > 1 or may_be_corrected(earlier.model, earlier.settings):
            return
        with self._db.writing():
            rows = self._db.all(
                "SELECT prompt, answer, json_extract(tokens, '$[0]') FROM lookups JOIN results ON id = result "
                "WHERE scope = ? AND outdated IS NULL",
                [earlier.id],
            )
            self._db.change_many(
                "UPDATE lookups SET outdated = 0 WHERE scope = ? AND prompt = ? AND answer = ?",
                [
                    (earlier.id, prompt, answer)
                    for prompt, answer, first_token in rows
                    if _is_plain(earlier.model, prompt) and not _may_be_foreign(earlier.model, first_token)
                ],
            )
            today = self._models.ensure_scope(earlier.model, earlier.settings)
            self._db.change(
                "INSERT OR IGNORE INTO lookups (scope, prompt, answer, result, input, warnings) "
                "SELECT ?, prompt, answer, result, input, warnings FROM lookups WHERE scope = ? AND outdated = 0",
                [today.id, earlier.id],
            )
            self._models.touch(today)

    def scopes(self, model: Model | None = None) -> list[Scope]:
        """The earlier scopes of one model, or of all."""
        sql = "SELECT id FROM scopes WHERE model = ifnull(?, model)"
        scopes = [self._models.scope(row[0]) for row in self._db.all(sql, [model and model.identity])]
        return [scope for scope in scopes if scope.is_earlier]

    def unchecked(self, earlier: Scope, after: Lookup | None, limit: int) -> list[Lookup]:
        """Returns a page of an earlier edition's lookups whose tokens no worker has compared with today's."""
        rows = self._db.all(
            "SELECT prompt, answer, key FROM lookups JOIN results ON id = result WHERE scope = ? "
            "AND (prompt, answer) > (?, ?) AND (outdated IS NULL OR outdated = 0 AND input IS NULL) "
            "ORDER BY prompt, answer LIMIT ?",
            [earlier.id, after.prompt if after else "", after.answer if after else "", limit],
        )
        return [Lookup(*row) for row in rows]

    def settle(self, earlier: Scope, same: Sequence[Lookup], changed: Sequence[Lookup]) -> None:
        """Records a worker's check. The lookups in `same` come with their inputs."""
        one = "WHERE scope = ? AND prompt = ? AND answer = ?"
        results = Results(self._db)
        with self._db.writing():
            today = self._models.ensure_scope(earlier.model, earlier.settings)
            self._db.change_many(
                f"DELETE FROM lookups {one} AND input IS NULL",
                [(today.id, each.prompt, each.answer) for each in changed],
            )
            results.link(today, same)
            results.link(earlier, same)
            for outdated, lookups in ((False, same), (True, changed)):
                self._db.change_many(
                    f"UPDATE lookups SET outdated = ? {one}",
                    [(outdated, earlier.id, each.prompt, each.answer) for each in lookups],
                )

    def drift(self, earlier: Scope, sets: Sequence[StoredSet], unscored_too: bool) -> Drift:
        """Counts the prompts that would differ today. `unscored_too` is for an experiment, which measures more."""
        parameters = scored_in(earlier, dense=False) | {"lists": json.dumps([each.list_id for each in sets])}
        rows = self._db.all(_NOT_CONFIRMED, parameters)
        certain = {row["prompt"] for row in rows if row["outdated"]}
        possible = {row["prompt"] for row in rows} - certain
        if unscored_too and not self._is_confirmed(earlier):
            unscored = (row[0] for row in self._db.all(_NOT_SCORED, parameters))
            is_doubtful = may_be_corrected(earlier.model, earlier.settings)
            possible |= {prompt for prompt in unscored if is_doubtful or not _is_plain(earlier.model, prompt)}
        return Drift(len(certain), len(possible))

    def _is_confirmed(self, earlier: Scope) -> bool:
        """Edition 2 differs by model and settings, so the prompts that were checked speak for the others."""
        sql = "SELECT count(*) AND NOT total(outdated IS NOT 0) FROM lookups WHERE scope = ?"
        return earlier.edition == 2 and bool(self._db.value(sql, [earlier.id]))


def _is_plain(model: Model, prompt: str) -> bool:
    """Whether both ways of tokenising must agree: the answer is a word of its own, in a vocabulary of a known kind."""
    before, _, after = prompt.partition(MASK)
    if _UNUSUAL.search(before + "x" + after) or (before and not before.endswith(" ")):
        return False
    if model.causal:
        return model.architecture in _PLAIN_CAUSAL_MODELS
    return model.architecture in _WORDPIECE_MODELS and after[:1] in ("", " ", *string.punctuation)


def _may_be_foreign(model: Model, first_token: str) -> bool:
    """A few models in BERT's mould have another kind of vocabulary, which the answer's space gives away."""
    return not model.causal and first_token.startswith(("▁", "Ġ"))
