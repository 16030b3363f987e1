"""The sets that every workspace starts with. All are model-written."""

from pathlib import Path

from kattr.prompts.builtin.agreement import agreement_set
from kattr.prompts.formats import read_sets
from kattr.prompts.items import PromptSet

# Raise this on adding a set, so that existing workspaces are offered it.
BUILTIN_REVISION = 1
_FILES = ("capitals.toml", "other_facts.toml", "languages.toml")


def builtin_sets() -> list[PromptSet]:
    return [*(each for name in _FILES for each in read_sets(Path(__file__).with_name(name)).sets), agreement_set()]
