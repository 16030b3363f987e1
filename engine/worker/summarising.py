"""Turns raw attributions into the results that are stored."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from kattr.engine.attribution.batch import Attribution
from kattr.engine.models.encoding import Encoder
from kattr.prompts.errors import KattrError
from kattr.store.results import Prediction, Result, Summary

TOP_NEURONS = 256
TOP_PREDICTIONS = 5
# With a largest score below this, the smaller ones would lose their digits in float32.
_SMALLEST_PEAK = 1e-32


def summarise(key: str, attribution: Attribution, logits: Tensor, answer: Sequence[int], encoder: Encoder) -> Result:
    """`logits` is [pieces, vocabulary]."""
    exact, scores = attribution.scores, np.ascontiguousarray(attribution.scores, np.float32)
    if not (np.isfinite(scores).all() and np.isfinite(attribution.change).all() and logits.isfinite().all()):
        raise KattrError("The model gave NaN or infinity for this prompt, so nothing was stored.")
    log_probabilities = logits.double().log_softmax(-1)
    pieces = torch.tensor(answer, device=logits.device)[:, None]
    answer_logits, log_probability = logits.gather(1, pieces), float(log_probabilities.gather(1, pieces).sum())
    if np.abs(exact).max() < _SMALLEST_PEAK and np.exp(log_probability) < _SMALLEST_PEAK**0.5:
        raise KattrError("The answer is too improbable for float32 scores. Use the logit objective.")

    flat = scores.ravel()
    top = np.argpartition(-flat, min(TOP_NEURONS, flat.size) - 1)[:TOP_NEURONS]
    top = top[np.argsort(-flat[top], kind="stable")]
    summary = Summary(
        key=key,
        log_probability=log_probability,
        logit=float(answer_logits.sum()),
        rank=int((logits > answer_logits).sum(-1).max()) + 1,
        tokens=encoder.spell(answer),
        predictions=_predictions(log_probabilities, encoder),
        residuals=(exact.sum(1) - attribution.change) / (np.linalg.norm(exact) or 1),
        statistics=np.stack([exact.mean(1), exact.std(1), exact.max(1)]),
        top_neurons=top,
        top_scores=flat[top],
    )
    return Result(summary, scores)


def _predictions(log_probabilities: Tensor, encoder: Encoder) -> tuple[Prediction, ...]:
    """The likeliest fillings. Masks are predicted independently, so a beam of this width finds them exactly."""
    best = log_probabilities.topk(min(TOP_PREDICTIONS, log_probabilities.shape[1]))
    beam: list[tuple[float, list[int]]] = [(0.0, [])]
    for values, tokens in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        longer = [(total + v, [*start, t]) for total, start in beam for v, t in zip(values, tokens, strict=True)]
        beam = sorted(longer, reverse=True)[:TOP_PREDICTIONS]
    return tuple(Prediction(" ".join(encoder.spell(tokens)), float(np.exp(total))) for total, tokens in beam)
