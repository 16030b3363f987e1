"""A form starts or saves what it shows, and shows all that it will use."""

import re

from kattr.engine import Lab
from kattr.engine.scoring.settings import Settings
from tests.support.driving import running_app


async def test_the_arrows_do_not_swap_a_saved_answer_for_a_prediction(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("tab", "e", "ctrl+t")
        await app.sees("yours, rank")
        await app.press("down")
        assert app.app.screen.editors["target"].has_focus
        await app.press("enter")
        await app.until(lambda: "yours, rank" not in app.screen)
    assert Lab().sets.items("france-en")[0]["target"] == "Paris"


async def test_the_editors_rows_follow_an_answer_in_brackets(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("tab", "n")
        editor = app.app.screen
        for typed, rows in [("In [Rome].", ("Rome", "")), ("In [MASK].", ("Paris", "France"))]:
            await app.type(typed)
            assert (editor.values["target"], editor.values["subject"]) == rows
        await app.type("France has [berlin/london].")
        await app.fill(subject="France")
        await app.press("enter")
        await app.sees("9 of 9")
    added = Lab().sets.items("france-en")[-1]
    assert [added.get(name) for name in ("target", "foil", "subject", "fact")] == ["berlin", "london", "France", None]


async def test_an_open_runs_form_offers_a_set_as_it_is_now(workspace, tiny):
    lab = Lab(model=tiny)
    lab.run("italy-en")
    lab.sets.splice(lab.sets.get("italy-en"), 0, 3, [])
    async with running_app(workspace, tiny) as app:
        await app.press("h", "enter", "s")
        sizes = {label: sets[0].size for label, sets in app.app.screen._sets.items() if "italy-en" in label}
    assert sizes == {"italy-en": 8, "italy-en (as it is now)": 5}


async def test_other_scores_in_tokens_leave_the_apps_tokens_alone(workspace, tiny):
    Lab(model=tiny, method="gradient", at="all").run("france-en")
    async with running_app(workspace, tiny) as app:
        await app.view("tokens")
        await app.sees("There are other scores: method gradient")
        await app.press("o", "enter")
        assert app.app.session.settings == Settings(tiny, method="gradient")


async def test_a_setting_that_is_not_the_default_is_never_folded(workspace, tiny):
    Lab(model=tiny, objective="logit").intervene("france-en")
    async with running_app(workspace, tiny) as app:
        await app.press("h", "enter", "s")
        await app.sees("● logit")


async def test_a_report_gives_its_own_sets_and_neurons_before_older_picks(workspace, tiny):
    lab = Lab(model=tiny)
    lab.scan("cow-en")
    lab.inspect("L1:2", "italy-en")
    async with running_app(workspace, tiny) as app:
        app.app.session.pick(((0, 1), (0, 2)))
        await app.press("h", "enter")
        await app.sees("Run 2")
        await app.press("s")
        await app.sees("‹ italy-en ›", "L1:2")
        await app.press("escape", "S")
        await app.fill(name="own")
        await app.press("enter")
    assert lab.groups.get("own").neurons == ((1, 2),)


async def test_a_rule_without_effect_is_refused(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.menu("Set", "Score with")
        await app.fill(rule="dai")
        app.app.screen.editors["method"].focus()
        await app.press("right", "right")
        await app.sees("'rule' has no effect with the method activation")


async def test_again_says_which_choices_a_change_leaves_out(workspace, tiny):
    Lab(model=tiny).intervene("france-en", t=0.2)
    async with running_app(workspace, tiny) as app:
        await app.press("h", "r")
        await app.fill(neurons="L1:2")
        await app.sees("Changed: neurons.", "That leaves out: threshold.")


async def test_more_top_neurons_than_are_listed_come_from_a_lower_threshold(workspace, tiny):
    lab = Lab(model=tiny)
    listed = len(lab.neurons("france-en"))
    async with running_app(workspace, tiny) as app:
        await app.press("S")
        await app.fill(name="more", top=str(listed + 2))
        await app.sees("at threshold 0.")
        t = float(re.search(r"at threshold ([\d.]+)", app.screen)[1])
        await app.press("enter")
        assert app.app.session.parameters.t == 0.3
    rows = lab.view("overview", "france-en", t=t).rows[: listed + 2]
    assert len(rows) == listed + 2
    assert lab.groups.get("more").neurons == tuple((row["layer"], row["index"]) for row in rows)


async def test_many_reports_may_be_open_on_one_another(workspace, tiny):
    lab = Lab(model=tiny)
    run = lab.runs.get(lab.activations("paris", "L0:1").run)
    async with running_app(workspace, tiny, (80, 24)) as app:
        for _ in range(50):
            app.app.session.show_run(run)
        await app.settle()
        await app.sees("Each token")


async def test_a_part_of_a_models_name_is_not_taken_unasked_in_a_form_that_scrolls(workspace, tiny, tiny_gpt):
    Lab(model=tiny_gpt).run("cow-en")
    async with running_app(workspace, tiny, (80, 20)) as app:
        await app.press("m", *"tiny-g", "enter")
        await app.sees("That is part of a name")
        await app.press("down", "enter", "enter")
        assert app.app.session.settings.model == tiny_gpt


async def test_typing_replaces_a_prompts_answer(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("tab", "e", "tab", *"Rome", "enter")
    assert Lab().sets.items("france-en")[0]["target"] == "Rome"
