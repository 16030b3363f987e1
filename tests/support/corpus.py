"""Two small groups of texts to scan, and others that are held out."""

from tests.support.plain_text import sentences

GROUPS = {"capitals": sentences("france-en", "japan-en"), "others": sentences("cow-en", "windows-en", "iphone-en")}
HELD_OUT = {"capitals": sentences("spain-en"), "others": sentences("brazil-en")}
TEXTS = [text for own in GROUPS.values() for text in own]
