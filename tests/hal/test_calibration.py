"""data/calibration-1.toml is a file of format 1. Never change it: every later release must open it."""

import os
from pathlib import Path

import numpy as np
import pytest

from controller import config as settings
from controller.config import Config, ImuConfig, read_config
from controller.wiring import connect
from hal.calibration import CalibrationError, load_calibration, save_calibration
from hal.clock import VirtualClock
from hal.description import load_robot
from hal.lx_bus import LxBus
from hal.mock import emulate
from tools.policy_store import PolicyStore

ROBOT = load_robot("spiderpi")
SAMPLE = Path(__file__).parent / "data" / "calibration-1.toml"
TEXT = SAMPLE.read_text()


def test_the_stored_sample_sends_hand_worked_ticks_and_its_mounting_wins_over_the_configs():
    clock, config = VirtualClock(), Config(imu=ImuConfig(forward="-x"))
    emulation = emulate(ROBOT, clock)
    devices = connect(ROBOT, config, clock, emulation, load_calibration(SAMPLE, ROBOT))
    devices.servos.move(np.radians([24.0, 30, 45.6] + [0] * 15), 0.04)
    clock.sleep(0.1)
    emulation.sync()
    ticks = dict(zip(emulation.servos.ids, emulation.servos.goals, strict=True))
    # At 0.24 degrees a tick: (24 - 12), -30 / 1.25 and (45.6 + 2.4).
    assert (ticks[7], ticks[9], ticks[8], ticks[4]) == (550, 400, 700, 500)
    assert devices.imu_to_body.tolist() == [[0, 1, 0], [-1, 0, 0], [0, 0, 1]]


def test_a_simulation_ignores_the_saved_file_and_gets_the_bare_driver(tmp_path):
    (tmp_path / "calibration.toml").write_text(TEXT)
    clock = VirtualClock()
    assert type(connect(ROBOT, Config(state_folder=tmp_path), clock, emulate(ROBOT, clock)).servos) is LxBus


def test_it_reads_the_same_as_windows_saves_it_and_is_written_back_unchanged(tmp_path):
    (path := tmp_path / "c.toml").write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_calibration(path, ROBOT).text() == TEXT


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 1", "format = 2\nnovelty = 1", "calibration format 2; this skitter reads format 1"),
        ('"spiderpi"', '"minipupper2"', "made for the robot 'minipupper2'"),
        ("servo = 7,", "servo = 4,", "left_front_coxa: servo 4 is another joint's too"),
        ("servo = 7,", "servo = 77,", "servo 77"),
        ("sign = 1,", "sign = 0,", "left_front_coxa.sign"),
        ("12.0", "nan", "offset_degrees"),
        ("12.0", "120.0", "offset_degrees"),
        ("scale = 1.25", "scale = 0", "scale"),
        ("scale = 1.25", "scael = 1.25", "did you mean 'scale'"),
        ("up = [0.0, 0.0", "up = [0.0, 1.0", "unit vectors at right angles"),
        ("left_rear_coxa", "left_rear_hip", "'left_rear_coxa' is missing"),
    ],
)
def test_a_wrong_file_is_refused_before_a_port_is_opened(tmp_path, old, new, cause):
    (tmp_path / "calibration.toml").write_text(TEXT.replace(old, new, 1))
    config = Config(state_folder=tmp_path, ports={"serial": tmp_path / "absent"})
    with pytest.raises(CalibrationError, match=cause) as error:
        connect(ROBOT, config, VirtualClock())
    assert str(tmp_path) in str(error.value) and "skitter calibrate" in str(error.value)


def test_a_file_that_is_cut_short_anywhere_is_refused(tmp_path):
    for length in range(0, len(TEXT) - 1, 7):
        (tmp_path / "c.toml").write_text(TEXT[:length])
        with pytest.raises(CalibrationError):
            load_calibration(tmp_path / "c.toml", ROBOT)


def test_a_zero_that_would_send_a_servo_past_its_travel_is_refused(tmp_path):
    (path := tmp_path / "c.toml").write_text(TEXT.replace("0.0, scale = 1.25", "-16.0, scale = 1.0"))
    clock = VirtualClock()
    with pytest.raises(CalibrationError, match="left_front_femur's servo cannot reach its limits"):
        connect(ROBOT, Config(), clock, emulate(ROBOT, clock), load_calibration(path, ROBOT))


def test_a_failed_save_keeps_the_old_file_and_the_service_can_read_a_saved_one(tmp_path, monkeypatch):
    tmp_path.chmod(0o775)
    path, calibration, umask = tmp_path / "new/c.toml", load_calibration(SAMPLE, ROBOT), os.umask(0o077)
    try:
        save_calibration(calibration, path)
    finally:
        os.umask(umask)
    assert path.stat().st_mode & 0o777 == 0o664 and path.parent.stat().st_mode & 0o777 == 0o775

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left"):
        save_calibration(calibration.model_copy(update={"imu": None}), path)
    assert path.read_text() == TEXT and list(path.parent.iterdir()) == [path]


def test_a_folder_that_cannot_be_entered_is_not_taken_for_an_empty_one(tmp_path, monkeypatch):
    (shut := tmp_path / "shut").symlink_to(shut)  # Permissions would not stop root.
    with pytest.raises(CalibrationError, match="shut"):
        load_calibration(shut / "calibration.toml", ROBOT)
    with pytest.raises(OSError, match=r"installed\.toml"):
        PolicyStore(ROBOT, Config(state_folder=shut)).read()
    monkeypatch.setattr(settings, "SERVICE_CONFIG", shut / "config.toml")
    with pytest.raises(OSError, match=r"config\.toml"):
        read_config(None)


def test_once_the_service_is_installed_commands_share_its_config_and_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(settings, "SERVICE_CONFIG", tmp_path / "config.toml")
    monkeypatch.setattr(settings, "SERVICE_STATE", tmp_path / "service")
    assert read_config(None).calibration_file == tmp_path / "home/skitter/calibration.toml"
    (tmp_path / "service").mkdir()
    (tmp_path / "config.toml").write_text('robot = "minipupper2"\nboard = "esp32"')
    assert read_config(None).calibration_file == tmp_path / "service/calibration.toml"
    assert read_config(None).robot == "minipupper2" and read_config(None, robot="spiderpi").board is None
