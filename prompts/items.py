"""Prompt sets and their items, and what makes them valid."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from kattr.prompts.continuing import gap_before_answer
from kattr.prompts.errors import KattrError
from kattr.prompts.forms import MOST_FORMS, as_cell, listed_values
from kattr.prompts.values import spelled

MASK = "[MASK]"
KINDS = ("factual", "questions", "relational", "grammatical")
MAX_TEXT_LENGTH = 10_000
MAX_PROMPT_LENGTH = 100_000
# These may hold many examples, so they have the higher limit.
_LONG_TEXTS = ("prompt", "twin", "system message")
MAX_NAME_LENGTH = 120
MAX_ITEMS = 1_000_000
# Fills a prompt that has no answer, so that its neighbours are joined and spelled as they are beside a word.
STAND_IN = "x"

ANY_MASK = re.compile(r"\[mask\]|<mask>", re.IGNORECASE)
MID_SENTENCE = f"A causal model cannot see the words after {MASK}, so it scores only prompts that end in the answer."
# A causal model would otherwise continue after these, as if they were words.
_MEANT_AS_MASK = re.compile(r"[\[{\uff3b\u3010] *mask *[\]}\uff3d\u3011]|(?<!\S)(\[mask\b|mask\])", re.IGNORECASE)
_BLANK = re.compile(r"_{3,}")
_INNER_WORD = re.compile(r"(?<=[\w,] )\w\w+")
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
    new_target: str = ""  # the answer that an edit should give it
    aliases: tuple[str, ...] = ()  # other answers that are right
    foils: tuple[str, ...] = ()  # Only a plain pair has a `foil`. Any other item has its wrong answers here.
    neighbours: tuple[str, ...] = ()  # prompts of other facts, which an edit of this one should leave alone

    def given(self) -> dict[str, str | int | list[str]]:
        """The fields that have a value."""
        values = {name: value for name in ITEM_FIELDS if (value := getattr(self, name)) not in ("", None, ())}
        return values | {name: list(values[name]) for name in LIST_FIELDS if name in values}

    def cells(self) -> dict[str, str]:
        """The fields that have a value, each as a text that reads back as that value."""
        return {name: as_cell(each) for name, each in self.given().items()}

    @property
    def right_forms(self) -> tuple[str, ...]:
        return self.target, *self.aliases

    @property
    def wrong_forms(self) -> tuple[str, ...]:
        return (self.foil,) if self.foil else self.foils

    @property
    def has_several_forms(self) -> bool:
        """Whether it has more forms than a target and one foil."""
        return bool(self.aliases or self.foils)

    def with_forms(self, aliases: Sequence[str], foils: Sequence[str]) -> "Item":
        """Returns the item with these aliases and foils, in the one way that an item holds them."""
        aliases = tuple(each for each in dict.fromkeys(aliases) if each != self.target)
        foils = tuple(dict.fromkeys(foils))
        if len(foils) == 1 and not aliases:
            return replace(self, aliases=(), foil=foils[0], foils=())
        return replace(self, aliases=aliases, foil="", foils=foils)

    @property
    def is_grammar(self) -> bool:
        """Whether its own fields show it to be a grammatical pair. A foil alone does not, since a fact may have one."""
        return bool(self.wrong_forms) and (self.attractors is not None or bool(self.construction))

    @property
    def names_fact(self) -> bool:
        """Whether more than its answer says which fact it is of."""
        return bool(self.fact or self.subject)

    @property
    def fact_key(self) -> tuple[str, ...]:
        """Equal for paraphrases of one fact, where the set's kind is not known."""
        return self.fact_key_in("")

    def fact_key_in(self, kind: str) -> tuple[str, ...]:
        """Equal for paraphrases of one fact in a set of this kind. A pair or a question stands alone."""
        if self.fact:
            return (self.fact,)
        if self.is_grammar or (self.wrong_forms and kind == "grammatical"):
            return (self.prompt, self.target, "\n".join(self.wrong_forms))
        if kind == "questions" and not self.subject:
            return (self.prompt, self.target, "\n".join(self.foils))
        return (self.subject.casefold(), self.relation.casefold(), self.target.casefold())

    @property
    def fact_name(self) -> str:
        return self.fact or f"{self.subject or self.prompt} → {self.target}"


ITEM_FIELDS = tuple(field.name for field in fields(Item))
LIST_FIELDS = ("aliases", "foils", "neighbours")
_TEXT_FIELDS = tuple(name for name in ITEM_FIELDS if name not in LIST_FIELDS)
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
        """A note for the user, if nothing says whether the set's prompts with one answer are paraphrases."""
        merged = _merged_by_answer(self.items)
        if not merged or self.kind not in ("factual", "questions"):
            return ""
        if self.kind == "questions":
            reading, alternative, kind = "each is its own fact", "paraphrases", "factual"
        elif all(item.wrong_forms for item in self.items):
            reading, alternative, kind = "those with one answer count as one fact", "grammatical pairs", "grammatical"
        else:
            reading, alternative, kind = "those with one answer count as one fact", "different questions", "questions"
        return (
            f"In '{self.name}', {merged:,} prompts share an answer and name no subject or fact, and {reading}. "
            f"If they are {alternative}, change its kind: kattr sets edit {shlex.quote(self.name)} --kind {kind}"
        )

    @property
    def fact_count(self) -> int:
        return len({item.fact_key_in(self.kind) for item in self.items})


def ends_in_answer(prompt: str) -> bool:
    """Whether nothing but punctuation follows the mask."""
    return not any(character.isalnum() for character in prompt.partition(MASK)[2])


def make_item(values: Mapping[str, object], continues: Continues = never) -> Item:
    """An item from loosely typed values, with its mask in the standard spelling."""
    values, aliases, foils = _with_lists_apart(values)
    text: dict[str, Any] = {
        name: as_text(name, value) for name in _TEXT_FIELDS if (value := values.get(name)) is not None
    }
    for required in ("prompt", "target"):
        if not text.get(required):
            raise KattrError(f"the {required} is missing")
    answers = [_as_typed(values[name]) for name in ("target", "foil") if text.get(name)]
    text["prompt"] = _masked("prompt", text["prompt"], values["prompt"], answers, continues)
    if text.get("twin"):
        text["twin"] = _masked("twin", text["twin"], values["twin"], answers, lambda: text["prompt"].endswith(MASK))
    if text.get("twin") == text["prompt"]:
        raise KattrError("the twin is the same as the prompt; it should be changed so that the foil is right")
    if text.get("foil") == text["target"]:
        raise KattrError("the foil is the same as the target; it should be the wrong form")
    attractors = _count(text.pop("attractors", ""))
    item = Item(**text, attractors=attractors, neighbours=_neighbours(values.get("neighbours")))
    return _with_checked_forms(item, aliases, foils) if aliases or foils else item


def _neighbours(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    listed = listed_values("neighbours", given)
    if len(listed) > MOST_FORMS:
        raise KattrError(f"it has {len(listed):,} neighbours; the limit is {MOST_FORMS:,}")
    return tuple(dict.fromkeys(text for each in listed if (text := as_text("neighbour", each))))


def _with_lists_apart(values: Mapping[str, object]) -> tuple[Mapping[str, object], list[object], list[object]]:
    """Returns the values with one target and at most one foil, and then the aliases and the other foils."""
    aliases, foils = (listed_values(name, values[name]) if name in values else [] for name in ("aliases", "foils"))
    if isinstance(values.get("target"), list | tuple):
        target, *others = listed_values("target", values["target"]) or [None]
        values = {**values, "target": target}
        aliases = others + aliases
    if isinstance(values.get("foil"), list | tuple):
        foils = listed_values("foil", values["foil"]) + foils
        values = {**values, "foil": None}
    if len(foils) == 1 and not (aliases or values.get("foil")):  # It is a plain pair, and is checked as one.
        return {**values, "foil": foils[0]}, [], []
    return values, aliases, foils


def _with_checked_forms(item: Item, aliases: Sequence[object], foils: Sequence[object]) -> Item:
    if len(aliases) + len(foils) > MOST_FORMS:
        raise KattrError(f"it has {len(aliases) + len(foils):,} aliases and foils; the limit is {MOST_FORMS:,}")
    right = [text for each in aliases if (text := as_text("alias", each))]
    wrong = [text for each in (item.foil, *foils) if (text := as_text("foil", each))]
    if both := next((each for each in (item.target, *right) if each in wrong), None):
        raise KattrError(f"'{both}' is given both as a right answer and as a foil")
    return item.with_forms(right, wrong)


def make_set(
    name: str, items: Sequence[Item], kind: str = "", description: str = "", tags: Iterable[str] = ()
) -> PromptSet:
    """A set whose kind, when not given, is what its items show it to be."""
    if len(items) > MAX_ITEMS:
        raise KattrError(f"a set holds at most {MAX_ITEMS:,} prompts, and this one would have {len(items):,}")
    kind = checked_kind(kind or inferred_kind(items))
    return PromptSet(checked_name(name), items, kind, as_text("description", description), clean_tags(tags))


def inferred_kind(items: Sequence[Item]) -> str:
    is_grammar = all(item.wrong_forms for item in items) and any(item.is_grammar for item in items)
    if is_grammar:
        return "grammatical"
    return "questions" if _merged_by_answer(items) and not _ask_one_thing(items) else "factual"


def _merged_by_answer(items: Sequence[Item]) -> int:
    """How many prompts would be paraphrases of others for no other reason than their answer."""
    prompts = defaultdict(set)
    for item in items:
        if not (item.names_fact or item.is_grammar):
            prompts[item.fact_key, item.language.casefold()].add(item.prompt)
    return sum(len(own) for own in prompts.values() if len(own) > 1)


def _ask_one_thing(items: Sequence[Item]) -> bool:
    """Whether the prompts that name no fact have one answer, and do not mention different names."""
    unnamed = [item for item in items if not item.names_fact]
    if len({item.fact_key for item in unnamed}) > 1:
        return False
    mentions = [names for item in unnamed if (names := _names_in(item.prompt))]
    counts = Counter(name for names in mentions for name in names)
    return not mentions or max(counts.values()) > len(mentions) / 2


def _names_in(prompt: str) -> set[str]:
    """Returns the first letters of each name in the prompt, so that France and French count as one name."""
    words = _INNER_WORD.findall(prompt.replace(MASK, "x"))
    return {word[:2] for word in words if word[0].isupper()}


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
    """Splits tags at commas, which separate tags wherever they are typed."""
    parts = (part.strip() for tag in tags for part in as_text("tag", tag).split(","))
    return tuple(dict.fromkeys(filter(None, parts)))


def as_text(name: str, value: object) -> str:
    text = _plain_spacing(spelled(name, value).strip())
    limit = MAX_PROMPT_LENGTH if name in _LONG_TEXTS else MAX_TEXT_LENGTH
    if len(text) > limit:
        raise KattrError(f"the {name} has {len(text):,} characters; the limit is {limit:,}")
    if _UNSTORABLE.search(text):
        raise KattrError(f"the {name} holds a NUL or a broken character")
    return text


def _masked(name: str, text: str, typed: object, answers: Sequence[str], continues: Continues) -> str:
    text, masks = ANY_MASK.subn(MASK, text)
    if not masks and (meant := _MEANT_AS_MASK.search(text)):
        raise KattrError(f"the {name} has no mask, but has '{meant[0]}'; put one {MASK} where the answer goes")
    if not masks and _ends_in_blank(text):
        text, masks = _BLANK.subn(MASK, text)
    if not masks and continues():
        gaps = [gap_before_answer(_as_typed(typed), answer) for answer in answers]
        return as_text(name, text + _shared_gap(name, gaps) + MASK)
    if not masks and name == "prompt":
        raise KattrError(
            f"the prompt has no mask; put one {MASK} where the answer goes, "
            "or add it with a causal model chosen (--model), which continues from the prompt's end"
        )
    if masks != 1:
        found = f"{masks} masks" if masks else "no mask"
        raise KattrError(f"the {name} has {found}; put one {MASK} where the answer goes")
    before, _, after = text.partition(MASK)
    if before[-1:].strip() and any(answer.startswith(" ") for answer in answers):
        # The prompt itself asks for no space, so only the target's can put one there.
        target_gap = " " if answers[0].startswith(" ") else ""
        gaps = [target_gap, *(gap_before_answer(before, foil) for foil in answers[1:])]
        return as_text(name, before + _shared_gap(name, gaps) + MASK + after)
    return text


def _ends_in_blank(text: str) -> bool:
    """A final ___ marks the answer's place, unless the text is an exercise that has other blanks or speaks of one."""
    before, *after = _BLANK.split(text)
    return len(after) == 1 and after[0].strip() in ("", ".", "?", "!", "。") and "blank" not in before.lower()


def _shared_gap(name: str, gaps: Sequence[str]) -> str:
    """The target and the foil take turns in one prompt, so the same gap must stand before both."""
    if len(set(gaps)) > 1:
        spaced, joined = ("target", "foil") if gaps[0] else ("foil", "target")
        raise KattrError(
            f"the {spaced} would follow the {name} after a space and the {joined} without one; "
            f'put a {MASK} where both begin, as in \'The {MASK}\' with the answers "dog\'s" and "dog is"'
        )
    return gaps[0]


def _as_typed(value: object) -> str:
    """Returns an answer with the spaces at its ends, which say how it joins the prompt."""
    return _plain_spacing(str(value))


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
