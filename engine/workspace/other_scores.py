"""Finds the other settings and models under which some sets have scores."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError

_RUNS_CONSULTED = 200
_MOST_OFFERED = 8


@dataclass(frozen=True)
class OtherScores:
    settings: Settings
    change: str  # how those differ from the settings that were asked for, such as "rule quick"
    scored: int
    usable: int  # the prompts that the model can score

    @property
    def described(self) -> str:
        some_of = f"{self.scored:,} of " if self.scored < self.usable else ""
        return f"{self.change} ({some_of}{counted(self.usable, 'prompt')})"


def other_scores(workspace: Workspace, sets: Sequence[StoredSet], settings: Settings) -> list[OtherScores]:
    """Returns the settings under which the sets have more scores than under these. The nearest come first."""
    store = workspace.store
    own = workspace.scope(settings)
    scored_here = sum(store.results.count_scored(own, each) for each in sets)
    seen = {own.id} if own else set()
    found: list[OtherScores] = []
    for other in _candidates(workspace, settings):
        scope = workspace.scope(other)
        if scope is None or scope.id in seen:
            continue
        seen.add(scope.id)
        scored = sum(store.results.count_scored(scope, each) for each in sets)
        if scored > scored_here:
            usable = sum(store.sets.count_usable(each, scope.model.causal) for each in sets)
            found.append(OtherScores(other, other.described_beside(settings), scored, usable))
        if len(found) == _MOST_OFFERED:
            break
    return found


def _candidates(workspace: Workspace, settings: Settings) -> list[Settings]:
    """Returns all the settings that this model has results under, and then those of other models' recent runs."""
    model = workspace.model_named(settings.model, settings.chat)
    stored = [(settings.model, text) for text in workspace.store.models.settings_used(model)] if model else []
    stored += [(run.model, run.settings) for run in workspace.store.runs.recent(_RUNS_CONSULTED) if run.scope]
    candidates = []
    for name, text in dict.fromkeys(stored):
        with suppress(KattrError):  # a method or an objective that this kattr lacks
            candidates.append(Settings.from_text(name, text))
    return sorted(candidates, key=lambda each: (each.model != settings.model, len(each.changes_from(settings))))
