"""Scans, typed text, selection, groups and steering, by the app's keys."""

from kattr.engine import Lab
from kattr.engine.scoring.settings import Settings
from tests.support.driving import running_app


async def test_from_a_neuron_to_its_examples_a_typed_text_and_steering(workspace, tiny_gpt):
    async with running_app(workspace, tiny_gpt, (160, 45)) as app:
        await app.press(".")
        await app.type("2:5")
        await app.press("enter")
        await app.sees("No text has been scanned")
        await app.press("$", "enter")
        await app.sees("Inspecting a neuron now shows its examples")
        await app.press("escape", "escape", ".")
        await app.type("2:5")
        await app.press("enter")
        await app.sees("Where it is highest", "Where it is lowest")
        await app.press("t")
        await app.type("[bold]Paris")
        await app.press("enter")
        await app.sees("[bold]Paris", "of its range", "···· 0 ····")
        await app.press("*")
        await app.fill(prompt="The capital of France is", scale="5")
        await app.press("enter")
        await app.sees("before", "after: scaled by 5", "the loss goes from")


async def test_from_a_selection_to_a_group_and_its_test(workspace, tiny, tmp_path):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("$")
        await app.type("france-en cow-en")
        await app.press("enter")
        await app.sees("The texts")
        await app.press("^", "enter")
        await app.sees("Each group's neurons")
        await app.press("#")
        await app.type("paris")
        await app.press("tab", "right", "enter")
        await app.sees("Saved paris")
        await app.press("escape", "escape", "&")
        await app.sees("20 neurons")
        await app.press("e")
        await app.type("[b]mine")
        await app.press("enter")
        await app.sees("[b]mine")
        await app.press("x")
        await app.type(str(tmp_path / "mask.npy"))
        await app.press("enter", "enter")
        assert app.app.session.picked == Lab().groups.get("paris").neurons and (tmp_path / "mask.npy").exists()
        await app.press("S", "enter")
        await app.sees("Suppressing them", "suppress 20 neurons")
        await app.press("escape", "&", "d", "enter")
        await app.sees("No groups yet")


async def test_a_selection_also_starts_from_the_main_screen(workspace, tiny):
    Lab(model=tiny).scan("france-en", "cow-en")
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("^", "enter")
        await app.sees("Each group's neurons")


async def test_neurons_stay_with_their_model(workspace, tiny, tiny_gpt):
    Lab(model=tiny_gpt).inspect("2:5")
    Lab(model=tiny).groups.save("mine", "1:2")
    async with running_app(workspace, tiny) as app:
        session = app.app.session
        await app.press("H", "enter", "S")
        await app.sees(f"{tiny_gpt[-8:]}: Suppress")
        await app.press("enter")
        await app.sees("Suppressing")
        assert workspace.store.runs.recent(1)[0].model == tiny_gpt
        await app.press("escape", "escape", "escape", "&", "enter")
        assert session.picked == ((1, 2),)
        session.choose(Settings(tiny_gpt), "auto")
        assert session.picked == ()
        session.choose(Settings(tiny), "auto")
        await app.press("escape")
        await app.sees("No neuron is picked")
        assert session.picked == ()
