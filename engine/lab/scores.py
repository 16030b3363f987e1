"""One prompt's scores as a caller gets them, and the scoring that a Lab does to give them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored
from kattr.engine.experiments.errands import TOKEN_SCORES
from kattr.engine.lab.core import LabCore, check_done
from kattr.engine.lab.feedback import warn
from kattr.engine.lab.jobs import run_job
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Space
from kattr.engine.scoring.approximation import is_approximate
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS, MID_SENTENCE, Continues, Item, ends_in_answer, make_item
from kattr.prompts.python_rows import row_values

Row = Sequence[str] | Mapping[str, object]


@dataclass(frozen=True, eq=False)
class Scores:
    """One prompt's result, with the fields of its item."""

    prompt: str
    target: str
    array: np.ndarray = field(repr=False)  # float32, along `axes`
    probability: float
    logit: float
    rank: int
    target_tokens: tuple[str, ...]
    residual: float  # NaN unless the method is ig, and NaN if it is `approximate`
    foil: str = ""
    subject: str = ""
    relation: str = ""
    language: str = ""
    attractors: int | None = None
    fact: str = ""
    construction: str = ""
    margin: float = math.nan  # log P(any right form) − log P(any foil)
    warnings: tuple[str, ...] = ()
    axes: tuple[str, ...] = field(default=(), repr=False)
    approximate: bool = False  # whether the quick rule made it so
    twin: str = ""
    aliases: tuple[str, ...] = ()
    foils: tuple[str, ...] = ()
    new_target: str = ""
    neighbours: tuple[str, ...] = ()
    # These two are empty unless `at` or `baseline` was chosen.
    tokens: tuple[str, ...] = field(default=(), repr=False)  # of the model's input
    cells: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32), repr=False)  # [layers, tokens]


def scores_of_rows(lab: LabCore, rows: Iterable[Row], strict: bool) -> list[Scores | None]:
    """Each row is a dict, or a prompt, a target and perhaps more. Unless `strict`, one that fails gives None."""
    continues = lab.workspace.continues(lab.settings)
    items: dict[int, Item] = {}
    reasons: dict[int, str] = {}
    for place, row in enumerate(rows):
        try:
            items[place] = _item_of(row, continues)
        except KattrError as error:
            reasons[place] = f"{str(error).rstrip('.')}."
    count = len(items) + len(reasons)
    if reasons and strict:
        raise KattrError(_failure_text(reasons, count))

    found = dict(zip(items, lab.workspace.reader.scored(list(items.values()), lab.scope()), strict=True))
    if not all(each and each.target.dense for each in found.values()):
        run = check_done(lab.wait(lab.workspace.submit_items(list(items.values()), lab.settings, lab.device_for())))
        places = list(items)
        reasons |= {places[each.row - 1]: each.reason for each in lab.store.runs.failures(run)}
        scored = lab.workspace.reader.scored(list(items.values()), lab.workspace.scope_of(run))
        found = dict(zip(items, scored, strict=True))
        if run.skipped:  # only the worker could tell that the model is causal
            reasons |= {place: MID_SENTENCE for place, item in items.items() if not ends_in_answer(item.prompt)}
    _warn_of_cautions(lab)
    if reasons and strict:
        raise KattrError(_failure_text(reasons, count))
    if reasons:
        warn(_failure_text(reasons, count))
    approximate = is_approximate(lab.scope())
    scores = {place: _scores(lab, each, approximate) for place, each in found.items() if each and place not in reasons}
    return [scores.get(place) for place in range(count)]


def with_every_token(lab: LabCore, scores: Scores) -> Scores:
    """Adds an axis for the tokens to the scores. Those are not stored, so they are computed afresh."""
    item = Item(**{name: getattr(scores, name) for name in ITEM_FIELDS})
    return replace(scores, array=run_job(lab, TOKEN_SCORES, item), axes=("layer", "position", "index"))


def scores_of_set(lab: LabCore, stored: StoredSet) -> list[Scores]:
    _score_the_rest(lab, stored, dense=True)
    scored = lab.workspace.reader.scored(lab.store.sets.items(stored), lab.scope())
    approximate = is_approximate(lab.scope())
    return [_scores(lab, each, approximate) for each in scored if each and each.target.dense]


def neurons_of_set(lab: LabCore, stored: StoredSet, parameters: Parameters) -> np.ndarray:
    for dense in (False, True):  # a sweep's top neurons often suffice
        _score_the_rest(lab, stored, dense)
        scored = lab.workspace.reader.scored_set(stored, lab.scope())
        if scored.exact_at(parameters) is scored:
            break
    if not scored.prompts:
        return np.empty((0, 2), int)
    return np.column_stack(scored.exact_at(parameters).levels(parameters).ranked(parameters.t))


def _score_the_rest(lab: LabCore, stored: StoredSet, dense: bool) -> None:
    """Prompts that have failed before start no run of their own. It warns of them, and raises if all have."""
    store = lab.store
    missing = store.results.missing(lab.scope(), stored, dense)
    reasons = store.runs.reasons(stored, lab.scope(), missing)
    if len(reasons) < len(missing):
        run = check_done(lab.wait(lab.workspace.submit([stored], lab.settings, lab.device_for(), dense or None)))
        reasons = {each.row - 1: each.reason for each in store.runs.failures(run)}
        scope = lab.scope()
        if scope is None or scope.id != run.scope:
            raise KattrError("The model's files changed while it was scoring. Ask again.")
    _warn_of_cautions(lab)
    if reasons and not store.results.count_scored(lab.scope(), stored):
        raise KattrError(_failure_text(reasons, stored.size))
    if reasons:
        warn(f"Left out of '{stored.name}'. {_failure_text(reasons, stored.size)}")


def _item_of(row: Row, continues: Continues) -> Item:
    item = make_item(row_values(row), continues)
    if not ends_in_answer(item.prompt) and continues():
        raise KattrError(MID_SENTENCE)
    return item


def _failure_text(reasons: Mapping[int, str], count: int) -> str:
    first = min(reasons)
    return f"Row {first + 1}: {reasons[first]} ({len(reasons):,} of {count:,} failed.)"


def _warn_of_cautions(lab: LabCore) -> None:
    for caution in lab.workspace.cautions(lab.scope(), []):
        warn(caution)


def _scores(lab: LabCore, scored: Scored, approximate: bool) -> Scores:
    summary = scored.target
    array = lab.store.results.scores(summary).copy()
    scores = Scores(
        **asdict(scored.item),
        array=array,
        axes=Space(*array.shape).axes,
        probability=summary.probability,
        logit=summary.logit,
        rank=summary.rank,
        target_tokens=summary.tokens,
        residual=math.nan if summary.residual is None else summary.residual,
        margin=math.nan if scored.margin is None else scored.margin,
        warnings=tuple(scored.warnings),
        approximate=approximate,
    )
    if not lab.settings.by_token:
        return scores
    by_token = lab.store.results.token_scores(summary)
    return replace(scores, tokens=by_token.layout.tokens, cells=by_token.cells.copy())
