"""What the model predicts, without any scores."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.hooks import hooked_logits
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.inputs import SAME_TOKENS, ModelInput
from kattr.engine.records.results import Guess, Prediction, Trial
from kattr.engine.records.words import WordsWanted
from kattr.engine.scoring.scaling import direct_effects
from kattr.prompts.errors import KattrError

TOP_PREDICTIONS = 5


@torch.no_grad()
def predict(network: Network, tokeniser: Tokeniser, prompt: str, answers: Sequence[str]) -> Trial:
    """`answers` are the target and the foil, as far as they were given."""

    def guess(query: Query) -> Guess:
        logits = hooked_logits(network, Batch.of([query], network.device))
        if not logits.isfinite().all():
            raise KattrError("The model gave NaN or infinity for this prompt.")
        return guesses_for(logits, [query], tokeniser)[0][0]

    forms = [tokeniser.read(prompt, answer) for answer in answers]
    asked = forms or [tokeniser.read_unanswered(prompt)]
    guesses = [guess(form.query) for form in asked]
    warnings = [warning for form in asked for warning in form.shown.warnings]
    if len(forms) == 2 and guesses[0].tokens == guesses[1].tokens:
        warnings.append(SAME_TOKENS)
    shown = ModelInput(asked[0].shown.tokens, tuple(dict.fromkeys(warnings)))
    return Trial(guesses[0].predictions, tuple(guesses) if forms else (), shown)


def promoted_words(network: Network, tokeniser: Tokeniser, wanted: WordsWanted, budget: int) -> list[tuple[str, ...]]:
    """For each neuron, the few words whose logits it raises most."""
    queries = [tokeniser.encode(prompt, target) for prompt, target in wanted.contexts]
    effects = direct_effects(network, wanted.neurons, queries, budget)[:, : len(tokeniser.pretrained)]
    return [tokeniser.words(np.argsort(-each, kind="stable")[:TOP_PREDICTIONS].tolist()) for each in effects]


def guesses_for(logits: Tensor, queries: Sequence[Query], tokeniser: Tokeniser) -> list[list[Guess]]:
    """For each answer of each query. `logits` is [queries, pieces, vocabulary], and is reduced where it lies."""
    answers = torch.tensor([query.answers for query in queries], device=logits.device)
    own = logits.gather(2, answers.mT).mT  # [queries, answers, pieces]
    ranks = (logits[:, None] > own[..., None]).sum(-1).amax(-1) + 1
    totals = logits.double().logsumexp(-1)
    best = logits.topk(min(TOP_PREDICTIONS, logits.shape[-1]))
    numbers = ((own - totals[:, None]).sum(-1).clamp(max=0), own.double().sum(-1), ranks)
    tops = (best.values - totals[..., None], best.indices)
    found = []
    for query, *rows, values, tokens in zip(queries, *(each.tolist() for each in (*numbers, *tops)), strict=True):
        predictions = _predictions(values, tokens, tokeniser)
        found.append(
            [
                Guess(log_probability, logit, rank, tokeniser.spell(answer), predictions)
                for answer, log_probability, logit, rank in zip(query.answers, *rows, strict=True)
            ]
        )
    return found


def _predictions(values: list[list[float]], tokens: list[list[int]], tokeniser: Tokeniser) -> tuple[Prediction, ...]:
    """The likeliest fillings. Masks are predicted independently, so a beam of this width finds them exactly.

    A causal model's later positions have seen the answer, so only its first one is a prediction.
    """
    beam: list[tuple[float, list[int]]] = [(0.0, [])]
    for piece in range(1 if tokeniser.causal else len(values)):
        choices = list(zip(values[piece], tokens[piece], strict=True))
        longer = [(total + value, [*start, token]) for total, start in beam for value, token in choices]
        beam = sorted(longer, reverse=True)[:TOP_PREDICTIONS]
    return tuple(Prediction(" ".join(tokeniser.words(chosen)), float(np.exp(total))) for total, chosen in beam)
