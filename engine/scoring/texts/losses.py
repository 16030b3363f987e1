"""Measures a model's loss on plain text."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from kattr.engine.models.batch import Tokens
from kattr.engine.models.network import Network
from kattr.engine.models.running import run_for
from kattr.engine.records.scans import Passage
from kattr.engine.scoring.scaling import finite
from kattr.engine.scoring.texts.passes import text_batches

_MASKED_SHARE = 0.15


def hidden_places(passage: Passage, rng: np.random.Generator) -> np.ndarray:
    """Chooses the positions that are masked for the model to predict, as in its training."""
    own = np.arange(len(passage.token_ids))[passage.own]
    return rng.permutation(own)[: max(1, round(_MASKED_SHARE * len(own)))]


@torch.no_grad()
def losses(
    network: Network, passages: Sequence[Passage], hidden: Sequence[np.ndarray], mask: int | None, most_tokens: int
) -> np.ndarray:
    """Sums each passage's loss on its `hidden` tokens. With no `mask` token, each is predicted from those before it."""
    found = np.zeros(len(passages))
    for indices, tokens in text_batches(network, passages, most_tokens):
        rows = np.arange(len(indices)).repeat([len(hidden[index]) for index in indices])
        columns = np.concatenate([hidden[index] for index in indices])
        found[indices] = np.bincount(rows, _token_losses(network, tokens, rows, columns, mask), len(indices))
    return found


def _token_losses(
    network: Network, tokens: Tokens, rows: np.ndarray, columns: np.ndarray, mask: int | None
) -> np.ndarray:
    row, column = (torch.as_tensor(each, device=network.device) for each in (rows, columns))
    answers = tokens.token_ids[row, column]
    if mask is None:
        column = column - 1
    else:
        tokens = Tokens(tokens.token_ids.index_put((row, column), torch.full_like(answers, mask)), tokens.attended)
    [logits] = run_for(
        network, tokens, {}, lambda states: states[row.to(states.device), column.to(states.device)][None]
    )
    return nn.functional.cross_entropy(finite(logits).float(), answers, reduction="none").cpu().numpy()
