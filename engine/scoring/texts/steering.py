"""Scales or fixes neurons at every token, and measures what the model then writes and what it loses."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kattr.engine.models.batch import Tokens
from kattr.engine.models.network import Network
from kattr.engine.models.running import changing, in_layers, run_for
from kattr.engine.models.sites import Place
from kattr.engine.records.scans import Passage
from kattr.engine.scoring.scaling import finite
from kattr.engine.scoring.texts.passes import text_batches

_MASKED_SHARE = 0.15
# Whatever the generation config says, one whole sequence is written, token by token, and comes back as a tensor.
_ONE_SEQUENCE = {
    "num_beams": 1,
    "num_return_sequences": 1,
    "return_dict_in_generate": False,
    "penalty_alpha": None,
    "dola_layers": None,
    "max_time": None,
    "token_healing": False,
    "cache_implementation": None,
}


def steered(network: Network, neurons: np.ndarray, dose: float, is_fixed: bool = False) -> AbstractContextManager[None]:
    """Multiplies the neurons by `dose` until the block ends, or with `is_fixed` sets them to it."""
    layers, indices = network.space.unravel(neurons)
    is_chosen = np.zeros(network.space, bool)
    is_chosen[layers, indices] = True
    by_layer = torch.as_tensor(is_chosen, device=network.device)

    def steer(layer: int, values: Tensor) -> Tensor:
        chosen = by_layer[layer].to(values.device)
        return values.masked_fill(chosen, dose) if is_fixed else (values * dose).where(chosen, values)

    return changing(network, in_layers(Place.NEURONS, np.unique(layers).tolist(), steer))


@torch.no_grad()
def continuation(
    network: Network, tokenizer: Any, token_ids: Sequence[int], tokens: int, temperature: float, seed: int
) -> list[int]:
    """Writes new tokens by transformers' own `generate`: greedily, or from the whole vocabulary at a temperature."""
    given = torch.tensor([token_ids], device=network.device)
    sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
    with torch.random.fork_rng([network.device] if network.device.type == "cuda" else [], bool(temperature)):
        if temperature:
            torch.manual_seed(seed)
        written = network.model.generate(
            given,
            attention_mask=torch.ones_like(given),
            max_new_tokens=tokens,
            do_sample=bool(temperature),
            tokenizer=tokenizer,  # for stop strings
            **_ONE_SEQUENCE,
            **sampling,
        )
    return written[0, len(token_ids) :].tolist()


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
