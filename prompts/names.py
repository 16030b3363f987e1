"""Names of sets, as people see and type them."""

import fnmatch
import glob
import unicodedata

_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"


def composed(name: str) -> str:
    """A Mac's file names, and so sets named after them, have accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


def is_visible(name: str) -> bool:
    return any(unicodedata.category(each)[0] in "LNPS" and each not in _BLANK_LETTERS for each in name)


def matches(pattern: str, name: str) -> bool:
    """Only * is special in the pattern."""
    return fnmatch.fnmatchcase(composed(name), "*".join(map(glob.escape, composed(pattern).split("*"))))
