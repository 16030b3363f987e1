"""Takes a user's scanned and tested texts, and the folders of their files, out of a run that is being exported."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.finding import Finding
from kattr.engine.experiments.inspection.spec import Inspected, PreparedInspection
from kattr.engine.experiments.on_text.selection.spec import PreparedSelection
from kattr.engine.experiments.on_text.steering import Steering
from kattr.engine.experiments.spec import Spec
from kattr.engine.records.runs import Run
from kattr.prompts.builtin import assorted_facts
from kattr.prompts.errors import KattrError
from kattr.prompts.texts import filled
from kattr.store.findings import Record

# Each text leaves a blank, since reports count the texts. No text that was read is empty.
_WITHHELD = ""
_NO_EXAMPLES = "The scan's examples are left out, since this run came in a run file."


def without_texts(run: Run, findings: list[Record]) -> tuple[str, list[Record]]:
    """Returns the run's job and findings without the user's texts and folders. The report's numbers all stay."""
    if run.kind not in EXPERIMENTS:
        return run.job, findings
    spec = EXPERIMENTS[run.kind].spec_from(run.job)
    spec = replace(spec, **{name: tuple(Path(file).name for file in own) for name, own in spec.files_by_field.items()})
    if isinstance(spec, PreparedSelection):
        blanks = {group: [_WITHHELD] * len(own) for group, own in spec.stored.texts.items()}
        return replace(spec, stored=replace(spec.stored, texts=blanks)).to_json(), findings
    if isinstance(spec, Steering):
        built_in = set(map(filled, assorted_facts().items))
        kept = tuple(text if text in built_in else _WITHHELD for text in spec.stored)
        return replace(spec, stored=kept).to_json(), findings
    if isinstance(spec, PreparedInspection) and spec.stored.scanned:
        # The spec changes too, so that this run is not reused for a new inspection, which would have examples.
        stored = replace(spec.stored, scanned=replace(spec.stored.scanned, highest=(), lowest=()))
        return replace(spec, stored=stored).to_json(), [_without_examples(each) for each in findings]
    return spec.to_json() if spec.files else run.job, findings


def check_has_texts(spec: Spec) -> None:
    """Refuses an imported run whose texts were left out, since it would be tested on blanks."""
    texts: Sequence[str] = ()
    if isinstance(spec, PreparedSelection):
        texts = [text for own in spec.stored.texts.values() for text in own]
    elif isinstance(spec, Steering):
        texts = spec.stored
    if _WITHHELD in texts:
        raise KattrError("This run came in a run file, which leaves out its test's texts. Start it afresh with --test.")


def _without_examples(record: Record) -> Record:
    finding = Finding.from_record(record, [Inspected])
    found = finding.measured
    if not (isinstance(found, Inspected) and found.highest):
        return record
    return Finding(replace(found, highest=[], lowest=[]), [*finding.notes, _NO_EXAMPLES]).record()
