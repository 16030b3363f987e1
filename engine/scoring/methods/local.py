"""Methods that need the clean pass alone."""

from kattr.engine.scoring.methods.work import Attributions, Work
from kattr.engine.scoring.rules.integral import integrand
from kattr.engine.scoring.scaling import logits_and_activations


def activation(work: Work) -> Attributions:
    """Scores a neuron by its mean activation at the answer, whatever that is. A gated neuron counts by size."""
    logits, means = logits_and_activations(work.network, work.batch())
    if work.network.gated:
        means = means.abs()
    results = len(work.by_result(work.queries[0]))
    return Attributions(means[:, None].expand(-1, results, -1, -1), logits)


def gradient_times_activation(work: Work) -> Attributions:
    paths = work.paths()
    return Attributions(integrand(paths.clean, work.objective).permute(1, 2, 0, 3), paths.logits)
