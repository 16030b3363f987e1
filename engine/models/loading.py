"""Brings a model's weights to a device, never wider on the way than they are in their files."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn.modules.module import (
    register_module_buffer_registration_hook,
    register_module_parameter_registration_hook,
)
from torch.overrides import TorchFunctionMode
from transformers.modeling_utils import load_state_dict

from kattr.engine.models.fitting import Plan
from kattr.engine.models.rounding import round_weights
from kattr.engine.models.routines import HALVES
from kattr.engine.models.spreading import spread

_LARGEST_CONSTANT = 2**24


def stored_dtype(files: Sequence[Path]) -> torch.dtype | None:
    """Finds the precision that all the matrices in the files share, if they do. The config's dtype may be stale.

    A half model may hold vectors in float32, such as its norms or its rotary frequencies, and those load as they are.
    """
    found = set()
    for file in files:
        tensors = load_state_dict(file, map_location="meta").values()
        found |= {tensor.dtype for tensor in tensors if tensor.is_floating_point() and tensor.ndim > 1}
    return found.pop() if len(found) == 1 and found <= {*HALVES, torch.float32} else None


def read_model(
    loader: Any, name: str, source: dict[str, Any], stored: torch.dtype | None, plan: Plan, is_mapped: bool
) -> tuple[Any, dict[str, Any]]:
    """Returns the model and transformers' loading report. A model that must be rounded stays on the host for now."""
    storage = plan.storage
    widened_here = storage.dtype == torch.float32 and plan.home.type == "cpu"
    dtype = stored if stored and not widened_here else storage.dtype
    with (
        nullcontext() if is_mapped else _unmapped_files(),
        register_module_parameter_registration_hook(_widen_vector),
        register_module_buffer_registration_hook(_widen_vector),
    ):
        model, report = loader.from_pretrained(
            name,
            dtype=dtype,
            output_loading_info=True,
            trust_remote_code=False,
            # By default transformers may fetch kernels from the hub, which is code, and some of it has no gradient.
            use_kernels=False,
            **source,
        )
    if dtype in HALVES:
        _restore_constants(model, loader)
    if storage.dtype == torch.float32:
        place(model, plan)
        model.float()
    return model, report


def place(model: Any, plan: Plan) -> None:
    """Moves the model to its devices, with its linear layers' weights as the plan's storage has them."""

    def placement(name: str, _tensor: Tensor) -> torch.device:
        return next((device for layer, device in plan.layers.items() if name.startswith(f"{layer}.")), plan.home)

    if plan.storage.rounds:
        round_weights(model)
    spread(model, placement)


def stays_mapped(files: Sequence[Path], stored: torch.dtype | None, plan: Plan) -> bool:
    """Whether the weights are mapped from their files as they load, and so take no memory until they are used.

    That suits weights on their way to a GPU or to being rounded. Others are read, so that they count as memory in use.
    """
    is_passing = plan.home.type != "cpu" or (plan.storage.rounds and stored != plan.storage.dtype)
    return is_passing or any(file.suffix != ".safetensors" for file in files)


def _unmapped_files() -> AbstractContextManager[Any]:
    """Has transformers read each tensor apart. Its own `disable_mmap` would hold a whole file twice."""

    def open_unmapped(file: str, **options: Any) -> Any:
        return safe_open(file, **options | {"backend": "pread"})

    return mock.patch("transformers.modeling_utils.safe_open", open_unmapped)


def _widen_vector(_module: nn.Module, _name: str, tensor: Tensor | None) -> None:
    """Makes a vector float32 before it is loaded, since transformers casts what it reads to the target's type."""
    if tensor is not None and tensor.ndim == 1 and tensor.dtype in HALVES:
        tensor.data = tensor.data.float()


def _restore_constants(model: Any, loader: Any) -> None:
    """Recomputes the constants that loading in half precision rounded, such as Gemma's embedding scale."""
    saved = model.state_dict().keys()
    constants = [name for name, buffer in model.named_buffers() if buffer.is_floating_point() and name not in saved]
    if not constants:
        return
    dtype = model.config.dtype
    with _LargeTensorsOnMeta(), register_module_parameter_registration_hook(_without_storage):  # type: ignore[arg-type]
        exact = loader.from_config(model.config, dtype=torch.float32, trust_remote_code=False)
    model.config.dtype = dtype
    for name in constants:
        model.get_buffer(name).data = exact.get_buffer(name)


class _LargeTensorsOnMeta(TorchFunctionMode):
    """Under `ulimit -v`, even a weight that is never written to would count."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.empty:
            outline = function(*args, **(kwargs or {}) | {"device": "meta"})
            if outline.numel() > _LARGEST_CONSTANT:
                return outline
        return function(*args, **kwargs or {})


def _without_storage(_module: nn.Module, _name: str, parameter: nn.Parameter) -> nn.Parameter:
    return parameter if parameter.is_meta else nn.Parameter(parameter.to("meta"), requires_grad=False)
