"""An order in which things that are alike stand together."""

import numpy as np


def by_similarity(similarity: np.ndarray) -> list[int]:
    """Joins the two groups that are most alike on average, by their closest ends, until one is left."""
    alike = np.nan_to_num(similarity)
    chains = {place: [place] for place in range(len(alike))}
    between = alike.astype(float)
    np.fill_diagonal(between, -np.inf)
    while len(chains) > 1:
        a, b = sorted(divmod(int(between.argmax()), len(between)))
        left = chains[a]
        right = chains.pop(b)
        between[a] = between[:, a] = np.average(between[[a, b]], 0, [len(left), len(right)])
        between[b] = between[:, b] = -np.inf
        ways = [(first, second) for first in (left, left[::-1]) for second in (right, right[::-1])]
        first, second = max(ways, key=lambda way: alike[way[0][-1], way[1][0]])
        chains[a] = first + second
    return chains[0]
