"""Finds the vector that gives a fact its new answer if a layer adds it at the subject, as ROME does (Meng et al.)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.scoring.editing.lookalikes import activations_to_spare
from kattr.engine.scoring.editing.shifted import Shifted, shifted_batches
from kattr.engine.scoring.scaling import finite

_STEPS = 25
_LONGEST = 4  # times the length of the layer's own output
_STEP_LENGTH = 0.5  # likewise
_KL_WEIGHT = 0.0625
_GOOD_ENOUGH = 0.05  # of the loss


class Aim(NamedTuple):
    key: Tensor  # [width], the mean activations at the subject's last token
    lookalikes: Tensor  # [tokens, width], the activations in the same prompts with other subjects
    shift: np.ndarray  # [hidden], what the down projection should add to its output there


class _Goal:
    """One batch's part of the loss."""

    def __init__(self, passes: Shifted, queries: Sequence[Query], essence: Query, wordings: int) -> None:
        self.passes = passes
        device = passes.outputs.device
        with torch.no_grad():
            logits = passes.logits(torch.zeros_like(passes.outputs[0]))
        self.is_wording = torch.tensor([each is not essence for each in queries], device=device)
        rows = [each for each in queries for _ in each.positions]
        self._is_kept = torch.tensor([each is essence for each in rows], device=logits.device)
        self._kept = logits[self._is_kept].float().log_softmax(-1)
        self._answers = torch.tensor([token for each in queries for token in each.answers[0]], device=logits.device)
        self._wordings = wordings

    def loss(self, shift: Tensor) -> Tensor:
        logits = self.passes.logits(shift).float()
        surprise = cross_entropy(logits[~self._is_kept], self._answers[~self._is_kept], reduction="sum")
        drift = kl_div(logits[self._is_kept].log_softmax(-1), self._kept, reduction="sum", log_target=True)
        return surprise / self._wordings + _KL_WEIGHT * drift


@torch.enable_grad()
def aim_at(
    network: Network, wordings: Sequence[Query], essence: Query, lookalikes: Sequence[Query], layer: int, budget: int
) -> Aim:
    """`wordings` have the new answer. The prediction for `essence`, such as "SUBJECT is a", should stay as it is."""
    others = activations_to_spare(network, lookalikes, layer, budget)
    queries = [*wordings, essence]
    goals = [
        _Goal(passes, [queries[index] for index in indices], essence, len(wordings))
        for indices, passes in shifted_batches(network, queries, layer, budget)
    ]
    key = torch.cat([each.passes.activations[each.is_wording] for each in goals]).to(network.dtype).mean(0)
    output = torch.cat([each.passes.outputs[each.is_wording] for each in goals]).to(network.dtype).mean(0)
    length = float(output.norm())
    shift = torch.zeros_like(output, requires_grad=True)
    # Adam moves each coordinate by about its rate, so this one suits a stream of any size and scale.
    optimiser = torch.optim.Adam([shift], _STEP_LENGTH * length / network.hidden**0.5)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        total = 0.0
        for goal in goals:
            loss = finite(goal.loss(shift))
            loss.backward()
            total += float(loss.detach())
        if total < _GOOD_ENOUGH:
            break
        optimiser.step()
        with torch.no_grad():
            shift *= (_LONGEST * length / shift.norm()).clamp(max=1)
    return Aim(key.cpu(), others, shift.detach().float().cpu().numpy())
