"""The rig on real OS devices. test_run.py runs the controller's own process against it."""

import math
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from controller.config import load_config
from controller.wiring import connect
from hal.clock import RealClock, VirtualClock
from hal.description import load_robot
from hal.devices import DeviceError, Quantity
from hal.errors import SkitterError
from hal.linux_ports import LinuxProxy, LinuxSerial
from hal.lx_bus import LxBus
from hal.mock import emulate
from hal.mock.pi import Unconnected
from tests.live import PATIENCE, until
from tests.served import served
from tools.rig.serve import open_rig
from tools.rig.stand import StandBody

SPIDERPI, PUPPER = load_robot("spiderpi"), load_robot("minipupper2")


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def ask(servos, joint, quantity):
    """A busy machine may answer too late, so ask until it does not."""

    def answer():
        with suppress(DeviceError):
            return [r.value for r in servos.read([(joint, quantity)], math.inf) if r.value is not None]

    return until(answer)[0]


def test_the_pi_4_bus_driver_moves_reads_and_releases_over_a_pty(monkeypatch):
    monkeypatch.setattr("hal.lx_bus.REPLY_TIMEOUT", PATIENCE)
    with served("pi4") as rig, closing(LinuxSerial(rig.port, 115200)) as port:
        clock, chain = RealClock(), rig.emulation.servos
        bus = LxBus(SPIDERPI, port, Unconnected(clock).pins, clock, send_pin=27, listen_pin=4)
        bus.move(SPIDERPI.pose("stand_low"), 0.04)
        until(lambda: ask(bus, 17, Quantity.ANGLE) == pytest.approx(1.2566, abs=0.003))
        assert sorted(set(chain.goals)) == [200, 312, 500, 688, 800]
        assert ask(bus, 0, Quantity.VOLTS) == pytest.approx(rig.emulation.battery.volts, abs=0.01)
        bus.release()
        assert ask(bus, 0, Quantity.HOLDING) == 0 and not any(chain.holding)


def test_with_no_board_in_the_config_the_pi_5_board_is_found(monkeypatch):
    monkeypatch.setattr("hal.boards.PI5_PROBES", 18)
    monkeypatch.setattr("hal.stm32_board.LONGEST_WAIT", PATIENCE)
    with served("pi5") as rig:
        config = load_config(rig.config).model_copy(update={"board": None})
        with closing(connect(SPIDERPI, config, RealClock())) as devices:
            assert devices.board == "pi5" and devices.simulation is None
        assert set(rig.emulation.servos.commands) <= {28}


def test_on_a_real_serial_port_it_answers_whoever_is_at_the_other_end():
    pi_end, rig_end = os.openpty()
    with served("pi5", port=Path(os.ttyname(rig_end))) as rig:
        os.write(pi_end, bytes.fromhex("AA 55 05 02 05 01 6F"))
        heard = bytearray()
        until(
            lambda: (
                heard.extend(os.read(pi_end, 99)) or bytes.fromhex("AA 55 05 05 01 05 00 F4 01 92") in heard
            )
        )
        assert "ports.serial" not in rig.config.read_text()
    os.close(pi_end)
    os.close(rig_end)


def test_the_driver_waits_for_the_proxys_socket_and_finds_it_again(folder):
    with open_rig(PUPPER, folder) as rig:
        config = load_config(rig.config)
    with closing(connect(PUPPER, config, RealClock())) as devices:
        with pytest.raises(SkitterError, match="another program holds it"):
            connect(PUPPER, config, RealClock())
        for _ in range(2):
            with pytest.raises(DeviceError, match=r"waiting for the servo port \(.*proxy\.socket: "):
                devices.servos.read([(0, Quantity.VOLTS)], math.inf)
            with served("esp32", port=config.ports.proxy) as rig:
                assert ask(devices.servos, 0, Quantity.VOLTS) == pytest.approx(
                    rig.emulation.battery.volts, abs=0.01
                )


def test_a_reply_that_comes_too_late_is_not_taken_for_the_next(folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(folder / "slow"))
        listener.listen()
        with closing(LinuxProxy(folder / "slow")) as port:
            with pytest.raises(OSError, match="timed out"):
                port.exchange(b"\x02\x02")
            with listener.accept()[0] as first, pytest.raises(BrokenPipeError):
                first.send(b"late")


@pytest.mark.parametrize("kind", [socket.SOCK_SEQPACKET, socket.SOCK_STREAM])
def test_it_never_takes_a_live_socket_but_replaces_an_abandoned_one(folder, kind):
    path = folder / "proxy"
    with socket.socket(socket.AF_UNIX, kind) as other:
        other.bind(str(path))
        other.listen()
        inode = path.stat().st_ino
        with pytest.raises(SkitterError, match="another program serves"), open_rig(PUPPER, folder, port=path):
            pass
        assert path.stat().st_ino == inode
    with open_rig(PUPPER, folder, port=path):
        assert path.is_socket()
    assert not path.exists()


def test_it_leaves_a_users_file_and_another_rig_alone(folder):
    (folder / "notes").write_text("mine")
    with pytest.raises(SkitterError, match="it exists"), open_rig(PUPPER, folder, port=folder / "notes"):
        pass
    assert (folder / "notes").read_text() == "mine"
    with open_rig(SPIDERPI, folder) as rig:
        with pytest.raises(SkitterError, match="already serving"), open_rig(SPIDERPI, folder):
            pass
        assert rig.port.is_char_device() and rig.emulation.battery.capacity == math.inf


@pytest.mark.parametrize("robot", [SPIDERPI, PUPPER], ids=lambda robot: robot.name)
def test_on_the_stand_legs_carry_only_themselves_and_a_hand_can_pose_and_tilt_it(robot):
    clock = VirtualClock()
    with closing(StandBody(robot)) as body:
        emulation = emulate(robot, clock, body)
        emulation.hand.place(0, 0.2)
        for joint in range(1, len(robot.links)):
            body.move(joint, robot.pose("stand")[joint], 0.3, 0)
        emulation.hand.tilt((0, -0.5, 0), 0.5)
        clock.sleep(1)
        emulation.sync()
        assert body.table.angle[0] == pytest.approx([0.2, *robot.pose("stand")[1:]], abs=0.05)
        assert body.table.airborne[0] == 1 and 0 < np.abs(body.joint_loads()).max() < 0.2
        assert body.inertial()[1] / 9.81 == pytest.approx([math.sin(0.5), 0, math.cos(0.5)], abs=0.02)


def test_the_command_prints_how_to_connect_plants_faults_and_cleans_up(folder):
    options = ["--world", "none", "--folder", folder, "--fault", "missing:left_front_coxa"]
    command = [sys.executable, "-m", "tools", "rig", "serve", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "simulated spiderpi (pi5 board" in process.stdout.readline()
            assert process.stdout.readline() == f"Connect with: skitter run --config {folder}/served.toml\n"
            with closing(connect(SPIDERPI, load_config(folder / "served.toml"), RealClock())) as devices:
                assert ask(devices.servos, 1, Quantity.ANGLE) == pytest.approx(
                    SPIDERPI.pose("sit")[1], abs=0.003
                )
                assert until(lambda: devices.servos.read([(0, Quantity.ANGLE)], math.inf))[0].value is None
        finally:
            process.terminate()
    assert process.returncode == 0 and not (folder / "serial").is_symlink()
