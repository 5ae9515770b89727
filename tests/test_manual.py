"""The manual's quick examples and notebook run, and its commands parse.

The site's build, in .ci/run, checks the links.
"""

import os
import re
import shlex
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import nbclient
import nbformat
import pytest
from cyclopts import App

from mstm_tf.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
NOTEBOOK = ROOT / "docs/quickstart.ipynb"
PAGES = [ROOT / "README.md", ROOT / "saved_models/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


class CodeBlock(NamedTuple):
    page_name: str
    language: str
    is_quick: bool
    code: str


CODE_BLOCKS = [
    CodeBlock(page.name, language, bool(quick_flag), code)
    for page in PAGES
    for language, quick_flag, code in re.findall(
        r"```(\w+)( quick)?\n(.*?)```", page.read_text("utf-8"), re.S
    )
]


def parse_commands(code):
    lines = re.findall(r"(?:python -m mstm_tf\.|\bmstm )(\w.*)", code.replace("\\\n", " "))
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize(
    "block", [block for block in CODE_BLOCKS if block.is_quick], ids=lambda block: block.page_name
)
def test_quick_example_runs(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("saved_models").symlink_to(ROOT / "saved_models")
    if block.language == "python":
        exec(block.code, {})
    for arguments in parse_commands(block.code):
        main(arguments)
        assert Path(arguments[arguments.index("--out") + 1]).exists()


def test_documented_commands_parse():
    commands = [arguments for block in CODE_BLOCKS for arguments in parse_commands(block.code)]
    assert len(commands) > 15
    for name, *arguments in commands:
        app = App(exit_on_error=False)
        app.default(getattr(import_module(f"mstm_tf.{name}"), name))
        app.parse_args(arguments)


def test_reference_lists_every_command():
    reference = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    assert re.findall(r"Generated from \[`(\w+)`", reference) == list(COMMANDS)


def test_notebook_stores_no_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK, 4).cells)


def test_notebook_runs_and_plots(monkeypatch):
    # The kernel is another process, which must import this checkout and plot inline.
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbclient.execute(nbformat.read(NOTEBOOK, 4), cwd=NOTEBOOK.parent)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
