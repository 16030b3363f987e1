"""A model that the caller holds in memory, which may be trained or changed between one call and the next.

1. It is identified afresh for each call, by a hash of every tensor, its config and its tokenizer.
2. kattr computes on a replica that is built from the config and borrows the tensors, so the caller's modules, modes,
   hooks and gradients are never touched.
3. What the replica would not have, such as a hook or a replaced module, is refused. So is whatever makes one pass of
   the two differ, such as a flag on a module.
"""

import copy
import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from kattr.engine.models.architectures import longest_input, recognise
from kattr.engine.models.fitting import has_room_for_copies
from kattr.engine.models.hub import Announce
from kattr.engine.models.precision import Storage
from kattr.engine.models.rounding import round_weights
from kattr.engine.models.routines import HALVES
from kattr.engine.models.source import ModelSource, Rooms
from kattr.engine.models.spreading import only_fetches_inputs, spread
from kattr.engine.records.models import LIVE_PREFIX
from kattr.prompts.errors import KattrError

_NAMED_DIGITS = 12
_PROBED_TOKENS = 16
_LARGEST_GAP = 1e-4  # as a share of the logits' spread; the same operations on the same tensors leave no gap
# These keys change as a model is used or saved, and do not affect its scores.
_IGNORED_CONFIG = ("_name_or_path", "transformers_version", "architectures", "dtype", "use_cache")
_SET_BY_A_DEVICE_MAP = ("forward", "_old_forward", "_hf_hook", "to", "cuda")


class LiveModel(ModelSource):
    """The caller's model as it is at this moment."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        label = _checked_label(model, tokenizer)
        self._config = copy.deepcopy(model.config)
        self._config.architectures = [type(model).__name__]
        architecture = recognise(label, self._config.to_dict())
        self._outline = outline = architecture.outline(label, copy.deepcopy(self._config))
        _check_is_plain(label, model, outline.model)
        self._tensors = _tensors_of(model)
        _check_devices(label, self._tensors.values())
        self.device: torch.device = model.get_output_embeddings().weight.device
        self._generation_config = copy.deepcopy(getattr(model, "generation_config", None))
        own_tokenizer = _neutral_copy(tokenizer)
        revision = _digest(self._tensors, self._config, own_tokenizer)
        dtypes = {each.dtype for each in self._tensors.values() if isinstance(each, nn.Parameter)}
        held_as = dtypes.pop() if len(dtypes) == 1 else None
        super().__init__(f"{LIVE_PREFIX}{label}@{revision[:_NAMED_DIGITS]}", "", architecture, held_as)
        self._identify("live", revision, self._config, own_tokenizer, outline)
        self._check_pass(label, model, min(_PROBED_TOKENS, longest_input(outline)))

    def _load(self, rooms: Rooms, announce: Announce, precision: str) -> tuple[Any, Storage]:
        # Half weights stay as they are, since a wide copy might not fit beside them.
        is_half = self.saved_as in HALVES
        devices = {tensor.device for tensor in self._tensors.values()}
        storage = Storage(
            self.saved_as if self.saved_as and is_half else torch.float32,
            half_words=is_half and self.architecture.adapter is not None,
            tuned=precision != "tf32",
            may_copy=len(devices) == 1 and has_room_for_copies(self._outline, next(iter(rooms()))),
        )
        if precision == "bfloat16":
            replica = self._with_tensors(self._replica(), None)
            round_weights(replica)
            return replica, replace(storage, dtype=torch.bfloat16, rounds=True)
        return self._with_tensors(self._replica(), storage.dtype), storage

    @torch.no_grad()
    def _check_pass(self, label: str, model: Any, length: int) -> None:
        words = len(model.get_input_embeddings().weight)
        # Special tokens lie at the ends of a vocabulary, and some ask for an image.
        token_ids = torch.linspace(words / 4, words / 2, length, device=self.device).long()[None]
        dtype = self.saved_as or torch.float32
        ours, theirs = (
            self._with_tensors(each, dtype).eval()(input_ids=token_ids).logits.float()
            for each in (self._replica(), _shallow_copy(model))
        )
        if (ours - theirs).abs().max() > _LARGEST_GAP * theirs.std():
            raise KattrError(
                f"'{label}' gives other logits than its config and weights do, as when a flag is set on one of its "
                "modules. Put the change into its config, and load it again."
            )

    def _replica(self) -> Any:
        """Builds the model from its config, with no tensors yet."""
        with torch.device("meta"):
            replica = self.architecture.loader.from_config(
                copy.deepcopy(self._config), dtype=torch.float32, trust_remote_code=False
            )
        replica.generation_config = self._generation_config
        return replica

    def _with_tensors(self, model: Any, dtype: torch.dtype | None) -> Any:
        """Puts the caller's tensors into `model`. The weights are cast to `dtype`, if that is given."""
        borrowed: dict[int, Tensor] = {}  # so that tied weights stay tied
        for name, tensor in self._tensors.items():
            if id(tensor) not in borrowed:
                is_weight = isinstance(tensor, nn.Parameter)
                own = tensor.detach()
                borrowed[id(tensor)] = nn.Parameter(own.to(dtype), requires_grad=False) if is_weight else own
            owner, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(owner), attribute, borrowed[id(tensor)])
        spread(model)
        return model


def _shallow_copy(module: nn.Module) -> nn.Module:
    """Copies every module with all its flags, so that it can be run and changed without touching the original."""
    copied = copy.copy(module)
    vars(copied).update({key: copy.copy(value) for key, value in vars(module).items() if isinstance(value, dict | set)})
    for name in _SET_BY_A_DEVICE_MAP:  # These would run the original.
        vars(copied).pop(name, None)
    for name, child in module._modules.items():
        copied._modules[name] = None if child is None else _shallow_copy(child)
    return copied


def _checked_label(model: Any, tokenizer: Any) -> str:
    if not isinstance(model, PreTrainedModel):
        raise KattrError(
            f"The model is a {type(model).__name__}. Give a name, a folder or a transformers model; "
            "merge a peft model first, and unwrap a compiled or distributed one."
        )
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise KattrError("A model in memory needs its tokenizer: Lab(model=model, tokenizer=tokenizer).")
    return Path(model.name_or_path).name or type(model).__name__


def _check_is_plain(label: str, model: Any, plain: Any) -> None:
    if type(model) is not type(plain):
        raise KattrError(f"'{label}' is a {type(model).__name__}, and kattr scores a {type(plain).__name__}.")
    ours, theirs = (_structure(each) for each in (plain, model))
    if differing := sorted(name for name, _ in ours.items() ^ theirs.items()):
        raise KattrError(
            f"'{label}' differs from its config at {differing[0]}, as with an adapter, a replaced module or a "
            "changed constant. Put the change into its weights or its config, and load it again."
        )
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        raise KattrError("A forward hook is registered for all modules, and could change the scores. Remove it.")
    for name, module in model.named_modules():
        hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        # transformers leaves hooks of its own, which only record outputs.
        foreign = [hook for hook in hooks if not getattr(hook, "__module__", "").startswith("transformers.")]
        # A kernel from the hub, which transformers puts in on a GPU, stands for the module's own `forward`.
        is_replaced = "forward" in vars(module) and "_kernel_repo" not in vars(module)
        if foreign or (is_replaced and not only_fetches_inputs(module)):
            raise KattrError(f"'{label}' has a hook on {name or 'itself'}, which kattr would not run. Remove it.")


def _structure(model: Any) -> dict[str, object]:
    """Lists each module's type and constants, such as a norm's epsilon, and each weight's shape."""
    found: dict[str, object] = {}
    for name, module in model.named_modules():
        found[name] = type(module)
        constants = {f"{name}.{key}": value for key, value in vars(module).items() if isinstance(value, float)}
        found |= {key: value for key, value in constants.items() if "drop" not in key}  # dropout is never applied
    return found | {name: tuple(each.shape) for name, each in model.named_parameters(remove_duplicate=False)}


def _tensors_of(model: Any) -> dict[str, Tensor]:
    return dict([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])


def _check_devices(label: str, tensors: Iterable[Tensor]) -> None:
    devices = {tensor.device for tensor in tensors}
    if {device.type for device in devices} not in ({"cpu"}, {"cuda"}):
        places = ", ".join(sorted(map(str, devices)))
        raise KattrError(f"'{label}' is on {places}. Put all of it on the CPU, or all on CUDA GPUs.")


def _neutral_copy(tokenizer: Any) -> Any:
    """Copies a tokenizer without the padding and truncation that it remembers from its last call."""
    own = copy.deepcopy(tokenizer)
    if own.is_fast:
        own.backend_tokenizer.no_padding()
        own.backend_tokenizer.no_truncation()
    return own


def _hash_of(tensor: Tensor) -> str:
    content = tensor.detach().cpu().contiguous().flatten().view(torch.uint8)
    return hashlib.sha256(content.numpy().data).hexdigest()


def _digest(tensors: dict[str, Tensor], config: Any, tokenizer: Any) -> str:
    distinct = {id(tensor): tensor for tensor in tensors.values()}
    digests = {key: _hash_of(tensor) for key, tensor in distinct.items()}
    described = {
        "tensors": {name: [digests[id(each)], str(each.dtype), each.shape] for name, each in tensors.items()},
        "config": {key: value for key, value in config.to_dict().items() if key not in _IGNORED_CONFIG},
        "vocabulary": tokenizer.backend_tokenizer.to_str() if tokenizer.is_fast else tokenizer.get_vocab(),
        "tokenizer": [type(tokenizer).__name__, tokenizer.special_tokens_map, tokenizer.init_kwargs],
    }
    if tokenizer.chat_template != tokenizer.init_kwargs.get("chat_template"):  # it was set after loading
        described["template"] = tokenizer.chat_template
    return hashlib.sha256(json.dumps(described, sort_keys=True, default=str).encode()).hexdigest()
