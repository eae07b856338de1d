import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from controller.config import Config, load_config
from controller.wiring import real_ports
from hal.clock import RealClock
from tests.live import live_controller, until
from tests.served import served
from tests.workshop import Workshop
from tools.cli import app
from tools.doctor import computer
from tools.doctor.examine import examine
from tools.doctor.findings import ok
from tools.doctor.port import who_holds_port

BOARDS = ["pi4", "pi4-old", "pi5", "esp32"]
LX_READS = {14, 19, 26, 27, 28, 32}
"""The protocol document's numbers."""


def names(board):
    return (
        ("left_front_thigh", "right_rear_shank")
        if board == "esp32"
        else ("left_front_femur", "left_rear_coxa")
    )


def assert_only_read(shop):
    assert not shop.servos.moves_heard and not any(shop.servos.holding)
    if shop.emulation.board == "esp32":
        assert {2, 4, 5} <= shop.emulation.wire.requests <= {2, 3, 4, 5, 6}
    else:
        assert {26, 27, 28} <= set(shop.servos.commands) <= LX_READS


@pytest.fixture
def no_child(monkeypatch):
    monkeypatch.setattr(computer, "check_runtime", lambda: ok("runtime", "taken as read"))


@pytest.mark.parametrize("board", BOARDS)
def test_a_healthy_robot_has_no_warning_and_is_only_read(tmp_path, board):
    shop = Workshop(tmp_path, board)
    assert not shop.doctor()
    values = {finding.check: finding.values for finding in shop.findings}
    angles = [values[name]["angle"] for name in shop.robot.joint_names]
    assert angles == pytest.approx(shop.robot.pose("sit"), abs=0.01)
    assert values["battery"]["volts"] == pytest.approx(shop.emulation.battery.volts, abs=0.05)
    assert_only_read(shop)


@pytest.mark.parametrize("board", ["pi4", "pi5", "esp32"])
def test_a_missing_servo_a_doubled_id_and_an_upturned_imu_are_named(tmp_path, board):
    first, second = names(board)
    shop = Workshop(tmp_path, board, [f"missing:{first}"])
    assert list(shop.doctor()) == [first] and shop.doctor()[first].fix == "check its cable"
    assert_only_read(shop)

    shop = Workshop(tmp_path, board, [f"doubled:{first},{second}", "imu:180,0,0"])
    found = shop.doctor()
    assert set(found) == {first, second, "imu mounting"} and {f.verdict for f in found.values()} == {"fail"}
    assert first in found[second].detail
    assert ("two servos answer to id 1" if board == "pi4" else "may share an id") in found[second].detail
    assert ("vendor's tools" if board == "esp32" else f"--new-servo {first}") in found[first].fix
    assert_only_read(shop)


@pytest.mark.parametrize(("fitted", "configured"), [("pi4-old", "pi4"), ("pi4", "pi4-old"), ("pi5", "pi4")])
def test_the_other_board_is_named_and_the_rest_is_still_checked(tmp_path, fitted, configured):
    shop = Workshop(tmp_path, fitted)
    found = shop.doctor(board=configured)
    assert list(found) == ["board"] and f'board = "{fitted}"' in found["board"].fix
    assert_only_read(shop)


@pytest.mark.parametrize(
    ("part", "setting", "value", "check", "words"),
    [
        ("battery", "rest_volts", 9.8, "battery", "charge it"),
        ("wire", "loss", 0.3, "left_front_femur", "turnaround_ms"),
        ("wire", "unplugged", True, "board", "port failed"),
        ("imu", "frozen", True, "imu", "frozen"),
        ("imu", "identity", 0x12, "imu", "0x12"),
        ("imu", "bus_hz", 40_000, "bus time", "i2c_arm_baudrate"),
        ("host", "undervoltage", True, "computer", "too weak"),
        (
            "servos",
            "ids",
            [40, *range(8, 10), *range(4, 7), *range(1, 4), *range(16, 19), *range(13, 16), 10, 11, 12],
            "left_front_coxa",
            "id 40",
        ),
    ],
)
def test_other_troubles_are_named(tmp_path, part, setting, value, check, words):
    shop = Workshop(tmp_path, "pi4")
    assert hasattr(getattr(shop.emulation, part), setting)
    setattr(getattr(shop.emulation, part), setting, value)
    finding = shop.doctor()[check]
    assert words in finding.detail + finding.fix


def test_a_hot_servo_fails_and_a_warm_one_warns(tmp_path):
    shop = Workshop(tmp_path, "pi5")
    shop.servos.celsius[:2] = 75, 67
    assert {name: f.verdict for name, f in shop.doctor().items()} == {
        "left_front_coxa": "fail",
        "left_front_femur": "warn",
    }


def test_a_program_that_has_the_port_without_a_lock_is_named_and_nothing_is_sent(no_child):
    with served("pi5") as rig:
        code = "import sys; port = open(sys.argv[1], 'rb'); print(flush=True); input()"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", code, rig.port], **pipes) as vendor:
            vendor.stdout.readline()
            result = CliRunner().invoke(app, ["doctor", "--config", str(rig.config), "--json"])
            refusal = CliRunner().invoke(app, ["calibrate", "--config", str(rig.config)]).exception
            vendor.communicate(b"\n")
        report = json.loads(result.output)
        last = report["findings"][-1]
        assert (
            result.exit_code == 1
            and not report["passed"]
            and (last["check"], last["verdict"]) == ("port", "fail")
        )
        assert f"process {vendor.pid} " in last["detail"] and f"process {vendor.pid} " in str(refusal)
        assert not rig.emulation.servos.commands


def test_when_the_controller_has_the_port_it_is_asked_instead(no_child):
    def verdicts(socket):
        return {(f.check, f.verdict): f for f in examine(config, RealClock(), socket=socket)}

    with served("pi5") as rig, closing(real_ports(config := load_config(rig.config))) as ports:
        ports.serial(1_000_000)
        assert "systemctl stop skitter" in verdicts(rig.config.parent / "absent")["port", "fail"].fix
        with live_controller() as live:
            found = verdicts(live.path)
            assert ("servos, imu", "skip") in found and "fail" not in {verdict for _, verdict in found}
            live.emulation.servos.dead.add(1)
            until(lambda: live.client.status()["warnings"])
            assert verdicts(live.path)["controller", "fail"].detail == "left_front_femur does not answer"
        assert not rig.emulation.servos.commands


def test_a_bad_config_calibration_or_policy_is_a_finding(tmp_path, no_child):
    def failures(settings):
        (tmp_path / "config.toml").write_text(settings)
        result = CliRunner().invoke(app, ["doctor", "--config", str(tmp_path / "config.toml"), "--json"])
        assert result.exit_code == 1
        return [
            f["check"] for f in json.loads(result.output)["findings"] if f["verdict"] == "fail" and f["fix"]
        ]

    assert failures("bord = 1") == ["config"]
    (tmp_path / "calibration.toml").write_text("format = ")
    settings = 'state_folder = "."\npolicy = "trot"\nports.serial = "absent"'
    assert failures(settings) == ["policy", "calibration", "port"]


def test_a_runtime_that_kills_its_process_is_reported():
    crash = "import os, resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0)); os.kill(os.getpid(), 4)"
    assert "Illegal instruction" in computer.check_runtime(crash).detail


def made_up_pi(root, model="4 Model B", cmdline="console=tty1", serial0="ttyAMA0", devices=("ttyAMA0",)):
    for folder in ("proc/device-tree", "dev", "sys/class/net/wlan0/wireless", "etc/NetworkManager"):
        (root / folder).mkdir(parents=True)
    (root / "proc/device-tree/model").write_text(f"Raspberry Pi {model} Rev 1.4\0")
    (root / "proc/cmdline").write_text(f"{cmdline} rootwait\n")
    for device in {serial0, *devices}:
        (root / "dev" / device).touch()
    (root / "dev/serial0").symlink_to(serial0)
    return root


@pytest.mark.parametrize(
    ("pi", "fix"),
    [
        ({}, None),
        ({"serial0": "ttyS0"}, "dtoverlay=disable-bt"),
        ({"cmdline": "console=ttyAMA0,115200"}, "take console=ttyAMA0,115200 out"),
        ({"model": "5 Model B", "serial0": "ttyAMA10", "cmdline": "console=ttyAMA10,115200"}, None),
        ({"model": "5 Model B", "serial0": "ttyAMA10", "devices": ()}, "dtparam=uart0=on"),
    ],
)
def test_the_uarts_set_up(tmp_path, pi, fix):
    finding = computer.check_uart(made_up_pi(tmp_path, **pi), Path("/dev/ttyAMA0"))
    assert finding.verdict == ("fail" if fix else "ok") and (fix or "") in (finding.fix or "")


@pytest.mark.parametrize(("state", "verdict"), [("on", "warn"), ("off", "ok")])
def test_wifi_power_saving(tmp_path, monkeypatch, state, verdict):
    (iw := tmp_path / "iw").write_text(
        f'#!/bin/sh\n[ "$*" = "dev wlan0 get power_save" ] && echo Power save: {state}'
    )
    iw.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    [finding] = computer.check_wifi(made_up_pi(tmp_path))
    assert finding.verdict == verdict and (state == "off" or "wifi.powersave=2" in finding.fix)


def test_the_vendors_program_is_known_by_name_where_its_files_are_hidden(tmp_path):
    for pid, command in {
        "41": "python3\0/home/pi/SpiderPi/SpiderPi.py\0",
        "42": "nano\0SpiderPi.py\0",
    }.items():
        (tmp_path / "proc" / pid).mkdir(parents=True)
        (tmp_path / "proc" / pid / "cmdline").write_text(command)
    assert list(computer.holders(tmp_path, tmp_path / "port", by_name=True)) == [41]
    assert not who_holds_port(Config(ports={"serial": tmp_path / "port"}), tmp_path)


def test_a_port_that_may_not_be_opened_names_its_group(tmp_path, monkeypatch):
    monkeypatch.setattr(computer.os, "access", lambda *_: False)
    monkeypatch.setattr(Path, "group", lambda _: "dialout")
    assert "usermod -aG dialout" in computer.check_access("port", tmp_path, "").fix
