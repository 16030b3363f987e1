"""Turns raw attributions into the results that are stored."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from kattr.engine.attribution.batch import Attribution
from kattr.engine.models.encoding import Encoder
from kattr.engine.worker.predicting import guess_for
from kattr.prompts.errors import KattrError
from kattr.store.results import Result, Summary

TOP_NEURONS = 256
# With a largest score below this, the smaller ones would lose their digits in float32.
_SMALLEST_PEAK = 1e-32


def summarise(key: str, attribution: Attribution, logits: Tensor, answer: Sequence[int], encoder: Encoder) -> Result:
    """`logits` is [pieces, vocabulary]."""
    exact, scores = attribution.scores, np.ascontiguousarray(attribution.scores, np.float32)
    if not (np.isfinite(scores).all() and np.isfinite(attribution.change).all() and logits.isfinite().all()):
        raise KattrError("The model gave NaN or infinity for this prompt, so nothing was stored.")
    guess = guess_for(logits, answer, encoder)
    if np.abs(exact).max() < _SMALLEST_PEAK and guess.probability < _SMALLEST_PEAK**0.5:
        raise KattrError("The answer is too improbable for float32 scores. Use the logit objective.")

    flat = scores.ravel()
    top = np.argpartition(-flat, min(TOP_NEURONS, flat.size) - 1)[:TOP_NEURONS]
    top = top[np.argsort(-flat[top], kind="stable")]
    summary = Summary(
        key=key,
        **vars(guess),
        residuals=(exact.sum(1) - attribution.change) / (np.linalg.norm(exact) or 1),
        statistics=np.stack([exact.mean(1), exact.std(1), exact.max(1)]),
        top_neurons=top,
        top_scores=flat[top],
    )
    return Result(summary, scores)
