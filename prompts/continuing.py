"""What stands between a text with no mask and the answer that continues it."""

import re
import unicodedata

# The scripts that put no space between words, by how the Unicode names of their characters begin.
_UNSPACED = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO", "FULLWIDTH", "YI ",
    "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "JAVANESE", "BALINESE", "TAI ", "NEW TAI",
)  # fmt: skip
_OPENING_BRACKET = "Ps"
_CURRENCY_SIGN = "Sc"
_JOINING = "/¿¡"
_HYPHENS = "-‐‑−"
_ENDS_IN_SPECIAL_TOKEN = re.compile(r"<[^<>\s]{1,40}>\Z")
_CLOSING_PUNCTUATION = re.compile(r"[.,;:!?%)\]}]+|['’]s")
# Each finds the marks of one kind that come in pairs. An apostrophe within a word is none of them.
_PAIRED_MARKS = tuple(map(re.compile, ('"', "[“”„]", "[«»]", r"(?<!\w)['‘’]|['‘’](?!\w)", r"\*+", "_+", "`+")))
# These close nothing, and yet a space follows: a plural's apostrophe, and the signs of feet and inches.
_UNPAIRED_ENDING = re.compile(r"""(s['’]|\d['"])\Z""")


def gap_before_answer(typed: str, answer: str) -> str:
    """A final newline stays, with any indentation. Otherwise it is a space, where real text would have one."""
    text = typed.rstrip()
    ending = typed[len(text) :]
    if "\n" in ending or not text:
        return ending
    if answer.startswith(" "):
        return " "
    if _CLOSING_PUNCTUATION.fullmatch(answer) or _is_joined(text, answer):
        return ""
    # Digits, quotes and ASCII punctuation serve every script, so the last letter decides for them.
    last_letter = next((character for character in reversed(text) if character.isalpha()), "")
    return "" if _is_unspaced(text[-1]) or _is_unspaced(last_letter) else " "


def _is_joined(text: str, answer: str) -> bool:
    last = text[-1]
    is_number = answer[:1].isdigit()
    if last.isdigit():
        return is_number
    if last in _HYPHENS:
        # After a space it is a dash or a bullet, unless it is a number's sign.
        return is_number or bool(text[-2:-1].strip())
    if last in _JOINING or unicodedata.category(last) in (_OPENING_BRACKET, _CURRENCY_SIGN):
        return True
    return bool(_ENDS_IN_SPECIAL_TOKEN.search(text)) or _ends_in_opening_mark(text)


def _ends_in_opening_mark(text: str) -> bool:
    """A quote or a mark of emphasis opens if it begins a word, or if it has no partner before it."""
    if _UNPAIRED_ENDING.search(text):
        return False
    for pattern in _PAIRED_MARKS:
        marks = list(pattern.finditer(text))
        if marks and marks[-1].end() == len(text):
            begins_word = text[: marks[-1].start()][-1:].isspace()
            # French sets a space before its closing quote.
            return len(marks) % 2 == 1 or (begins_word and text[-1] != "»")
    return False


def _is_unspaced(character: str) -> bool:
    return bool(character) and unicodedata.name(character, "").startswith(_UNSPACED)
