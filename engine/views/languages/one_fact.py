"""One fact of the atlas, opened: its languages, its prompts and its neurons."""

from kattr.engine.analysis.across_languages import LanguageOverlaps
from kattr.engine.analysis.atlas import Atlas
from kattr.engine.analysis.data import ColumnFormat, Table, ViewData
from kattr.engine.analysis.errors import NoSuchFact
from kattr.engine.analysis.intervals import mean_of_each
from kattr.engine.analysis.wording import listed, number
from kattr.engine.views.languages import tables
from kattr.engine.views.languages.many_facts import matrix
from kattr.prompts.items import MASK

_FORMATS = {"prompt": ColumnFormat("prompt", "prompt"), "p": ColumnFormat("p", "bar"), "same": ColumnFormat("overlap")}


def page(overlaps: LanguageOverlaps) -> ViewData:
    atlas = overlaps.atlas
    fact = _named(atlas, overlaps.parameters.fact)
    same = overlaps.same[fact]
    reading = (
        f"Its mean is {number(mean_of_each(same))}; with other facts, {number(mean_of_each(overlaps.other[fact]))}."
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
    return ViewData(panels, prompts, f"one of {len(atlas.keys):,} facts: {atlas.names[fact]}")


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
