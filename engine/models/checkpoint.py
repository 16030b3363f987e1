"""One model at one fixed version. Its weights load only when something must be computed."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from transformers import AutoConfig, AutoTokenizer, PretrainedConfig

from kattr.engine.models import folder, hub
from kattr.engine.models.architectures import longest_input, recognise
from kattr.engine.models.encoding import Encoder
from kattr.engine.models.loading import load_model, stored_dtype
from kattr.engine.models.network import Network
from kattr.engine.models.overlay import overlaid
from kattr.engine.models.precision import choose_storage, use_precision
from kattr.prompts.errors import KattrError
from kattr.store.edits import Edit
from kattr.store.models import Model


class Checkpoint:
    def __init__(self, name: str, known: Model | None) -> None:
        """`known` is what the workspace recorded for this name, if it still holds."""
        self.name, self.fingerprint = name, folder.fingerprint(name)
        self.edit: Edit | None = None  # the overlay that `model` and `network` stand for
        self._network: Network | None = None
        self._worn, self._wearing, self._rounds = "", ExitStack(), False
        if known:
            revision = known.revision
        elif not folder.is_folder(name):
            revision = hub.resolve_commit(name)
        else:
            folder.check_folder(name)
            revision = folder.content_hash(Path(name))
        self._source = {} if folder.is_folder(name) else hub.loading_options(name, revision)

        with self._loading():
            self.architecture = recognise(name, PretrainedConfig.get_config_dict(name, **self._source)[0])
            config = AutoConfig.from_pretrained(name, trust_remote_code=False, **self._source)
            self._saved_as = config.dtype
            outline = self.architecture.outline(name, config)
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **self._source)
        causal, self._parameters = self.architecture.causal, outline.model.num_parameters()
        # Given no vocabulary file, transformers builds a tokenizer of special tokens alone.
        if len(tokenizer) <= len(tokenizer.all_special_ids) or not (causal or tokenizer.mask_token):
            raise KattrError(f"'{name}' has no tokenizer{'' if causal else ' with a mask token'}. Save one beside it.")
        words = outline.unembedding.out_features
        self.encoder = Encoder(tokenizer, causal, longest_input(outline), words, self.architecture.sees_ahead)
        self.original = Model(
            identity=("folder:" if folder.is_folder(name) else "hub:") + revision,
            name=name,
            revision=revision,
            architecture=config.model_type,
            causal=causal,
            layers=outline.layers,
            width=outline.width,
        )

    @property
    def model(self) -> Model:
        return self.edit.applied_to(self.original) if self.edit else self.original

    def network(
        self,
        device: torch.device,
        report: hub.Report,
        precision: str = "float32",
        free_bytes: Callable[[], int] = lambda: 2**62,
    ) -> Network:
        use_precision(precision, device)
        if self._network is None or self._rounds != (precision == "bfloat16"):
            self.unload()
            self._network = self._load(device, report, precision, free_bytes)
            self._rounds = self._network.storage.rounds
        if self._worn != (wanted := self.edit.identity if self.edit else ""):
            self._wearing.close()
            self._worn = ""  # as it stays if the next overlay fails
            if self.edit:
                self._wearing.enter_context(overlaid(self._network, self.edit.overlay))
            self._worn = wanted
        return self._network

    def unload(self) -> None:
        if self._network is None:
            return
        self._wearing.close()
        self._network, self._worn = None, ""
        gc.collect()  # a network of narrow weights refers to itself
        torch.cuda.empty_cache()

    def _load(self, device: torch.device, report: hub.Report, precision: str, free_bytes: Callable[[], int]) -> Network:
        # By the config's word first, so that a model which cannot fit is refused before its download.
        choose_storage(self.name, precision, self._parameters, self._saved_as, free_bytes())
        place = Path(self.name)
        if not folder.is_folder(self.name):
            place = hub.download_weights(self.name, self.original.revision, report)
        report("loading the model", None)
        with self._loading():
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

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except KattrError:
            raise
        except Exception as error:  # each file's parser raises its own kind
            cause = str(error).strip().split("\n")[0]
            raise KattrError(f"Could not load '{self.name}': {cause}") from error
