"""Rules for integrating over α from 0 to 1."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import leggauss

from kattr.engine.scoring.rules import ALONG_INPUT, AUTO, EVEN_RULES, QUICK

EVEN_STEPS = 20


@dataclass(frozen=True)
class Quadrature:
    nodes: np.ndarray
    weights: np.ndarray


def fixed_rule(rule: str) -> Quadrature:
    """The nodes of a rule that samples the model exactly, at the same places for every prompt."""
    if rule in EVEN_RULES:
        nodes = np.linspace(0, 1, EVEN_STEPS, endpoint=rule == "eleuther")
        return Quadrature(nodes, np.full(EVEN_STEPS, 1 / EVEN_STEPS))
    name, _, number = rule.partition(":")
    count = int(number)
    if name == "left":
        return Quadrature(np.arange(count) / count, np.full(count, 1 / count))
    nodes, weights = leggauss(count)
    return Quadrature((nodes + 1) / 2, weights / 2)


def rule_along_input(method: str, rule: str) -> Quadrature:
    """The nodes between a baseline's embeddings and the prompt's. The plain gradient has one, at the prompt."""
    if method == "gradient":
        return Quadrature(np.ones(1), np.ones(1))
    return fixed_rule(ALONG_INPUT if rule in (AUTO, QUICK) else rule)


# Radau's rules end in α = 1, which costs nothing. They are exact up to degree 2 and 4.
RADAU_2 = Quadrature(np.array([1 / 3, 1]), np.array([3 / 4, 1 / 4]))
RADAU_3 = Quadrature(np.array([4 - 6**0.5, 4 + 6**0.5, 10]) / 10, np.array([16 - 6**0.5, 16 + 6**0.5, 4]) / 36)
