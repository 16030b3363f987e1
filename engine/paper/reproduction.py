"""`kattr reproduce`: scores what the paper's experiments need, judges its claims and writes the report."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from importlib.metadata import version
from pathlib import Path

from kattr.engine.paper.fact_claims import FACT_CLAIMS
from kattr.engine.paper.grammar_claims import GRAMMAR_CLAIMS
from kattr.engine.paper.language_claims import FIGURES, LANGUAGE_CLAIMS, LANGUAGES, sampled
from kattr.engine.paper.verdicts import Claim, Judgement, judge
from kattr.engine.records.runs import Run
from kattr.engine.scoring.approximation import APPROXIMATE, is_approximate
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.reader import Reader
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.builtin import CAUSAL_TWINS, cut_after_answer, paper_sets
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, PromptSet
from kattr.prompts.saving import save

CLAIMS = FACT_CLAIMS + GRAMMAR_CLAIMS
DEFAULT_FOLDER = "kattr-report"
QUICK_PAIRS = 12
FACTS = 60
QUICK_FACTS = 12
_QUICK_SETS = (
    "france-en", "germany-en", "windows-en", "cow-en", "capital-word", "preposition-of",
    "france-en-2", "france-fr", "england-en", "england-fr", "louvre-fr",
)  # fmt: skip


@dataclass(frozen=True)
class Plan:
    folder: Path
    quick: bool = False
    agreement: str | None = None  # a set of pairs to use in place of the built-in ones
    pairs: int | None = None  # at most this many for each attractor count
    languages: tuple[str, ...] = ()  # sets of facts in several languages, to judge figures 8 and 9 on
    facts: int | None = None  # at most this many of them


@dataclass(frozen=True)
class Reproduction:
    verdicts: list[Judgement]
    page: Path

    def record(self) -> dict[str, object]:
        return {"claims": [each.record() for each in self.verdicts], "report": str(self.page)}


def start(workspace: Workspace, plan: Plan, settings: Settings, device: str) -> Run:
    """Uses the built-in sets as shipped, whatever has become of the workspace's copies. The pairs come last."""
    if settings.contrasts:
        raise KattrError(f"The paper's facts have no foils, so the objective {settings.objective} cannot test them.")
    if settings.by_token:
        raise KattrError("The paper's claims are about scores at the answer, from the baseline zero. Choose those.")
    shipped = paper_sets()
    if workspace.is_causal(settings):
        shipped = [
            replace(cut_after_answer(each), name=each.name) if each.name in CAUSAL_TWINS else each for each in shipped
        ]
    *facts, grammar = shipped
    if plan.agreement:
        grammar = workspace.store.sets.load(workspace.set_named(plan.agreement))
    pairs = [item for item in grammar.items if item.foil]
    if not pairs:
        raise KattrError(f"'{grammar.name}' has no pairs: its prompts need a foil, the wrong form of the answer.")
    if limit := plan.pairs or (QUICK_PAIRS if plan.quick else None):
        pairs = spread_sample(pairs, limit)
    sets = [each for each in facts if not plan.quick or each.name in _QUICK_SETS]
    sets += [*_in_languages(workspace, plan), replace(grammar, items=pairs)]
    plan.folder.mkdir(parents=True, exist_ok=True)  # better to fail now than after the run
    run = workspace.submit([workspace.store.sets.freeze(each) for each in sets], settings, device, dense=True)
    name = f"reproduce {grammar.name}"
    return workspace.store.runs.annotate(run, f"{name} (quick)" if plan.quick else name, "")


def _in_languages(workspace: Workspace, plan: Plan) -> list[PromptSet]:
    if plan.facts is not None and not (plan.languages and plan.facts > 0):
        raise KattrError("The number of facts must be 1 or more, and needs the sets of languages to take them from.")
    named = [workspace.store.sets.load(each) for each in workspace.sets_named(plan.languages)]
    return [sampled(named, plan.facts or (QUICK_FACTS if plan.quick else FACTS))] if named else []


def finish(workspace: Workspace, plan: Plan, run: Run) -> Reproduction:
    from kattr.engine.paper.page import report_html  # matplotlib is slow to import

    scope = workspace.scope_of(run)
    reader = Reader(workspace.store)
    if run.state != "done" or scope is None:
        raise KattrError(run.error or f"Run {run.id} is {run.state}, so no report was written.")
    frozen = workspace.store.runs.sets(run)
    *facts, grammar = (reader.scored_set(each, scope) for each in frozen)
    by_name = {each.name: each for each in facts} | {"agreement": grammar}
    settings = Settings.of(run)
    divisible = settings.objective == "probability"
    claims: Sequence[Claim] = CLAIMS
    if plan.languages:
        facts.pop()
        claims = (*(each for each in FACT_CLAIMS if each.figure not in FIGURES), *LANGUAGE_CLAIMS, *GRAMMAR_CLAIMS)
    verdicts = [judge(claim, by_name) for claim in claims if divisible or not claim.divides_by_p]
    about = {
        "Model": f"{settings.model}, revision {scope.model.revision[:12]}",
        "Scores": f"method {settings.method}, of the {settings.objective}, rule {settings.rule}, {settings.precision}",
        "Prompts": f"{sum(len(each.prompts) for each in facts):,} in {len(facts)} built-in sets",
        "Pairs": f"{len(grammar.prompts):,} from {grammar.name}. {frozen[-1].description}",
        "Not scored": f"{run.failed:,}",
        "Made": f"{date.today()} by kattr {version('kattr')}, run {run.id}",
    }
    if plan.languages:
        about["Figures 8 and 9"] = f"{len(by_name[LANGUAGES].prompts):,} prompts from {frozen[-2].description}"
    if is_approximate(scope):
        about["Scores"] += f". {APPROXIMATE}"
    report = Reproduction(verdicts, plan.folder / "report.html")
    save(report.page, report_html(about, verdicts, by_name, divisible).encode())
    numbers = {"about": about, "claims": report.record()["claims"]}
    save(plan.folder / "claims.json", json.dumps(numbers, indent=1, ensure_ascii=False).encode())
    return report


def spread_sample(pairs: Sequence[Item], limit: int) -> list[Item]:
    """At most `limit` pairs for each attractor count, taken from each construction in turn."""
    seen: Counter[tuple[int | None, str]] = Counter()
    turns = []
    for place, item in enumerate(pairs):
        turns.append((seen[item.attractors, item.construction], place))
        seen[item.attractors, item.construction] += 1
    taken: Counter[int | None] = Counter()
    chosen = []
    for _, place in sorted(turns):
        taken[pairs[place].attractors] += 1
        if taken[pairs[place].attractors] <= limit:
            chosen.append(place)
    return [pairs[place] for place in sorted(chosen)]
