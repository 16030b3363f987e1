"""What a report concludes, and what its samples and counts rest on."""

import pytest

from kattr.engine import Lab
from kattr.engine.experiments import editing, intervention
from kattr.engine.experiments.editing.measures import OWN, EditedGroup, EditedPrompt, Loss
from kattr.engine.experiments.editing.spec import Erasure, Update
from kattr.engine.experiments.finding import AnswerStats, Finding
from kattr.engine.experiments.intervention.spec import IntervenedFact, IntervenedPrompt, Intervention
from kattr.engine.records.results import Prediction

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def standing(probability, rank=1, says="Paris"):
    return AnswerStats(probability, rank, (Prediction(says, 0.9),))


@pytest.mark.parametrize(
    ("own", "active", "unrelated", "verdict"),
    [
        (-0.998, -0.1, -0.729, "not specific"),
        (-0.998, -0.1, -0.02, "more than any control"),
        (-0.998, -0.9, -0.02, "over half as much: most active neurons, -90%."),
        (-0.998, 0.6, -0.02, "over half as much: most active neurons, +60%, the other way."),
        (-0.02, -0.1, -0.01, "does as much"),
        (-0.998, -0.1, None, "untested"),
    ],
)
def test_an_intervention_is_judged_against_each_control(own, active, unrelated, verdict):
    prompt = IntervenedPrompt("It is [MASK].", "Paris", standing(0.5), standing(0.5 + own / 2), 0.5, 0.5 + active / 2)
    others = () if unrelated is None else (0.5, 0.5 + unrelated / 2)
    report = intervention.JOB.report(Intervention(), [Finding(IntervenedFact("f", ((1, 2),), (prompt,), others))])
    assert verdict in report.headline[1]
    assert ("more than any" in report.headline[1]) == ("more than any" in verdict)


@pytest.mark.parametrize(("after", "verdict"), [(0.0017, "untested, since the model hardly"), (0.4, "not specific")])
def test_unrelated_answers_that_the_model_hardly_gives_are_no_control(after, verdict):
    prompt = IntervenedPrompt("It is [MASK].", "Paris", standing(0.98), standing(0.2), 0.98, 0.9)
    fact = IntervenedFact("f", ((1, 2),), (prompt,), (0.0007, after))
    report = intervention.JOB.report(Intervention(), [Finding(fact)])
    assert verdict in report.headline[1]
    assert any("Choose another set" in note for note in report.notes) == ("untested" in verdict)


@pytest.mark.parametrize(
    ("after", "opening"),
    [
        (standing(0.5, says="four"), "Rome beats the old answer on 1 of 1 edited prompt"),
        (standing(0.45, 2, "Rome"), "This edit damages the model: 1 of 1 unrelated prompt now predict Rome."),
        (standing(0.1, 2, "five"), "This edit damages the model: the answers of 1 unrelated prompt lose 80%"),
        (None, "No unrelated prompt was measured"),
    ],
)
def test_an_edit_that_damages_the_model_says_so_first(after, opening):
    own = EditedPrompt("It is [MASK].", "Paris", standing(0.5), standing(0.01, 2), standing(0.01, 9), standing(0.9))
    other = [EditedPrompt("Two plus two is [MASK].", "four", standing(0.5, says="four"), after)] if after else []
    findings = [Finding(EditedGroup(OWN, [own])), Finding(EditedGroup("unrelated", other))]
    assert editing.UPDATE.report(Update(name="e", to="Rome"), findings).headline[0].startswith(opening)


@pytest.mark.parametrize(
    ("rise", "new", "opening"),
    [
        (0.01, 0.1, "Rome beats"),
        (0.3, 0.1, "This edit damages the model: the loss on other text rises from 3.00 to 3.30."),
        (0.01, 0.6, "This edit damages its neighbours: the new answer now wins on 1 of 1 prompt"),
    ],
)
def test_so_does_one_that_raises_the_loss_or_spreads_to_its_neighbours(rise, new, opening):
    prompt = EditedPrompt("It is [MASK].", "Paris", standing(0.5), standing(0.5), standing(0.01), standing(new))
    findings = [Finding(EditedGroup(group, [prompt])) for group in (OWN, "neighbours", "unrelated")]
    report = editing.UPDATE.report(Update(name="e", to="Rome"), [*findings, Finding(Loss(3, 3 + rise))])
    assert report.headline[0].startswith(opening)


def test_an_edit_is_tested_for_damage_even_if_the_unrelated_set_is_related(kattr):
    found = kattr("edit", "update", "e", "france-en", "--to", "Rome", "--t", 0.1, "--unrelated", "italy-en", "--json")
    assert found.json["damage"]["unrelated"] is not None
    assert any("built-in unrelated facts stand in" in note for note in found.json["notes"])


@pytest.mark.parametrize(("erased", "interval"), [(3, (0.17, 0.83)), (6, (0.61, 1))])
def test_an_erasures_interval_counts_facts_and_not_their_paraphrases(erased, interval):
    prompts = [
        EditedPrompt("It is [MASK].", "x", standing(0.5), standing(0.1, 2 if fact < erased else 1), fact=str(fact))
        for fact in range(6)
        for _ in range(8)
    ]
    [success] = editing.ERASE.report(Erasure(name="e"), [Finding(EditedGroup(OWN, prompts))]).panels[0].series
    assert (success.low[0], success.high[0]) == pytest.approx(interval, abs=0.005)


def test_an_update_refuses_a_name_that_matches_several_sets(kattr):
    assert "names several: france-" in kattr("edit", "update", "e", "france-*", "--to", "Rome", code=2).stderr


def test_an_inspection_counts_a_fact_once_however_many_sets_have_it(inline_worker, tiny):
    lab = Lab(model=tiny)
    neuron = tuple(lab.neurons("france-en", t=0.1)[0])
    alone = lab.inspect(neuron, t=0.1).summary["facts"]
    lab.sets.copy("france-en", "again")
    assert len(alone) == len(lab.inspect(neuron, t=0.1).summary["facts"]) == 1


def test_a_sample_of_known_prompts_fills_its_limit(inline_worker, tiny):
    lab = Lab(model=tiny, method="gradient")
    texts = [f"{start} {each['prompt']}" for each in lab.sets.items("assorted-en") for start in "abc"]
    rows = [{"prompt": text, "target": "Paris", "fact": text, "relation": "one"} for text in texts]
    known = [row | {"target": lab.predict(row["prompt"]).predictions[0].text} for row in rows[::4]]
    known = [row for row in known if row["target"].isalpha()]
    lab.sets.add("mostly-unknown", known + [row for place, row in enumerate(rows) if place % 4])
    right = {each.prompt for each in lab.score_set("mostly-unknown") if each.rank == 1}
    assert 6 < len(right) < len(rows) / 3

    tested = lab.intervene("mostly-unknown", neurons=["1:2"], known_only=True, limit=6).summary["prompts"]
    erased = lab.edits.erase("gone", "mostly-unknown", known_only=True, limit=6).charts["prompts"]
    for sample in (tested, [row for row in erased if row["group"] == OWN]):
        assert len(sample) == 6 and {each["prompt"] for each in sample} <= right
