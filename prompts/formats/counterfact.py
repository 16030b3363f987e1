"""CounterFact's true facts, with their paraphrases."""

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
            paraphrases = row.get("paraphrase_prompts", [])
            if "{}" not in pattern or not isinstance(paraphrases, list):
                raise KattrError("the prompt needs {} for its subject, and paraphrase_prompts must be a list")
            relation = row["requested_rewrite"].get("relation_id")
            fact = {"target": target, "subject": subject, "relation": relation, "language": "en"}
            for opening in (pattern.replace("{}", subject), *paraphrases):
                reading.add("counterfact", make_item(fact | {"prompt": f"{as_text('prompt', opening)} {MASK}."}))
