"""The commands of docs/first-steps.md, as they are written there."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.live import live_controller, until
from tests.served import served
from tools.cli import app

PAGE = (Path(__file__).parents[2] / "docs" / "first-steps.md").read_text()
LINES = re.findall(r"^skitter (.*)", "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)), re.M)


def skitter(line, *more):
    return CliRunner().invoke(
        app, [*shlex.split(line, comments=True), *map(str, more)], catch_exceptions=False
    )


@pytest.mark.parametrize(("board", "other_robot"), [("pi5", "Mini Pupper"), ("esp32", "SpiderPi")])
def test_checking_and_changing_the_policy_against_the_rig(board, other_robot, monkeypatch):
    with served(board) as rig:
        monkeypatch.setenv("SKITTER_SOCKET", str(rig.config.parent / "absent"))
        doctor = next(line for line in LINES if line.startswith("doctor"))
        # A busy machine can make the bus too slow, which doctor is right to report.
        until(lambda: "\nPassed" in skitter(doctor, "--config", rig.config).output)
        assert set(rig.emulation.servos.goals) <= {None, 512}  # A Mini Pupper centres itself.
        changes = [line for line in LINES if line.startswith("policy") and other_robot not in line]
        installed = [
            re.search(r"Installed (\S+)\.", skitter(line, "--config", rig.config).output)[1]
            for line in changes
        ]
        assert installed == [changes[0].split()[2], rig.emulation.robot.settings.default_policy]


def test_the_rehearsal_saves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path))
    output = skitter(re.search(r"`skitter (calibrate --hal.*?)`", PAGE)[1]).output
    assert output.count("as designed") == 18 and not list(tmp_path.iterdir())


def test_standing_walking_and_sitting():
    with live_controller() as live:
        assert not any(
            skitter(line, "--socket", live.path).exit_code for line in LINES if line.startswith("ctl")
        )
        assert {"standing", "walking", "sitting"} <= {
            tick.state for tick in live.ticks
        } and live.state() == "limp"
