"""The report as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.export.figures import figure_bytes
from kattr.engine.export.layout import Layout
from kattr.engine.paper.fact_claims import RELATION_T
from kattr.engine.paper.grammar_claims import DECIDED_T
from kattr.engine.paper.language_claims import LANGUAGES
from kattr.engine.paper.verdicts import Judgement, SetsByName
from kattr.engine.views import VIEWS
from kattr.engine.views.view import show
from kattr.prompts.display import printable


@dataclass(frozen=True)
class Illustration:
    figure: int
    view: str
    sets: tuple[str, ...]
    panels: tuple[str, ...]
    parameters: Parameters = Parameters()  # noqa: RUF009
    heading: str = ""


_CAPITALS = ("france-en", "germany-en")
_PAIRS = ("agreement",)
_LANGUAGES = VIEWS["languages"].examples
_DIVIDED = Parameters(per_probability=True)
_ILLUSTRATIONS = (
    Illustration(1, "layers", ("france-en",), ("mean",)),
    Illustration(2, "layers", ("france-en",), ("std",)),
    Illustration(3, "layers", ("france-en",), ("max", "map1")),
    Illustration(4, "layers", ("germany-en",), ("mean", "std", "max", "map1")),
    Illustration(5, "overlap", (*_CAPITALS, "windows-en"), ("sweep",)),
    Illustration(6, "overlap", ("france-en", "cow-en", "windows-en"), ("sweep",)),
    Illustration(7, "overlap", _CAPITALS, ("layers",), Parameters(t=RELATION_T)),
    Illustration(8, "languages", _LANGUAGES, ("sweep", "matrix", "controls")),
    Illustration(9, "languages", _LANGUAGES, ("layers",)),
    Illustration(10, "agreement", _PAIRS, ("forms", "difference", "accuracy")),
    Illustration(10, "agreement", _PAIRS, ("forms", "difference"), _DIVIDED, "Control: scores divided by p"),
    Illustration(10, "kinds", VIEWS["kinds"].examples, ("where", "half_mass", "peak"), heading="Kinds of knowledge"),
    Illustration(11, "attractors", _PAIRS, ("variation", "counts", "accuracy")),
    Illustration(11, "attractors", _PAIRS, ("variation", "counts"), _DIVIDED, "Control: scores divided by p"),
    Illustration(12, "decided", _PAIRS, ("counts", "sides"), Parameters(t=DECIDED_T)),
)
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; width: 100% }
td, th { text-align: left; vertical-align: top; padding: .3em .6em; border-bottom: 1px solid #ddd }
h2 { margin-top: 2em } img { max-width: 100% } figure { margin: 1em 0 } figcaption, small { color: #555 }
.verdict { font-weight: 600; white-space: nowrap }
.holds { color: #006b4f } .partly { color: #8a5a00 } .does { color: #b3261e } .too { color: #666 }
"""


def report_html(about: Mapping[str, str], verdicts: Sequence[Judgement], by_name: SetsByName, divisible: bool) -> str:
    """`divisible` says whether scores may be divided by p, which only the probability objective allows."""
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>kattr report</title><style>{_STYLE}</style>',
        "<h1>The claims of “Finding patterns in Knowledge Attribution for Transformers”</h1>",
        "<p>Juneja and Agarwal, arXiv 2205.01366, tested by kattr. The paper's prompts are not available; the built-in "
        "ones are model-written. A score shows a neuron's influence on a prediction, not where a fact is stored.</p>",
        _table([], [[_text(label), _text(value)] for label, value in about.items()]),
        "<h2>Verdicts</h2><p>A claim holds if all of its checks pass, and partly if some do. Controls are kattr's own "
        "tests of confounds. Layer numbers in the checks are for twelve layers, and scale with the model's depth.</p>",
        _table(["Figure", "Claim", "Verdict", "Evidence"], [_summary_row(each) for each in verdicts]),
    ]
    for figure in sorted({each.figure for each in _ILLUSTRATIONS}):
        parts.append(f'<h2 id="figure-{figure}">Figure {figure}</h2>')
        parts += [_checks(each) for each in verdicts if each.claim.figure == figure]
        shown = (each for each in _ILLUSTRATIONS if divisible or not each.parameters.per_probability)
        parts += [_illustration(each, by_name) for each in shown if each.figure == figure]
    return "\n".join([*parts, "</html>\n"])


def _text(text: str) -> str:
    return escape(printable(text))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["".join(f"<th>{cell}</th>" for cell in header), *("".join(f"<td>{c}</td>" for c in row) for row in rows)]
    return "<table>" + "\n".join(f"<tr>{line}</tr>" for line in lines if line) + "</table>"


def _claim(judgement: Judgement) -> str:
    text = _text(judgement.claim.claim)
    return f"<small>Control:</small> {text}" if judgement.claim.control else text


def _verdict(judgement: Judgement) -> str:
    return f'<span class="verdict {judgement.verdict.split()[0]}">{judgement.verdict}</span>'


def _summary_row(judgement: Judgement) -> list[str]:
    link = f'<a href="#figure-{judgement.claim.figure}">{judgement.claim.figure}</a>'
    lines = [f"{'✓' if each.passed else '✗'} {_text(each.evidence)}" for each in judgement.checks]
    return [link, _claim(judgement), _verdict(judgement), "<br>".join(lines) or _text(judgement.lacking)]


def _checks(judgement: Judgement) -> str:
    items = [
        f"{'✓' if check.passed else '✗'} {_text(test)}: <b>{_text(check.evidence)}</b>"
        for test, check in zip(judgement.claim.tests, judgement.checks, strict=False)
    ]
    listing = "".join(f"<li>{item}</li>" for item in items or [_text(judgement.lacking)])
    return f"<p>{_claim(judgement)}: {_verdict(judgement)}</p><ul>{listing}</ul>"


def _illustration(plan: Illustration, by_name: SetsByName) -> str:
    heading = f"<h3>{plan.heading}</h3>" if plan.heading else ""
    view = VIEWS[plan.view]
    names = (LANGUAGES,) if plan.sets == _LANGUAGES and LANGUAGES in by_name else plan.sets
    try:
        data = show(view, [by_name[name] for name in names if name in by_name], plan.parameters)
    except NothingToShow as error:
        return f"{heading}<p>No figure. {_text(str(error))}</p>"
    panels = [each for key in plan.panels for each in data.panels if each.key == key]
    image = b64encode(figure_bytes(panels, "svg", Layout(4.6 * min(2, len(panels))))).decode()
    texts = {"t": f"t = {plan.parameters.t:g}", "p": f"P = {plan.parameters.p:g}"}
    thresholds = [text for name, text in texts.items() if name in view.uses]
    # The first chart's reading leaves out what the headline says.
    headline = data.headline if data.panels[0].key in plan.panels else ()
    caption = " ".join(
        [*headline, *(each.reading for each in panels), *data.notes, f"({' · '.join([*thresholds, data.caption])})"]
    )
    return (
        f'{heading}<figure><img alt="{_text(panels[0].title)}" src="data:image/svg+xml;base64,{image}">'
        f"<figcaption>{_text(caption)}</figcaption></figure>"
    )
