"""A model from the hub or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any

from transformers import AutoConfig, AutoTokenizer, GenerationConfig, PretrainedConfig

from kattr.engine.models import folder, hub
from kattr.engine.models.architectures import recognise
from kattr.engine.models.fitting import Plan, plan_for
from kattr.engine.models.loading import place, read_model, stays_mapped, stored_dtype
from kattr.engine.models.network import Network
from kattr.engine.models.precision import Storage
from kattr.engine.models.source import ModelSource, Rooms
from kattr.engine.records.models import LIVE_PREFIX, Model, only_in_a_lab, repository_of
from kattr.prompts.errors import KattrError

_LONGEST_CAUSE = 600  # characters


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
        tokenizer_home = folder.tokenizer_home(Path(name)) if is_folder else None
        with loading(name):
            architecture = recognise(name, PretrainedConfig.get_config_dict(self._place, **self._source)[0])
            self.config = AutoConfig.from_pretrained(self._place, trust_remote_code=False, **self._source)
            saved_as = self.config.dtype  # Building the outline overwrites it.
            self.outline = architecture.outline(name, self.config)
            tokenizer = load_tokenizer(tokenizer_home or self._place, self.config, **self._source)
        super().__init__(name, fingerprint, architecture, saved_as)
        self._identify("folder" if is_folder else "hub", revision, self.config, tokenizer, self.outline)

    def _load(self, rooms: Rooms, announce: hub.Announce, precision: str) -> tuple[Any, Storage]:
        model, plan = self.read(rooms, announce, precision, self.outline, may_stay_half=True)
        self.move_to_device(model, plan)
        return model, plan.storage

    def read(
        self, rooms: Rooms, announce: hub.Announce, precision: str, outline: Network, may_stay_half: bool
    ) -> tuple[Any, Plan]:
        """Reads the weights without rounding them. Memory must hold all of `outline`, which an adapter may add to."""
        # The config's dtype is tried first, so that a model which cannot fit is refused before its download.
        plan_for(self.name, outline, precision, self.saved_as if may_stay_half else None, rooms())
        home = Path(self.name)
        if not folder.is_folder(self.name):
            home = hub.download_weights(self.name, self.original.revision, announce)
        announce("loading the model", None)
        with loading(self.name):
            files = folder.weight_files(home)
            stored = stored_dtype(files)
            plan = plan_for(self.name, outline, precision, stored if may_stay_half else None, rooms())
            self._is_mapped = mapped = stays_mapped(files, stored, plan)
            model, report = read_model(self.architecture.loader, self._place, self._source, stored, plan, mapped)
        if getattr(self.config, "auto_map", None) and (unused := sorted(report["unexpected_keys"])):
            raise KattrError(f"'{self.name}' needs code of its own for {unused[0]}, and kattr never runs such code.")
        if missing := sorted(report["missing_keys"]):
            raise KattrError(
                f"'{self.name}' has no trained language head ({missing[0]} is missing), so its predictions "
                "would be random. Choose a checkpoint that was saved as a language model."
            )
        return model, plan

    def move_to_device(self, model: Any, plan: Plan) -> None:
        """Rounds the model that `read` gave if the plan says so, and moves it to its devices."""
        with loading(self.name):
            place(model, plan)
        if folder.is_folder(self.name):
            # Training may overwrite the files that the weights are mapped from.
            if plan.home.type == "cpu" and self._is_mapped:
                for parameter in model.parameters():
                    parameter.data = parameter.data.clone()
            if folder.fingerprint(self.name) != self.fingerprint:
                raise KattrError(f"{self.name} changed while it was loading. Run the sets again.")


def current_revision(name: str) -> str:
    return folder.content_hash(folder.place_of(name)) if folder.is_folder(name) else hub.resolve_commit(name)


def load_tokenizer(place: str | Path, config: Any, **source: Any) -> Any:
    return AutoTokenizer.from_pretrained(place, config=config, trust_remote_code=False, **source)


def read_generation_config(file: Path) -> GenerationConfig:
    """Reads the settings for generation as transformers does. Older models keep them in their config.json."""
    with loading(str(file)):
        return GenerationConfig.from_pretrained(file.parent, file.name, _from_model_config=file.name == "config.json")


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except KattrError:
        raise
    except Exception as error:  # each file's parser raises its own kind
        # The first line may be only a heading, as in torch's list of the weights that do not fit.
        cause = shorten(str(error), _LONGEST_CAUSE, placeholder=" …") or type(error).__name__
        raise KattrError(f"Could not load '{name}': {cause}") from error
