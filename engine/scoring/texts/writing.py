"""Has a causal model write replies in batches, by transformers' own `generate`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.planner import RowSize, plan_batches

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
    "prompt_lookup_num_tokens": None,
    "use_cache": True,
}
# These settings count a row's tokens or look at their order, so padding would change what is written.
_SEE_PADDING = ("min_length", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "guidance_scale")
# The budget is in token-layers of a backward pass. A prompt's pass keeps one layer at a time.
_COST_OF_A_TOKEN = 1.5
_FLOATS_PER_LOGIT = 3
_SHORTEST_SHARE = 0.5  # of a batch's longest prompt


class Written(NamedTuple):
    token_ids: list[int]
    is_cut: bool  # whether it ran to the limit without ending


def replies_to(
    network: Network,
    tokenizer: Any,
    prompts: Sequence[Sequence[int]],
    tokens: int,
    budget: int,
    temperature: float = 0,
    seed: int = 0,
) -> list[Written]:
    """Writes up to `tokens` after each prompt: greedily, or from the whole vocabulary at a temperature."""
    config = network.model.generation_config
    may_pad = isinstance(network, FastNetwork) and not any(getattr(config, name, None) for name in _SEE_PADDING)
    sizes = [RowSize(len(each), int(budget / _cost_of_a_row(network, len(each), tokens))) for each in prompts]
    if config.stop_strings:  # A row that one of these ends could not be told from its padding.
        sizes = [RowSize(len(each), 1) for each in prompts]
    found: dict[int, Written] = {}
    for indices in plan_batches(sizes, _is_cheap_to_pad if may_pad else None, longest_first=True):
        batch = [prompts[index] for index in indices]
        found |= zip(indices, _written(network, tokenizer, batch, tokens, temperature, seed), strict=True)
    return [found[index] for index in range(len(prompts))]


def _is_cheap_to_pad(rows: int, longest: int, length: int) -> bool:
    """Each further batch reads all the weights once for every token, which costs more than short prompts' padding."""
    return length >= _SHORTEST_SHARE * longest or longest <= 64


def _cost_of_a_row(network: Network, length: int, tokens: int) -> float:
    kept = (length + tokens) * network.layers * network.floats_per_kept_token
    logits = _FLOATS_PER_LOGIT * len(network.unembedding.weight)
    return _COST_OF_A_TOKEN * length + (kept + logits) / network.floats_per_token_layer


@torch.no_grad()
def _written(
    network: Network, tokenizer: Any, prompts: Sequence[Sequence[int]], tokens: int, temperature: float, seed: int
) -> list[Written]:
    longest = max(map(len, prompts))
    # A row is padded with a token of its own, since a penalty on repetition counts the padding too.
    given = torch.tensor([[*[each[0]] * (longest - len(each)), *each] for each in prompts], device=network.device)
    attended = torch.tensor([[0] * (longest - len(each)) + [1] * len(each) for each in prompts], device=network.device)
    sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
    endings = _endings(network.model.generation_config)
    with torch.random.fork_rng([network.device] if network.device.type == "cuda" else [], bool(temperature)):
        if temperature:
            torch.manual_seed(seed)
        whole = network.model.generate(
            given,
            attention_mask=attended,
            max_new_tokens=tokens,
            do_sample=bool(temperature),
            pad_token_id=endings[0] if endings else None,
            tokenizer=tokenizer,  # for stop strings
            **_ONE_SEQUENCE,
            **sampling,
        )
    return [_until_the_end(row, endings, tokens) for row in whole[:, longest:].tolist()]


def _endings(config: Any) -> list[int]:
    ids = config.eos_token_id
    return [ids] if isinstance(ids, int) else list(ids or ())


def _until_the_end(token_ids: list[int], endings: Sequence[int], limit: int) -> Written:
    length = next((place for place, token in enumerate(token_ids) if token in endings), len(token_ids))
    return Written(token_ids[: length + 1], length == limit)
