"""The verdicts on the paper's claims, for a terminal."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from kattr.engine.paper.verdicts import FAILS, HOLDS, PARTLY, Judgement
from kattr_tui.text import plain

_STYLES = {HOLDS: "green", PARTLY: "yellow", FAILS: "red"}


def verdict_table(verdicts: Sequence[Judgement]) -> Table:
    table = Table("Fig.", "Verdict", "Claim and evidence", box=None, pad_edge=False)
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for each in verdicts:
        claim = plain(f"Control: {each.claim.claim}" if each.claim.control else each.claim.claim)
        verdict = Text(each.verdict, _STYLES.get(each.verdict, "dim"))
        checks = [
            plain(f"{'✓' if check.passed else '✗'} {test}: {check.evidence}", "dim")
            for test, check in zip(each.claim.tests, each.checks, strict=False)
        ]
        table.add_row(
            str(each.claim.figure), verdict, Text("\n").join([claim, *(checks or [plain(each.lacking, "dim")])])
        )
    return table
