"""A comparison of the scoring methods, as a paper's methods would tell it."""

from dataclasses import replace

from kattr.engine.experiments.account import Account, bootstrap, in_a_row, sampling
from kattr.engine.experiments.comparison.spec import AGREEMENT_TOP, ComparedPrompts, Comparison
from kattr.engine.experiments.finding import required
from kattr.prompts.display import counted


def methods(spec: Comparison, account: Account) -> list[str]:
    found = required(ComparedPrompts, account.findings)
    count = sum(len(each.random) for each in found)
    first, *others = found[0].methods
    of_first = replace(account, settings=replace(account.settings, method=first))
    return [
        *sampling(spec),
        *of_first.scoring,
        f"On n = {counted(count, 'prompt')} we compared this with kattr's methods {in_a_row(others)}.",
        f"Agreement is the mean share of two methods' top {AGREEMENT_TOP} neurons that they have in common.",
        f"For faithfulness we zeroed each method's k top neurons, for k up to {spec.top}, "
        "with k random neurons from the layers of the first method's as a control.",
        bootstrap("prompts", count),
    ]
