"""One model on several GPUs, by a `device_map` as transformers has it."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from accelerate import dispatch_model
from accelerate.hooks import AlignDevicesHook, remove_hook_from_module
from torch import Tensor, nn

# It is given a tensor's full name and the tensor, and says which device that belongs on.
Placement = Callable[[str, Tensor], torch.device]


def spread(model: Any, placement: Placement = lambda _name, tensor: tensor.device) -> None:
    """Moves the tensors to their devices, where by default they are, and has every module fetch its inputs."""
    device_map = dict(_device_map("", model, placement))
    if len(set(device_map.values())) == 1:
        model.to(device_map[""])
        return
    remove_hook_from_module(model, recurse=True)
    # accelerate knows tied weights by their addresses, which must not be used again while it works.
    originals = [each.data for each in model.parameters()]
    dispatch_model(model, device_map, skip_keys=model._skip_keys_device_placement)
    del originals
    for module in model.modules():
        if hook := getattr(module, "_hf_hook", None):
            # The fast path calls a layer's parts one by one, and expects each result beside its input.
            hook.io_same_device = True


def only_fetches_inputs(module: nn.Module) -> bool:
    """Whether the `forward` that was set on this module is its class's own, perhaps wrapped by a `device_map`."""
    forward: Any = module.forward
    hook: Any = getattr(module, "_hf_hook", None)
    if type(hook) is AlignDevicesHook and getattr(forward, "func", forward).__module__ == AlignDevicesHook.__module__:
        forward = module._old_forward
    return getattr(forward, "__func__", None) is type(module).forward and forward.__self__ is module


def _device_map(name: str, module: nn.Module, placement: Placement) -> Iterator[tuple[str, torch.device]]:
    """Yields the largest modules that lie on one device each, and the tensors that are in none of them."""
    devices = {placement(*each) for each in _tensors(name, module, recurse=True)}
    if len(devices) == 1:
        yield name, devices.pop()
    elif devices:
        yield from ((own, placement(own, tensor)) for own, tensor in _tensors(name, module, recurse=False))
        for own, child in module.named_children():
            yield from _device_map(f"{name}.{own}" if name else own, child, placement)


def _tensors(name: str, module: nn.Module, recurse: bool) -> list[tuple[str, Tensor]]:
    return [*module.named_parameters(name, recurse), *module.named_buffers(name, recurse)]
