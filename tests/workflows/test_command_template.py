import shutil
from pathlib import Path

import pytest

from mstm_tf.core.errors import InputError
from mstm_tf.workflows.campaign.command_template import CommandTemplate


def format_command(text):
    template = CommandTemplate.parse_text(text, "--command", ["a", "b"], ["a"])
    return template.format_arguments("run_1", {"a": 0.125, "b": 3.0})


def test_command_template_passes_shell_syntax_as_text():
    actual = format_command("echo 'two words' a={a} > $HOME/{name} ; {parameters}")
    expected = ["two words", "a=0.125", ">", "$HOME/run_1", ";", "a=0.125", "b=3"]
    assert actual == [shutil.which("echo"), *expected]


def test_command_template_copies_inputs_and_resolves_programs(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name in ("code.py", "deck.in", "../deck.in", "result.h5"):
        Path(name).touch()
    Path("solver").touch(0o755)
    text = f"echo code.py solver deck.in ../deck.in result.h5 {tmp_path}/deck.in"
    actual = CommandTemplate.parse_text(text, "--command", [], [])
    programs = [str(Path(name).absolute()) for name in ("code.py", "solver")]
    files = ["deck.in", "__/deck.in", "result.h5", f"{tmp_path}/deck.in"]
    assert actual.words[1:] == programs + files
    assert actual.input_files.keys() == {"deck.in", "__/deck.in"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("echo '{a}", "unclosed quotation mark"),
        ("./missing {a}", "not an executable file"),
        ("echo {a} {c}", r"unknown placeholder \{c\}"),
        ("echo {b}", r"needs \{a\}"),
    ],
)
def test_command_template_rejects_invalid_text(text, cause):
    with pytest.raises(InputError, match=cause):
        format_command(text)
