"""The real process, started by the unit file's own command lines, against the rig.

This test is in systemd's place. A busy machine can starve the controller into a fault or a stop, which is
its job, so whatever needs it to keep time is tried until it does.
"""

import configparser
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from controller.client import Client, RequestRefused
from controller.config import load_config
from controller.recording import open_log
from hal.boards import BOARDS
from hal.errors import SkitterError
from policies.policy import load_policy
from tests.live import PATIENCE, until
from tests.policy_files import write_policy
from tests.served import served
from tests.workshop import MISTAKES, Workshop
from tools import run
from tools.cli import app

PROJECT = Path(__file__).parents[2]
UNIT = configparser.ConfigParser()
UNIT.read(PROJECT / "systemd/skitter.service")


class Service:
    def __init__(self, stack, board, faults=()):
        self._stack = stack
        rig = stack.enter_context(served(board, faults=faults))
        self.emulation, self.servos, self.robot = rig.emulation, rig.emulation.servos, rig.emulation.robot
        self.folder = folder = rig.config.parent
        self.client = stack.enter_context(Client(folder / "socket", PATIENCE))
        self.systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.systemd.bind(str(folder / "notify"))
        self.systemd.settimeout(PATIENCE)
        if faults:
            Workshop(load_config(rig.config).state, board, faults).session.everything()
        policy = write_policy(folder / "gait.onnx", made_for=self.robot.name)
        (folder / "config.toml").write_text(f"{rig.config.read_text()}policy = '{policy}'\n")

    def execute(self, setting):
        _, *arguments = shlex.split(UNIT["Service"][setting].replace("/etc/skitter", str(self.folder)))
        environment = {
            "NOTIFY_SOCKET": str(self.folder / "notify"),
            "WATCHDOG_USEC": "400000",
            "STATE_DIRECTORY": str(self.folder),
            "RUNTIME_DIRECTORY": str(self.folder),
            "SKITTER_SOCKET": str(self.client.path),
        }
        command = [sys.executable, "-m", "tools", *arguments]
        process = subprocess.Popen(command, cwd=PROJECT, env=os.environ | environment, stdout=subprocess.PIPE)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def stop_hook(self):
        hook = self.execute("ExecStopPost")
        return hook.communicate(timeout=PATIENCE)[0].decode(), hook.returncode

    def hear(self, line):
        until(lambda: line in self.systemd.recv(4096).decode().split("\n"), lambda: None)

    def stand(self):
        def stood():
            with suppress(RequestRefused):
                self.client.reset()
                self.client.stand()
                return self.holds("stand")

        until(stood)

    def walk(self):
        def walked():
            with suppress(RequestRefused):
                self.client.drive(0.4)
                return not self.is_at("stand")
            self.stand()

        until(walked)

    def is_at(self, pose):
        return self.emulation.body.joint_angles() == pytest.approx(self.robot.pose(pose), abs=0.05)

    def holds(self, pose):
        return all(self.servos.holding) and self.is_at(pose)

    def assert_sat_down(self):
        until(lambda: not any(self.servos.holding))
        assert self.is_at("sit")


@pytest.fixture(params=["pi5", "esp32"])
def service(request):
    with ExitStack() as stack:
        yield Service(stack, request.param)


@pytest.fixture(params=["pi5", "esp32"])
def calibrated_service(request):
    """Its robot was put together wrongly, so it takes a pose only if the saved calibration is applied."""
    with ExitStack() as stack:
        yield Service(stack, request.param, MISTAKES[BOARDS[request.param].robot])


def test_it_is_ready_and_limp_feeds_the_watchdog_walks_and_sits_down_on_sigterm(service):
    process = service.execute("ExecStart")
    service.hear("READY=1")
    for _ in range(3):
        service.hear("WATCHDOG=1")
    assert service.client.status()["state"] == "limp" and set(service.servos.goals) <= {None, 512}
    service.stand()
    service.hear("STATUS=standing")
    assert service.stop_hook()[1] == 1  # The live controller's lock on the port keeps it off.
    service.walk()
    process.terminate()
    service.hear("STOPPING=1")
    assert process.wait(PATIENCE) == 0
    service.assert_sat_down()
    assert not service.client.path.exists()
    [segment] = open_log([service.folder / "recordings"])
    assert {"walking", "sitting"} <= {entry.message.get("state") for entry in segment.entries()}
    assert not segment.cut_short
    for command in (["report", "--out", str(service.folder / "page.html")], ["replay"]):
        assert CliRunner().invoke(app, [*command, str(segment.path)]).exit_code == 0
    assert "right rear" in (service.folder / "page.html").read_text()

    moves = service.servos.moves_heard
    until(lambda: service.stop_hook() == ("no servo is holding; nothing was moved\n", 0))
    assert service.servos.moves_heard == moves


def test_after_kill_9_the_stop_hook_lowers_the_robot_and_a_restart_is_limp(calibrated_service):
    service = calibrated_service
    process = service.execute("ExecStart")
    service.hear("READY=1")
    service.stand()
    process.kill()
    process.wait()
    assert service.holds("stand")

    config = service.folder / "config.toml"
    sound = config.read_text()
    config.write_text("a typo, made while it ran")
    report, status = service.stop_hook()
    config.write_text(sound)
    assert report.startswith("lowered the robot") and status == 0
    service.assert_sat_down()

    moves = service.servos.moves_heard
    process = service.execute("ExecStart")
    service.hear("READY=1")
    service.client.close()
    process.send_signal(signal.SIGTSTP)
    until(lambda: service.client.status()["ticks"] > 5)
    process.send_signal(signal.SIGHUP)
    assert process.wait(PATIENCE) == 0 and service.servos.moves_heard == moves
    [killed] = open_log([service.folder / "recordings/run-00001-0001.mcap"])
    assert "rising" in {entry.message.get("state") for entry in killed.entries()} and not killed.cut_short
    assert (service.folder / service.robot.name / "calibration.toml").read_bytes() in killed.path.read_bytes()


def test_a_bad_policy_or_setting_is_named_before_any_port_is_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "connect", lambda *_, **__: pytest.fail("a port was opened"))
    Path("cut.onnx").write_bytes(write_policy(Path("whole.onnx")).read_bytes()[:500])
    Path("other.onnx").write_bytes(load_policy("trot").content)
    write_policy(Path("fast.onnx"), rate_hz=200)
    write_policy(Path("seeing.onnx"), inputs=("heights",))
    wrong = {"inputs": {"state": [0]}, "outputs": {"joint_targets": [9] * 18, "next_state": [1]}}
    write_policy(Path("failing.onnx"), inputs=(), checks=[wrong])
    causes = {
        "--policy absent.onnx": "No such file",
        "--policy cut.onnx": "truncated",
        "--policy other.onnx": "made for the robot 'minipupper2'",
        "--policy fast.onnx": "200 Hz",
        "--policy seeing.onnx": "only a simulation",
        "--policy pf-rt-p": "only a simulation",
        "--policy failing.onnx": "check pair 1 fails",
        "--robot spot": "unknown robot 'spot'",
        "--config absent.toml": "absent.toml: No such file",
    }
    for options, cause in causes.items():
        with pytest.raises(SkitterError, match=cause) as error:
            CliRunner().invoke(app, ["run", "--socket", "socket", *options.split()], catch_exceptions=False)
        assert "\n" not in str(error.value)


def test_the_loop_benchmark_walks_with_a_console_in_little_memory(tmp_path):
    policy = write_policy(tmp_path / "gait.onnx")
    command = [sys.executable, "-m", "tools", "bench", "loop", "--json", "--seconds", "2", "--policy", policy]
    result = subprocess.run(command, capture_output=True, text=True, timeout=3 * PATIENCE)
    if "is the CPU busy?" in result.stderr:
        pytest.skip("this machine is too busy to keep a robot walking in real time")
    figures = json.loads(result.stdout)
    assert figures["ticks"] >= 25 and figures["peak_megabytes"] < 120
    assert min(figures[key] for key in ("cpu_share", "work_share", "lateness_ratio")) > 0
