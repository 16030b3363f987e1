"""A circuit, as a paper's methods would tell it."""

import numpy as np

from kattr.engine.analysis.intervals import is_within_noise
from kattr.engine.experiments.account import Account, bootstrap, pairs_drawn
from kattr.engine.experiments.circuit.spec import Circuit, Ranked
from kattr.engine.experiments.finding import required


def methods(spec: Circuit, account: Account) -> list[str]:
    [ranked] = required(Ranked, account.findings)
    tested = len(ranked.whole)
    measure = "the mean margin that a circuit adds to that with no neuron"
    if not is_within_noise(np.array(ranked.whole), np.array(ranked.empty)):
        measure += ", as a share of what all neurons add"
    return [
        pairs_drawn(spec, spec.test, "circuit", ranked.pairs, tested),
        *account.scoring,
        f"With tokens lined up by {ranked.pooled_by}, a circuit is the k neurons, each at one token, with the highest "
        f"absolute mean score, for k up to {len(ranked.nodes):,}.",
        "All other neurons were set to their mean activations on the test pairs' counterfactual prompts.",
        f"We report {measure}.",
        "We also measured all neurons but the circuit's, and as a control k random neurons from the same layers and "
        "tokens.",
        bootstrap("pairs", tested),
    ]
