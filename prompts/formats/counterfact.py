"""CounterFact's facts in its own, nested layout, with their new answers, paraphrases and neighbours."""

from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of, text_at
from kattr.prompts.formats.source import located
from kattr.prompts.items import MASK, as_text, make_item


def read(path: Path, reading: Reading) -> None:
    reading.describe("counterfact", description="CounterFact, by Meng et al. (2022).", tags="public")
    for line, row in rows_of(path, reading.ignored_fields, "requested_rewrite"):
        with located(path, line):
            pattern, subject = (text_at(row, "requested_rewrite", key) for key in ("prompt", "subject"))
            target = text_at(row, "requested_rewrite", "target_true", "str")
            paraphrases, neighbours = (row.get(key, []) for key in ("paraphrase_prompts", "neighborhood_prompts"))
            if "{}" not in pattern or not (isinstance(paraphrases, list) and isinstance(neighbours, list)):
                raise KattrError(
                    "the prompt needs {} for its subject, and paraphrase_prompts and neighborhood_prompts must be lists"
                )
            rewrite = row["requested_rewrite"]
            fact = {"target": target, "subject": subject, "relation": rewrite.get("relation_id"), "language": "en"}
            new = text_at(rewrite, "target_new", "str") if rewrite.get("target_new") else ""
            edit = {"new_target": new, "neighbours": [_masked(each) for each in neighbours]}
            reading.add("counterfact", make_item(fact | edit | {"prompt": _masked(pattern.replace("{}", subject))}))
            for opening in paraphrases:
                reading.add("counterfact", make_item(fact | {"prompt": _masked(opening)}))


def _masked(opening: object) -> str:
    return f"{as_text('prompt', opening)} {MASK}."
