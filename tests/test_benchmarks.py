import ast
from importlib import import_module
from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_what_a_benchmark_imports_from_the_project_exists(script):
    """They take too long to run here, and a rename would otherwise break them unseen."""
    nodes = ast.walk(ast.parse(script.read_text()))
    imports = [n for n in nodes if isinstance(n, ast.ImportFrom) and n.module.startswith("lesion_")]
    missing = [
        a.name for n in imports for a in n.names if not hasattr(import_module(n.module), a.name)
    ]
    assert missing == []
