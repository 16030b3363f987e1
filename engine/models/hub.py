"""Fetches a model's files from huggingface.co at one fixed commit."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from kattr.prompts.errors import KattrError

Report = Callable[[str, float | None], None]
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def resolve_commit(name: str) -> str:
    """The model's current commit, or the cached one when the hub is out of reach."""
    return config_file(name).parent.name


def config_file(name: str) -> Path:
    config = _download(name, "config.json", None)
    if config is None:
        raise KattrError(f"'{name}' has no config.json on huggingface.co, so it is not a transformers model.")
    return config


def download_weights(name: str, commit: str, report: Report) -> None:
    """Puts the weights in the hub cache. transformers would too, but without saying how far it is."""
    if any(isinstance(try_to_load_from_cache(name, file, revision=commit), str) for file in _WEIGHT_FILES):
        return

    # Not the hub's own subclass, which goes silent when its progress bars are turned off.
    class Progress(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False, "mininterval": 0.3})

        def display(self, *_: Any, **__: Any) -> None:
            if self.total:
                report(f"downloading {self.n / 1e6:.0f} of {self.total / 1e6:.0f} MB", self.n / self.total)

    report("downloading the model", None)
    if not any(_download(name, file, commit, tqdm_class=Progress) for file in _WEIGHT_FILES):
        raise KattrError(f"'{name}' has no PyTorch weights on huggingface.co.")


def _download(name: str, file: str, commit: str | None, **options: Any) -> Path | None:
    """None if the model has no such file."""
    try:
        return Path(hf_hub_download(name, file, revision=commit, **options))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError:
        raise KattrError(f"'{name}' is gated. Accept its terms on huggingface.co, then run 'hf auth login'.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise KattrError(
            f"No model '{name}' on huggingface.co, and no such folder. Check the spelling; "
            "for a private model, run 'hf auth login'."
        ) from None
    except Exception as error:  # the HTTP client's own errors have no base class in huggingface_hub
        cause = str(error.__cause__ or error).strip().split("\n")[0]
        raise KattrError(
            f"Could not download '{name}', and it is not cached. Check the name, the network and the disk's "
            f"space, then run it again, or give --model a folder. ({cause})"
        ) from error
