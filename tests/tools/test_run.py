"""The real process, started by the unit file's own command lines, with this test in systemd's place."""

import configparser
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from controller.client import Client, RequestRefused
from controller.recording import open_log
from hal.errors import SkitterError
from tests.live import PATIENCE, until
from tests.policy_files import write_policy
from tests.pty_robot import ServoChain
from tests.ticks import ROBOT
from tools import run
from tools.cli import app

PROJECT = Path(__file__).parents[2]
UNIT = configparser.ConfigParser()
UNIT.read(PROJECT / "systemd/skitter.service")


class Service:
    def __init__(self, stack):
        self._stack = stack
        self.folder = folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.chain = stack.enter_context(closing(ServoChain()))
        self.client = stack.enter_context(Client(folder / "socket", PATIENCE))
        self.systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.systemd.bind(str(folder / "notify"))
        self.systemd.settimeout(PATIENCE)
        policy = write_policy(folder / "gait.onnx")
        (folder / "config.toml").write_text(
            f"board = 'pi4'\npolicy = '{policy}'\nports.serial = '{self.chain.port}'\nimu.forward = '+x'\n"
        )

    def execute(self, setting):
        _, *arguments = shlex.split(UNIT["Service"][setting].replace("/etc/skitter", str(self.folder)))
        environment = {
            "NOTIFY_SOCKET": str(self.folder / "notify"),
            "WATCHDOG_USEC": "400000",
            "STATE_DIRECTORY": str(self.folder),
            "SKITTER_SOCKET": str(self.client.path),
        }
        command = [sys.executable, "-m", "tests.pty_robot", *arguments]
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
        """A busy test machine can starve the controller into a fault, so try until it stands."""

        def stood():
            with suppress(RequestRefused):
                self.client.reset()
                return self.client.stand()

        until(stood)
        assert all(self.chain.servos.holding)

    def assert_sat_down(self):
        until(lambda: not any(self.chain.servos.holding))
        assert self.chain.emulation.body.joint_angles() == pytest.approx(ROBOT.pose("sit"), abs=0.05)


@pytest.fixture
def service():
    with ExitStack() as stack:
        yield Service(stack)


def test_it_is_ready_and_limp_feeds_the_watchdog_and_sits_down_on_sigterm(service):
    process = service.execute("ExecStart")
    service.hear("READY=1")
    for _ in range(3):
        service.hear("WATCHDOG=1")
    assert service.client.status()["state"] == "limp" and service.chain.servos.moves_heard == 0
    service.stand()
    service.hear("STATUS=standing")
    assert service.stop_hook()[1] == 1  # The live controller's lock on the port keeps it off.
    process.terminate()
    service.hear("STOPPING=1")
    assert process.wait(PATIENCE) == 0
    service.assert_sat_down()
    assert not service.client.path.exists()
    [segment] = open_log([service.folder / "recordings"])
    assert "sitting" in {entry.message.get("state") for entry in segment.entries()} and not segment.cut_short

    moves = service.chain.servos.moves_heard
    assert service.stop_hook() == ("no servo is holding; nothing was moved\n", 0)
    assert service.chain.servos.moves_heard == moves


def test_after_kill_9_the_stop_hook_lowers_the_robot_and_a_restart_is_limp(service):
    process = service.execute("ExecStart")
    service.hear("READY=1")
    service.stand()
    process.kill()
    process.wait()
    assert all(service.chain.servos.holding)
    assert service.chain.emulation.body.joint_angles() == pytest.approx(ROBOT.pose("stand"), abs=0.05)

    assert service.stop_hook() == ("lowered the robot and released 18 servos\n", 0)
    service.assert_sat_down()

    moves = service.chain.servos.moves_heard
    process = service.execute("ExecStart")
    service.hear("READY=1")
    service.client.close()
    process.send_signal(signal.SIGTSTP)
    until(lambda: service.client.status()["ticks"] > 5)
    process.send_signal(signal.SIGHUP)
    assert process.wait(PATIENCE) == 0 and service.chain.servos.moves_heard == moves
    [killed] = open_log([service.folder / "recordings/run-00001-0001.mcap"])
    assert "rising" in {entry.message.get("state") for entry in killed.entries()} and not killed.cut_short


def test_a_bad_policy_or_setting_is_named_before_any_port_is_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "connect", lambda *_: pytest.fail("a port was opened"))
    Path("cut.onnx").write_bytes(write_policy(Path("whole.onnx")).read_bytes()[:500])
    write_policy(Path("other.onnx"), robot="minipupper2")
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
        "--policy failing.onnx": "check pair 1 fails",
        "--robot spot": "'spot' is unknown",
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
