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
_PAIRED_MARKS = tuple(map(re.compile, ('"', "[“”„]", r"(?<!\w)['‘’]|['‘’](?!\w)", r"\*+", "_+", "`+")))
_GUILLEMETS = "«»"
_ENDS_IN_OPERATOR = re.compile(r"\d [-−*/]\Z")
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
    return "" if is_unspaced(text[-1]) or is_unspaced(last_letter) else " "


def _is_joined(text: str, answer: str) -> bool:
    last = text[-1]
    is_number = answer[:1].isdigit()
    if last.isdigit():
        return is_number
    if _ENDS_IN_OPERATOR.search(text):
        return False
    if last in _HYPHENS:
        # After a space it is a dash or a bullet, unless it is a number's sign.
        return is_number or bool(text[-2:-1].strip())
    if last in _JOINING or unicodedata.category(last) in (_OPENING_BRACKET, _CURRENCY_SIGN):
        return True
    return bool(_ENDS_IN_SPECIAL_TOKEN.search(text)) or _ends_in_opening_mark(text)


def _ends_in_opening_mark(text: str) -> bool:
    """A final quote or mark of emphasis opens, unless it closes an earlier one."""
    if text[-1] in _GUILLEMETS:  # French sets spaces inside these, so only their count tells
        return sum(map(text.count, _GUILLEMETS)) % 2 == 1
    if _UNPAIRED_ENDING.search(text):
        return False
    for pattern in _PAIRED_MARKS:
        marks = list(pattern.finditer(text))
        if marks and marks[-1].end() == len(text):
            return not _last_one_closes(text, marks)
    return False


def _last_one_closes(text: str, marks: list[re.Match[str]]) -> bool:
    """A mark opens just before a word, and closes just after one. So a bullet or a plural's apostrophe does neither."""
    is_open = closes = False
    for mark in marks:
        before = text[: mark.start()][-1:]
        after = text[mark.end() :][:1]
        closes = is_open and not before.isspace()
        if closes:
            is_open = False
        elif not (_is_in_word(before) or after.isspace()):
            is_open = True
    return closes


def _is_in_word(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


def is_unspaced(character: str) -> bool:
    return bool(character) and unicodedata.name(character, "").startswith(_UNSPACED)
