"""Scans, typed text, selection, groups and steering, by the app's keys."""

from kattr.engine import Lab
from kattr.engine.scoring.settings import Settings
from tests.support.driving import running_app


async def test_from_a_neuron_to_its_examples_a_typed_text_and_steering(workspace, tiny_gpt):
    async with running_app(workspace, tiny_gpt, (160, 45)) as app:
        await app.press(".")
        await app.type("2:5")
        await app.press("enter")
        await app.sees("Where it is highest", "Where it is lowest")
        await app.menu("Neurons", "Show activations")
        await app.type("[bold]Paris")
        await app.press("enter")
        await app.sees("[bold]Paris", "of its range", "···· 0 ····")
        await app.press("t")
        await app.fill(prompt="The capital of France is", scale="5")
        await app.press("enter")
        await app.sees("before", "after: scaled by 5", "the loss goes from")


async def test_the_inspector_never_puts_its_own_scan_in_place_of_the_users(workspace, tiny):
    lab = Lab(model=tiny)
    lab.inspect("2:5")
    scan = lab.scan("cow-en").run
    async with running_app(workspace, tiny) as app:
        await app.press("h", "j", "enter")
        await app.sees("Where it is highest")
    assert [run.id for run in lab.runs.all() if run.kind == "scan"] == [scan]


async def test_an_old_inspection_scans_only_when_it_is_run_again(workspace, tiny):
    lab = Lab(model=tiny)
    lab.inspect("2:5")
    async with running_app(workspace, tiny) as app:
        await app.press("h", "enter")
        await app.sees("Press r and enter for examples")
        assert len(lab.runs.all()) == 1
        await app.press("r", "enter")
        await app.sees("Where it is highest")


async def test_from_a_selection_to_a_group_and_its_test(workspace, tiny, tmp_path):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.menu("Set", "Scan")
        await app.type("france-en cow-en")
        await app.press("enter")
        await app.sees("The texts")
        await app.menu("More", "Select")
        await app.press("enter")
        await app.sees("on there")
        await app.press("S")
        await app.type("paris")
        await app.press("tab", "tab", "right", "enter")
        await app.sees("Saved paris")
        await app.press("escape", "escape", "escape")
        await app.menu("More", "Browse the groups")
        await app.sees("20 neurons")
        await app.menu("Group", "Change")
        await app.type("[b]mine")
        await app.press("enter")
        await app.sees("[b]mine")
        await app.menu("Group", "Export")
        await app.type(str(tmp_path / "mask.npy"))
        await app.press("enter", "enter")
        assert app.app.session.picked == Lab().groups.get("paris").neurons and (tmp_path / "mask.npy").exists()
        await app.press("s", "enter")
        await app.sees("Suppressing neurons", "suppress 20 neurons")
        await app.press("escape")
        await app.menu("More", "Browse the groups")
        await app.press("d", "enter")
        await app.sees("No groups yet")


async def test_neurons_stay_with_their_model(workspace, tiny, tiny_gpt):
    Lab(model=tiny_gpt).inspect("2:5")
    Lab(model=tiny).groups.save("mine", "1:2")
    async with running_app(workspace, tiny) as app:
        session = app.app.session
        await app.press("h", "enter", "s")
        await app.sees("Suppress or amplify", "L2:5")
        await app.press("enter")
        await app.sees("Suppressing")
        assert workspace.store.runs.recent(1)[0].model == tiny_gpt
        await app.press("escape", "escape", "escape")
        await app.menu("More", "Browse the groups")
        await app.press("enter")
        assert session.picked == ((1, 2),)
        session.choose(Settings(tiny_gpt), "auto")
        assert session.picked == ()
        session.choose(Settings(tiny), "auto")
        await app.press("escape")
        assert session.picked == ()
