"""Experiments and edits in the app, by keys."""

from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.jobs import spec_of
from tests.support.driving import running_app

HOSTILE = "[/b][MASK]"


async def test_from_a_list_of_neurons_to_the_inspector_and_an_intervention(workspace, tiny):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("r")
        await app.sees("v lists")
        table = app.app.screen.query_one("#views").panel
        await app.press("v", "space", "space", "enter")
        await app.sees("inspect L{}:{}".format(*table.neuron(2)), "Where it is highest")
        await app.menu("Chart", "Stored facts")
        await app.sees("Stored facts that use it", "france-capital")
        await app.press("escape")
        await app.sees("2 neurons picked")
        await app.press("s", "enter")
        await app.sees("Suppressing neurons", "random neurons", "most active neurons", "on unrelated facts")
        assert spec_of(workspace.store.runs.recent()[0]).neurons == (table.neuron(0), table.neuron(1))
        await app.press("c", "v", "enter")
        await app.sees("rank before", "predicts after")
        await app.press("escape", "escape", "h", "enter")
        await app.sees("Suppressing neurons")


async def test_the_curve_and_the_methods_view(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.menu("Set", "Chart faithfulness")
        await app.press("enter")
        await app.sees("Faithfulness", "neurons removed")
        await app.press("escape", "5", ">")
        await app.sees("Press r to compare")
        await app.press("r", "enter")
        await app.sees("Faithfulness", "shapley")


async def test_a_mistake_in_a_form_keeps_it_open(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press(".")
        await app.type("nine")
        await app.press("enter")
        await app.sees("Write LAYER:INDEX")
        await app.type("9.1")
        await app.press("enter")
        await app.sees("no neuron L9:1")


async def test_an_edit_is_made_used_saved_and_undone(workspace, tiny, tmp_path):
    async with running_app(workspace, tiny) as app:
        await app.menu("Set", "Erase")
        await app.type(HOSTILE)
        await app.press("enter")
        await app.sees(f"edit:{HOSTILE}", "The original answers")
        await app.press("escape")
        await app.menu("More", "Browse the edits")
        await app.menu("Edit", "Save")
        await app.type(str(tmp_path / "saved"))
        await app.press("enter")
        await app.sees("Wrote")
        assert (tmp_path / "saved" / "config.json").exists()
        await app.press("enter")
        await app.sees("Not scored with these settings")
        assert app.app.session.settings == Settings(f"edit:{HOSTILE}")
        await app.menu("More", "Browse the edits")
        await app.press("d", "enter")
        await app.sees("No edits yet")
        assert app.app.session.settings == Settings(tiny)


async def test_a_fact_is_updated_and_updates_are_tested(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.menu("Set", "Update a fact")
        await app.fill(name="moved", to="Nairobi")
        await app.press("enter")
        await app.sees("edit:moved", "48 neurons in layer 0", "How the edit fares")
        await app.press("escape")
        await app.menu("Set", "Test edits")
        await app.fill(way="neurons, dense")
        await app.press("enter")
        await app.sees("n = 1 fact, each alone", "dense")


async def test_a_causal_model_counts_only_the_prompts_that_it_can_take(workspace, tiny_gpt):
    async with running_app(workspace, tiny_gpt) as app:
        await app.press("r")
        await app.sees("5/5 ●", "skip", "prompts end in their answer")
        await app.press("4", "0")
        await app.sees("Not scored yet: agreement-causal")
