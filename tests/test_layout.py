"""What the import rules cannot hold."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_two_classes_have_one_name():
    files = [file for folder in ("engine", "store", "prompts", "kattr_tui") for file in (ROOT / folder).rglob("*.py")]
    nodes = [node for file in files for node in ast.parse(file.read_text()).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef) and not node.name.startswith("_"))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
