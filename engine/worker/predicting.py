"""What the model predicts, without any scores."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from kattr.engine.attribution.batch import Query
from kattr.engine.models.encoding import Encoder
from kattr.engine.models.network import Network
from kattr.engine.trial import Trial
from kattr.prompts.errors import KattrError
from kattr.store.queue import Task
from kattr.store.results import Guess, Prediction

TOP_PREDICTIONS = 5


@torch.no_grad()
def predict(network: Network, encoder: Encoder, task: Task) -> Trial:
    def logits_of(query: Query) -> Tensor:
        logits = network.model(torch.tensor([query.token_ids], device=network.device)).logits[0, list(query.positions)]
        if not logits.isfinite().all():
            raise KattrError("The model gave NaN or infinity for this prompt.")
        return logits

    queries = [encoder.encode(task.prompt, answer) for answer in task.answers]
    guesses = tuple(guess_for(logits_of(query), query.answers[0], encoder) for query in queries)
    if guesses:
        return Trial(guesses[0].predictions, guesses)
    return Trial(_predictions(logits_of(encoder.encode_pieces(task.prompt, (0,))).log_softmax(-1), encoder), ())


def guess_for(logits: Tensor, answer: Sequence[int], encoder: Encoder) -> Guess:
    """`logits` is [pieces, vocabulary]."""
    log_probabilities = logits.double().log_softmax(-1)
    pieces = torch.tensor(answer, device=logits.device)[:, None]
    own = logits.gather(1, pieces)
    return Guess(
        log_probability=float(log_probabilities.gather(1, pieces).sum()),
        logit=float(own.sum()),
        rank=int((logits > own).sum(-1).max()) + 1,
        tokens=encoder.spell(answer),
        predictions=_predictions(log_probabilities, encoder),
    )


def _predictions(log_probabilities: Tensor, encoder: Encoder) -> tuple[Prediction, ...]:
    """The likeliest fillings. Masks are predicted independently, so a beam of this width finds them exactly."""
    best = log_probabilities.topk(min(TOP_PREDICTIONS, log_probabilities.shape[1]))
    beam: list[tuple[float, list[int]]] = [(0.0, [])]
    for values, tokens in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        longer = [(total + v, [*start, t]) for total, start in beam for v, t in zip(values, tokens, strict=True)]
        beam = sorted(longer, reverse=True)[:TOP_PREDICTIONS]
    return tuple(Prediction(" ".join(encoder.spell(tokens)), float(np.exp(total))) for total, tokens in beam)
