"""What `tamis --help` and each command's help show."""

import re
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tamis.cli.main import app

COMMANDS = get_command(app).commands


def help_of(*command):
    done = CliRunner().invoke(app, [*command, "--help"])
    assert done.exit_code == 0, done.output
    return re.sub(r"\x1b\[[0-9;]*m", "", done.output)


def test_the_commands_are_listed_in_groups():
    groups = {
        heading: re.findall(r"^│ (\w+)", rows, re.MULTILINE)
        for heading, rows in re.findall(r"╭─ (.*?) ─(.*?)╰", help_of(), re.DOTALL)
    }
    assert groups["Language models"] == ["generate", "perplexity", "tokens", "estimate"]
    assert "Commands" not in groups
    assert sorted(name for names in groups.values() for name in names) == sorted(COMMANDS)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_no_flag_looks_as_if_it_took_a_value(command):
    shown = help_of(*command.split())
    assert re.search(r"--help +Show this message", shown)
    assert "bool" not in shown.lower()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_each_of_its_options_are_explained(name):
    command = COMMANDS[name]
    for text in (command.help, *(param.help for param in command.params)):
        assert text[0].isupper(), text
        assert text.endswith("."), text
        assert len(text.split()) >= 4, text


def test_the_help_waits_for_no_large_library():
    code = "import sys, tamis.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "polars", "pydantic", "dvc", "ruamel"} & set(loaded)
