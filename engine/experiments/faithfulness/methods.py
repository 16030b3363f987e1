"""A faithfulness curve, as a paper's methods would tell it."""

from kattr.engine.experiments.account import Account, bootstrap, sampling
from kattr.engine.experiments.faithfulness.spec import Faithfulness, RemovalCurves
from kattr.engine.experiments.finding import required
from kattr.prompts.display import counted


def methods(spec: Faithfulness, account: Account) -> list[str]:
    count = sum(len(each.top) for each in required(RemovalCurves, account.findings))
    return [
        *sampling(spec),
        *account.scoring,
        f"On n = {counted(count, 'prompt')} we zeroed each prompt's k highest-scoring neurons {account.place}, "
        f"for k up to {spec.top}, and measured the answer's mean probability.",
        "As controls, we zeroed the k most active neurons, and k random neurons from the same layers.",
        bootstrap("prompts", count),
    ]
