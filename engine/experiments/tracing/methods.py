"""A trace, as a paper's methods would tell it."""

from kattr.engine.analysis.intervals import is_within_noise
from kattr.engine.experiments.account import Account, bootstrap, sampling
from kattr.engine.experiments.tracing.lining_up import LinedUp
from kattr.engine.experiments.tracing.spec import Tracing
from kattr.engine.records.places import HEADS, SITES
from kattr.prompts.display import counted


def methods(spec: Tracing, account: Account) -> list[str]:
    lined = LinedUp.of(spec, account.findings)
    clean, baseline = lined.runs
    site = SITES[spec.site] if spec.site == "stream" else f"{SITES[spec.site]} output"
    patched = f"{site}, at one layer and token at a time"
    if spec.site == HEADS:
        patched = "output of one attention head at a time, at every token"
    lining_up = f"; tokens were lined up by {lined.by}" if lined.pooling else ""
    scale = "divided by the mean gap between the two runs"
    if is_within_noise(clean, baseline):
        scale = "left undivided, since the gap between the two runs was within noise"
    sentences = [
        *sampling(spec),
        f"On n = {counted(len(clean), 'prompt')} we patched the prompt's own {patched}, "
        f"into a run on {account.second_run}.",
        f"We report a patch's mean gain in {account.objective}, {scale}{lining_up}.",
        bootstrap("prompts", len(clean)),
    ]
    if spec.is_estimated:
        sentences += [*account.scoring, "The scores' sum at a layer and token served as an estimate of that patch."]
    return sentences
