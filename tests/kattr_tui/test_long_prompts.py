"""Tables of prompts that begin with many examples."""

from kattr.engine.analysis.data import ColumnFormat, Table
from kattr_tui.tables.layout import TableLayout


def test_a_table_with_no_width_cuts_a_long_prompt_around_its_answer():
    prompt = "An example. " * 200 + "The capital of France is [MASK]."
    table = Table.of_rows("", "", [{"prompt": prompt, "p": 0.5}])
    table.formats["prompt"] = ColumnFormat("prompt", style="prompt")
    row = TableLayout(table).row(0).plain
    assert len(row) < 200 and row.startswith("…") and "The capital of France is [MASK]." in row
