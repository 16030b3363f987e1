"""One model at one fixed version. Its weights load only when something must be computed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer, PretrainedConfig

from kattr.engine.models import folder, hub
from kattr.engine.models.architectures import adapter_for
from kattr.engine.models.encoding import Encoder
from kattr.engine.models.network import Network
from kattr.prompts.errors import KattrError
from kattr.store.models import Model


class Checkpoint:
    def __init__(self, name: str, known: Model | None) -> None:
        """`known` is what the workspace recorded for this name, if it still holds."""
        self.name, self.fingerprint = name, folder.fingerprint(name)
        self._network: Network | None = None
        if known:
            revision = known.revision
        elif not folder.is_folder(name):
            revision = hub.resolve_commit(name)
        else:
            folder.check_folder(name)
            revision = folder.content_hash(Path(name))
        self._source: dict[str, Any] = {} if folder.is_folder(name) else {"revision": revision}

        with self._loading():
            self._adapter = adapter_for(name, PretrainedConfig.get_config_dict(name, **self._source)[0])
            config = AutoConfig.from_pretrained(name, trust_remote_code=False, **self._source)
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **self._source)
        # Given no vocabulary file, transformers builds a tokenizer of special tokens alone.
        if tokenizer.mask_token is None or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise KattrError(f"'{name}' has no tokenizer with a mask token. Save its tokenizer beside it.")
        self.encoder = Encoder(tokenizer, config.max_position_embeddings, config.vocab_size)
        self.model = Model(
            identity=("folder:" if folder.is_folder(name) else "hub:") + revision,
            name=name,
            revision=revision,
            architecture=config.model_type,
            causal=False,
            layers=config.num_hidden_layers,
            width=config.intermediate_size,
        )

    def network(self, device: torch.device, report: hub.Report) -> Network:
        if self._network is None:
            if not folder.is_folder(self.name):
                hub.download_weights(self.name, self.model.revision, report)
            report("loading the model", None)
            with self._loading():
                model, loaded = AutoModelForMaskedLM.from_pretrained(
                    self.name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **self._source
                )
                model.to(device)
            if folder.is_folder(self.name):
                # Weights stay mapped from their file, where training may overwrite them.
                for parameter in model.parameters() if device.type == "cpu" else ():
                    parameter.data = parameter.data.clone()
                if folder.fingerprint(self.name) != self.fingerprint:
                    raise KattrError(f"{self.name} changed while it was loading. Run the sets again.")
            if missing := sorted(loaded["missing_keys"]):
                raise KattrError(
                    f"'{self.name}' has no trained language head ({missing[0]} is missing), so its predictions "
                    "would be random. Choose a checkpoint that was saved as a masked language model."
                )
            self._network = self._adapter(model)
        return self._network

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except KattrError:
            raise
        except Exception as error:  # each file's parser raises its own kind
            cause = str(error).strip().split("\n")[0]
            raise KattrError(f"Could not load '{self.name}': {cause}") from error
