"""A job's command, form and Python call come from one spec, so they accept and refuse the same things."""

import inspect
import math

import numpy as np
import pytest

from kattr.engine import KattrError, Lab
from kattr.engine.experiments import EXPERIMENTS, errands
from kattr.engine.records.options import Neurons, Numbers, OtherSet, Sets, Texts
from kattr_tui.experiments.forms import JobForm
from tests.support.driving import running_app

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
JOBS = [*EXPERIMENTS.values(), errands.PREDICT, errands.TWINS]
GOOD = {"sets": "france-en", "set": "france-en", "neurons": "L1:2", "prompt": "It is [MASK].", "text": "Rome"}
GOOD |= {"name": "mine", "to": "Rome"}
CONFLICTS = [
    ("intervention", {"neurons": "L1:2", "dai": True}, "'dai' has no effect"),
    ("intervention", {"neurons": "L1:2", "source": "france-fr"}, "'source' has no effect"),
    ("intervention", {"dai": True, "t": "0.2"}, "'t' has no effect"),
    ("intervention", {"t": "2"}, "'t' is 2"),
    ("select", {"criterion": "lape", "top": "5"}, "'top' has no effect"),
    ("select", {"by": "language"}, "'by' has no effect"),
    ("scan", {"by": "language"}, "'by' has no effect"),
    ("generate", {"value": "2"}, "one of 'scale' and 'value'"),
    ("generate", {"temperature": "0.001"}, "at least 0.01"),
    ("inspection", {"neurons": "L1:2,L1:3"}, "at most 1"),
    ("prediction", {"foil": "Rome"}, "'foil' has no effect"),
]


def good_choices(job):
    required = {name: GOOD[name] for name, field in job.spec.fields().items() if field.is_required}
    return required | ({"neurons": "L1:2", "scale": "5"} if job.name == "generate" else {})


def bad_values(field):
    option = field.option
    if field.type in (int, float, Numbers):
        outside = [bound + step for bound, step in ((option.low, -1), (option.high, 1)) if math.isfinite(bound)]
        return ["many", "nan", *map(str, outside), *(["1.5"] if field.type is int else [])]
    by_type = {Neurons: ["L1", "1:x"], Sets: ["absent"], OtherSet: ["absent"], Texts: ["absent", "absent.txt"]}
    return ["other"] if option.choices else by_type.get(field.type, [])


def cases_of(job):
    for name, field in job.spec.fields().items():
        for value in bad_values(field):
            yield {name: value}, ""
        if field.is_required and field.type != Sets and not field.option.argument:
            yield {name: None}, f"'{name}' is missing"
    yield from ((choices, message) for name, choices, message in CONFLICTS if name == job.name)


def command_words(job, choices):
    fields = job.spec.fields()
    given = {name: choices[name] for name in fields if choices.get(name) is not None}
    arguments = [value for name, value in given.items() if fields[name].option.argument]
    options = [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in given.items()
        if not fields[name].option.argument
    ]
    return [*job.verb.split(), *options, "--", *arguments]


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
async def test_a_bad_choice_gets_one_error_from_python_the_command_and_the_form(job, workspace, tiny, kattr):
    lab = Lab(model=tiny)
    cases = [*cases_of(job)]
    assert cases
    async with running_app(workspace, tiny) as app:
        form = JobForm(app.app.session, job, {"sets": (lab.sets.get("france-en"),)})
        await app.app.push_screen(form)
        await app.settle()
        untouched = form.values
        for bad, expected in cases:
            choices = good_choices(job) | bad
            with pytest.raises(KattrError) as raised:
                lab.submit(job, **choices)
            message = raised.value.sentence
            [(name, value), *_] = bad.items()
            assert expected in message and (expected or name in message or value in message)
            assert kattr(*command_words(job, choices), code=2).stderr == f"Error: {message}\n"
            if job.spec.fields()[name].type == Sets:  # a form offers only the sets that exist
                continue

            typed = {name: "yes" if value is True else value or "" for name, value in choices.items()}
            for name, text in (untouched | typed).items():
                form.editors[name].value = text
            await app.pilot.pause()
            await app.press("enter")
            assert form._problem == message
    assert not lab.runs.all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trace france-en --baseline zero", "'baseline' is zero, which trace cannot use"),
        ("trace france-en --at subject", "Leave it out, and it is all"),
        ("circuit agreement --objective logit", "Leave it out, and it is margin"),
        ("scan --rule quick", "No such option"),
        ("sets import some.csv --rule quick", "No such option"),
        ("run france-en --model a --models a,b", "--model or --models"),
        ("intervene france-en --top 3", "no option of intervene named 'top'"),
        ("intervene france-en --curve --dai", "no option of intervene --curve named 'dai'"),
        ("intervene france-en --amplify --scale 3", "only one of 'scale' and 'amplify'"),
    ],
)
def test_a_command_ignores_no_option(kattr, words, message):
    assert message in kattr(*words.split(), code=2).stderr


def test_python_refuses_the_same_settings(inline_worker, tiny):
    with pytest.raises(KattrError, match="'at' is subject, which trace cannot use"):
        Lab(model=tiny).trace("france-en", at="subject")
    with pytest.raises(KattrError, match="no option of scan named 'rule'"):
        Lab(model=tiny).scan(rule="quick")
    Lab(model=tiny).predict("It is [MASK].")
    with pytest.raises(KattrError, match="no effect on a masked model"):
        Lab(model=tiny).generate("It is [MASK].", "1:2", scale=2, tokens=3)


def test_a_scan_with_a_past_run_reads_that_runs_prompts(kattr):
    kattr("run", "france-en")
    assert kattr("scan", "--run", 1, "--json").json["texts"] == 8


def test_a_rule_outlasts_a_method_that_has_none():
    assert Lab(rule="gauss:16").using(method="gradient").using(method="ig").settings.rule == "gauss:16"
    assert Lab(rule="gauss:16", method="gradient").using(method="ig").settings.rule == "gauss:16"


def test_values_may_come_as_python_has_them(inline_worker, tiny):
    lab = Lab(model=tiny)
    assert lab.scan(["france-en", "cow-en"]).run == lab.scan("france-en", "cow-en").run
    assert lab.select(test=None, top=np.int64(3)).run == lab.select(top=3).run
    amplified = lab.intervene("france-en", amplify=True, neurons=np.array([[1, 2]]), dai=False)
    assert amplified.run == lab.intervene("france-en", scale=2, neurons=(1, 2)).run


ODD = [None, 16, 1.5, "abc", b"abc", ["a", "b"], {"a": 1}, object(), True]
USUAL = {"name": "france-en", "new_name": "other", "set_name": "france-en", "run": 1, "a": 1, "b": 1, "notes": "n"}
USUAL |= {"prompt": "It is [MASK].", "target": "Rome", "text": "Rome", "neuron": "1:2", "neurons": "1:2"}
USUAL |= {"pairs": [], "items": [("It is [MASK].", "Rome")], "models": "absent/", "by": "language", "folder": "out"}
USUAL |= {"path": "out.csv", "job": "trace"}
PUBLIC = {
    "": "using predict score score_many score_set neurons run run_models pin view submit intervene faithfulness trace "
    "circuit graph compare inspect activations scan select generate reproduce",
    "sets": "items add import_file filter split twins download export copy remove",
    "runs": "all get wait pause resume cancel retry again failures report diff name export import_file sets remove",
    "edits": "update erase save undo",
    "groups": "save get note export remove",
}


def test_an_odd_argument_is_refused_in_words(inline_worker, tiny, tmp_path, monkeypatch):
    """Each public call gets each odd value for each of its parameters. Any other error than kattr's own fails."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    lab = Lab(model=tiny, method="gradient")
    lab.run("france-en")
    lab.groups.save("france-en", "1:2")

    def no_work(*_arguments, **_named):
        raise KattrError("The test needs no work done.")

    monkeypatch.setattr(type(lab.workspace), "start", no_work)
    monkeypatch.setattr("kattr.engine.lab.lab.pin_afresh", no_work)
    calls = [getattr(getattr(lab, part, lab), name) for part, names in PUBLIC.items() for name in names.split()]
    failures = []
    for call in [*calls, Lab]:
        parameters = [each for each in inspect.signature(call).parameters.values() if each.kind != each.VAR_KEYWORD]
        for odd_one in parameters:
            for odd in ODD:
                values = {each: odd if each is odd_one else usual_for(call, each) for each in parameters}
                named = {each.name: value for each, value in values.items() if each.kind == each.KEYWORD_ONLY}
                try:
                    call(*(value for each, value in values.items() if each.name not in named), **named)
                except (KattrError, OSError):
                    pass
                except Exception as error:
                    failures.append(f"{call.__qualname__}({odd_one.name}={odd!r}): {error!r}")
    assert not failures, "\n".join(failures)


def usual_for(call, parameter):
    if parameter.default is not parameter.empty:
        return parameter.default
    return "layers" if (call.__name__, parameter.name) == ("view", "name") else USUAL.get(parameter.name, "france-en")
