"""Carries out each kind of errand, and gives its output as text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from kattr.engine.models.network import Network
from kattr.engine.models.saving import save_folder
from kattr.engine.models.source import ModelSource
from kattr.engine.records.runs import Run
from kattr.engine.records.words import WordsWanted
from kattr.engine.scoring.predicting import predict
from kattr.engine.scoring.question import first_question
from kattr.engine.scoring.scorer import Scorer
from kattr.engine.scoring.settings import Settings
from kattr.engine.scoring.words import promoted_words
from kattr.engine.workspace.errands import Saving, Trying, Twinning
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.prompts.twins import TokenCounts, find_twins
from kattr.store.store import Store


@dataclass(frozen=True)
class Equipment:
    """What an errand may use."""

    store: Store
    source: ModelSource
    load: Callable[[], Network]
    budget: Callable[[Network], int]


def _prediction(run: Run, equipment: Equipment) -> str:
    trying = msgspec.json.decode(run.job, type=Trying)
    return msgspec.json.encode(
        predict(equipment.load(), equipment.source.tokeniser, trying.prompt, trying.answers)
    ).decode()


def _saving(run: Run, equipment: Equipment) -> str:
    folder = Path(msgspec.json.decode(run.job, type=Saving).folder)
    return save_folder(equipment.load(), equipment.source.tokeniser, folder)


def _words(run: Run, equipment: Equipment) -> str:
    source = equipment.source
    wanted = msgspec.json.decode(run.job, type=WordsWanted)
    source.model.space.check(wanted.neurons)
    network = equipment.load()
    words = promoted_words(network, source, Settings.of(run).at, wanted, equipment.budget(network))
    equipment.store.words.add(source.model, run.settings, wanted, words)
    return source.model.identity


def _token_scores(run: Run, equipment: Equipment) -> str:
    settings = Settings.of(run)
    tokeniser = equipment.source.tokeniser
    question = first_question(settings, tokeniser, msgspec.json.decode(run.job, type=Item))
    network = equipment.load()
    [answered] = Scorer(network, tokeniser, settings, equipment.budget(network), every_token=True).score([question])
    if isinstance(answered[0], str):
        raise KattrError(answered[0])
    return str(equipment.store.token_score_files.put(run, np.asarray(answered[0].every_token)))


def _twins(run: Run, equipment: Equipment) -> str:
    """It needs no weights."""

    @lru_cache(4096)
    def count(prompt: str, answer: str) -> TokenCounts:
        query = equipment.source.tokeniser.encode(prompt, answer)
        return TokenCounts(len(query.token_ids), query.positions[0], len(query.positions))

    asked = msgspec.json.decode(run.job, type=Twinning)
    return msgspec.json.encode(find_twins(equipment.store.sets.listed(asked.list_id), asked.seed, count)).decode()


OUTPUTS = {
    "prediction": _prediction,
    "saving": _saving,
    "words": _words,
    "token scores": _token_scores,
    "twins": _twins,
}
