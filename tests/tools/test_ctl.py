import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import skitter
from hal.errors import SkitterError
from tests.live import live_controller
from tools.cli import app


def ctl(live, *arguments):
    environment = {"SKITTER_SOCKET": str(live.path)}
    return CliRunner().invoke(app, ["ctl", *arguments], env=environment, catch_exceptions=False).stdout


def commands(live):
    return {tuple(tick.command) for tick in live.ticks if tick.state == "walking"}


def test_each_command_returns_once_it_is_done():
    with live_controller() as live:
        script = {
            "status": "limp",
            "stand": "standing",
            "walk --vx 0.1 --vy -0.05 --seconds 0.2": "standing",
            "walk --yaw-rate 0.2 --seconds 0.2": "standing",
            "stop": "standing",
            "sit": "limp",
            "estop": "fault",
            "policy": "fault",
            "reset": "limp",
        }
        for line, state in script.items():
            assert json.loads(ctl(live, *line.split(), "--json"))["state"] == state == live.state()
        assert commands(live) == {(0.1, -0.05, 0), (0, 0, 0.2)}
        assert "last stop  asked to stop" in ctl(live, "status")
        assert not any(live.emulation.servos.holding)


def test_a_fixed_pace_is_the_default_and_mistakes_move_nothing():
    with live_controller(inputs=("attitude",)) as live:
        with pytest.raises(SkitterError, match="stand first"):
            ctl(live, "walk")
        ctl(live, "stand")
        mistakes = {
            "--seconds 31": "at most 30 s",
            "--seconds nan": "at most 30 s",
            "--vx nan": "finite",
            "--vx 0.1": "own pace",
            "--yaw-rate 0.2": "ignore",
        }
        for options, cause in mistakes.items():
            with pytest.raises(SkitterError, match=cause):
                ctl(live, "walk", *options.split())
        assert not commands(live)
        ctl(live, "walk", "--seconds", "0.2")
        assert commands(live) == {(0.4, 0, 0)}


def test_the_documented_client_works():
    with live_controller() as live, skitter.Client(live.path) as robot:
        with pytest.raises(skitter.RequestRefused):
            robot.drive(0.1)
        assert robot.status()["robot"] == "spiderpi"


def test_without_a_controller_there_is_one_line_and_nothing_heavy_was_imported(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "tools", "ctl", "status", "--json"]
    environment = os.environ | {"SKITTER_SOCKET": "absent", "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
    *imports, message = result.stderr.splitlines()
    assert result.returncode == 1 and message == f"skitter: {json.loads(result.stdout)['error']}"
    assert "absent: no controller is listening" in message
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports}
    assert "typer" in packages
    # pydantic is not here because typer itself imports it.
    assert not packages & {"numpy", "onnxruntime", "prompt_toolkit", "mcap"}
