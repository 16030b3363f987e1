"""Has peft put an adapter into a model's weights, a layer at a time and in float32, and checks each layer."""

import copy
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils import ModulesToSaveWrapper
from torch import Tensor, nn
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming, rename_source_key
from transformers.modeling_utils import load_state_dict
from transformers.pytorch_utils import Conv1D

from kattr.engine.models.folder import ADAPTER_WEIGHTS
from kattr.engine.models.network import Network
from kattr.engine.models.product import weight_of
from kattr.engine.models.rounding import block_linears, round_weight, widen_all_but
from kattr.prompts.errors import KattrError

_ADAPTER = "default"  # as peft names the first
_PEFT_PREFIX = "base_model.model."
_FROM_LAYER_NUMBER = re.compile(r"(?<=\.)\d+\..*")
# No text passes through the parts for images. With resized embeddings, peft saves its wrappers' weights a second time.
_WITHOUT_EFFECT = re.compile(r"\.(vision_\w+|visual|multi_modal_projector|modules_to_save|token_adapter)\.")
_PROBED_ROWS = 8
_LARGEST_DRIFT = 0.005  # of the outputs in merging, as a share of their size. TF32 rounds by less.


class Adapter:
    """An adapter's files. `name` is what the user called it."""

    def __init__(self, name: str, place: Path) -> None:
        self._name = name
        self._place = place
        self._config = PeftConfig.from_pretrained(str(place))
        if self._config.is_prompt_learning or self._config.is_adaption_prompt:
            raise self._unmergeable("it adds learned tokens to what the model attends to, and changes no weight")
        weights = next((place / file for file in ADAPTER_WEIGHTS if (place / file).is_file()), None)
        if weights is None:
            raise KattrError(f"'{name}' holds an adapter's config, but not its weights.")
        self._shapes = {key: each.shape for key, each in load_state_dict(weights, map_location="meta").items()}

    def config_with(self, config: Any, outline: Network) -> Any:
        """The base's config, with the words and the layers that the adapter adds."""
        adapted = copy.deepcopy(config)
        text = adapted.get_text_config()
        text.vocab_size = self._words(outline.model)
        if spans := getattr(self._config, "layer_replication", None):
            text.num_hidden_layers = sum(end - start for start, end in spans)
        return adapted

    @torch.no_grad()
    def merged_into(self, model: Any, rounds: bool) -> Any:
        """Merges the adapter. With `rounds`, each layer then goes to bfloat16, so only one is float32 at a time."""
        widen_all_but(block_linears(model), model)
        _resize(model, self._words(model))
        adapted = self._loaded(model)
        # Only a model that is float32 throughout can be run here. Each layer is checked in any case.
        before = None if rounds else _logits(model)
        _adopt_trained_copies(model)
        layers = [(name, each) for name, each in model.named_modules() if isinstance(each, BaseTunerLayer)]
        _untie(model, [layer for _, layer in layers])
        head = set(model.get_output_embeddings().modules())
        narrow = set(block_linears(model)) - head if rounds else set()
        # Some adapters wrap a layer twice, and the inner one must go first.
        for name, layer in reversed(layers):
            self._merge(name, layer.float())
            if layer.get_base_layer() in narrow:
                round_weight(layer.get_base_layer())
        model = adapted.unload()
        if any(each.weight.isnan().any() for each in _embedding_and_head(model)):
            raise KattrError(f"'{self._name}' adds tokens, but lacks their input or their output embeddings.")
        if before is not None and _differ(before, _logits(model)):
            raise self._unmergeable("merging it would change its predictions")
        return model

    def _words(self, model: Any) -> int:
        """Finds the vocabulary's size. An adapter that added tokens holds the embeddings, which may be padded."""
        ends = _embedding_and_head(model)
        names = "|".join(name.rpartition(".")[2] for name, module in model.named_modules() if module in ends)
        embedding = re.compile(rf".*\.({names})(\.token_adapter)?(\.base_layer)?\.weight")
        sizes = [shape[0] for key, shape in self._shapes.items() if embedding.fullmatch(key)]
        return max(sizes, default=len(ends[0].weight))

    def _loaded(self, model: Any) -> Any:
        renamed = _todays_names(model, self._shapes)
        adapted = PeftModel(model, copy.deepcopy(self._config)).eval()
        for module in model.modules():
            if isinstance(module, ModulesToSaveWrapper):
                module.float()  # or loading would round its trained weights
        with warnings.catch_warnings(action="ignore"):  # peft only warns of what is refused below
            report = adapted.load_adapter(str(self._place), _ADAPTER, torch_device="cpu", key_mapping=renamed)
        keys = [*report.missing_keys, *report.unexpected_keys]
        if unfit := [key for key in keys if not _WITHOUT_EFFECT.search(key)]:
            raise KattrError(f"The weights of '{self._name}' do not fit its config and its base, at {unfit[0]}.")
        return adapted

    def _merge(self, name: str, layer: Any) -> None:
        base = layer.get_base_layer()
        probe = _probe_for(base)
        before = None if probe is None else layer(probe)
        if probe is not None and isinstance(base, nn.Linear) and base.bias is None and layer(0 * probe).any():
            base.bias = nn.Parameter(base.weight.new_zeros(base.out_features))  # for the adapter's own to go into
        try:
            layer.merge()
        except NotImplementedError as error:
            raise self._unmergeable(f"peft cannot turn it into weights ({str(error).rstrip('.')})") from error
        if before is not None and _differ(before, base(probe)):
            raise self._unmergeable(f"no change of weights does what it does at {name}")

    def _unmergeable(self, cause: str) -> KattrError:
        kind = self._config.peft_type.value
        return KattrError(f"'{self._name}' is an adapter of the kind {kind}: {cause}. kattr cannot score it.")


def _embedding_and_head(model: Any) -> tuple[Any, Any]:
    return model.get_input_embeddings(), model.get_output_embeddings()


def _logits(model: Any) -> Tensor:
    return model(input_ids=torch.arange(5, 5 + _PROBED_ROWS, device=model.device)[None]).logits


def _differ(before: Tensor, after: Tensor) -> bool:
    return bool((after - before).norm() > _LARGEST_DRIFT * before.norm())


def _todays_names(model: Any, keys: Iterable[str]) -> dict[str, str]:
    """Maps the keys of an older layout, such as Gemma 3's, to today's. peft renames only LoRA's own matrices."""
    renamings = [each for each in get_model_conversion_mapping(model) if isinstance(each, WeightRenaming)]
    present = {_FROM_LAYER_NUMBER.sub("", name) for name in model.state_dict()}
    saved = {_FROM_LAYER_NUMBER.sub("", key.removeprefix(_PEFT_PREFIX)) for key in keys if key.startswith(_PEFT_PREFIX)}
    names = {old: rename_source_key(old, renamings, [])[0] for old in saved - present}
    return {f"^{re.escape(old)}": new for old, new in names.items() if new != old}


def _adopt_trained_copies(model: Any) -> None:
    """Puts each of `modules_to_save` in its original's place."""
    for name, module in [*model.named_modules()]:
        if isinstance(module, ModulesToSaveWrapper):
            model.set_submodule(name, module.modules_to_save[_ADAPTER])


def _resize(model: Any, words: int) -> None:
    """Resizes the vocabulary. New words start as NaN, so that those which the adapter does not fill are noticed."""
    known = len(model.get_input_embeddings().weight)
    if words != known:
        model.resize_token_embeddings(words, mean_resizing=False)
        for end in _embedding_and_head(model):
            end.weight[known:] = torch.nan


def _untie(model: Any, layers: list[Any]) -> None:
    """Copies shared weights, such as a tied head's, where an adapter must change only one of their layers."""
    owned = [(each, *pair) for each in model.modules() for pair in each.named_parameters(recurse=False)]
    uses = Counter(id(parameter) for _, _, parameter in owned)
    is_shared = any(uses[id(each)] > 1 for layer in layers for each in layer.get_base_layer().parameters())
    if not is_shared and uses[id(model.get_input_embeddings().weight)] > 1:
        return
    for module, name, parameter in owned:
        if uses[id(parameter)] > 1:
            uses[id(parameter)] -= 1
            setattr(module, name, nn.Parameter(parameter.clone(), requires_grad=False))
    # Otherwise a folder that is saved from it would be tied again as it loads.
    model.config.tie_word_embeddings = False
    model.config.get_text_config().tie_word_embeddings = False


def _probe_for(module: nn.Module) -> Tensor | None:
    """Makes test inputs for a module, unless it is of a kind that adapters only replace or text never reaches."""
    if isinstance(module, nn.Embedding):
        return torch.linspace(0, len(module.weight) - 1, _PROBED_ROWS, device=module.weight.device).long()[None]
    if isinstance(module, nn.Linear | Conv1D):
        weight = weight_of(module)
        inputs = torch.randn(1, _PROBED_ROWS, weight.shape[1], generator=torch.Generator().manual_seed(0))
        return inputs.to(weight.device)
    return None
