"""From a file of questions to an evaluation, its parts and a saved model, by the app's keys."""

from kattr.engine import Lab
from tests.support.driving import running_app


async def test_a_set_is_evaluated_and_its_replies_are_read(workspace, tiny_gpt):
    Lab(model=tiny_gpt).groups.save("some", "1:2 2:5 3:1")
    async with running_app(workspace, tiny_gpt, (80, 24)) as app:
        await app.menu("Set", "Evaluate")
        await app.fill(neurons="some", scale="30", tokens="4")
        await app.press("enter")
        await app.sees("replies have the answer", "with random ones", "chosen neurons")
        await app.press("c")
        await app.sees("The replies", "before", "after", "✗→✗")
        await app.press("escape")
        await app.menu("Set", "Filter or split")
        await app.fill(where="reply=wrong")
        await app.sees("is that of a reply in run 1")


async def test_questions_are_imported_by_a_template_and_keep_their_forms_in_the_editor(workspace, tiny, tmp_path):
    (file := tmp_path / "quiz.jsonl").write_text('{"question": "[b]Which?", "choices": ["x", "y", "z"], "answer": 2}')
    async with running_app(workspace, tiny, (160, 45)) as app:
        await app.press("i")
        await app.fill(file=str(file), template="letters")
        await app.sees("quiz: 1 prompt")
        await app.press("enter")
        await app.until(lambda: workspace.store.sets.find("quiz"))
        await app.sees("Answer: [C]")
        await app.menu("Prompt", "Edit the prompt")
        await app.sees("A | B")
        await app.fill(aliases="c | see")
        await app.press("enter")
        await app.until(lambda: Lab().sets.items("quiz")[0].get("aliases") == ["c", "see"])
    assert Lab().sets.items("quiz")[0]["foils"] == ["A", "B"]


async def test_a_model_is_saved_with_a_group_zeroed(workspace, tiny_gpt, tmp_path):
    Lab(model=tiny_gpt).groups.save("some", "1:2")
    async with running_app(workspace, tiny_gpt) as app:
        await app.menu("More", "Browse the groups")
        await app.menu("Group", "Save the model as a folder")
        await app.fill(folder=str(tmp_path / "zeroed"))
        await app.press("enter")
        await app.until((tmp_path / "zeroed" / "config.json").exists)
