"""Replaces the characters that a terminal cannot show with ASCII ones, as the output is encoded."""

import codecs
import io
import sys
from functools import partial

from rich.cells import cell_len

_STAND_INS = {
    "-": "─━–−—▁▔╸╺",
    "|": "⊣│┃▏▎▍▊▕‖",
    "+": "┌┐└┘├┤┬┴┼╭╮╰╯✚±",
    "#": "█▉▋▌▐▄▅▆▇▀■",
    "%": "▓",
    "=": "▒",
    ":": "░┊",
    ".": "·┈…",
    "_": "▂▃␣",
    "*": "●•",
    "o": "○",
    "~": "◐",
    "x": "×✗▚",
    "/": "÷▞",
    "^": "▲↑",
    "v": "▼↓✓▾",
    "@": "◆",
    "<": "←‹↵",
    ">": "→›🔎▸⇥",
    "'": "′",
    '"': "“”",
}
_GLYPHS = {glyph: stand_in for stand_in, glyphs in _STAND_INS.items() for glyph in glyphs}
_BRAILLE = 0x2800
_UPPER_DOTS = 0b00011011
_LOWER_DOTS = 0b11100100


def use_stand_ins(always: bool, keep_widths: bool = False) -> None:
    """Makes stdout and stderr replace what their encoding lacks, or with `always` everything but ASCII.

    A character with no stand-in becomes an escape, or with `keep_widths` question marks, so that columns stay aligned.
    """
    codecs.register_error("kattr", partial(_replace, keep_widths))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="ascii" if always else stream.encoding, errors="kattr")


def _replace(keep_widths: bool, error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_stand_in(each, keep_widths) for each in error.object[error.start : error.end]), error.end


def _stand_in(character: str, keep_widths: bool) -> str:
    if 0 <= (dots := ord(character) - _BRAILLE) < 256:
        if dots & _UPPER_DOTS:
            return ":" if dots & _LOWER_DOTS else "'"
        return "." if dots & _LOWER_DOTS else " "
    if character in _GLYPHS:
        return _GLYPHS[character].ljust(cell_len(character))
    return "?" * cell_len(character) if keep_widths else character.encode("ascii", "backslashreplace").decode()
