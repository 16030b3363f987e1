"""A model from the hub or from a folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer, PretrainedConfig

from kattr.engine.models import folder, hub
from kattr.engine.models.architectures import recognise
from kattr.engine.models.loading import load_model, stored_dtype
from kattr.engine.models.precision import Storage, choose_storage
from kattr.engine.models.source import ModelSource
from kattr.engine.records.models import LIVE_PREFIX, Model, only_in_a_lab, repository_of
from kattr.prompts.errors import KattrError


class Checkpoint(ModelSource):
    def __init__(self, name: str, known: Model | None) -> None:
        """`known` is what the workspace recorded for this name, if it still holds."""
        if name.startswith(LIVE_PREFIX):
            raise only_in_a_lab(name)
        is_folder = folder.is_folder(name)
        fingerprint = folder.fingerprint(name)
        if is_folder:
            folder.check_folder(name)
            if Path(name, folder.ADAPTER_FILE).is_file():
                raise folder.HoldsAdapter(name)
        revision = known.revision if known else current_revision(name)
        self._place = name if is_folder else repository_of(name)
        self._source = {} if is_folder else hub.loading_options(name, revision)
        tokenizer_place = (is_folder and folder.tokenizer_home(Path(name))) or self._place
        with loading(name):
            architecture = recognise(name, PretrainedConfig.get_config_dict(self._place, **self._source)[0])
            self.config = AutoConfig.from_pretrained(self._place, trust_remote_code=False, **self._source)
            self._saved_as = self.config.dtype
            self.outline = architecture.outline(name, self.config)
            tokenizer = load_tokenizer(tokenizer_place, self.config, **self._source)
        self._parameters = self.outline.model.num_parameters()
        super().__init__(name, fingerprint, architecture)
        self._identify("folder" if is_folder else "hub", revision, self.config, tokenizer, self.outline)

    def _load(
        self, device: torch.device, announce: hub.Announce, precision: str, free_bytes: Callable[[], int]
    ) -> tuple[Any, Storage]:
        return self.weights(device, announce, precision, free_bytes, may_stay_half=True)

    def weights(
        self,
        device: torch.device,
        announce: hub.Announce,
        precision: str,
        free_bytes: Callable[[], int],
        may_stay_half: bool,
    ) -> tuple[Any, Storage]:
        # By the config's word first, so that a model which cannot fit is refused before its download.
        choose_storage(self.name, precision, self._parameters, may_stay_half and self._saved_as, free_bytes())
        place = Path(self.name)
        if not folder.is_folder(self.name):
            place = hub.download_weights(self.name, self.original.revision, announce)
        announce("loading the model", None)
        with loading(self.name):
            stored = stored_dtype(folder.weight_files(place))
            storage = choose_storage(self.name, precision, self._parameters, may_stay_half and stored, free_bytes())
            model, missing = load_model(self.architecture.loader, self._place, self._source, stored, storage, device)
        if folder.is_folder(self.name):
            # Weights stay mapped from their file, where training may overwrite them.
            for parameter in model.parameters() if device.type == "cpu" else ():
                parameter.data = parameter.data.clone()
            if folder.fingerprint(self.name) != self.fingerprint:
                raise KattrError(f"{self.name} changed while it was loading. Run the sets again.")
        if missing:
            raise KattrError(
                f"'{self.name}' has no trained language head ({missing[0]} is missing), so its predictions "
                "would be random. Choose a checkpoint that was saved as a language model."
            )
        return model, storage


def current_revision(name: str) -> str:
    return folder.content_hash(Path(name)) if folder.is_folder(name) else hub.resolve_commit(name)


def load_tokenizer(place: str | Path, config: Any, **source: Any) -> Any:
    return AutoTokenizer.from_pretrained(place, config=config, trust_remote_code=False, **source)


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except KattrError:
        raise
    except Exception as error:  # each file's parser raises its own kind
        cause = str(error).strip().split("\n")[0]
        raise KattrError(f"Could not load '{name}': {cause}") from error
