"""What stands between a causal prompt with no mask and its answer."""

import re
import unicodedata

# The scripts that put no space between words, by how the Unicode names of their characters begin.
_UNSPACED = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO", "FULLWIDTH", "YI ",
    "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "JAVANESE", "BALINESE", "TAI ", "NEW TAI",
)  # fmt: skip
_OPENING_BRACKET = "Ps"
_ENDS_IN_SPECIAL_TOKEN = re.compile(r"<[^<>\s]{1,40}>\Z")


def gap_before_answer(typed: str) -> str:
    """A final newline stays, with any indentation. Otherwise it is a space, where the script would have one."""
    text = typed.rstrip()
    ending = typed[len(text) :]
    if "\n" in ending:
        return ending
    if unicodedata.category(text[-1]) == _OPENING_BRACKET or _ENDS_IN_SPECIAL_TOKEN.search(text):
        return ""
    # Digits, quotes and ASCII punctuation serve every script, so the last letter decides for them.
    last_letter = next((character for character in reversed(text) if character.isalpha()), "")
    return "" if _is_unspaced(text[-1]) or _is_unspaced(last_letter) else " "


def _is_unspaced(character: str) -> bool:
    return bool(character) and unicodedata.name(character, "").startswith(_UNSPACED)
