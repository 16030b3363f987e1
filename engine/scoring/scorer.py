"""The core: questions go in, and results come out. The worker, Ray and a notebook all call `Scorer.score`.

1. Questions with one input share a row, and rows of like shape share a batch.
2. The method gives each batch's attributions.
3. Those are reduced on the device to a summary for each question.
4. A batch that runs out of memory is halved. Any other failure is traced to its row, which fails alone.
"""

import itertools
import logging
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from kattr.engine.models.forms import Forms
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.placing import layout_of
from kattr.engine.models.planner import RowSize, plan_batches, shared_prefixes
from kattr.engine.models.query import Query, Scaling
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.results import Guess, Result
from kattr.engine.scoring.batching import Row, capacity, rows_of
from kattr.engine.scoring.choices import choices_among
from kattr.engine.scoring.gpu_faults import first_line, is_out_of_memory, recover
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.methods.work import Attributions, Work
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.predicting import guesses_for, guesses_under
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.settings import Settings
from kattr.engine.scoring.summarising import NOT_FINITE, Guesses, summarise, token_scores
from kattr.prompts.errors import KattrError

log = logging.getLogger(__name__)
_OUT_OF_MEMORY = "Out of memory, even for this prompt alone."
_ONE_INPUT = (
    "The forms need different inputs, as forms of several tokens may, and this method cannot contrast them. "
    "Use ig or gradient."
)
# The clean pass may take this share of the budget. It keeps every layer, and the other passes need room beside it.
_CLEAN_SHARE = 0.5
_CLEAN_SHARE_BY_TOKEN = 0.2  # It is less here, since each token has scores and samples of its own.
# A prompt's scores and their intermediates take about as much memory as this many of its tokens.
_SCORES_AS_TOKENS = 6
# After this many prompts in a row have failed for one reason, the fault may not be theirs.
_FAILURES_ALIKE = 12
# This maps each question's index to its result, or the reason why it has none.
Answered = dict[int, Result | str]


class Scorer:
    def __init__(
        self,
        network: Network,
        tokeniser: Tokeniser,
        settings: Settings,
        budget: int,
        dense: bool = True,
        every_token: bool = False,
    ) -> None:
        """`settings` gives the method, rule and precision. Unless `dense`, results keep only their top neurons.

        With `every_token`, results that are scored token by token also keep every score of every token.
        """
        self._every_token = every_token
        self._network = network
        self._tokeniser = tokeniser
        self._settings = settings
        self._method = METHODS[settings.method]
        self._dense = dense
        self._budget = max(1, budget)  # in token-layers; halved whenever memory runs out
        self._last_good: Row | None = None
        self._streak: list[str] = []  # the one reason of the latest failures, once for each
        self._logged: set[str] = set()

    def score(self, questions: Sequence[Question]) -> Iterator[Answered]:
        """Yields the questions' results a batch at a time, in no particular order."""
        rows = rows_of(questions)
        if refused := [row for row in rows if not self._can_score(row)]:
            yield {place: _ONE_INPUT for row in refused for place in row.places}
        batches = self._planned([row for row in rows if self._can_score(row)])
        last_good_budget = self._budget
        while batches:
            batch = batches.popleft()
            outcome = self._attempt(batch)
            if not isinstance(outcome, str):
                last_good_budget = self._budget
                # A NaN may have come from a row's padding, so such a row is tried again alone.
                again = [row for row in batch if row.length < batch[-1].length and not _is_finite(row, outcome)]
                batches.extendleft([row] for row in again)
                settled = [row for row in batch if row not in again]
                yield {place: outcome[place] for row in settled for place in row.places}
                for row in settled:
                    self._track_failures(row, None if _is_finite(row, outcome) else NOT_FINITE)
            elif outcome == _OUT_OF_MEMORY and self._budget > batch[0].length * self._network.layers:
                self._budget //= 2
                batches = self._planned(list(itertools.chain(batch, *batches)))
            elif len(batch) > 1:
                batches.extendleft([row] for row in batch)
            else:
                self._budget = last_good_budget  # one prompt was at fault, so the others need not crawl
                if outcome == _OUT_OF_MEMORY:
                    batches = self._planned(list(itertools.chain(*batches)))
                yield dict.fromkeys(batch[0].places, outcome)
                self._track_failures(batch[0], outcome)

    def _can_score(self, row: Row) -> bool:
        if row.inputs:
            return self._method.is_linear
        return row.foil is None or (self._method.is_linear and row.objective.apart is not None)

    def _track_failures(self, row: Row, failure: str | None) -> None:
        """Stops the run when prompts keep failing alike, unless one that worked before still does."""
        if failure is None:
            self._last_good = row
            self._streak = []
            return
        self._streak = [*self._streak, failure] if failure in self._streak else [failure]
        if len(self._streak) < _FAILURES_ALIKE:
            return
        again = self._attempt([self._last_good]) if self._last_good else failure
        if isinstance(again, str) or NOT_FINITE in again.values():
            raise KattrError(f"Stopped, since {_FAILURES_ALIKE} prompts in a row failed alike: {failure}")
        self._streak = []

    def _planned(self, rows: list[Row]) -> deque[list[Row]]:
        share = _CLEAN_SHARE_BY_TOKEN if self._settings.by_token else _CLEAN_SHARE
        tokens = int(share * self._budget / self._network.layers)
        is_fast = isinstance(self._network, FastNetwork)
        # These compute a prefix for each row, or may need to.
        is_whole = self._settings.by_token or self._settings.method == "activation"
        most_rows = tokens // _SCORES_AS_TOKENS
        if self._method.many_passes or not is_fast:
            most_rows = min(most_rows, 2 * capacity(self._budget))  # more would hold up the queue
        sizes = []
        for row, prefix in zip(rows, shared_prefixes([row.query for row in rows]), strict=True):
            cost = (
                row.length if is_whole else sum(self._network.clean_tokens(own, prefix.length) for own in row.queries)
            )
            sizes.append(RowSize(row.length, min(most_rows, int(tokens / cost)), (prefix.group, *row.shape)))
        return deque([rows[index] for index in batch] for batch in plan_batches(sizes, self._network.is_worth_padding))

    def _attempt(self, batch: list[Row]) -> Answered | str:
        """Returns the batch's results, or why it failed as a whole."""
        try:
            return self._results(batch)
        except Exception as error:
            reason = _OUT_OF_MEMORY if is_out_of_memory(error) else f"{type(error).__name__}: {first_line(error)}"
            if reason not in self._logged:
                self._logged.add(reason)
                # The traceback is logged as text, since a handler that keeps records would keep its tensors.
                level = logging.INFO if reason == _OUT_OF_MEMORY else logging.ERROR
                log.log(level, "A batch of %d failed\n%s", len(batch), traceback.format_exc())
        recover(self._network.device)
        return reason

    def _results(self, batch: list[Row]) -> Answered:
        if batch[0].of_several:
            found, forms = self._attribute_several(batch)
        else:
            found, forms = self._contrast_apart(batch) if batch[0].foil else self._attribute(batch)
        places = [place for row in batch for place in row.places]
        results = list(summarise(found, forms, self._dense))
        if found.by_token is not None:
            results = list(self._with_tokens(results, found.by_token.flatten(0, 1), batch))
        return dict(zip(places, results, strict=True))

    def _with_tokens(self, results: list[Result | str], by_token: Tensor, batch: list[Row]) -> Iterator[Result | str]:
        layouts = [layout_of(self._tokeniser, row.query) for row in batch for _ in row.places]
        for result, kept, whole in zip(results, token_scores(by_token, layouts), by_token, strict=True):
            every_token = whole[:, : len(kept.layout.tokens)].float().cpu().numpy() if self._every_token else None
            yield result if isinstance(result, str) else replace(result, by_token=kept, every_token=every_token)

    def _attribute(self, batch: list[Row]) -> tuple[Attributions, list[Guesses]]:
        objective = batch[0].objective
        found, guesses = self._apply_method([row.query for row in batch], objective)
        if objective.contrasts:
            return found, [Guesses(target, foil) for target, foil in guesses]
        return found, [Guesses(guess) for of_row in guesses for guess in of_row]

    def _attribute_several(self, batch: list[Row]) -> tuple[Attributions, list[Guesses]]:
        """The scores may be of other inputs than the target's, so the guesses take passes of their own."""
        inputs = [row.inputs for row in batch if row.inputs]
        found = self._method(self._work([row.query for row in batch], batch[0].objective, inputs))
        questions = [row.of_several for row in batch if row.of_several]
        guesses = guesses_under(
            self._network, self._tokeniser, [Scaling(each.target) for each in questions], self._budget
        )
        forms = [each.forms for each in questions if each.forms]
        choices = choices_among(self._network, self._tokeniser, forms, self._budget)
        return found, [Guesses(guess, choice=choice) for guess, choice in zip(guesses, choices, strict=True)]

    def _contrast_apart(self, batch: list[Row]) -> tuple[Attributions, list[Guesses]]:
        """Each form is scored on its own input, and the foil's scores are subtracted."""
        objective = batch[0].objective.apart
        assert objective
        good, targets = self._apply_method([row.query for row in batch], objective)
        bad, foils = self._apply_method([row.foil for row in batch if row.foil], objective)
        change = None if good.change is None or bad.change is None else good.change - bad.change
        guesses = [Guesses(target, foil) for [target], [foil] in zip(targets, foils, strict=True)]
        by_token = None
        if good.by_token is not None and bad.by_token is not None:
            by_token = _subtract_foils(good.by_token, bad.by_token, batch)
        return Attributions(good.scores - bad.scores, good.logits, change, by_token=by_token), guesses

    def _apply_method(self, queries: list[Query], objective: Objective) -> tuple[Attributions, list[list[Guess]]]:
        found = self._method(self._work(queries, objective))
        return found, guesses_for(found.logits, queries, self._tokeniser)

    def _work(self, queries: list[Query], objective: Objective, inputs: Sequence[Forms] = ()) -> Work:
        settings = self._settings
        return Work(self._network, queries, objective, settings.rule, settings.precision, self._budget, inputs)


def _subtract_foils(good: Tensor, bad: Tensor, batch: list[Row]) -> Tensor:
    """Subtracts the foils' scores token by token, in place. A foil's further tokens count at the target's last."""
    for own, other, row in zip(good, bad, batch, strict=True):
        assert row.foil
        positions = torch.tensor(row.foil.positions_in(row.query), device=good.device)
        own.index_add_(2, positions, other[:, :, : len(positions)], alpha=-1)
    return good


def _is_finite(row: Row, outcome: Answered) -> bool:
    return all(outcome[place] != NOT_FINITE for place in row.places)
