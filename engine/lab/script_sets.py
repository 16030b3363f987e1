"""Writes the lines of a script that put prompt sets into its workspace."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from kattr.engine.lab.shell import command, file_written, with_escapes
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import read_sets, toml
from kattr.prompts.items import PromptSet


class ScriptSets:
    """Keeps track of the sets in a script's workspace, which starts with none."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._present: dict[str, PromptSet] = {}
        self._files: dict[str, str] = {}  # their names, by their text

    def provide(self, sets: Iterable[PromptSet], alone: bool = False) -> None:
        """Adds those that are not there. With `alone`, the workspace then has just these, in this order."""
        wanted: dict[str, PromptSet] = {}
        for each in sets:
            if wanted.setdefault(each.name, each) != each:
                raise KattrError(f"It took two different sets that are both named '{each.name}'.")
        present = [*self._present.values()]
        if alone and present != [*wanted.values()][: len(present)]:
            self._lines.append(command("kattr", "sets", "rm", "--", *self._present) + " > /dev/null")
            self._present = {}
        if missing := [each for name, each in wanted.items() if self._present.get(name) != each]:
            self._import(missing)
        self._present |= wanted

    def _import(self, sets: Sequence[PromptSet]) -> None:
        text = with_escapes(toml.write(sets))
        if _read_back(text) == [*sets]:
            if text not in self._files:
                self._files[text] = f"sets-{len(self._files) + 1}.toml"
                self._lines.append(file_written(self._files[text], text))
            self._lines.append(f"kattr sets import --replace {self._files[text]}")
        elif len(sets) > 1:  # One file gives a relation one spelling in all its sets.
            for each in sets:
                self._import([each])
        elif not sets[0].items:
            self._lines.append(command("kattr", "sets", "new", f"--kind={sets[0].kind}", "--", sets[0].name))
        else:
            raise KattrError(f"A prompt file would not give back the set '{sets[0].name}' exactly as it is.")


def _read_back(text: str) -> list[PromptSet]:
    """Returns the sets that importing this prompt file would give, or none if it would be refused."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "sets.toml"
        file.write_text(text, encoding="utf-8")
        try:
            return read_sets(file).sets
        except KattrError:
            return []
