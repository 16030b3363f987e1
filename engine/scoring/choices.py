"""What a model makes of prompts that have several right and wrong forms, by forward passes alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from kattr.engine.models.forms import Forms, by_input
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query, Scaling
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.results import Choice
from kattr.engine.scoring.scaling import scaled_logits


class _Standing(NamedTuple):
    """How one form fares."""

    log_probability: float
    answer: tuple[int, ...]
    likeliest: tuple[int, ...]  # the token at each of its positions

    @property
    def is_first_choice(self) -> bool:
        return self.answer == self.likeliest


def choices_among(
    network: Network,
    tokeniser: Tokeniser,
    asked: Sequence[Forms],
    budget: int,
    scalings: Sequence[Scaling] = (),
) -> list[Choice]:
    """Each prompt may have a scaling, which applies to all of its forms. Forms with one input share a pass."""
    inputs = [(place, own) for place, forms in enumerate(asked) for own in by_input(forms.all)]
    passes = [replace(scalings[place], query=own[0]) if scalings else Scaling(own[0]) for place, own in inputs]
    standings: list[dict[Query, _Standing]] = [{} for _ in asked]
    for indices, _, logits in scaled_logits(network, passes, budget):
        rows = [row for row, index in enumerate(indices) for _ in inputs[index][1]]
        forms = [(inputs[index][0], form) for index in indices for form in inputs[index][1]]
        values = _log_probabilities(logits, rows, [form for _, form in forms])
        likeliest = logits.argmax(-1).tolist()
        for row, (place, form), value in zip(rows, forms, values, strict=True):
            standings[place][form] = _Standing(value, form.answers[0], tuple(likeliest[row]))
    return [_choice(forms, own, tokeniser) for forms, own in zip(asked, standings, strict=True)]


def _log_probabilities(logits: torch.Tensor, rows: list[int], forms: Sequence[Query]) -> list[float]:
    tokens = torch.tensor([form.answers[0] for form in forms], device=logits.device)
    row = torch.tensor(rows, device=logits.device)[:, None]
    piece = torch.arange(tokens.shape[1], device=logits.device)
    totals = logits.double().logsumexp(-1)
    return (logits[row, piece, tokens] - totals[row, piece]).sum(1).tolist()


def _choice(forms: Forms, standings: dict[Query, _Standing], tokeniser: Tokeniser) -> Choice:
    right, wrong = ([standings[form] for form in side] for side in (forms.right, forms.wrong))
    if wrong:
        best = max(wrong + right, key=lambda each: each.log_probability)  # A tie goes to the foil.
        return Choice(_log_of_any(right), _log_of_any(wrong), best in right, tokeniser.text_of(best.answer))
    if first := next((each for each in right if each.is_first_choice), None):
        return Choice(_log_of_any(right), None, True, tokeniser.text_of(first.answer))
    # A causal model's later positions have seen the answer, so only its first one is a prediction.
    likeliest = right[0].likeliest[:1] if tokeniser.causal else right[0].likeliest
    return Choice(_log_of_any(right), None, False, tokeniser.text_of(likeliest))


def _log_of_any(standings: Sequence[_Standing]) -> float:
    return float(np.logaddexp.reduce([each.log_probability for each in standings]))
