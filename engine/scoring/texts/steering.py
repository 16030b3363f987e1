"""Scales or fixes neurons at every token, and measures what the model then writes and what it loses."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kattr.engine.models.network import Network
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


@contextmanager
def steered(network: Network, neurons: np.ndarray, dose: float, is_fixed: bool = False) -> Iterator[None]:
    """Meanwhile the neurons are multiplied by `dose`, or if `is_fixed` are that."""

    def change(chosen: Tensor, _module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0].masked_fill(chosen, dose) if is_fixed else (inputs[0] * dose).where(chosen, inputs[0])

    layers, indices = network.space.unravel(neurons)
    with ExitStack() as hooks:
        for layer in np.unique(layers).tolist():
            chosen = torch.as_tensor(np.isin(np.arange(network.width), indices[layers == layer]), device=network.device)
            hooks.enter_context(network.down_projections[layer].register_forward_pre_hook(partial(change, chosen)))
        yield


@torch.no_grad()
def continuation(
    network: Network, tokenizer: Any, token_ids: Sequence[int], tokens: int, temperature: float, seed: int
) -> list[int]:
    """By transformers' own `generate`: greedily, or from the whole vocabulary at a temperature."""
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
    """The tokens that a masked model must tell, as in its training."""
    own = np.arange(len(passage.token_ids))[passage.own]
    return rng.permutation(own)[: max(1, round(_MASKED_SHARE * len(own)))]


@torch.no_grad()
def losses(
    network: Network, passages: Sequence[Passage], hidden: Sequence[np.ndarray], mask: int | None, most_tokens: int
) -> np.ndarray:
    """Each passage's summed loss on its `hidden` tokens: behind the `mask`, or with none from the tokens before."""
    found = np.zeros(len(passages))
    for batch in text_batches(network, passages, most_tokens):
        counts = [len(hidden[place]) for place in batch.places]
        pairs = (np.repeat(np.arange(len(counts)), counts), np.concatenate([hidden[place] for place in batch.places]))
        rows, columns = (torch.as_tensor(each, device=network.device) for each in pairs)
        answers = batch.token_ids[rows, columns]
        token_ids = batch.token_ids
        if mask is not None:
            token_ids = token_ids.index_put((rows, columns), torch.full_like(answers, mask))
        logits = _logits_at(network, token_ids, batch.attended, rows, columns - 1 if mask is None else columns)
        each = nn.functional.cross_entropy(finite(logits).float(), answers, reduction="none")
        found[batch.places] = np.bincount(pairs[0], each.cpu().numpy(), len(counts))
    return found


def _logits_at(network: Network, token_ids: Tensor, attended: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    narrowed = []

    def narrow(_module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        narrowed.append(True)
        return inputs[0][rows, columns][None]

    with network.unembedding.register_forward_pre_hook(narrow):
        logits = network.model(input_ids=token_ids, attention_mask=attended.long()).logits
    return logits[0] if narrowed else logits[rows, columns]
