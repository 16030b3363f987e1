"""What the model predicts, without any scores."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query, Scaling
from kattr.engine.models.running import run
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.inputs import SAME_TOKENS, ModelInput
from kattr.engine.records.results import Guess, Prediction, Trial
from kattr.engine.scoring.scaling import scaled_logits
from kattr.prompts.errors import KattrError

TOP_PREDICTIONS = 5
_FAR_LIKELIER = math.log(10)


@torch.no_grad()
def predict(network: Network, tokeniser: Tokeniser, prompt: str, answers: Sequence[str]) -> Trial:
    """Runs the model on one prompt. `answers` are the target and the foil, as far as they were given."""

    def guess(query: Query) -> Guess:
        logits = run(network, Batch.of([query], network.device), {})
        if not logits.isfinite().all():
            raise KattrError("The model gave NaN or infinity for this prompt.")
        return guesses_for(logits, [query], tokeniser)[0][0]

    forms = [tokeniser.read(prompt, answer) for answer in answers]
    asked = forms or [tokeniser.read_unanswered(prompt)]
    guesses = [guess(form.query) for form in asked]
    warnings = [warning for form in asked for warning in form.shown.warnings]
    if forms:
        warnings += [guess.warning for guess in guesses if guess.warning]
    if len(forms) == 2 and guesses[0].tokens == guesses[1].tokens:
        warnings.append(SAME_TOKENS)
    shown = ModelInput(asked[0].shown.tokens, tuple(dict.fromkeys(warnings)))
    return Trial(guesses[0].predictions, tuple(guesses) if forms else (), shown)


def guesses_under(network: Network, tokeniser: Tokeniser, scalings: Sequence[Scaling], budget: int) -> list[Guess]:
    """Makes a guess for each scaling, whose query must have one answer."""
    found: dict[int, Guess] = {}
    for places, _, logits in scaled_logits(network, scalings, budget):
        guesses = guesses_for(logits, [scalings[place].query for place in places], tokeniser)
        found |= {place: guess for place, [guess] in zip(places, guesses, strict=True)}
    return [found[place] for place in range(len(scalings))]


def guesses_for(logits: Tensor, queries: Sequence[Query], tokeniser: Tokeniser) -> list[list[Guess]]:
    """Makes a guess for each answer of each query, from logits [queries, pieces, vocabulary] on their own device."""
    answers = torch.tensor([query.answers for query in queries], device=logits.device)
    own = logits.gather(2, answers.mT).mT  # [queries, answers, pieces]
    ranks = (logits[:, None] > own[..., None]).sum(-1).amax(-1) + 1
    totals = logits.double().logsumexp(-1)
    best = logits.topk(min(TOP_PREDICTIONS, logits.shape[-1]))
    numbers = ((own - totals[:, None]).sum(-1).clamp(max=0), own.double().sum(-1), ranks)
    tops = (best.values - totals[..., None], best.indices)
    # Each answer's first token is compared with the first token of its other spelling.
    firsts = torch.tensor([[(each[0], _respelled(each, tokeniser)[0]) for each in query.answers] for query in queries])
    leads = logits[:, 0].gather(1, firsts.to(logits.device).flatten(1)).view(firsts.shape) - totals[:, :1, None]
    found = []
    for query, *rows, values, tokens in zip(
        queries, *(each.tolist() for each in (*numbers, leads, *tops)), strict=True
    ):
        predictions = _predictions(values, tokens, tokeniser)
        guesses = []
        for answer, log_probability, logit, rank, lead in zip(query.answers, *rows, strict=True):
            warning = _join_warning(answer, log_probability, lead, tokens[0], tokeniser)
            guesses.append(Guess(log_probability, logit, rank, tokeniser.spell(answer), predictions, warning=warning))
        found.append(guesses)
    return found


def _respelled(answer: tuple[int, ...], tokeniser: Tokeniser) -> tuple[int, ...]:
    """Returns the answer with its leading space added or removed, or the answer itself if that cannot be spelled."""
    if not tokeniser.causal:  # A masked prompt says for itself whether there is a space.
        return answer
    return tokeniser.respelled(answer) or answer


def _join_warning(
    answer: tuple[int, ...], log_probability: float, lead: list[float], likeliest: list[int], tokeniser: Tokeniser
) -> str:
    """Warns if the model far prefers the answer with its leading space added or removed.

    `lead` has the log-probability of the first token of each spelling, with the answer's own first.
    """
    other = _respelled(answer, tokeniser)
    own_lead, other_lead = lead
    if other[0] == answer[0]:
        return ""
    if len(other) == 1:
        gain = other_lead - log_probability
    elif other[0] in likeliest:
        gain = other_lead - own_lead
    else:
        return ""  # a short first token is likelier than a rare word, whatever the join
    if gain <= _FAR_LIKELIER:
        return ""
    way = "without" if tokeniser.is_spaced(answer[0]) else "with"
    return (
        f"The model expects the answer {way} a space before it, by over ten to one. "
        f"To score that, {tokeniser.how_to_respell(answer)}."
    )


def _predictions(values: list[list[float]], tokens: list[list[int]], tokeniser: Tokeniser) -> tuple[Prediction, ...]:
    """Finds the likeliest fillings. Masks are predicted independently, so a beam of this width finds them exactly.

    A causal model's later positions have seen the answer, so only its first one is a prediction.
    """
    beam: list[tuple[float, list[int]]] = [(0.0, [])]
    for piece in range(1 if tokeniser.causal else len(values)):
        choices = list(zip(values[piece], tokens[piece], strict=True))
        longer = [(total + value, [*start, token]) for total, start in beam for value, token in choices]
        beam = sorted(longer, reverse=True)[:TOP_PREDICTIONS]
    return tuple(
        Prediction(" ".join(tokeniser.words(chosen)), float(np.exp(total)), tokeniser.is_spaced(chosen[0]))
        for total, chosen in beam
    )
