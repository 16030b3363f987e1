"""A prompt set as the store knows it: its details, and the list that holds its items."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kattr.prompts.items import Item, PromptSet, inferred_kind


@dataclass(frozen=True)
class StoredSet:
    name: str
    kind: str
    description: str
    tags: tuple[str, ...]
    list_id: int = field(repr=False)
    size: int

    @classmethod
    def from_row(cls, row: Any) -> "StoredSet":
        tags = tuple(json.loads(row["tags"]))
        return cls(row["name"], row["kind"], row["description"], tags, row["list"], row["size"])

    def matches(self, search: str) -> bool:
        described = "\n".join([self.name, self.kind, self.description, *self.tags]).casefold()
        return all(word in described for word in search.casefold().split())

    def described_as(self, other: PromptSet) -> "StoredSet":
        return replace(self, name=other.name, kind=other.kind, description=other.description, tags=other.tags)

    def kind_with(self, added: Sequence[Item]) -> str:
        """Returns "questions" if an empty factual set gets questions with several answers, and else its kind."""
        is_undecided = self.kind == "factual" and not self.size
        has_several_answers = len({item.target.casefold() for item in added}) > 1
        are_questions = is_undecided and has_several_answers and inferred_kind(added) == "questions"
        return "questions" if are_questions else self.kind

    def columns(self) -> dict[str, Any]:
        described = {"name": self.name, "kind": self.kind, "description": self.description}
        return described | {"tags": json.dumps(self.tags), "list": self.list_id}


def title_of(set_names: Sequence[str]) -> str:
    """Returns the first set's name and how many more there are, as in "capitals +2"."""
    others = len(set_names) - 1
    return f"{set_names[0]} +{others}" if others else set_names[0]
