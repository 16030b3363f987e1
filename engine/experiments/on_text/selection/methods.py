"""A selection by activation, as a paper's methods would tell it."""

from kattr.engine.experiments.account import Account, bootstrap, in_a_row, texts_named
from kattr.engine.experiments.on_text.selection.spec import PreparedSelection
from kattr.prompts.display import counted

_LAPE = (
    "Following Tang et al. (2024), we took the neurons whose rate of being on was above the 95th percentile of all "
    "rates in some group, and of those kept up to 1% of all neurons: the ones whose normalised rates had the lowest "
    "entropy. Each belongs to the groups in which its rate was above that percentile."
)


def methods(spec: PreparedSelection, account: Account) -> list[str]:
    groups = spec.stored.groups
    contrast = (
        f"For each group we selected up to {counted(spec.top, 'neuron')} whose mean activation there lay furthest "
        "above that in all other texts, in pooled standard deviations, and was positive."
    )
    if account.scope.model.may_be_gated:
        contrast += " Gated neurons count instead by the size of that difference, on the side further from zero."
    sentences = [
        f"We recorded the feed-forward neurons' activations on {counted(len(groups), 'group')} of texts: "
        f"{in_a_row([f'“{each.group}”' for each in groups])}.",
        _LAPE if spec.criterion == "lape" else contrast,
    ]
    if any(each.attributed for each in groups):
        sentences.append("We counted how many of them attribution also finds.")
        sentences += [*account.scoring, account.selecting(spec.t, spec.p)]
    if sizes := [len(own) for own in spec.stored.texts.values()]:
        sentences += [
            "We zeroed each group's neurons at every token, and as a control as many random neurons from the same "
            f"layers, and measured the rise in loss per token on n = {counted(sum(sizes), 'other text')}"
            f"{texts_named(spec.test)}, a random sample of at most {spec.limit:,} a group.",
            account.loss(),
            bootstrap("a group's texts", max(sizes)),
        ]
    return sentences
