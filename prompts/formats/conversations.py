"""Conversations as `messages`, each with a role and its content. The last assistant turn is the answer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kattr.prompts.asking import asked
from kattr.prompts.errors import KattrError
from kattr.prompts.formats.any_rows import rows_with
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import located, stem_of
from kattr.prompts.forms import unpacked
from kattr.prompts.items import ANY_MASK, as_text
from kattr.prompts.turns import ROLES, Turn, as_prompt
from kattr.prompts.values import by_name


def read(path: Path, reading: Reading) -> None:
    for line, record in rows_with(path, reading, "messages"):
        with located(path, line):
            messages = unpacked("messages", record.pop("messages", None))
            if not isinstance(messages, list) or not all(isinstance(each, Mapping) for each in messages):
                raise KattrError("messages must be a list of objects, each with a role and its content")
            turns = [_turn(by_name(each.items())) for each in messages]
            replies = [place for place, turn in enumerate(turns) if turn.role == "assistant"]
            if not replies:
                reading.skipped["conversations with no assistant turn"] += 1
                continue
            *earlier, answer = turns[: replies[-1] + 1]
            if not earlier or earlier[-1].role != "user":
                raise KattrError("the last assistant turn must follow a turn of the user's")
            if any(ANY_MASK.search(turn.content) for turn in earlier):
                reading.skipped["conversations that hold a mask"] += 1
                continue
            # Unless the row is one to edit, its subject is a topic, and would join conversations with one answer.
            if "subject" in record and not record.get("new_target"):
                record.setdefault("relation", record.pop("subject"))
            if len(earlier) > 1:
                reading.note(
                    "Earlier turns and system messages stand in the prompts. With --chat, they are turns again."
                )
            fields = {"set": stem_of(path), "kind": "questions"} | reading.with_meanings(record)
            reading.add_fields(fields | {"prompt": asked(as_prompt(earlier)), "target": answer.content}, lambda: True)


def _turn(message: Mapping[str, Any]) -> Turn:
    role = as_text("role", message.get("role") or "").lower().replace("developer", "system")
    if role not in ROLES:
        raise KattrError(f"a message has the role '{role}'; kattr reads {', '.join(ROLES)}")
    content = message.get("content")
    if isinstance(content, list):
        if not all(isinstance(part, Mapping) and isinstance(part.get("text"), str) for part in content):
            raise KattrError("a message has a part that is not text")
        content = "\n".join(part["text"] for part in content)
    if not (text := as_text("prompt", "" if content is None else content)):
        raise KattrError(f"a message of the {role} has no content")
    return Turn(role, text)
