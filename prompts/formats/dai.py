"""Dai et al.'s bags: a list of facts, each a list of [prompt, answer, "P36(label)"]."""

from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import json_values
from kattr.prompts.formats.source import located, stem_of
from kattr.prompts.items import as_text, make_item


def read(path: Path, reading: Reading) -> None:
    name = f"dai-{stem_of(path)}"
    reading.describe(name, description="ParaRel prompts as bagged by Dai et al. (2021), MIT licence.", tags="public")
    for number, (line, bag) in enumerate(json_values(path), 1):
        with located(path, line):
            if not (isinstance(bag, list) and all(isinstance(entry, list) and len(entry) == 3 for entry in bag)):
                raise KattrError("a bag must be a list of [prompt, answer, relation]")
            for prompt, target, label in bag:
                relation = as_text("relation", label).partition("(")[0]
                fact = {"relation": relation, "language": "en", "fact": f"{name} {number}"}
                reading.add(name, make_item(fact | {"prompt": prompt, "target": target}))
