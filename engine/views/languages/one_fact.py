"""One fact of the atlas, opened: its languages, its prompts and its neurons."""

import numpy as np

from kattr.engine.analysis.across_languages import LanguageOverlaps
from kattr.engine.analysis.atlas import Atlas
from kattr.engine.analysis.data import ColumnFormat, Table, ViewData
from kattr.engine.analysis.errors import NoSuchFact
from kattr.engine.analysis.headlines import NO_INTERVAL, named
from kattr.engine.analysis.intervals import mean_of_each
from kattr.engine.analysis.parameters import MEASURES
from kattr.engine.analysis.wording import listed, number
from kattr.engine.views.languages import tables
from kattr.engine.views.languages.many_facts import matrix
from kattr.engine.views.languages.verdict import Contrast, verdict, why_unclear
from kattr.prompts.display import counted
from kattr.prompts.items import MASK

_FORMATS = {"prompt": ColumnFormat("prompt", "prompt"), "p": ColumnFormat("p", "bar"), "same": ColumnFormat("overlap")}


def page(overlaps: LanguageOverlaps) -> ViewData:
    atlas = overlaps.atlas
    fact = _named(atlas, overlaps.parameters.fact)
    same = overlaps.same[fact]
    fewest = len(atlas.cells[atlas.places[fact].max()].prompts)
    reading = (
        f"From {counted(fewest, 'prompt')} in each language, its mean over all pairs is {number(mean_of_each(same))}."
    )
    rows = [
        {
            "language": atlas.languages[cell.language],
            "prompt": each.item.prompt.replace(MASK, f"[{each.item.target}]"),
            "p": each.target.probability,
            "rank": each.target.rank,
            "neurons": overlaps.sizes[place],
            "same": mean_of_each(same, (atlas.pairs[0] == cell.language) | (atlas.pairs[1] == cell.language)),
            "tokens": " ".join(each.target.tokens),
        }
        for place in atlas.places[fact, atlas.present[fact]]
        for cell in [atlas.cells[place]]
        for each in cell.prompts
    ]
    known = f"The model knows it in {atlas.known[fact].sum()} of {atlas.present[fact].sum()} languages."
    prompts = Table.of_rows("prompts", "Its prompts", rows, known, _FORMATS)
    panels = (matrix(overlaps, atlas.names[fact], same, reading), prompts, tables.of_neurons(overlaps, fact))
    caption = f"one of {len(atlas.keys):,} facts: {atlas.names[fact]}"
    return ViewData(panels, prompts, caption, headline=_headline(overlaps, fact))


def _headline(overlaps: LanguageOverlaps, fact: int) -> tuple[str, ...]:
    """Compares the fact with each control on just the pairs of languages that have that control."""
    atlas = overlaps.atlas
    name = named(atlas.names[fact])
    languages = counted(int(atlas.present[fact].sum()), "language")
    if np.count_nonzero(overlaps.sizes[atlas.places[fact, atlas.present[fact]]]) < 2:
        return (f"{name} cannot be judged, since it has neurons in fewer than two of its {languages}.",)
    same = overlaps.same[fact]
    others = overlaps.other_with_pattern[fact]
    which = "its pattern's others"
    if np.isnan(others).all():
        others = overlaps.other[fact]
        which = "other facts"
    is_translated = ~atlas.same_tokens[fact]
    other_facts = _contrast(same, others)
    with_answer = _contrast(same, overlaps.other_with_answer[fact])
    translated = _contrast(np.where(is_translated, same, np.nan), others)
    shared = int(((overlaps.uses.facts == fact) & (overlaps.uses.languages > 1)).sum())
    words = verdict(shared, other_facts, [each for each in (with_answer, translated) if each])

    values = f"overlap {number(mean_of_each(same))}"
    sample = languages
    if other_facts:
        values = f"overlap {number(other_facts.own)}, {which} {number(other_facts.control)}"
        pairs = np.count_nonzero(~np.isnan(same))
        if (controlled := np.count_nonzero(~np.isnan(same + others))) < pairs:
            sample = f"the {controlled:,} of {pairs:,} pairs of languages with a control"
    answer = f"{name} {words}: {values} ({MEASURES[overlaps.parameters.measure]}; {sample}, {NO_INTERVAL})."
    controls = [f"{reason}."] if (reason := why_unclear(shared, other_facts)) else []
    if translated:
        controls.append(f"With its answer translated: {number(translated.own)} against {number(translated.control)}.")
    if with_answer:
        controls.append(f"Facts with its answer: {number(with_answer.control)} against its {number(with_answer.own)}.")
    return answer, " ".join(controls) or "No control rules out the answer's token."


def _contrast(own: np.ndarray, control: np.ndarray) -> Contrast | None:
    """The means over the pairs of languages that have both values."""
    has_both = ~np.isnan(own + control)
    return Contrast(float(own[has_both].mean()), float(control[has_both].mean())) if has_both.any() else None


def _named(atlas: Atlas, wanted: str) -> int:
    """Finds a fact by its name in the view, its `fact` field or its subject."""
    if wanted in atlas.names:
        return atlas.names.index(wanted)
    text = wanted.strip().casefold()
    items = ((cell.fact, cell.prompts[0].item) for cell in atlas.cells)
    found = sorted({fact for fact, item in items if text in (item.fact.casefold(), item.subject.casefold())})
    if not found:
        raise NoSuchFact(f"No fact of these sets is named '{wanted}'. They have {listed(atlas.names)}")
    if len(found) > 1:
        raise NoSuchFact(f"'{wanted}' could be {listed(atlas.names[fact] for fact in found)}")
    return found[0]
