"""A trace, as a paper's methods would tell it."""

import numpy as np

from kattr.engine.analysis.intervals import is_within_noise
from kattr.engine.analysis.pooling import pooling_of
from kattr.engine.experiments.account import Account, bootstrap, sampling
from kattr.engine.experiments.finding import required
from kattr.engine.experiments.tracing.spec import TracedPrompts, Tracing
from kattr.engine.records.places import SITES, TWIN
from kattr.prompts.display import counted


def methods(spec: Tracing, account: Account) -> list[str]:
    everything = [prompt for each in required(TracedPrompts, account.findings) for prompt in each.traced]
    pooling = pooling_of([each.layout for each in everything], spec.pool)
    clean, baseline = np.array([(everything[place].clean, everything[place].baseline) for place in pooling.slots]).T
    site = SITES[spec.site] if spec.site == "stream" else f"{SITES[spec.site]} output"
    other = "the prompt with its subject's embeddings replaced by the mean embedding"
    if account.settings.baseline == TWIN:
        other = "a counterfactual prompt"
    scale = "divided by the mean gap between the two runs"
    if is_within_noise(clean, baseline):
        scale = "left undivided, since the gap between the two runs was within noise"
    sentences = [
        *sampling(spec),
        f"On n = {counted(len(clean), 'prompt')} we patched the prompt's own {site}, "
        f"at one layer and token at a time, into a run on {other}.",
        f"We report a patch's mean gain in {account.objective}, {scale}; tokens were lined up by {pooling.by}.",
        bootstrap("prompts", len(clean)),
    ]
    if spec.is_estimated:
        sentences += [*account.scoring, "The scores' sum at a layer and token served as an estimate of that patch."]
    return sentences
