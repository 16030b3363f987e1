"""Prompt sets and their items, and what makes them valid."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

from kattr.prompts.continuing import gap_before_answer
from kattr.prompts.errors import KattrError
from kattr.prompts.values import spelled

MASK = "[MASK]"
KINDS = ("factual", "relational", "grammatical")
MAX_TEXT_LENGTH = 10_000
MAX_NAME_LENGTH = 120
MAX_ITEMS = 1_000_000

ANY_MASK = re.compile(r"\[mask\]|<mask>", re.IGNORECASE)
MID_SENTENCE = f"A causal model cannot see the words after {MASK}, so it scores only prompts that end in the answer."
# A causal model would otherwise continue after these, as if they were words.
_MEANT_AS_MASK = re.compile(
    r"[\[{\uff3b\u3010] *mask *[\]}\uff3d\u3011]|(?<!\S)(\[mask\b|mask\])|___[.?!]?$", re.IGNORECASE
)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


# Asked only about a prompt with no mask: is it for a causal model, which continues from its end?
Continues = Callable[[], bool]


def never() -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Item:
    prompt: str
    target: str
    foil: str = ""
    subject: str = ""
    relation: str = ""
    language: str = ""
    attractors: int | None = None
    fact: str = ""
    construction: str = ""
    twin: str = ""  # a counterfactual prompt, whose answer is the foil

    def given(self) -> dict[str, str | int]:
        """The fields that have a value."""
        return {name: value for name in ITEM_FIELDS if (value := getattr(self, name)) not in ("", None)}

    @property
    def is_grammar(self) -> bool:
        """Whether its own fields show it to be a grammatical pair. A foil alone does not, since a fact may have one."""
        return bool(self.foil) and (self.attractors is not None or bool(self.construction))

    @property
    def fact_key(self) -> tuple[str, ...]:
        """Equal for paraphrases of one fact, where the set's kind is not known."""
        return self.fact_key_in("")

    def fact_key_in(self, kind: str) -> tuple[str, ...]:
        """Equal for paraphrases of one fact in a set of this kind. A grammatical pair stands alone."""
        if self.fact:
            return (self.fact,)
        if self.is_grammar or (self.foil and kind == "grammatical"):
            return (self.prompt, self.target, self.foil)
        return (self.subject.casefold(), self.relation.casefold(), self.target.casefold())

    @property
    def fact_name(self) -> str:
        return self.fact or f"{self.subject or self.prompt} → {self.target}"


ITEM_FIELDS = tuple(field.name for field in fields(Item))
# What the cells of a row stand for, if it has no names.
ROW_FIELDS = ("prompt", "target", "foil", "twin")


@dataclass(frozen=True)
class PromptSet:
    name: str
    items: Sequence[Item]
    kind: str = "factual"
    description: str = ""
    tags: tuple[str, ...] = ()

    @property
    def doubt(self) -> str:
        """A note for whoever made it, if it is factual but all its items are pairs that name no fact."""
        are_bare = all(item.foil and not (item.subject or item.relation or item.fact) for item in self.items)
        if self.kind != "factual" or len(self.items) < 2 or not are_bare:
            return ""
        return (
            f"'{self.name}' is factual, so its prompts with one target count as one fact. "
            "If they are grammatical pairs, give the set that kind."
        )

    @property
    def fact_count(self) -> int:
        return len({item.fact_key_in(self.kind) for item in self.items})


def ends_in_answer(prompt: str) -> bool:
    """Whether nothing but punctuation follows the mask."""
    return not any(character.isalnum() for character in prompt.partition(MASK)[2])


def make_item(values: Mapping[str, object], continues: Continues = never) -> Item:
    """An item from loosely typed values, with its mask in the standard spelling."""
    text = {name: as_text(name, value) for name in ITEM_FIELDS if (value := values.get(name)) is not None}
    for required in ("prompt", "target"):
        if not text.get(required):
            raise KattrError(f"the {required} is missing")
    text["prompt"] = _masked("prompt", text["prompt"], values["prompt"], continues)
    if text.get("twin"):
        text["twin"] = _masked("twin", text["twin"], values["twin"], lambda: text["prompt"].endswith(MASK))
    if text.get("twin") == text["prompt"]:
        raise KattrError("the twin is the same as the prompt; it should be changed so that the foil is right")
    if text.get("foil") == text["target"]:
        raise KattrError("the foil is the same as the target; it should be the wrong form")
    attractors = _count(text.pop("attractors", ""))
    return Item(**text, attractors=attractors)


def make_set(
    name: str, items: Sequence[Item], kind: str = "", description: str = "", tags: Iterable[str] = ()
) -> PromptSet:
    """A set whose kind, when not given, is grammatical if it is all pairs and their fields show them to be."""
    if len(items) > MAX_ITEMS:
        raise KattrError(f"a set holds at most {MAX_ITEMS:,} prompts, and this one would have {len(items):,}")
    kind = checked_kind(kind or inferred_kind(items))
    return PromptSet(checked_name(name), items, kind, as_text("description", description), clean_tags(tags))


def inferred_kind(items: Sequence[Item]) -> str:
    is_grammar = all(item.foil for item in items) and any(item.is_grammar for item in items)
    return "grammatical" if is_grammar else "factual"


def checked_name(name: str, owner: str = "a set") -> str:
    name = as_text("name", name)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise KattrError(f"{owner}'s name needs 1 to {MAX_NAME_LENGTH} characters")
    return name


def checked_kind(kind: str) -> str:
    if kind.lower() not in KINDS:
        raise KattrError(f"the kind is '{kind}'; use one of {', '.join(KINDS)}")
    return kind.lower()


def clean_tags(tags: Iterable[str]) -> tuple[str, ...]:
    """Commas separate tags wherever they are typed, so no tag holds one."""
    parts = (part.strip() for tag in tags for part in as_text("tag", tag).split(","))
    return tuple(dict.fromkeys(filter(None, parts)))


def as_text(name: str, value: object) -> str:
    text = _plain_spacing(spelled(name, value).strip())
    if len(text) > MAX_TEXT_LENGTH:
        raise KattrError(f"the {name} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    if _UNSTORABLE.search(text):
        raise KattrError(f"the {name} holds a NUL or a broken character")
    return text


def _masked(name: str, text: str, typed: object, continues: Continues) -> str:
    text, masks = ANY_MASK.subn(MASK, text)
    if not masks and (meant := _MEANT_AS_MASK.search(text)):
        raise KattrError(f"the {name} has no mask, but has '{meant[0]}'; put one {MASK} where the answer goes")
    if not masks and continues():
        return as_text(name, text + gap_before_answer(_plain_spacing(str(typed))) + MASK)
    if not masks and name == "prompt":
        raise KattrError(
            f"the prompt has no mask; put one {MASK} where the answer goes, "
            "or add it with a causal model chosen (--model), which continues from the prompt's end"
        )
    if masks != 1:
        found = f"{masks} masks" if masks else "no mask"
        raise KattrError(f"the {name} has {found}; put one {MASK} where the answer goes")
    return text


def _plain_spacing(text: str) -> str:
    # A no-break space comes with text pasted from the web, and cannot be told from a plain one on screen.
    return text.replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")


def _count(text: str) -> int | None:
    if not text:
        return None
    # Spreadsheets and pandas write a whole number as 2.0 when its column has blanks.
    whole = re.fullmatch(r"(\d{1,3})(?:[.,]0+)?", text)
    if not whole:
        raise KattrError(f"attractors is '{text}'; it must be a whole number from 0 to 999")
    return int(whole[1])
