"""One model at one fixed version, wherever it comes from. Its weights load only when something must be computed."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import torch

from kattr.engine.models.architectures import Architecture, longest_input
from kattr.engine.models.fitting import Room
from kattr.engine.models.hub import Announce
from kattr.engine.models.network import Network
from kattr.engine.models.overlay import overlaid
from kattr.engine.models.precision import Storage, use_precision
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.edits import Edit
from kattr.engine.records.inputs import Chat
from kattr.engine.records.models import Model
from kattr.prompts.errors import KattrError

# It says what is free now on the devices that a model may use, with the chosen one first.
Rooms = Callable[[], Iterable[Room]]


class ModelSource(ABC):
    def __init__(self, name: str, fingerprint: str, architecture: Architecture, saved_as: torch.dtype | None) -> None:
        """`saved_as` is the precision that all its weights are said to have, if there is one."""
        self.saved_as = saved_as
        self.name = name
        self.fingerprint = fingerprint
        self.architecture = architecture
        self.edit: Edit | None = None  # the overlay that `model` and `network` stand for
        self._network: Network | None = None
        self._precision = ""  # that the network was loaded for
        self._applied_edit = ""  # the identity of the edit that the network has now
        self._overlay_in_place = ExitStack()

    def _identify(self, kind: str, revision: str, config: Any, tokenizer: Any, outline: Network) -> None:
        """Sets the tokeniser and the model's identity. `outline` is the network without its weights."""
        causal = self.architecture.causal
        # Given no vocabulary file, transformers builds a tokenizer of special tokens alone.
        if len(tokenizer) <= len(tokenizer.all_special_ids) or not (causal or tokenizer.mask_token):
            lacking = "no tokenizer" if causal else "no tokenizer with a mask token"
            raise KattrError(f"'{self.name}' has {lacking}. Save one beside it.")
        words = outline.unembedding.out_features
        longest = longest_input(outline)
        self.gated = outline.gated
        self.plain_tokeniser = Tokeniser(tokenizer, causal, longest, words, self.architecture.sees_ahead)
        self.tokeniser = self.plain_tokeniser
        self.original = Model(f"{kind}:{revision}", self.name, revision, config.model_type, causal, *outline.space)

    def ask_as(self, chat: Chat | None) -> None:
        self.tokeniser = self.tokeniser_for(chat)

    def tokeniser_for(self, chat: Chat | None) -> Tokeniser:
        return self.plain_tokeniser.chatting(chat) if chat else self.plain_tokeniser

    @property
    def model(self) -> Model:
        return self.edit.applied_to(self.original) if self.edit else self.original

    def network(
        self, device: torch.device, announce: Announce, precision: str = "float32", rooms: Rooms | None = None
    ) -> Network:
        """Returns the loaded model. Without `rooms`, it goes to `device`, which is taken to have room for anything."""
        use_precision(precision, device)
        if self._network is None or self._precision != precision:
            self.unload()
            model, storage = self._load(rooms or (lambda: [Room(device, 2**62)]), announce, precision)
            self._network = self.architecture.network(model)
            self._network.hold_as(storage)
            self._precision = precision
        wanted = self.edit.identity if self.edit else ""
        if self._applied_edit != wanted:
            self._overlay_in_place.close()
            self._applied_edit = ""  # No edit is in place if the next overlay fails.
            if self.edit:
                self._overlay_in_place.enter_context(overlaid(self._network, self.edit.overlay))
            self._applied_edit = wanted
        return self._network

    def unload(self) -> None:
        if self._network is None:
            return
        self._overlay_in_place.close()
        self._network = None
        self._applied_edit = ""
        gc.collect()  # a network's modules refer back to it
        torch.cuda.empty_cache()

    @abstractmethod
    def _load(self, rooms: Rooms, announce: Announce, precision: str) -> tuple[Any, Storage]:
        """Loads the unedited model on its devices, and says how its weights are held."""
