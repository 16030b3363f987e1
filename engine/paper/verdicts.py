"""What a claim is, and how its checks become a verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.scored import ScoredSet

SetsByName = Mapping[str, ScoredSet]
HOLDS = "holds"
PARTLY = "partly"
FAILS = "does not hold"
TOO_LITTLE = "too little data"
_FEWEST_PROMPTS = 3


@dataclass(frozen=True)
class Check:
    passed: bool | np.bool_
    evidence: str


@dataclass(frozen=True)
class Claim:
    figure: int
    claim: str
    tests: tuple[str, ...]  # one for each check, in order
    check: Callable[[SetsByName], Sequence[Check]]
    control: bool = False  # kattr's own test of a confound, not the paper's claim
    divides_by_p: bool = False


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    verdict: str
    checks: tuple[Check, ...] = ()
    lacking: str = ""

    @property
    def evidence(self) -> str:
        return self.lacking or "; ".join(f"{'✓' if each.passed else '✗'} {each.evidence}" for each in self.checks)

    def record(self) -> dict[str, object]:
        claim = self.claim
        checks = [
            {"test": test, "passed": bool(each.passed), "evidence": each.evidence}
            for test, each in zip(claim.tests, self.checks, strict=False)
        ]
        verdict = {"figure": claim.figure, "claim": claim.claim, "verdict": self.verdict, "evidence": self.evidence}
        return verdict | {"control": claim.control, "checks": checks}


def judge(claim: Claim, by_name: SetsByName) -> Judgement:
    """A claim holds if all of its checks pass, and partly if some do."""
    try:
        checks = tuple(claim.check(by_name))
    except NothingToShow as error:
        return Judgement(claim, TOO_LITTLE, lacking=str(error))
    passed = [bool(each.passed) for each in checks]
    return Judgement(claim, HOLDS if all(passed) else PARTLY if any(passed) else FAILS, checks)


def require(condition: bool | np.bool_, lacking: str) -> None:
    if not condition:
        raise NothingToShow(lacking)


def enough(by_name: SetsByName, name: str) -> ScoredSet:
    count = len(by_name[name].prompts)
    require(count >= _FEWEST_PROMPTS, f"{name} has {count} scored prompts; the test needs {_FEWEST_PROMPTS}.")
    return by_name[name]


def scaled(values: np.ndarray, first: int, last: int) -> slice:
    """The layers that stand where `first` to `last` do in a model of twelve."""
    start = min(round(first * len(values) / 12), len(values) - 1)
    return slice(start, max(start + 1, round((last + 1) * len(values) / 12)))


def within(layer: int | np.intp, span: slice) -> bool:
    return bool(span.start <= layer < span.stop)


def trend(values: np.ndarray) -> float:
    """Spearman's correlation with position: 1 if always rising, −1 if always falling, 0 if level."""
    ranks = (values[:, None] > values).sum(1) + (values[:, None] == values).sum(1) / 2
    return float(np.corrcoef(ranks, np.arange(len(values)))[0, 1]) if np.ptp(ranks) else 0.0
