"""A LoRA adapter on its base model. It is merged into the weights, so every path treats it as a plain model."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from kattr.engine.models import folder, hub
from kattr.engine.models.checkpoint import Checkpoint, current_revision, load_tokenizer, loading
from kattr.engine.models.precision import Storage
from kattr.engine.models.source import ModelSource
from kattr.engine.records.models import Model
from kattr.prompts.errors import KattrError

_KIND = "lora"
_LARGEST_DRIFT = 0.01  # of the logits in merging, as a share of their spread


def open_source(name: str, known: Model | None) -> ModelSource:
    """`known` is what the workspace recorded for this name, if it still holds."""
    if not (known and known.identity.startswith(f"{_KIND}:")):
        try:
            return Checkpoint(name, known)
        except folder.HoldsAdapter:
            known = None
    return Adapted(name, known)


class Adapted(ModelSource):
    """Its revision is the adapter's and the base's, with a + between."""

    def __init__(self, name: str, known: Model | None) -> None:
        fingerprint = folder.fingerprint(name)
        own, _, base_revision = (known.revision if known else current_revision(name)).partition("+")
        self._place = Path(name) if folder.is_folder(name) else hub.download_adapter(name, own)
        base = folder.base_of(self._place, name)
        if folder.is_folder(base) and not folder.is_folder(name):
            raise KattrError(f"'{name}' names the folder {base} as its base. Download it, and give its folder.")
        written, _ = folder.written_base(self._place, name)
        if folder.is_folder(base) and hub.has_model(written):
            raise KattrError(
                f"The base of '{name}' is given as '{written}', which is both the folder {base} and a model on "
                f"huggingface.co. In its {folder.ADAPTER_FILE}, write that folder's whole path, or {written}@main."
            )
        if not find_spec("peft"):
            raise KattrError(f"'{name}' is an adapter, which needs peft: pip install 'kattr[lora]'")
        try:
            self._base = Checkpoint(base, known and replace(known, revision=base_revision))
        except KattrError as error:
            raise KattrError(f"The base of '{name}' cannot be used. {error}") from None
        home = folder.tokenizer_home(self._place)
        with loading(name):
            tokenizer = load_tokenizer(home, self._base.config) if home else self._base.tokeniser.pretrained
        super().__init__(name, fingerprint, self._base.architecture)
        self._identify(_KIND, f"{own}+{self._base.original.revision}", self._base.config, tokenizer, self._base.outline)

    def _load(
        self, device: torch.device, announce: hub.Announce, precision: str, free_bytes: Callable[[], int]
    ) -> tuple[Any, Storage]:
        # Half weights that stand for float32 ones would round the adapter's small changes away.
        model, storage = self._base.weights(device, announce, precision, free_bytes, may_stay_half=False)
        with loading(self.name):
            merged = self._merged(model, device, is_checked=not storage.rounds)
        if folder.fingerprint(self.name) != self.fingerprint:
            raise KattrError(f"{self.name} changed while it was loading. Run the sets again.")
        return merged, storage

    @torch.no_grad()
    def _merged(self, model: Any, device: torch.device, is_checked: bool) -> Any:
        from peft import PeftConfig, PeftModel

        config = PeftConfig.from_pretrained(str(self._place))
        if config.peft_type != "LORA":
            raise KattrError(
                f"'{self.name}' is an adapter of the kind {config.peft_type.value}; kattr loads only LoRA."
            )
        adapted = PeftModel(model, config).eval()
        report = adapted.load_adapter(str(self._place), "default", torch_device=str(device))
        if unfit := [*report.missing_keys, *report.unexpected_keys]:
            raise KattrError(f"The weights of '{self.name}' do not fit its config and its base, at {unfit[0]}.")
        probe = torch.arange(5, 13, device=device)[None]
        before = adapted.get_base_model()(probe).logits
        merged = adapted.merge_and_unload()
        if is_checked and (merged(probe).logits - before).abs().max() > _LARGEST_DRIFT * before.std():
            raise KattrError(f"Merging '{self.name}' would change its predictions, as where it adapts tied weights.")
        return merged
