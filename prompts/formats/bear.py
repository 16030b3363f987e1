"""BEAR (Wiland et al.): a file for each relation, whose templates and choices are in one file beside them."""

from pathlib import Path
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.any_rows import rows_with
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import json_object, text_at
from kattr.prompts.formats.source import error_at, files_in, located, stem_of
from kattr.prompts.items import MASK, as_text, make_item

INDEX = "metadata_relations.json"
_NAME = "bear"


def read(path: Path, reading: Reading) -> None:
    """Reads one relation's file. Every other answer of the relation is a foil."""
    relation = stem_of(path)
    if not reading.wants(relation, "en"):
        return
    templates, labels = _described(path, relation, reading)
    name = _NAME if reading.path.is_dir() else f"{_NAME}-{relation}"
    reading.describe(name, kind="factual", description="BEAR, by Wiland et al. (2024).", tags="public")
    for line, row in rows_with(path, reading, "sub_label", "obj_label"):
        with located(path, line):
            subject, target = (text_at(row, key) for key in ("sub_label", "obj_label"))
            if target not in labels:
                raise KattrError(f"'{target}' is not among the answers of {relation} in {INDEX}")
            fact = {"target": target, "foils": [each for each in labels if each != target]}
            fact |= {"subject": subject, "relation": relation, "language": "en"}
            for template in templates:
                reading.add(name, make_item(fact | {"prompt": template.replace("[Y]", MASK).replace("[X]", subject)}))


def read_index(path: Path, reading: Reading) -> None:
    if path == reading.path:
        raise error_at(path, None, "it holds only BEAR's templates and choices; import its folder")


def _described(path: Path, relation: str, reading: Reading) -> tuple[list[str], list[str]]:
    found = files_in(path.parent, INDEX)
    if not found:
        raise error_at(path, None, f"BEAR keeps its templates and choices in {INDEX}, which is not beside it")
    if (key := str(found[0])) not in reading.shared:
        reading.shared[key] = json_object(found[0])
    entry: Any = reading.shared[key].get(relation.lower())
    with located(found[0]):
        lists = [entry.get(key) for key in ("templates", "answer_space_labels")] if isinstance(entry, dict) else [None]
        if not all(own and isinstance(own, list) for own in lists):
            raise KattrError(f"it has no templates and answer_space_labels for {relation}")
        templates, labels = ([as_text("entry", each) for each in own or ()] for own in lists)
    return templates, labels
