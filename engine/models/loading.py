"""Brings a model's weights to a device, never wider on the way than they are in their files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from transformers.modeling_utils import load_state_dict

from kattr.engine.models.precision import HALVES, Storage


def stored_dtype(files: Sequence[Path]) -> torch.dtype:
    """The half precision that all the weights have, or else float32. A config's word for it may be stale."""
    found = set()
    for file in files:
        tensors = load_state_dict(file, map_location="meta").values()
        # Old checkpoints also hold scalars, such as the value that attention masks with, which nothing loads.
        found |= {tensor.dtype for tensor in tensors if tensor.is_floating_point() and tensor.ndim}
    return found.pop() if len(found) == 1 and found <= set(HALVES) else torch.float32


def load_model(
    loader: Any, name: str, source: dict[str, Any], stored: torch.dtype, storage: Storage, device: torch.device
) -> tuple[Any, list[str]]:
    """The model with its weights as `storage.dtype`, and the names of those that its files lack."""
    widened_there = stored in HALVES and storage.dtype == torch.float32 and device.type != "cpu"
    model, report = loader.from_pretrained(
        name,
        dtype=stored if widened_there else storage.dtype,
        output_loading_info=True,
        trust_remote_code=False,
        **source,
    )
    if not storage.rounds:
        _restore_constants(model, loader)
    model.to(device)
    if widened_there:
        model.float()
    return model, sorted(report["missing_keys"])


def _restore_constants(model: Any, loader: Any) -> None:
    """Loading in half precision also rounds what a model computes for itself, such as Gemma's embedding scale."""
    saved = model.state_dict().keys()
    rounded = [name for name, buffer in model.named_buffers() if buffer.dtype in HALVES and name not in saved]
    if not rounded:
        return
    dtype = model.config.dtype
    with register_module_parameter_registration_hook(_without_storage):  # type: ignore[arg-type]
        exact = loader.from_config(model.config, dtype=torch.float32, trust_remote_code=False)
    model.config.dtype = dtype
    for name in rounded:
        model.get_buffer(name).data = exact.get_buffer(name)


def _without_storage(_module: nn.Module, _name: str, parameter: nn.Parameter) -> nn.Parameter:
    return parameter if parameter.is_meta else nn.Parameter(parameter.to("meta"), requires_grad=False)
