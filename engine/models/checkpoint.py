"""A model from the hub or from a folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from transformers import AutoConfig, AutoTokenizer, PretrainedConfig

from kattr.engine.models import folder, hub
from kattr.engine.models.architectures import recognise
from kattr.engine.models.loading import load_model, stored_dtype
from kattr.engine.models.network import Network
from kattr.engine.models.precision import choose_storage
from kattr.engine.models.source import ModelSource
from kattr.engine.records.models import LIVE_PREFIX, Model, only_in_a_lab
from kattr.prompts.errors import KattrError


class Checkpoint(ModelSource):
    def __init__(self, name: str, known: Model | None) -> None:
        """`known` is what the workspace recorded for this name, if it still holds."""
        if name.startswith(LIVE_PREFIX):
            raise only_in_a_lab(name)
        fingerprint = folder.fingerprint(name)
        revision = known.revision if known else _revision_of(name)
        self._source = {} if folder.is_folder(name) else hub.loading_options(name, revision)
        with _loading(name):
            architecture = recognise(name, PretrainedConfig.get_config_dict(name, **self._source)[0])
            config = AutoConfig.from_pretrained(name, trust_remote_code=False, **self._source)
            self._saved_as = config.dtype
            outline = architecture.outline(name, config)
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **self._source)
        self._parameters = outline.model.num_parameters()
        super().__init__(name, fingerprint, architecture)
        self._identify("folder" if folder.is_folder(name) else "hub", revision, config, tokenizer, outline)

    def _load(
        self, device: torch.device, announce: hub.Announce, precision: str, free_bytes: Callable[[], int]
    ) -> Network:
        # By the config's word first, so that a model which cannot fit is refused before its download.
        choose_storage(self.name, precision, self._parameters, self._saved_as, free_bytes())
        place = Path(self.name)
        if not folder.is_folder(self.name):
            place = hub.download_weights(self.name, self.original.revision, announce)
        announce("loading the model", None)
        with _loading(self.name):
            stored = stored_dtype(folder.weight_files(place))
            storage = choose_storage(self.name, precision, self._parameters, stored, free_bytes())
            model, missing = load_model(self.architecture.loader, self.name, self._source, stored, storage, device)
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
        network = self.architecture.network(model)
        network.hold_as(storage)
        return network


def _revision_of(name: str) -> str:
    if not folder.is_folder(name):
        return hub.resolve_commit(name)
    folder.check_folder(name)
    return folder.content_hash(Path(name))


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except KattrError:
        raise
    except Exception as error:  # each file's parser raises its own kind
        cause = str(error).strip().split("\n")[0]
        raise KattrError(f"Could not load '{name}': {cause}") from error
