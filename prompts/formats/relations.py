"""Hernandez et al.'s relations: a file for each, with its templates and its samples."""

import re
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import json_object, text_at
from kattr.prompts.formats.source import located, stem_of
from kattr.prompts.items import MASK, as_text, make_item

_USED = {"name", "prompt_templates", "samples"}
_ESCAPES = re.compile(r"(\\u[0-9a-fA-F]{4})+")


def read(path: Path, reading: Reading) -> None:
    document = json_object(path)
    name = "relations" if reading.path.is_dir() else f"relations-{stem_of(path)}"
    reading.describe(name, description="Relations, by Hernandez et al. (2023), MIT licence.", tags="public")
    reading.ignored_fields |= document.keys() - _USED
    with located(path):
        templates, samples = (document.get(key) for key in ("prompt_templates", "samples"))
        if not (isinstance(templates, list) and isinstance(samples, list)):
            raise KattrError("prompt_templates and samples must both be lists")
        patterns = [as_text("template", each) for each in templates]
        if not all("{}" in pattern for pattern in patterns):
            raise KattrError("each template needs {} for its subject")
        relation = as_text("name", document.get("name") or stem_of(path))
        for number, sample in enumerate(samples, 1):
            try:
                subject, target = (_unescaped(text_at(sample, key), reading) for key in ("subject", "object"))
                fact = {"target": target, "subject": subject, "relation": relation, "language": "en"}
                for pattern in patterns:
                    reading.add(name, make_item(fact | {"prompt": f"{pattern.replace('{}', subject)} {MASK}."}))
            except KattrError as error:
                raise KattrError(f"in sample {number}, {error}") from None


def _unescaped(text: str, reading: Reading) -> str:
    """Some names were escaped twice when the files were made."""

    def letters(escapes: re.Match[str]) -> str:
        return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", errors="surrogatepass")

    mended = _ESCAPES.sub(letters, text)
    if mended != text:
        reading.note("Names that were escaped twice, such as Bras\\u00edlia, are read as their letters.")
    return mended
