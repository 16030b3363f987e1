"""BLiMP's minimal pairs, each as one prompt with a good and a bad answer."""

import re
from pathlib import Path
from typing import Any

from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of, text_at
from kattr.prompts.formats.source import located, stem_of
from kattr.prompts.items import MASK, as_text, make_item

_PIECES = re.compile(r"[\w'’-]+|\W")
_MOST_DIFFERING_WORDS = 2


def read(path: Path, reading: Reading) -> None:
    for line, row in rows_of(path, reading.ignored_fields, "sentence_good"):
        with located(path, line):
            paradigm = as_text("UID", row.get("uid") or stem_of(path))
            name = f"blimp-{paradigm}"
            reading.describe(
                name,
                kind="grammatical",
                description="BLiMP, by Warstadt et al. (2020), CC BY 4.0.",
                tags="grammar, public",
            )
            if values := _by_prefix(row) or _by_difference(text_at(row, "sentence_good"), text_at(row, "sentence_bad")):
                reading.add(name, make_item(values | {"relation": paradigm, "language": "en"}))
            else:
                reading.skipped["pairs that one mask cannot tell apart"] += 1


def _by_prefix(row: dict[str, Any]) -> dict[str, str] | None:
    if not row.get("one_prefix_word_good"):
        return None
    prefix, good, bad = (text_at(row, f"one_prefix_{part}") for part in ("prefix", "word_good", "word_bad"))
    sentence = text_at(row, "sentence_good")
    start = f"{prefix} {good}"
    if not sentence.startswith(start) or good == bad:
        return None
    return {"prompt": f"{prefix} {MASK}{sentence[len(start) :]}", "target": good, "foil": bad}


def _by_difference(good_sentence: str, bad_sentence: str) -> dict[str, str] | None:
    good = _PIECES.findall(good_sentence)
    bad = _PIECES.findall(bad_sentence)
    before = ""
    after = ""
    while good and bad and good[0] == bad[0]:
        before = before + good[0]
        good = good[1:]
        bad = bad[1:]
    while good and bad and good[-1] == bad[-1]:
        after = good[-1] + after
        good = good[:-1]
        bad = bad[:-1]
    target = "".join(good)
    foil = "".join(bad)
    if not all(0 < len(form.split()) <= _MOST_DIFFERING_WORDS for form in (target, foil)):
        return None
    return {"prompt": before + MASK + after, "target": target, "foil": foil}
