"""Decides whether a written reply counts."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

from kattr.prompts.continuing import is_unspaced
from kattr.prompts.errors import KattrError

ANSWER = "answer"
CHOICE = "choice"
EITHER = "answer or choice"  # by whether a prompt has foils
LANGUAGE = "language"
PATTERN = "pattern"
# A number is one word, so that 18 is found in none of 18.5, -18, 1,018, 1/18 and 10:18.
_NUMBER = re.compile(r"(?<![a-z\d])(?:(?<![\w)\]])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:[./:]\d+)*")
_REWRITES = (
    (re.compile(r"-([$€£¥])(?=\d)"), r"\1-"),
    (re.compile(r"(?<![\w.)\]])\.(?=\d)"), "0."),
    (re.compile(r"n['’]t\b"), "nt"),
    (re.compile("i\u0307"), "i"),  # which is what İ folds to
    (re.compile("−"), "-"),
)
_TRAILING_ZEROS = re.compile(r"(\.\d*?)0+$")
_FEWEST_FOR_A_LOOP = 8
_LOOPING_SHARE = 1 / 3


def has_answer(reply: str, forms: Sequence[str]) -> bool:
    """Whether the reply has one of the forms as whole words, whatever their case and punctuation."""
    for gap in (" ", ""):  # Punctuation may part words, as in Porto-Novo, or not, as in U.S.
        said = f" {' '.join(_words(reply, gap))} "
        if any((words := _words(form, gap)) and f" {' '.join(words)} " in said for form in forms):
            return True
    return any(form in reply for form in forms if not _words(form, " "))


def is_in_language(reply: str, code: str) -> bool:
    has_letters = any(character.isalpha() for character in reply)
    return has_letters and _identifier().classify(reply)[0] == checked_language(code)


def is_looping(reply: str) -> bool:
    """Whether a reply mostly repeats a few words, as a model's does under too strong a change."""
    words = _words(reply, " ")
    return len(words) >= _FEWEST_FOR_A_LOOP and len(set(words)) <= _LOOPING_SHARE * len(words)


def checked_language(typed: str) -> str:
    code = re.split("[-_]", typed.strip().lower())[0]
    known = _identifier().nb_classes
    if code not in known:
        raise KattrError(f"'{typed}' is not the code of a language that kattr can tell. Use one of {', '.join(known)}.")
    return code


def checked_pattern(typed: str) -> re.Pattern[str]:
    try:
        return re.compile(typed)
    except (re.error, OverflowError, RecursionError) as error:
        raise KattrError(f"The pattern is not a regular expression: {error}.") from None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # Most commands do not need its model.

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _words(text: str, gap: str) -> list[str]:
    """`gap` stands in for punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    for pattern, replacement in _REWRITES:
        folded = pattern.sub(replacement, folded)
    words: list[str] = []
    end = 0
    for number in _NUMBER.finditer(folded):
        words += _words_between_numbers(folded[end : number.start()], gap)
        words.append(_TRAILING_ZEROS.sub(r"\1", number[0].replace(",", "")).removesuffix("."))
        end = number.end()
    return words + _words_between_numbers(folded[end:], gap)


def _words_between_numbers(text: str, gap: str) -> list[str]:
    """A symbol is a word of its own, and so is each letter of a script that has no edges between words."""
    parts = []
    for kind, run in groupby(text, _kind_of):
        letters = list(run)
        parts.append({"punctuation": gap, "alone": f" {' '.join(letters)} "}.get(kind, "".join(letters)))
    return "".join(parts).split()


def _kind_of(character: str) -> str:
    category = "S" if character == "#" else unicodedata.category(character)[0]
    if category == "P":
        return "punctuation"
    # Korean joins its particles to a name.
    is_alone = category == "S" or is_unspaced(character) or unicodedata.name(character, "").startswith("HANGUL")
    return "alone" if is_alone else "plain"
