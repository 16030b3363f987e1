"""Turns a batch's attributions into the results that are stored, reducing them on the device."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vector_norm

from kattr.engine.attribution.batch import Attributions, Query
from kattr.engine.models.encoding import Encoder
from kattr.engine.worker.predicting import guesses_for
from kattr.store.results import TOP_NEURONS, Result, Summary

NOT_FINITE = "The model gave NaN or infinity for this prompt, so nothing was stored."
# With a largest score below this, the smaller ones would lose their digits in float32.
_SMALLEST_PEAK = 1e-32


def summarise(
    found: Attributions, queries: Sequence[Query], keys: Sequence[Sequence[str]], encoder: Encoder, dense: bool
) -> Iterator[tuple[str, Result | str]]:
    """Each answer's key, with its result or the reason why it has none."""
    exact, flat = found.scores, found.scores.flatten(2).float()
    if found.measured is None:
        top_scores, top = flat.topk(min(TOP_NEURONS, flat.shape[2]))
    else:
        top_scores, order = flat.gather(2, found.measured).sort(descending=True)
        top = found.measured.gather(2, order)
    size = vector_norm(exact, dim=(2, 3))[..., None]
    residuals = flat[..., :0] if found.change is None else (exact.sum(3) - found.change) / size.where(size > 0, 1)
    statistics = torch.stack([exact.mean(3), exact.std(3, correction=0), exact.amax(3)], 2)
    peaks = vector_norm(exact, float("inf"), (2, 3))
    finite = (
        peaks.float().isfinite() & residuals.isfinite().all(-1) & found.logits.isfinite().flatten(1).all(1)[:, None]
    )
    kept = flat.unflatten(2, exact.shape[2:]) if dense else flat[..., :0]
    arrays = _on_host(finite, peaks, kept, residuals, statistics, top, top_scores)

    for row, guesses in enumerate(guesses_for(found.logits, queries, encoder)):
        for column, (key, guess) in enumerate(zip(keys[row], guesses, strict=True)):
            is_finite, peak, scores, *small = (each[row, column] for each in arrays)
            if not is_finite:
                yield key, NOT_FINITE
            elif peak < _SMALLEST_PEAK and guess.probability < _SMALLEST_PEAK**0.5:
                yield key, "The answer is too improbable for float32 scores. Use the logit objective."
            else:
                yield key, Result(Summary.of(guess, key, *small, dense=dense), scores if dense else None)


def _on_host(*tensors: Tensor) -> list[np.ndarray]:
    """Copies that do not block go to pinned memory, so a GPU is waited for once."""
    copies = [each.to("cpu", non_blocking=each.is_cuda) for each in tensors]
    if tensors[0].is_cuda:
        torch.cuda.current_stream(tensors[0].device).synchronize()
    return [each.numpy() for each in copies]
