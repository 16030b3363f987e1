"""A LoRA or other peft adapter, merged into its base model's weights so that every path treats it as a plain model."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kattr.engine.models import folder, hub
from kattr.engine.models.checkpoint import Checkpoint, current_revision, load_tokenizer, loading
from kattr.engine.models.precision import Storage
from kattr.engine.models.source import ModelSource, Rooms
from kattr.engine.records.models import BASE_MARK, Model, chosen_base, without_base
from kattr.prompts.errors import KattrError

_KIND = "lora"


def open_source(name: str, known: Model | None) -> ModelSource:
    """Opens a checkpoint or an adapter. `known` is what the workspace recorded for this name, if it still holds."""
    was_adapter = known is not None and known.identity.startswith(f"{_KIND}:")
    if not chosen_base(name) and not was_adapter:
        try:
            return Checkpoint(name, known)
        except folder.HoldsAdapter:
            known = None
    return Adapted(name, known)


class Adapted(ModelSource):
    """A base model with an adapter merged in. Its revision is the adapter's and the base's, with a + between."""

    def __init__(self, name: str, known: Model | None) -> None:
        fingerprint = folder.fingerprint(name)
        if folder.is_folder(name):
            folder.check_folder(name)
        own, _, base_revision = (known.revision if known else current_revision(name)).partition("+")
        place = folder.place_of(name) if folder.is_folder(name) else hub.download_adapter(name, own)
        if not (place / folder.ADAPTER_FILE).is_file():
            raise folder.IsNoAdapter(name)
        base = chosen_base(name) or _written_base(place, name)
        if not find_spec("peft"):
            raise KattrError(f"'{name}' is an adapter, which needs peft: pip install 'kattr[lora]'")
        from kattr.engine.models.merging import Adapter  # needs peft

        with loading(name):
            self._adapter = Adapter(name, place)
        try:
            self._base = Checkpoint(base, replace(known, revision=base_revision) if known else None)
        except KattrError as error:
            advice = f"Another base, such as an unquantised copy, can be given as {without_base(name)}{BASE_MARK}BASE."
            raise KattrError(f"The base of '{name}' cannot be used. {error} {advice}") from None
        home = folder.tokenizer_home(place)
        with loading(name):
            config = self._adapter.config_with(self._base.config, self._base.outline)
            self._outline = self._base.architecture.outline(name, config)
            tokenizer = load_tokenizer(home, config) if home else self._base.tokeniser.pretrained
        super().__init__(name, fingerprint, self._base.architecture, saved_as=None)
        self._identify(_KIND, f"{own}+{self._base.original.revision}", config, tokenizer, self._outline)

    def _load(self, rooms: Rooms, announce: hub.Announce, precision: str) -> tuple[Any, Storage]:
        # The weights are widened, since half precision could not hold the merged ones exactly.
        model, plan = self._base.read(rooms, announce, precision, self._outline, may_stay_half=False)
        with loading(self.name):
            merged = self._adapter.merged_into(model, plan.storage.rounds)
        self._base.move_to_device(merged, plan)
        if folder.fingerprint(self.name) != self.fingerprint:
            raise KattrError(f"{self.name} changed while it was loading. Run the sets again.")
        return merged, plan.storage


def _written_base(place: Path, name: str) -> str:
    """The base that the adapter's config names, unless that could mean another model than it was trained on."""
    base = folder.base_of(place, name)
    if not folder.is_folder(base):
        return base
    if not folder.is_folder(name):
        raise KattrError(f"'{name}' names the folder {base} as its base. To use that, give {name}{BASE_MARK}{base}.")
    written, _ = folder.written_base(place, name)
    if hub.has_model(written):
        raise KattrError(
            f"The base of '{name}' is given as '{written}', which is both the folder {base} and a model on "
            f"huggingface.co. Choose with {name}{BASE_MARK}{base} or {name}{BASE_MARK}{written}@main."
        )
    return base
