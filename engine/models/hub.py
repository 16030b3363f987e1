"""Fetches a model's files from huggingface.co at one fixed commit. A name may end in @REVISION."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from tqdm import tqdm

from kattr.engine.models.folder import ADAPTER_FILE, ADAPTER_WEIGHTS, WEIGHT_FILES, HoldsAdapter, IsNoAdapter, shards_of
from kattr.engine.records.models import repository_of, revision_of
from kattr.prompts.errors import KattrError

Announce = Callable[[str, float | None], None]
_ANSWER_SECONDS = 10
_TOKENIZER_FILES = (
    "tokenizer_config.json", "tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt", "merges.txt",
    "special_tokens_map.json", "added_tokens.json", "chat_template.jinja",
)  # fmt: skip


class Unreachable(KattrError):
    """A file is not cached, and the hub gave no answer about it."""


def resolve_commit(name: str) -> str:
    """The model's current commit, or the cached one when the hub is out of reach."""
    return config_file(name).parent.name


def config_file(name: str) -> Path:
    """Fetches the model's config.json, or its adapter's config if it has none."""
    revision = revision_of(name)
    try:
        config = _download(name, "config.json", revision) or _download(name, ADAPTER_FILE, revision)
    except Unreachable:
        config = _cached(name, ADAPTER_FILE, revision) or (None if revision else _config_cached_by_commit(name))
        if config is None:
            raise
    if config is None:
        raise KattrError(f"'{name}' has no config.json on huggingface.co, so it is not a transformers model.")
    return config


def cached_config(name: str) -> Path | None:
    """Finds the file of `config_file` in the cache, without asking the hub."""
    revision = revision_of(name)
    config = _cached(name, "config.json", revision) or _cached(name, ADAPTER_FILE, revision)
    if config or revision:
        return config
    with suppress(KattrError):  # several commits are cached
        return _config_cached_by_commit(name)
    return None


def nearest_config(name: str) -> Path:
    """Returns the cached config, or else fetches it if the hub answers at once. A download would keep retrying."""
    if config := cached_config(name):
        return config
    if not current_commit(name):
        raise Unreachable(f"The config of '{name}' is not cached, and the hub gave no answer about it.")
    return config_file(name)


def has_model(name: str) -> bool:
    """Whether the cache or the hub knows a model of this name."""
    return not name.startswith(("/", ".")) and bool(_cached(name, "config.json", None) or current_commit(name))


def loading_options(name: str, commit: str) -> dict[str, Any]:
    """Chooses options for `from_pretrained`, which offline would retry each missing optional file for minutes."""
    from_cache = bool(_cached_weights(name, commit)) and not current_commit(name, commit)
    with suppress(Unreachable):  # then the cache has none, and transformers would find none either
        if _cached(name, ADAPTER_FILE, commit) or _download(name, ADAPTER_FILE, commit, local_files_only=from_cache):
            raise HoldsAdapter(name)
    return {"revision": commit, "local_files_only": from_cache}


def download_adapter(name: str, commit: str) -> Path:
    """Puts an adapter in the hub's cache, with its tokenizer if it has one, and returns its folder."""
    cached = next(filter(None, (_cached(name, file, commit) for file in ADAPTER_WEIGHTS)), None)
    # peft itself caches no tokenizer, so the hub is asked for one whenever it answers.
    if cached and not current_commit(name, commit):
        return cached.parent
    if not _download(name, ADAPTER_FILE, commit):
        raise IsNoAdapter(name)
    for file in _TOKENIZER_FILES:
        _download(name, file, commit)
    weights = next(filter(None, (_download(name, file, commit) for file in ADAPTER_WEIGHTS)), None)
    if weights is None:
        raise KattrError(f"'{name}' holds a LoRA or other adapter's config on huggingface.co, but not its weights.")
    return weights.parent


def download_weights(name: str, commit: str, announce: Announce) -> Path:
    """Puts the weights in the hub's cache, and returns their folder. transformers would report no progress."""
    cached = _cached_weights(name, commit)
    if not cached:
        announce("downloading the model", None)
    for file in cached or WEIGHT_FILES:
        progress = None if file.endswith(".json") else _progress(announce, 0, None)
        if found := _download(name, file, commit, tqdm_class=progress):
            if file.endswith(".json"):
                _download_shards(name, commit, found, announce)
            return found.parent
    raise KattrError(f"'{name}' has no PyTorch weights on huggingface.co.")


def _cached_weights(name: str, commit: str) -> list[str]:
    return [file for file in WEIGHT_FILES if _cached(name, file, commit)]


def _cached(name: str, file: str, revision: str | None) -> Path | None:
    with suppress(errors.HFValidationError):
        found = try_to_load_from_cache(repository_of(name), file, revision=revision)
        return Path(found) if isinstance(found, str) else None
    return None


def current_commit(name: str, revision: str | None = None) -> str | None:
    """Asks the hub once for the model's commit, and returns None if it gives no answer."""
    try:
        address = hf_hub_url(repository_of(name), "config.json", revision=revision or revision_of(name))
        return get_hf_file_metadata(address, timeout=_ANSWER_SECONDS).commit_hash
    except errors.RemoteEntryNotFoundError as error:  # An adapter has no config.json, but the answer names a commit.
        return error.response.headers.get("X-Repo-Commit")
    except Exception:  # The HTTP client raises errors of its own kinds too.
        return None


def _download_shards(name: str, commit: str, index: Path, announce: Announce) -> None:
    total = json.loads(index.read_bytes()).get("metadata", {}).get("total_size")
    done = 0
    for shard in shards_of(index):
        found = _download(name, shard, commit, tqdm_class=_progress(announce, done, total))
        if found is None:
            raise KattrError(f"'{name}' lacks {shard} on huggingface.co.")
        done += found.stat().st_size


def _progress(announce: Announce, earlier_bytes: int, all_bytes: int | None) -> type[tqdm]:
    """Makes a tqdm class that calls `announce`. The hub's own class goes silent when its bars are turned off."""

    class Progress(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False, "mininterval": 0.3})

        def display(self, *_: Any, **__: Any) -> None:
            if self.total:
                done = earlier_bytes + self.n
                total = max(all_bytes or 0, earlier_bytes + self.total)
                announce(f"downloading {done / 1e6:.0f} of {total / 1e6:.0f} MB", done / total)

    return Progress


def _config_cached_by_commit(name: str) -> Path | None:
    """Finds the one cached config. A download by commit leaves no record of which commit is the main branch."""
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
    configs = sorted(snapshots.glob("*/config.json"))
    if len(configs) > 1:
        raise KattrError(
            f"The hub is out of reach, and {len(configs)} commits of '{name}' are cached. "
            f"Name the one that you mean, as {name}@COMMIT; they are in {snapshots}."
        )
    return configs[0] if configs else None


def _download(name: str, file: str, commit: str | None, **options: Any) -> Path | None:
    """Fetches a file into the cache and returns its path, or None if the model has no such file."""
    try:
        return Path(hf_hub_download(repository_of(name), file, revision=commit, **options))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.RevisionNotFoundError:
        raise KattrError(
            f"'{repository_of(name)}' has no branch, tag or commit '{commit}' on huggingface.co."
        ) from None
    except errors.GatedRepoError:
        raise KattrError(f"'{name}' is gated. Accept its terms on huggingface.co, then run 'hf auth login'.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise KattrError(
            f"No model '{name}' on huggingface.co, and no such folder. Check the spelling; "
            "for a private model, run 'hf auth login'."
        ) from None
    except Exception as error:  # the HTTP client's own errors have no base class in huggingface_hub
        cause = str(error.__cause__ or error).strip().split("\n")[0]
        raise Unreachable(
            f"Could not download '{name}', and it is not cached. Check the name, the network and the disk's "
            f"space, then run it again, or give --model a folder. ({cause})"
        ) from error
