import re
from importlib import import_module
from pathlib import Path

import pytest

SCRIPTS = re.findall(
    r'^lesion-\w+ = "(.+):app"', (Path(__file__).parents[1] / "pyproject.toml").read_text(), re.M
)


@pytest.mark.parametrize("module", SCRIPTS)
def test_help_shows_what_to_type_and_no_python_types(invoke, module):
    if module.startswith("lesion_demo"):
        pytest.importorskip("gradio")
    app = import_module(module).app
    names = [command.callback.__name__ for command in app.registered_commands]
    for subcommand in [[], *([name] for name in names if len(names) > 1)]:
        page = invoke(app, *subcommand, "--help").stdout
        assert re.search(r"--help +Show this", page)
        assert not re.search(r"<\w|list\[|\bBOOL\b", page)


def test_an_option_that_takes_a_value_shows_its_kind(invoke):
    page = invoke(import_module("lesion_edge.commands.segment").app, "--help").stdout
    assert re.search(r"--mm-per-px +(NUMBER|FLOAT)", page)
