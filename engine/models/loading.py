"""Brings a model's weights to a device, never wider on the way than they are in their files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import (
    register_module_buffer_registration_hook,
    register_module_parameter_registration_hook,
)
from transformers.modeling_utils import load_state_dict

from kattr.engine.models.precision import HALVES, Storage
from kattr.engine.models.rounding import round_weights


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
    loader: Any, name: str, source: dict[str, Any], stored: torch.dtype | None, storage: Storage, device: torch.device
) -> tuple[Any, dict[str, Any]]:
    """Returns the model and transformers' loading report. A model that must be rounded stays on the host for now."""
    widened_here = storage.dtype == torch.float32 and device.type == "cpu"
    dtype = stored if stored and not widened_here else storage.dtype
    with (
        register_module_parameter_registration_hook(_widen_vector),
        register_module_buffer_registration_hook(_widen_vector),
    ):
        model, report = loader.from_pretrained(
            name,
            dtype=dtype,
            output_loading_info=True,
            trust_remote_code=False,
            **source,
        )
    if dtype in HALVES:
        _restore_constants(model, loader)
    if storage.dtype == torch.float32:
        model.to(device).float()
    return model, report


def place(model: Any, storage: Storage, device: torch.device) -> None:
    """Moves the model to the device, with its linear layers' weights as `storage.dtype`."""
    if storage.rounds:
        round_weights(model)
    model.to(device)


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
    with register_module_parameter_registration_hook(_without_storage):  # type: ignore[arg-type]
        exact = loader.from_config(model.config, dtype=torch.float32, trust_remote_code=False)
    model.config.dtype = dtype
    for name in constants:
        model.get_buffer(name).data = exact.get_buffer(name)


def _without_storage(_module: nn.Module, _name: str, parameter: nn.Parameter) -> nn.Parameter:
    return parameter if parameter.is_meta else nn.Parameter(parameter.to("meta"), requires_grad=False)
