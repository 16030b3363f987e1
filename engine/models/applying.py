"""Changes some neurons in a model of the caller's, by hooks alone, so that nothing of it needs restoring."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn
from transformers import PreTrainedModel

from kattr.engine.models.architectures import recognise
from kattr.engine.models.steering import changes_by_layer
from kattr.engine.records.models import Model
from kattr.engine.records.space import Neuron
from kattr.prompts.errors import KattrError


@contextmanager
def applied(
    model: Any, owner: Model, neurons: Sequence[Neuron], dose: float | np.ndarray, is_fixed: bool
) -> Iterator[None]:
    """`owner` is the model that the neurons were found in."""
    downs = _down_projections(model, owner)
    with ExitStack() as hooks:
        for layer, change in changes_by_layer(owner.space, owner.space.ravel(neurons), dose, is_fixed).items():
            hooks.enter_context(downs[layer].register_forward_pre_hook(partial(_on_input, change)))
        yield


def _on_input(change: Callable[[Tensor], Tensor], _module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return change(inputs[0]), *inputs[1:]


def _down_projections(model: Any, owner: Model) -> list[nn.Module]:
    """Finds them by their names in a model built from the config, so that any head or wrapper may be around them."""
    modules = model.modules() if isinstance(model, nn.Module) else ()
    inner = next((each for each in modules if isinstance(each, PreTrainedModel)), None)
    if inner is None:
        raise KattrError(f"Give a model of transformers, not {type(model).__name__}.")
    config = copy.deepcopy(inner.config)
    vars(config).pop("quantization_config", None)  # A hook does not mind how the weights are held.
    label = type(inner).__name__
    outline = recognise(label, config.to_dict()).outline(label, config)
    if (config.model_type, outline.space) != (owner.architecture, owner.space):
        own, other = (
            f"a {kind} with {layers} layers of {width:,} neurons"
            for kind, layers, width in ((owner.architecture, *owner.space), (config.model_type, *outline.space))
        )
        raise KattrError(f"The group is of {owner.name}, {own}. This model is {other}.")
    names = {module: name for name, module in outline.model.base_model.named_modules()}
    return [inner.base_model.get_submodule(names[down]) for down in outline.down_projections]
