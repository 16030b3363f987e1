"""The one way to run a model with changes at named sites. Only `scoring/reference.py` has hooks of its own.

A change is given the site's tensor, [rows, length, n], and returns a new one, or None if it only reads. Layers may lie
on different devices, so a change moves its own indices and values to the device of the tensor that it is given.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from kattr.engine.models.batch import Batch, Tokens
from kattr.engine.models.layer_inputs import JoinedEmbedding
from kattr.engine.models.network import Network
from kattr.engine.models.sites import Place, Site, locate
from kattr.prompts.errors import KattrError

Change = Callable[[Tensor], Tensor | None]
Changes = Mapping[Site, Change]


@contextmanager
def changing(network: Network, changes: Changes, shape: tuple[int, ...] | None = None) -> Iterator[None]:
    """Applies the changes in every pass until the block ends. In nested blocks, the outer changes come first.

    Some models flatten their tokens to [rows · length, n]. Pass the token ids' `shape` to hide that from the changes.
    """

    def on_input(change: Change, _module: nn.Module, args: Any, kwargs: Any) -> Any:
        if args:
            return (_changed(change, args[0], shape), *args[1:]), kwargs
        return args, kwargs | {"hidden_states": _changed(change, kwargs["hidden_states"], shape)}

    def on_output(change: Change, _module: nn.Module, _args: Any, output: Tensor) -> Tensor:
        return _changed(change, output, shape)

    with ExitStack() as hooks:
        for site, change in changes.items():
            module, side = locate(network, site)
            if isinstance(module, JoinedEmbedding):
                hooks.enter_context(module.standing_in())
            if side == "input":
                hooks.enter_context(module.register_forward_pre_hook(partial(on_input, change), with_kwargs=True))
            else:
                hooks.enter_context(module.register_forward_hook(partial(on_output, change)))
        yield


def run(network: Network, batch: Batch, changes: Changes) -> Tensor:
    """Makes one forward pass, and returns the logits at the answers: [rows, pieces, vocabulary]."""
    return run_for(network, batch, changes, lambda states: batch.at_readout(batch.at_answer(states)))


def run_for(network: Network, tokens: Tokens, changes: Changes, pick: Callable[[Tensor], Tensor]) -> Tensor:
    """Makes one forward pass, and computes the logits only of the tokens that `pick` takes from [rows, length, n]."""
    was_picked = False

    def pick_early(states: Tensor) -> Tensor:
        nonlocal was_picked
        was_picked = True
        return pick(states)

    with changing(network, changes, tokens.token_ids.shape), changing(network, {Site(Place.FINAL_STATES): pick_early}):
        logits = network.model(input_ids=tokens.token_ids, attention_mask=tokens.attended.long()).logits
    # A head that uses the unembedding's weight without calling it gives the logits of every token.
    return logits if was_picked else pick(logits)


def run_layers(network: Network, tokens: Tokens, changes: Changes) -> None:
    """Makes one forward pass that stops before the vocabulary head, for changes that only read."""
    with changing(network, changes, tokens.token_ids.shape):
        network.model.base_model(input_ids=tokens.token_ids, attention_mask=tokens.attended.long())


def attention_weights(network: Network, tokens: Tokens, changes: Changes) -> tuple[Tensor, ...]:
    """Makes one forward pass, and returns each layer's [rows, heads, from, to]. Only eager attention gives them."""
    model = network.model
    usual = model.config._attn_implementation  # noqa: SLF001, since it has no public name
    model.set_attn_implementation("eager")
    try:
        with changing(network, changes, tokens.token_ids.shape):
            found = model.base_model(tokens.token_ids, attention_mask=tokens.attended.long(), output_attentions=True)
    finally:
        model.set_attn_implementation(usual)
    if len(found.attentions or ()) != network.layers:
        raise KattrError("This model does not give its attention weights.")
    return found.attentions


def record(
    network: Network, batch: Batch, place: Place, summarise: Callable[[Tensor], Tensor] = lambda values: values
) -> tuple[Tensor, list[Tensor]]:
    """Returns the logits as `run` does, and each layer's tensor at this place or a summary of it."""
    found = []

    def keep(values: Tensor) -> None:
        found.append(summarise(values).to(network.device))

    return run(network, batch, {Site(place, layer): keep for layer in range(network.layers)}), found


def in_layers(
    place: Place, layers: Iterable[int], change: Callable[[int, Tensor], Tensor | None]
) -> dict[Site, Change]:
    """Puts one change at a place in several layers. The change is given the layer as its first argument."""
    return {Site(place, layer): partial(change, layer) for layer in layers}


def with_embeddings(words: Tensor) -> dict[Site, Change]:
    """Gives the model these word embeddings, whichever tokens it looks up."""
    return {Site(Place.EMBEDDINGS): lambda _own: words}


def _changed(change: Change, values: Tensor, shape: tuple[int, ...] | None) -> Tensor:
    changed = change(values.reshape(*shape, values.shape[-1]) if shape else values)
    if changed is None:
        return values
    changed = changed.to(values.device, values.dtype)
    return changed.reshape(values.shape) if shape else changed
