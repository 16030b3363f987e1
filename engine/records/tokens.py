"""Tokens as people read them, from the vocabulary's own spelling."""

import codecs
import re
from collections.abc import Sequence

# A byte-level vocabulary writes the printable bytes as themselves, and the others as U+0100 onwards.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTES = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + place): byte for place, byte in enumerate(_OTHERS)}
_ONE_BYTE = re.compile("<0x([0-9A-F]{2})>")
_BLANKS = str.maketrans({" ": "␣", "\n": "↵", "\r": "↵", "\t": "⇥"})
_JOINT = "·"


def readable_tokens(tokens: Sequence[str]) -> str:
    """Joins tokens with a space between words and a dot between the pieces of one: "The E·iff·el Tower"."""
    marked = (
        f" {visible(each[1:])}" if each[:1] == " " and each.strip() else _JOINT + visible(each)
        for each in _pieces(tokens)
    )
    return "".join(marked)[1:]


def token_texts(tokens: Sequence[str]) -> list[str]:
    """Returns a visible text for each token, with a space before it if it begins a word."""
    return [
        f" {visible(piece[1:])}" if piece[:1] == " " and piece.strip() else visible(piece) or as_bytes(token)
        for token, piece in zip(tokens, _pieces(tokens), strict=True)
    ]


def visible(text: str) -> str:
    return text.translate(_BLANKS)


def readable_word(word: str) -> str:
    """Returns visible marks for a token that is only blanks, and any other token as it is."""
    if word and set(word) <= set("ĠĊĉč▁"):
        return visible(word.replace("▁", "Ġ").translate({ord(mark): _BYTES[mark] for mark in "ĠĊĉč"}))
    return word


def as_bytes(token: str) -> str:
    """Writes a token that is part of a character as its bytes, the way that SentencePiece does: <0xE2>."""
    if _ONE_BYTE.fullmatch(token) or not set(token) <= _BYTES.keys():
        return token
    return "".join(f"<0x{_BYTES[each]:02X}>" for each in token.lstrip("Ġ"))


def _pieces(tokens: Sequence[str]) -> list[str]:
    return _byte_level(tokens) or _sentence_pieces(tokens) or _word_pieces(tokens)


def _byte_level(tokens: Sequence[str]) -> list[str] | None:
    spelling = "".join(tokens)
    if spelling.isascii() or not set(spelling) <= _BYTES.keys():
        return None
    return _decoded([bytes(map(_BYTES.__getitem__, token)) for token in tokens])


def _sentence_pieces(tokens: Sequence[str]) -> list[str] | None:
    if not any(token.startswith("▁") for token in tokens):
        return None
    return _decoded(
        [
            bytes.fromhex(byte[1]) if (byte := _ONE_BYTE.fullmatch(token)) else token.replace("▁", " ").encode()
            for token in tokens
        ]
    )


def _word_pieces(tokens: Sequence[str]) -> list[str]:
    return [token[2:] if token.startswith("##") and token[2:] else f" {token}" for token in tokens]


def _decoded(parts: Sequence[bytes]) -> list[str] | None:
    """Decodes each token's bytes, or returns None if they are not UTF-8. A split character goes to its last token."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        pieces = [decoder.decode(part) for part in parts]
    except UnicodeDecodeError:
        return None
    # A causal model's input may end within a character, but a lone "é" is no byte.
    is_text = not decoder.getstate()[0] or any(piece.startswith(" ") or not piece.isascii() for piece in pieces)
    return pieces if is_text else None
