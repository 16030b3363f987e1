"""Turns a batch's attributions into results, reducing them on the device."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vector_norm

from kattr.engine.records.results import SUMMARY_ARRAYS, TOP_NEURONS, Choice, Guess, Result, Summary
from kattr.engine.records.space import Space
from kattr.engine.records.token_scores import TOP_IN_CELL, TOP_OVERALL, TokenLayout, TokenScores
from kattr.engine.scoring.methods.work import Attributions

NOT_FINITE = "The model gave NaN or infinity for this prompt, so nothing was stored."
# With a largest score below this, the smaller ones would lose their digits in float32.
_SMALLEST_PEAK = 1e-32


class Guesses(NamedTuple):
    """What the model makes of a result's answer, and of the foil that it is contrasted with."""

    target: Guess
    foil: Guess | None = None
    choice: Choice | None = None


def summarise(found: Attributions, forms: Sequence[Guesses], dense: bool) -> Iterator[Result | str]:
    """Yields each result, or the reason why there is none, in the order of `forms`."""
    exact = found.scores
    space = Space(*exact.shape[2:])
    flat = exact.flatten(2).float()
    nothing = flat[..., :0]
    top_scores, top = _top_neurons(flat, found.measured)
    size = vector_norm(exact, dim=(2, 3))[..., None]
    residuals = nothing if found.change is None else (exact.sum(3) - found.change) / size.where(size > 0, 1)
    statistics = torch.stack([exact.mean(3), exact.std(3, correction=0), exact.amax(3)], 2)
    peaks = vector_norm(exact, float("inf"), (2, 3))
    finite = peaks.float().isfinite() & residuals.isfinite().all(-1)
    finite &= found.logits.isfinite().flatten(1).all(1)[:, None]
    kept = flat.unflatten(2, space) if dense else nothing
    arrays = _on_host(*(each.flatten(0, 1) for each in (finite, peaks, kept, residuals, statistics, top, top_scores)))

    for (guess, foil, choice), is_finite, peak, scores, *small in zip(forms, *arrays, strict=True):
        if not is_finite:
            yield NOT_FINITE
        elif peak < _SMALLEST_PEAK and guess.probability < _SMALLEST_PEAK**0.5:
            yield "The answer is too improbable for float32 scores. Use the objective log-probability."
        else:
            numbers = dict(zip(SUMMARY_ARRAYS, small, strict=True))
            summary = Summary(**vars(guess), **numbers, dense=dense, foil=foil, choice=choice)
            yield Result(summary, scores if dense else None, space)


def token_scores(by_token: Tensor, layouts: Sequence[TokenLayout]) -> Iterator[TokenScores]:
    """Keeps each cell's sum and the largest scores, of either sign, from [results, layers, length, width]."""
    flat = by_token.flatten(1).float().nan_to_num(0)  # a result that has a NaN is not stored
    sizes = flat.abs()
    width = by_token.shape[3]
    overall = sizes.topk(min(TOP_OVERALL, flat.shape[1]))
    in_cell = sizes.unflatten(1, (-1, width)).topk(min(TOP_IN_CELL, width)).indices
    starts = torch.arange(0, flat.shape[1], width, device=flat.device)
    kept = torch.cat([overall.indices, (in_cell + starts[:, None]).flatten(1)], 1)
    arrays = _on_host(by_token.sum(3).float(), kept, flat.gather(1, kept), overall.values[:, -1])
    for layout, cells, padded, scores, floor in zip(layouts, *arrays, strict=True):
        length = len(layout.tokens)
        padded, once = np.unique(padded[scores != 0], return_index=True)
        places = np.unravel_index(padded, by_token.shape[1:])
        numbers = np.ravel_multi_index(places, (len(cells), length, width))
        yield TokenScores(layout, cells[:, :length].copy(), numbers, scores[scores != 0][once], float(floor))


def _top_neurons(flat: Tensor, measured: Tensor | None) -> tuple[Tensor, Tensor]:
    """Returns the top neurons' scores and their numbers, best first."""
    if measured is None:
        return flat.topk(min(TOP_NEURONS, flat.shape[2]))
    scores, order = flat.gather(2, measured).sort(descending=True)
    return scores, measured.gather(2, order)


def _on_host(*tensors: Tensor) -> list[np.ndarray]:
    """Copies the tensors to the host without blocking, so that a GPU is waited for only once."""
    copies = [each.to("cpu", non_blocking=each.is_cuda) for each in tensors]
    if tensors[0].is_cuda:
        torch.cuda.current_stream(tensors[0].device).synchronize()
    return [each.numpy() for each in copies]
