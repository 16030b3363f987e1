"""`lab.sets`: the workspace's prompt sets."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from kattr.engine.analysis.scored import Scored
from kattr.engine.experiments.errands import TWINS
from kattr.engine.lab.arguments import checks_types
from kattr.engine.lab.core import LabCore, SetName
from kattr.engine.lab.feedback import warn
from kattr.engine.lab.jobs import run_job
from kattr.engine.lab.parts import Parts, parts_of
from kattr.engine.records.inputs import ModelInput
from kattr.engine.records.models import Scope
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.token_scores import TokenScores
from kattr.engine.views.view import View
from kattr.engine.workspace import drafts
from kattr.prompts import fetching
from kattr.prompts.asking import Template
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import Imported, read_sets, write_sets
from kattr.prompts.formats.columns import Columns
from kattr.prompts.formats.examples import with_given_examples, with_own_examples
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import (
    MID_SENTENCE,
    Continues,
    Item,
    PromptSet,
    checked_name,
    ends_in_answer,
    make_set,
)
from kattr.prompts.python_rows import items_from_rows


@dataclass(frozen=True)
class PromptRow:
    item: Item
    scored: Scored | None = None
    failure: str = ""  # why it has no scores, if that is known


@checks_types
class LabSets:
    def __init__(self, lab: LabCore) -> None:
        self._lab = lab
        self._workspace = lab.workspace
        self._sets = lab.store.sets

    def all(self) -> list[StoredSet]:
        return self._sets.all()

    def items(self, name: SetName) -> list[dict[str, Any]]:
        """Each prompt, with the fields that it has."""
        return [item.given() for item in self._sets.items(self.get(name))]

    def add(
        self,
        name: str,
        items: Iterable[Any],
        *,
        kind: str = "",
        description: str = "",
        tags: Iterable[str] = (),
        replace: bool = False,
    ) -> StoredSet:
        """`items` is a DataFrame, or a list of dicts or of (prompt, target), with perhaps a foil and a twin."""
        made = make_set(name, items_from_rows(items, self.continues), kind, description, _names(tags))
        if made.doubt and not kind:
            warn(made.doubt)
        return self._sets.add([made], replace=replace)[0]

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        relations: Iterable[str] = (),
        languages: Iterable[str] = (),
        count: int | None = None,
        seed: int = 0,
        replace: bool = False,
        patterns: int | None = None,
        columns: Mapping[str, str] | None = None,
        template: str = "",
        examples: int | str | os.PathLike[str] = 0,
    ) -> list[StoredSet]:
        """Adds the sets in a file, or in a public data set's folder. `columns` is like {"prompt": "sentence"}."""
        chosen = (",".join(_names(relations)), ",".join(_names(languages)), *_typed(count, seed, patterns))
        mapped = Columns.of((str(field), str(column)) for field, column in (columns or {}).items())
        imported = self.read(Path(path).expanduser(), name, Selection.typed(*chosen), mapped, template, str(examples))
        for note in imported.notes:
            warn(note)
        return self.store(imported.sets, replace)

    def download(self, name: str, on_progress: Callable[[int, int], None] = lambda done, total: None) -> Path:
        """Fetches a public data set, and gives the folder to import."""
        public = fetching.catalogue()
        if name not in public:
            raise KattrError(f"There is no public data set named '{name}'. Use one of {', '.join(public)}.")
        return fetching.fetch(public[name], self._lab.store.folder / "downloads", on_progress)

    def export(self, path: str | os.PathLike[str], *names: SetName) -> None:
        if not names:
            raise KattrError("Name the sets to export, after the file.")
        write_sets(Path(path).expanduser(), [self._sets.load(each) for each in dict.fromkeys(self.named(names))])

    def copy(self, name: SetName, new_name: str | None = None) -> StoredSet:
        stored = self.get(name)
        with self._lab.store.db.writing():  # so that no other app takes the unused name meanwhile
            chosen = self._sets.unused_name(stored.name) if new_name is None else checked_name(new_name)
            return self._sets.copy(stored, chosen)

    def filter(
        self,
        name: SetName,
        new_name: str | None = None,
        *,
        where: Iterable[str] = (),
        patterns: int | None = None,
        count: int | None = None,
        seed: int = 0,
    ) -> StoredSet:
        """A new set of the prompts that meet conditions such as "language=fr" and "known=yes"."""
        selection = Selection.typed("", "", *_typed(count, seed, patterns))
        return self._keep(self.parts(self.get(name), new_name, _names(where), selection, None))[0]

    def split(self, name: SetName, by: str) -> list[StoredSet]:
        """A new set for each value of a field, of "answer" or "known", or of an evaluation's "reply" or "change"."""
        return self._keep(self.parts(self.get(name), None, (), Selection(), by))

    def twins(self, name: SetName, new_name: str | None = None, *, seed: int = 0) -> StoredSet:
        """A new set, whose twins have another fact's subject, and whose foils are that fact's answer."""
        made = run_job(self._lab, TWINS, name, new_name, seed=seed)
        if made.note:
            warn(made.note)
        return self.get(made.name)

    def remove(self, *names: SetName) -> None:
        self._sets.remove(self.named(names))

    def undo(self) -> str:
        """Takes back the last change to the sets, and says what that was."""
        return self._sets.changes.undo()

    def redo(self) -> str:
        return self._sets.changes.redo()

    @property
    def continues(self) -> Continues:
        return cache(lambda: self._workspace.is_causal(self._lab.identified().settings))

    def get(self, name: SetName, past: Run | None = None) -> StoredSet:
        return self._workspace.set_named(name, past)

    def named(self, names: Sequence[SetName], past: Run | None = None) -> list[StoredSet]:
        return self._workspace.sets_named(names, past)

    def available(self, past: Run | None) -> list[StoredSet]:
        """Today's sets, or those that a run froze."""
        return self._workspace.available_sets(past)

    def for_view(self, view: View, names: Sequence[SetName], scope: Scope | None, past: Run | None) -> list[StoredSet]:
        """Returns the named sets, or else the view's default ones, with the view's control set."""
        available = self.available(past)
        most = 1 if view.of_one_set else None
        if past and not names:
            chosen = view.default_sets(available)[:most]
        else:
            chosen = self.named(names or view.examples_for(bool(scope and scope.model.causal))[:most], past)
        if view.of_one_set and len(chosen) > 1:
            raise KattrError(f"The {view.name} view shows one set at a time.")
        return view.with_control(
            chosen, available, lambda each: self.count_scored(each, scope) == self.count_usable(each, scope)
        )

    def load(self, name: SetName) -> PromptSet:
        return self._sets.load(self.get(name))

    def read(
        self,
        path: Path,
        name: str | None,
        selection: Selection,
        columns: Columns | None = None,
        template: str = "",
        examples: str = "",
    ) -> Imported:
        """Reads a file's sets without storing them. `examples` is a number to draw from each set, or a file of them."""
        read = partial(read_sets, continues=self.continues, columns=columns, template=Template.typed(template))
        examples = examples.strip()
        drawn = int(examples[:9]) if examples.isdecimal() else 0
        imported = read(path, name, replace(selection, count=selection.count and selection.count + drawn))
        if examples in ("", "0"):
            return imported
        if examples.isdecimal():
            sets = [with_own_examples(each, drawn, selection.seed) for each in imported.sets]
            remark = f"{examples} facts of each set became its examples, and are not asked."
            return replace(imported, sets=sets, remarks=[*imported.remarks, remark])
        solved = [item for each in read(Path(examples).expanduser()).sets for item in each.items]
        return replace(imported, sets=[with_given_examples(each, solved) for each in imported.sets])

    def parts(
        self, stored: StoredSet, name: str | None, where: Iterable[str], selection: Selection, by: str | None
    ) -> Parts:
        return parts_of(self._lab, stored, name, where, selection, by)

    def store(self, sets: Sequence[PromptSet], replace: bool = False) -> list[StoredSet]:
        return self._sets.add(sets, replace=replace)

    def create(self, prompt_set: PromptSet) -> StoredSet:
        """Adds a set. Unlike `store`, it refuses a name that is taken even by an equal set."""
        return self._sets.create(prompt_set)

    def describe(self, stored: StoredSet, details: PromptSet) -> StoredSet:
        """Gives a set the name, kind, description and tags of `details`."""
        return self._sets.rewrite(stored, stored.described_as(details))

    def splice(self, stored: StoredSet, start: int, stop: int, items: Sequence[Item]) -> StoredSet:
        return self._sets.splice(stored, start, stop, items)

    def search(self, stored: StoredSet, text: str) -> list[int]:
        return self._sets.search(stored, text)

    def count_scored(self, stored: StoredSet, scope: Scope | None) -> int:
        return self._lab.store.results.count_scored(scope, stored)

    def count_usable(self, stored: StoredSet, scope: Scope | None) -> int:
        return self._sets.count_usable(stored, bool(scope and scope.model.causal))

    def page(self, stored: StoredSet, positions: Sequence[int], scope: Scope | None) -> list[PromptRow]:
        items = self._sets.items(stored, positions)
        results = self._workspace.reader.scored(items, scope)
        reasons = self._lab.store.runs.reasons(stored, scope, positions)
        rows = []
        for position, item, scored in zip(positions, items, results, strict=False):
            is_skipped = scope and scope.model.causal and not ends_in_answer(item.prompt)
            rows.append(PromptRow(item, scored, MID_SENTENCE if is_skipped else reasons.get(position, "")))
        return rows

    def scored(self, item: Item, scope: Scope | None) -> Scored | None:
        return self._workspace.reader.scored([item], scope)[0]

    def model_input(self, item: Item, scope: Scope | None) -> ModelInput | None:
        if scope is None:
            return None
        return self._lab.store.results.model_input(scope, item.prompt, scope.answers(item)[0])

    def all_scores(self, scored: Scored) -> np.ndarray:
        return self._workspace.reader.scores(scored.target)

    def token_scores(self, scored: Scored) -> TokenScores:
        return self._lab.store.results.token_scores(scored.target)

    def open_draft(self, stored: StoredSet) -> Path:
        return drafts.open_draft(self._lab.store, stored)

    def apply_draft(self, stored: StoredSet, path: Path) -> StoredSet:
        return drafts.apply_draft(self._lab.store, stored, path)

    def _keep(self, made: Parts) -> list[StoredSet]:
        for note in made.notes:
            warn(note)
        return self.store(made.sets)


def _names(given: Iterable[str]) -> list[str]:
    """Returns a list of names, so that one name alone is not taken for its letters."""
    return [given] if isinstance(given, str) else list(given)


def _typed(*numbers: int | None) -> list[str]:
    return ["" if number is None else str(number) for number in numbers]
