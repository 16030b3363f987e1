"""Grammatical but meaningless sentences that test subject-verb agreement. The words and frames are model-written."""

import itertools
import random

from kattr.prompts.items import MASK, Item, PromptSet, make_set

MOST_ATTRACTORS = 4
# All take a plain -s, and are common enough to be whole tokens in the BERT vocabularies.
_NOUNS = (
    "river", "book", "window", "road", "doctor", "island", "song", "farmer", "bridge", "letter", "machine", "tower",
    "village", "teacher", "garden", "ship", "idea", "mountain", "soldier", "table", "student", "lake", "engine", "poem",
)  # fmt: skip
_ADJECTIVES = ("green", "quiet", "ancient", "heavy", "narrow", "famous", "cold", "simple", "empty", "golden")
_VERBS = ("take", "make", "bring", "follow", "keep", "find", "receive", "create", "contain", "require", "give", "meet")
_PAST = ("visited", "painted", "opened", "described", "replaced", "attacked", "invented", "defended")
_PARTICIPLES = ("carrying", "watching", "crossing", "holding", "leaving", "facing")
_PREPOSITIONS = ("near", "behind", "beside", "under", "above", "inside")
# What stands between the subject and its verb. No word in it but the nouns shows number.
_CONSTRUCTIONS = {
    "prepositional phrase": " {preposition} {nouns}",
    "subject relative": " that {past} {nouns}",
    "object relative": " that {nouns} {past}",
    "present participle": " {participle} {nouns}",
    "passive": " {past} by {nouns}",
    "aside": ", unlike {nouns},",
}
PAIRS_PER_ROUND = len(_CONSTRUCTIONS) * (MOST_ATTRACTORS + 1) * 2


def agreement_set(name: str = "agreement", seed: int = 0, rounds: int = 4) -> PromptSet:
    """Each round has one pair for every construction, attractor count and number."""
    rng = random.Random(seed)
    cells = itertools.product(range(rounds), range(MOST_ATTRACTORS + 1), _CONSTRUCTIONS, (False, True))
    items = [_pair(rng, construction, attractors, plural) for _, attractors, construction, plural in cells]
    description = f"Subject-verb agreement in meaningless sentences, from model-written frames with seed {seed}."
    return make_set(name, items, "grammatical", description, ["grammar"])


def _pair(rng: random.Random, construction: str, attractors: int, plural: bool) -> Item:
    """With no attractor, one noun of the subject's own number still intervenes. The twin has the other number."""
    subject, thing, *between = rng.sample(_NOUNS, 2 + max(1, attractors))
    ending = "s" if plural != bool(attractors) else ""
    links = ["", *(f" {preposition} " for preposition in rng.sample(_PREPOSITIONS, len(between) - 1))]
    middle = _CONSTRUCTIONS[construction].format(
        nouns="".join(f"{link}the {noun}{ending}" for link, noun in zip(links, between, strict=True)),
        preposition=rng.choice(_PREPOSITIONS),
        past=rng.choice(_PAST),
        participle=rng.choice(_PARTICIPLES),
    )
    verb = rng.choice(_VERBS)
    good, bad = (verb, verb + "s") if plural else (verb + "s", verb)
    opening = f"The {rng.choice(_ADJECTIVES)} {subject}"
    rest = f"{middle} {MASK} the {thing}."
    prompt, twin = (f"{opening}s{rest}", opening + rest) if plural else (opening + rest, f"{opening}s{rest}")
    return Item(prompt, good, bad, language="en", attractors=attractors, construction=construction, twin=twin)
