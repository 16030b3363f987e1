"""A large set's results, boiled down to the arrays that select its facts' neurons."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import LARGE_RESIDUAL, fact_hash
from kattr.engine.analysis.sparse import top_floors
from kattr.engine.records.briefs import BriefPage, Briefs
from kattr.engine.records.results import FLOATS
from kattr.engine.records.space import Space

# Raise it with any change to what a digest holds, or to the rules of `Scored` and `Item` that it applies.
_EDITION = 2
# A digest serves down to this share of the t that it was made for. All the top neurons take several times the room.
_REACH = 2 / 3
# The flags are those of `Scored`.
_PROMPT = np.dtype(
    [
        ("position", "<i4"),  # in the list
        ("fact", "<i8"),  # its hash
        ("relation", "<i4"),
        ("floor", "<f4"),  # the lowest t that it answers exactly
        ("top_floor", "<f4"),  # the lowest t that its target's top neurons answer
        ("count", "<i4"),  # how many of the digest's neurons are its own
        *((flag, "?") for flag in ("dense", "known", "indistinct", "token_warnings", "imprecise")),
    ]
)


@dataclass(frozen=True, eq=False)
class Digest:
    prompts: np.ndarray  # of `_PROMPT`, for the scored ones
    relations: list[str]
    neurons: np.ndarray  # each target's top neurons above `lowest`, one target's after another's
    levels: np.ndarray
    absolute: bool
    lowest: float

    def answers(self, parameters: Parameters) -> bool:
        return parameters.absolute == self.absolute and parameters.t >= self.lowest

    def arrays(self) -> dict[str, np.ndarray]:
        rest = json.dumps([self.relations, self.absolute, self.lowest]).encode()
        return {"prompts": self.prompts, "neurons": self.neurons, "levels": self.levels, "rest": np.array(rest)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Digest":
        relations, absolute, lowest = json.loads(arrays["rest"].item())
        return cls(arrays["prompts"], relations, arrays["neurons"], arrays["levels"], absolute, lowest)


def digest_recipe(kind: str) -> str:
    """What decides a digest, besides its results and what it says itself."""
    return json.dumps([_EDITION, kind, LARGE_RESIDUAL])


def digest_of(pages: Iterable[BriefPage], kind: str, space: Space, parameters: Parameters) -> Digest:
    """It takes at least one page."""
    lowest = parameters.t * _REACH
    hashed = cache(fact_hash)
    relations: dict[str, int] = {}
    parts = []
    for page in pages:
        prompts = _described(page, parameters.absolute)
        prompts["fact"] = [hashed(item.fact_key_in(kind)) for item in page.items]
        prompts["relation"] = [relations.setdefault(item.relation, len(relations)) for item in page.items]
        levels = _top_levels(page.targets, parameters.absolute)
        kept = np.flatnonzero(levels > np.float32(lowest))
        prompts["count"] = np.diff(kept.searchsorted(page.targets.top_starts), append=len(kept))
        parts.append((prompts, page.targets.top_neurons[kept].astype(np.min_scalar_type(space.size)), levels[kept]))
    prompts, neurons, levels = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Digest(prompts, list(relations), neurons, levels, parameters.absolute, lowest)


def _described(page: BriefPage, absolute: bool) -> np.ndarray:
    targets = page.targets
    foils = page.foils
    paired = page.paired
    prompts = np.zeros(len(page.items), _PROMPT)
    prompts["position"] = page.positions
    prompts["top_floor"] = top_floors(targets, absolute)
    prompts["floor"] = np.where(targets.dense, 0, prompts["top_floor"])
    prompts["dense"] = targets.dense
    prompts["token_warnings"] = targets.warned | targets.misjoined
    prompts["imprecise"] = _are_imprecise(targets)

    foil_floors = np.where(foils.dense, 0, top_floors(foils, absolute))
    prompts["floor"][paired] = np.maximum(prompts["floor"][paired], foil_floors)
    prompts["dense"][paired] &= foils.dense
    prompts["token_warnings"][paired] |= foils.warned
    spellings = zip(compress(targets.tokens, paired), foils.tokens, strict=True)
    prompts["indistinct"][paired] = [json.loads(target) == json.loads(foil) for target, foil in spellings]

    wrong_form = targets.contrasted.copy()
    wrong_form[paired] = foils.log_probability
    prompts["known"] = np.where(np.isnan(wrong_form), targets.rank == 1, targets.log_probability > wrong_form)
    return prompts


def _are_imprecise(briefs: Briefs) -> np.ndarray:
    """Only those that come near are measured one by one, as `Scored` does it, so that the rounding agrees."""
    residuals = np.frombuffer(b"".join(briefs.residuals), FLOATS).astype(float)
    lengths = np.array([len(each) for each in briefs.residuals], int) // FLOATS.itemsize
    owners = np.repeat(np.arange(len(lengths)), lengths)
    shares = np.sqrt(np.bincount(owners, residuals**2, len(lengths))) / LARGE_RESIDUAL
    imprecise = shares > 1
    for place in np.flatnonzero(np.isclose(shares, 1, rtol=1e-3)).tolist():
        own = np.frombuffer(briefs.residuals[place], FLOATS)
        imprecise[place] = float(np.linalg.norm(own)) > LARGE_RESIDUAL
    return imprecise


def _top_levels(briefs: Briefs, absolute: bool) -> np.ndarray:
    """As `top_levels`, for one result after another."""
    if absolute:
        return briefs.top_scores
    peaks = briefs.top_scores[briefs.top_starts]
    return briefs.top_scores / np.repeat(np.where(peaks > 0, peaks, np.inf), briefs.top_counts)
