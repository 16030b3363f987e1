"""The sets that every workspace starts with, and the texts that edits need. All are model-written."""

from dataclasses import replace
from pathlib import Path

from kattr.prompts.builtin.agreement import agreement_set
from kattr.prompts.formats import read_sets
from kattr.prompts.items import MASK, PromptSet

# Raise this on adding a set, so that existing workspaces are offered it.
BUILTIN_EDITION = 2
# What stands in for a set on a causal model, which could score none of it.
CAUSAL_TWINS = {"agreement": "agreement-causal", "preposition-of": "preposition-of-causal"}
_PAPER_FILES = ("capitals.toml", "other_facts.toml", "languages.toml")


def builtin_sets() -> list[PromptSet]:
    paper = paper_sets()
    return [*paper, *(cut_after_answer(each) for each in paper if each.name in CAUSAL_TWINS), assorted_facts()]


def paper_sets() -> list[PromptSet]:
    """What the paper's experiments need. The pairs come last."""
    return [*(each for name in _PAPER_FILES for each in _read(name)), agreement_set()]


def assorted_facts() -> PromptSet:
    """Facts of many relations, for measuring what an intervention does to those it was not aimed at."""
    return _read("assorted.toml")[0]


def background_texts() -> list[str]:
    """Texts of many kinds, from which an update learns how neurons fire on other things than its subject."""
    return _lines("background.txt")


def held_out_texts() -> list[str]:
    """Texts that take no part in making an edit, for measuring its loss."""
    return _lines("held_out.txt")


def cut_after_answer(whole: PromptSet) -> PromptSet:
    items = [replace(item, prompt=_cut(item.prompt), twin=_cut(item.twin)) for item in whole.items]
    description = f"{whole.description} Cut after the answer, for causal models."
    return replace(whole, name=CAUSAL_TWINS[whole.name], items=list(dict.fromkeys(items)), description=description)


def _cut(prompt: str) -> str:
    return "".join(prompt.partition(MASK)[:2])


def _read(name: str) -> list[PromptSet]:
    return read_sets(Path(__file__).with_name(name)).sets


def _lines(name: str) -> list[str]:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
