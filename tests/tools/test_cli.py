"""What a newcomer meets first: the help, the version, and the answers to slips of the hand."""

import configparser
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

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


def test_no_summary_is_cut_short_on_a_narrow_terminal():
    cut = [
        line
        for line in CliRunner().invoke(app, "--help", terminal_width=78).output.splitlines()[1:]
        if "..." in line
    ]
    assert cut == []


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
        ("reproduce hexapod --out notes/study", "notes is not a folder; correct --out"),
        ("rig serve --folder notes", "notes is not a folder; correct --folder"),
        ("rig serve --folder rig --world floor", "choose from stand, none, flat"),
        ("rig serve --folder rig --port absent", "plug the adapter in"),
        ("run --hal mock --socket notes", "is not a socket"),
    ],
)
def test_a_mistake_is_refused_before_any_work(line, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("folder.gif").mkdir()
    Path("notes").touch()
    with pytest.raises(SkitterError, match=cause):
        skitter(line)
    assert {path.name for path in tmp_path.iterdir()} == {"folder.gif", "notes"}


@pytest.mark.parametrize(("hal", "robot"), [("sim", "minipupper2"), ("hardware", "spiderpi")])
def test_a_policy_chooses_the_robot_only_in_a_simulation(hal, robot, monkeypatch):
    configs = []
    monkeypatch.setattr("tools.run.run_controller", lambda config, *_: configs.append(config))
    skitter(f"run --hal {hal} --policy trot")
    assert [config.robot for config in configs] == [robot]


def test_the_rig_refuses_a_robot_of_your_own(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "tools.rig.serve.load_robot", lambda _: SimpleNamespace(name="rex", description="its TOML")
    )
    with pytest.raises(SkitterError, match="no board for rex"):
        skitter(f"rig serve --robot rex --folder {tmp_path}")


@pytest.mark.parametrize(
    ("moment", "status"),
    [
        ("event == 'import' and arguments[0] == 'typer'", -2),
        ("event == 'socket.__new__' and sys._getframe(2).f_code.co_name == 'socketpair'", 0),
    ],
    ids=["importing", "making the event loop"],
)
def test_ctrl_c_as_it_starts_gives_no_traceback(moment, status, tmp_path):
    (tmp_path / "config.toml").write_text('[recorder]\nfolder = "recordings"\n')
    program = (
        "import signal, sys; signal.signal(2, signal.default_int_handler); "
        f"sys.addaudithook(lambda event, arguments: {moment} and signal.raise_signal(2)); "
        "from tools.__main__ import main; main()"
    )
    options = ["--hal", "mock", "--config", tmp_path / "config.toml", "--socket", tmp_path / "socket"]
    command = [sys.executable, "-c", program, "run", *options]
    ended = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=60)
    assert ended.returncode == status and "Traceback" not in ended.stderr
