"""What a newcomer meets first: the help, the version, and the answers to slips of the hand."""

import configparser
import shlex
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

from hal.errors import SkitterError
from tools.cli import app


def skitter(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


def commands(command, words="skitter"):
    yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{words} {name}")


def test_every_command_has_an_example_of_itself():
    found = dict(commands(typer.main.get_command(app)))
    assert "skitter rig test" in found
    assert [words for words, each in found.items() if words not in each.help.partition("Example:")[2]] == []


def test_the_version_is_the_packages():
    (setup := configparser.ConfigParser()).read(Path(__file__).parents[2] / "setup.cfg")
    assert skitter("--version").output == f"skitter {setup['metadata']['version']}\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("demo --out policy.onnx", "ends in .gif"),
        ("demo --out absent/demo.gif", "make the folder absent"),
        ("demo --out folder.gif", "a file that you may write"),
        ("rig test --hal mock --out absent/test.html", "make the folder absent"),
        ("identify --hal mock --out absent/servos.toml", "make the folder absent"),
    ],
)
def test_a_mistake_is_refused_before_any_work(line, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("folder.gif").mkdir()
    with pytest.raises(SkitterError, match=cause):
        skitter(line)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.gif"]
