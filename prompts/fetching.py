"""Downloads public data sets at a pinned commit, and checks every file."""

import hashlib
import os
import tomllib
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.source import MAX_FILE_BYTES
from kattr.prompts.saving import save

_HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class PublicData:
    name: str
    title: str
    repository: str
    commit: str
    licence: str
    files: dict[str, str]  # the SHA-256 of each path

    @property
    def credit(self) -> str:
        return f"{self.title}. From {self.repository} at {self.commit[:10]}. Licence: {self.licence}."


def catalogue() -> dict[str, PublicData]:
    entries = tomllib.loads(Path(__file__).with_name("public_data.toml").read_text(encoding="utf-8"))
    return {name: PublicData(name, **entry) for name, entry in entries.items()}


def fetch(data: PublicData, downloads: Path, on_file: Callable[[int, int], None] = lambda done, total: None) -> Path:
    """Returns the data set's folder. Files that are already there, and whole, are not fetched again."""
    folder = downloads / data.name
    host = os.environ.get("KATTR_DATA_MIRROR", _HOST).rstrip("/")
    downloads.mkdir(mode=0o700, parents=True, exist_ok=True)
    for done, (name, checksum) in enumerate(data.files.items()):
        on_file(done, len(data.files))
        path = folder / name
        url = f"{host}/{data.repository}/{data.commit}/{name}"
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
            continue
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                content = response.read(MAX_FILE_BYTES)
        except (OSError, HTTPException, ValueError) as error:
            raise KattrError(f"Could not download {url}: {error}. Run it again to continue.") from error
        if hashlib.sha256(content).hexdigest() != checksum:
            raise KattrError(f"{url} does not match its checksum, so nothing was imported.")
        for parent in reversed(path.relative_to(downloads).parents):
            (downloads / parent).mkdir(mode=0o700, exist_ok=True)
        save(path, content, private=True)
    return folder / os.path.commonpath([Path(name).parent for name in data.files])
