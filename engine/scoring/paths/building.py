"""Makes the clean pass, and builds from it the paths that a model allows."""

from dataclasses import dataclass

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.post_norm import PostNormEncoder
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths import shortlist
from kattr.engine.scoring.paths.clean_pass import clean_pass
from kattr.engine.scoring.paths.fast_paths import FastPaths
from kattr.engine.scoring.paths.head import Head
from kattr.engine.scoring.paths.plain_paths import PlainPaths
from kattr.engine.scoring.paths.points import ModelPaths


def exact_paths(
    network: Network, batch: Batch, objective: Objective, budget: int, float32_softmax: bool = False
) -> ModelPaths:
    if not isinstance(network, FastNetwork):
        return PlainPaths(network, batch, objective, budget)
    head = Head.of(network, objective, float32_softmax)
    clean = clean_pass(network, *network.start(batch))
    return FastPaths(network, clean, head.logits(clean.states.detach()), head, budget)


@dataclass(frozen=True)
class ExactAndCheapPaths:
    network: Network
    exact: ModelPaths
    shortlisted: ModelPaths  # full rows, with a shortlist of words for their softmax
    frozen: ModelPaths  # frozen rows, with the same shortlist


def exact_and_cheap_paths(
    network: PostNormEncoder, batch: Batch, objective: Objective, budget: int, companions: int
) -> ExactAndCheapPaths:
    """Builds all three from one clean pass. A frozen row computes the answer's positions and a few `companions`."""
    unembedding = network.product(network.unembedding)
    clean = clean_pass(network, *network.start(batch))
    states = clean.states.detach()
    head = cheap_head = Head.of(network, objective)
    logits = head.logits(states)
    if objective.term == "log-probability" and logits.shape[-1] > 2 * shortlist.LISTED_WORDS:
        cheap_head = Head(objective, unembedding, shortlist.Shortlist(unembedding, states, logits, batch.answers))
    full = FastPaths(network, clean, logits, cheap_head, budget)
    frozen = clean_pass(network, *network.freeze(clean.projected, batch, companions))
    cheap = FastPaths(network, frozen, logits, cheap_head, budget)
    return ExactAndCheapPaths(network, full.with_head(head), full, cheap)
