"""The Tokens view, traces, circuits and twins, by the app's keys."""

from kattr.engine import Lab
from tests.support.driving import running_app
from tests.support.samples import FOUND_ON, JUDGED_ON


def only(workspace, add_set, *items):
    workspace.store.sets.remove([each for each in workspace.store.sets.all() if each.name != "assorted-en"])
    add_set("pairs", *items)


async def test_from_the_map_to_a_neurons_test(workspace, tiny_gpt, add_set):
    only(workspace, add_set, *FOUND_ON)
    async with running_app(workspace, tiny_gpt, (80, 24)) as app:
        await app.press("G", "2")
        await app.sees("Press r to score", "at every token")
        await app.press("r", "enter")
        await app.sees("Score by layer and token", "France*", "tab here to move")
        await app.press("tab", "tab", *["left"] * 4, *["down"] * 5, "up", "right")
        await app.sees("layer 1 at “France*”", "arrows move")
        assert app.app.session.parameters.t == 0.3

        await app.press("enter")
        await app.sees("Layer 1 at France*", "kept by")
        await app.press("space")
        [(layer, index)] = app.app.session.picked
        assert layer == 1
        await app.press("s", "enter")
        await app.sees(f"suppress L1:{index} at every token", "Suppressing neurons")
        await app.press("escape", "v")
        await app.menu("Chart", "Line up")
        await app.sees("Score by layer and role", "subject, last")
        await app.press("1")
        await app.sees("Not scored with these settings", "There are other scores: at every token")
        assert app.app.session.settings.at == "answer"


async def test_the_tokens_view_stays_on_the_set_under_the_cursor(workspace, tiny_gpt, add_set):
    add_set("pairs", *FOUND_ON)
    async with running_app(workspace, tiny_gpt) as app:
        await app.press("G", "2")
        await app.sees("Not scored yet: pairs")
        await app.press("1")
        await app.sees("Which neurons carry this fact?", "Not scored yet: pairs")


async def test_a_trace_and_a_circuit(workspace, tiny_gpt, add_set):
    only(workspace, add_set, *FOUND_ON, *JUDGED_ON)
    async with running_app(workspace, tiny_gpt, (160, 45)) as app:
        await app.press("G")
        await app.menu("Set", "Trace")
        await app.sees("It takes about")
        await app.press("enter")
        await app.sees("Exact patching: feed-forward", "Estimate from the scores")
        assert Lab().runs.recipe(1).settings.baseline == "twin"
        await app.press(*["left"] * 4, *["up"] * 5, "down")
        await app.until(lambda: app.screen.count("layer 0 at “capital*”: 0") == 2)
        await app.press("escape")
        await app.menu("Set", "Find a circuit")
        await app.press("tab")
        await app.type("assorted-en")
        await app.press("enter")
        await app.sees("A circuit needs usable pairs")


async def test_twins_are_made(workspace, tiny_gpt, add_set):
    only(workspace, add_set, *((each.prompt, each.target, "", each.subject) for each in JUDGED_ON[::4]))
    async with running_app(workspace, tiny_gpt) as app:
        await app.press("G")
        await app.menu("Set", "Make twins")
        await app.press("enter")
        await app.until(lambda: "pairs-twins" in app.screen and "Make twins" not in app.screen)
    assert [each["foil"] for each in Lab().sets.items("pairs-twins")] == ["Rome", "Berlin"]


async def test_from_a_map_of_heads_to_a_heads_attention_and_its_test(workspace, tiny_gpt, add_set):
    only(workspace, add_set, *FOUND_ON)
    async with running_app(workspace, tiny_gpt, (80, 24)) as app:
        await app.press("G")
        await app.menu("Set", "Trace")
        await app.press("tab", "left", "enter")
        await app.sees("Exact patching: attention heads", "enter inspects")
        await app.press(*["left"] * 4, *["up"] * 4, "right", "down", "down")
        await app.sees("◆ H1:2")
        await app.press("enter")
        await app.sees("inspect H1:2", "Attention from where the answer is read", "The capital of France is")
        await app.press("s", "enter")
        await app.sees("suppress H1:2", "Suppressing heads")


async def test_a_graph_is_walked_and_its_neuron_inspected(workspace, tiny_gpt, add_set):
    only(workspace, add_set, *FOUND_ON, *JUDGED_ON)
    async with running_app(workspace, tiny_gpt, (80, 24)) as app:
        await app.press("G")
        await app.menu("Set", "Find a graph")
        await app.sees("objective margin", "memory")
        await app.fill(test="pairs", neurons="1")
        await app.press("enter")
        await app.sees("Strongest paths", "input ", "arrows move")
        report = Lab().runs.report(1)
        [neuron] = report.charts["neurons"]
        name = f"L{neuron['layer']}:{neuron['index']}"
        nodes = [row["node"] for row in report.charts["graph"]]
        await app.press(*["left"] * 9)
        await app.sees("◆ input", "reads 0")
        await app.press("right")
        await app.sees(f"◆ {next(row['target'] for row in report.rows if row['source'] == 'input')} ")
        await app.press(*["left"] * 9, *["down"] * nodes.index(name))
        await app.sees(f"◆ {name}  promotes {neuron['promotes'].split()[0]}")
        await app.press("enter")
        await app.sees(f"inspect {name}")
