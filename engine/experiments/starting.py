"""Queues experiments, with the prompts that their controls need."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kattr.engine.analysis.wording import listed
from kattr.engine.experiments import uses
from kattr.engine.experiments.editing import PARAPHRASES, RELATION, UNRELATED
from kattr.engine.experiments.intervention import SUPPRESS
from kattr.engine.experiments.job import Job, by_fact, check_neurons, neuron_names, sampled
from kattr.engine.models.folder import check_vacant
from kattr.engine.settings import Settings, checked_device
from kattr.engine.workspace import Workspace
from kattr.prompts.builtin import assorted_facts
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, as_text, checked_name, make_set
from kattr.store.edits import EDIT_PREFIX
from kattr.store.run import Priority, Request, Run
from kattr.store.sets import StoredSet

# Prompts, unless the user says otherwise: each is a few minutes' work for BERT-base on two cores.
DEFAULT_LIMITS = {"intervention": 1000, "faithfulness": 100, "comparison": 8, "edit": 200}
_HELD_OUT_EVERY = 3


class Experimenter:
    def __init__(self, workspace: Workspace, settings: Settings, device: str) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._settings, self._device = settings, checked_device(device)

    def intervene(self, sets: Sequence[StoredSet], job: Job, unrelated: StoredSet | None = None) -> Run:
        verb = f"{'suppress' if job.factor == SUPPRESS else 'amplify'} {neuron_names(job.neurons[:3])}".strip()
        return self._submit("intervention", f"{verb} in", sets, job, {UNRELATED: unrelated or self._unrelated()})

    def faithfulness(self, sets: Sequence[StoredSet], job: Job) -> Run:
        return self._submit("faithfulness", "faithfulness of", sets, job, {})

    def compare(self, sets: Sequence[StoredSet], job: Job) -> Run:
        return self._submit("comparison", "compare methods on", sets, job, {})

    def update(self, stored: StoredSet, subject: str, job: Job, unrelated: StoredSet | None = None) -> Run:
        """`subject` picks one fact, by its subject or its name, from a set that has several."""
        job, everything = replace(job, answer=as_text("new answer", job.answer)), self._store.sets.items(stored)
        fact = _one_fact(stored.name, by_fact(everything), subject.strip())
        first = fact[0]
        if job.answer in ("", first.target):
            raise KattrError(f"Give the fact a new answer, other than '{first.target}'.")
        alike = self._store.sets.in_relation(first.relation) if first.relation else everything
        peers = [
            item
            for item in alike
            if item.language == first.language
            and item.fact_key != first.fact_key
            and (not first.subject or item.subject.casefold() not in ("", first.subject.casefold()))
        ]
        related = [item for each in sampled(by_fact(peers), job.limit, job.seed) for item in each]
        return self._edit("update", stored.name, [fact], job, {RELATION: related}, unrelated)

    def erase(self, sets: Sequence[StoredSet], job: Job, unrelated: StoredSet | None = None) -> Run:
        facts = sampled(by_fact(item for each in sets for item in self._store.sets.items(each)), job.limit, job.seed)
        relations = sorted({fact[0].relation.casefold() for fact in facts})
        if len(relations) > 1:
            raise KattrError(f"An erasure takes one relation, and these prompts have several: {listed(relations)}.")
        return self._edit("erase", sets[0].name, facts, job, {}, unrelated)

    def inspect(self, job: Job, sets: Sequence[StoredSet] = ()) -> Run:
        """With no sets, lists the stored prompts that score the neuron highest."""
        store, scope, (layer, index) = self._store, self._workspace.scope(self._settings), job.neurons[0]
        available, neuron, found, facts = store.sets.all(), 0, [], []
        if scope:
            check_neurons(job.neurons, scope.model)
            neuron = layer * scope.model.width + index
            found = uses.top_uses(store, scope, available, neuron)
            facts = uses.facts_using(store, scope, available, found, job.parameters)
        if sets or not found:
            scored = sets or [each for each in available if store.results.count_scored(scope, each)]
            found = uses.all_uses(store, scope, [each for each in scored if each.size] or [self._unrelated()], neuron)
        shown = uses.strongest(found)
        job = replace(job, stored={"prompts": [use.record() for use in shown], "facts": facts})
        request = self._request("inspection", f"inspect {neuron_names(job.neurons)}", job)
        earlier = scope and store.runs.repeat(request, [], scope)
        return earlier or self._start(request, [self._frozen("(inspected)", [use.item for use in shown])])

    def save_edit(self, name: str, folder: Path) -> Run:
        folder, edit = folder.expanduser().resolve(), self._store.edits.get(name)
        check_vacant(folder)
        request = Request(edit.model_name, Settings().spec, self._device, "saving", Priority.SHORT_RUN, str(folder))
        return self._start(request, [self._unrelated()])

    def again(self, run: Run) -> Run:
        job = Job.from_json(run.job)
        if job.edit:
            self._store.edits.check_unused(job.edit)
        return self._start(self._request(run.kind, run.name, job), self._store.runs.sets(run))

    def _edit(
        self,
        kind: str,
        name: str,
        facts: Sequence[list[Item]],
        job: Job,
        others: dict[str, list[Item]],
        unrelated: StoredSet | None,
    ) -> Run:
        job = replace(job, edit=checked_name(job.edit, "an edit"))
        if job.edit.startswith(EDIT_PREFIX):
            raise KattrError(f"Name the edit without '{EDIT_PREFIX}', which is added when it is used as a model.")
        self._store.edits.check_unused(job.edit)
        own, paraphrases = self._with_paraphrases(facts)
        groups = {
            role: self._frozen(f"({role})", items) for role, items in ({PARAPHRASES: paraphrases} | others).items()
        }
        controls = groups | {UNRELATED: unrelated or self._unrelated()}
        return self._submit(kind, f"{kind} ({job.edit})", [self._frozen(name, own)], job, controls)

    def _with_paraphrases(self, facts: Sequence[list[Item]]) -> tuple[list[Item], list[Item]]:
        """Paraphrases come from other sets. A fact that has none there holds some of its own prompts out."""
        own, paraphrases = [], []
        relation = facts[0][0].relation if facts else ""
        elsewhere = {
            each[0].fact_key: each for each in by_fact(self._store.sets.in_relation(relation) if relation else ())
        }
        for fact in facts:
            first, texts = fact[0], {item.prompt for item in fact}
            others = [
                item
                for item in elsewhere.get(first.fact_key, ())
                if item.prompt not in texts and (item.language, item.target) == (first.language, first.target)
            ]
            held_out = (
                others if others and (first.fact or first.subject) else fact[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
            )
            own += [item for item in fact if item not in held_out]
            paraphrases += held_out
        return own, paraphrases

    def _submit(self, kind: str, verb: str, sets: Sequence[StoredSet], job: Job, controls: dict[str, StoredSet]) -> Run:
        """A finished experiment that made the same choices stands for a new one."""
        sets, scope = list(dict.fromkeys(sets)), self._workspace.scope(self._settings)
        if not any(each.size for each in sets):
            raise KattrError("There are no prompts to measure.")
        if scope:
            check_neurons(job.neurons, scope.model)
        name = f"{verb} {sets[0].name}" + f" +{len(sets) - 1}" * (len(sets) > 1)
        request, sets = self._request(kind, name, replace(job, roles=tuple(controls))), [*sets, *controls.values()]
        return (scope and self._store.runs.repeat(request, sets, scope)) or self._start(request, sets)

    def _request(self, kind: str, name: str, job: Job) -> Request:
        priority = Priority.AT_ONCE if kind == "inspection" else Priority.EXPERIMENT
        return Request(
            self._settings.model, self._settings.spec, self._device, kind, priority, job.to_json(), name=name
        )

    def _start(self, request: Request, sets: Sequence[StoredSet]) -> Run:
        return self._workspace.start(request, sets, None)

    def _unrelated(self) -> StoredSet:
        shipped = assorted_facts()
        current = self._store.sets.find(shipped.name)
        return current if current and current.size else self._store.sets.freeze(shipped)

    def _frozen(self, name: str, items: Sequence[Item]) -> StoredSet:
        return self._store.sets.freeze(make_set(name, items))


def _one_fact(set_name: str, facts: list[list[Item]], subject: str) -> list[Item]:
    def is_named(item: Item) -> bool:
        return subject.casefold() in (item.subject.casefold(), item.fact_name.casefold())

    matching = [fact for fact in facts if not subject or is_named(fact[0])]
    if len(matching) == 1:
        return matching[0]
    names = listed(fact[0].fact_name for fact in matching or facts) or "none"
    problem = f"has {len(matching):,} facts that fit" if matching else f"has no fact about '{subject}'"
    raise KattrError(f"'{set_name}' {problem}. Name one, by its subject or in full: {names}.")
