"""A graph, as a paper's methods would tell it."""

from kattr.engine.experiments.account import Account, bootstrap, pairs_drawn
from kattr.engine.experiments.finding import required
from kattr.engine.experiments.graph.spec import Found, Graphing, Judged
from kattr.prompts.display import counted


def methods(spec: Graphing, account: Account) -> list[str]:
    [found] = required(Found, account.findings)
    tested = sum(len(each.whole) for each in required(Judged, account.findings))
    gradient = "on the prompt"
    if account.settings.method == "ig-input":
        gradient = f"integrated along the input embeddings with {account.rule} (Hanna et al., 2024)"
    sentences = [
        pairs_drawn(spec, spec.test, "graph", found.pairs, tested),
        f"Each prompt's baseline was {account.second_run}.",
        "The nodes are the input, attention heads, feed-forward blocks and the answer, and each head has a query, a "
        "key and a value input.",
    ]
    if found.is_judged_on_same:
        sentences.insert(1, "These were the same pairs.")
    if found.neurons:
        sentences.append(
            f"The {counted(len(found.neurons), 'neuron')} with the highest absolute mean score, summed over tokens, "
            "were split out of their blocks as further nodes."
        )
    return [
        *sentences,
        f"Each of the {found.among:,} edges was scored as its source's output, less that in the baseline's run, times "
        f"the gradient of {account.objective} at its target's input, {gradient}.",
        f"A graph is the k edges with the highest absolute mean score, for k up to {len(found.edges):,}, less those on "
        "no path from the input to the answer.",
        "It was judged by running the model with every other edge carrying its value in the baseline's run.",
        "As a control we drew, for each of the k edges, a random one between the same two layers, avoiding the k while "
        "there were others, and judged those alike.",
        bootstrap("pairs", tested),
    ]
