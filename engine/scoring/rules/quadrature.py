"""Rules for integrating over α from 0 to 1."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import Legendre, leggauss

from kattr.engine.scoring.rules import EVEN_RULES

EVEN_STEPS = 20


@dataclass(frozen=True)
class Quadrature:
    nodes: np.ndarray
    weights: np.ndarray


def fixed_rule(rule: str) -> Quadrature:
    """The nodes of any rule but `auto`, which chooses its own."""
    if rule in EVEN_RULES:
        nodes = np.linspace(0, 1, EVEN_STEPS, endpoint=rule == "eleuther")
        return Quadrature(nodes, np.full(EVEN_STEPS, 1 / EVEN_STEPS))
    nodes, weights = leggauss(int(rule.removeprefix("gauss:")))
    return Quadrature((nodes + 1) / 2, weights / 2)


def lobatto(count: int) -> Quadrature:
    """Gauss-Lobatto nodes include 0 and 1, and ½ when their count is odd."""
    polynomial = Legendre.basis(count - 1)
    nodes = np.concatenate([[-1], polynomial.deriv().roots().real, [1]])
    nodes = (nodes - nodes[::-1]) / 2  # exactly symmetric, so that the middle node is exactly ½
    return Quadrature((nodes + 1) / 2, 1 / (count * (count - 1) * polynomial(nodes) ** 2))
