"""Names of sets, models and files, as people see and type them."""

import fnmatch
import glob
import unicodedata
from collections.abc import Sequence

_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"


def composed(name: str) -> str:
    """Joins accents to their letters. A Mac's file names, and so sets named after them, have the two apart."""
    return unicodedata.normalize("NFC", name)


def is_visible(name: str) -> bool:
    return any(unicodedata.category(each)[0] in "LNPS" and each not in _BLANK_LETTERS for each in name)


def matches(pattern: str, name: str) -> bool:
    """Only * is special in the pattern."""
    return fnmatch.fnmatchcase(composed(name), "*".join(map(glob.escape, composed(pattern).split("*"))))


def labels_for(names: Sequence[str]) -> list[str]:
    """The shortest end of each name, in whole parts, that no other name has."""
    parts = [name.split("/") for name in names]
    labels = []
    for own in parts:
        others = [each for each in parts if each != own]
        length = next((n for n in range(1, len(own)) if all(each[-n:] != own[-n:] for each in others)), len(own))
        labels.append("/".join(own[-length:]))
    return labels
