"""The Pi 5 board's driver and its emulator, each against frames worked out from the vendor's sources."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hal import stm32_protocol as stm32
from hal.boards import BOARDS
from hal.clock import VirtualClock
from hal.description import load_robot
from hal.devices import DeviceError, Quantity
from hal.mock import emulate

ROBOT = load_robot("spiderpi")
FIRST, SECOND = ROBOT.servo_ids.index(1), ROBOT.servo_ids.index(2)
MOVE = bytes.fromhex("AA 55 05 0A 01 28 00 02 01 F4 01 02 38 01 53")
READ_POSITION = bytes.fromhex("AA 55 05 02 05 01 6F")
AT_500 = bytes.fromhex("AA 55 05 05 01 05 00 F4 01 92")
NO_ANSWER = bytes.fromhex("AA 55 05 05 01 05 FF 00 00 BC")
LIMP, HOLD = bytes.fromhex("AA 55 05 02 0B 01 B3"), bytes.fromhex("AA 55 05 02 0C 01 DD")
READ_TORQUE, READ_VOLTAGE = bytes.fromhex("AA 55 05 02 0D 01 19"), bytes.fromhex("AA 55 05 02 07 01 FE")
BATTERY, KEY = bytes.fromhex("AA 55 00 03 04 5C 2B 2F"), bytes.fromhex("AA 55 06 02 01 01 DC")
LEVEL = bytes.fromhex("AA 55 07 18" + "00" * 8 + "00 00 80 3F" + "00" * 12 + "90")


class CannedBoard:
    def __init__(self, reply=b""):
        self.reply, self.waiting, self.written, self.clock = reply, b"", b"", VirtualClock()
        self.devices = BOARDS["pi5"].open(ROBOT, self, None, self.clock, 0)

    def serial(self, baud):
        assert baud == 1_000_000
        return self

    def close(self):
        pass

    def write(self, data):
        self.written, self.waiting = self.written + data, self.reply

    def read(self, timeout):
        self.clock.sleep(0 if self.waiting else timeout)
        received, self.waiting = self.waiting, b""
        return received


class Bench:
    def __init__(self, **firmware):
        self.clock = VirtualClock()
        self.emulation = emulate(ROBOT, self.clock, board="pi5")
        self.emulation.imu.bias[:], self.emulation.imu.sensitivity = 0, np.eye(6)
        self.wire = self.emulation.wire
        vars(self.wire).update(firmware)
        self.devices = BOARDS["pi5"].open(ROBOT, self.emulation, None, self.clock, 0)

    def raw(self, request, seconds=0.01):
        self.wire.write(request)
        self.clock.sleep(seconds)
        return self.wire.read(0)

    def collect(self, seconds, rate_hz=25):
        ticks = range(round(seconds * rate_hz))
        return np.concatenate([self.clock.sleep(1 / rate_hz) or self.devices.imu.read() for _ in ticks])


def test_the_crc_has_its_published_check_value():
    assert stm32.crc8(b"123456789") == 0xA1


def test_the_driver_sends_the_vendors_bytes():
    board, targets = CannedBoard(), ROBOT.pose("stand")
    targets[SECOND] = ROBOT.pose("stand_low")[SECOND]
    board.devices.servos.move(targets, 0.04, [FIRST, SECOND])
    board.devices.servos.read(
        [(FIRST, q) for q in (Quantity.ANGLE, Quantity.HOLDING, Quantity.VOLTS)], math.inf
    )
    assert board.written == MOVE + READ_POSITION + READ_TORQUE + READ_VOLTAGE
    board.written = b""
    board.devices.servos.release()
    assert LIMP in board.written and HOLD not in board.written and len(board.written) == 19 * 7


@pytest.mark.parametrize(("reply", "values"), [(BATTERY + AT_500, [0.0]), (NO_ANSWER, [None]), (LEVEL, [])])
def test_a_silent_servo_is_told_from_a_silent_board(reply, values):
    readings = CannedBoard(reply).devices.servos.read([(FIRST, Quantity.ANGLE)], math.inf)
    assert [reading.value for reading in readings] == values


def test_a_key_event_is_a_short_press():
    board = CannedBoard()
    assert not board.devices.key.pressed()
    board.waiting = KEY
    assert board.devices.key.pressed() and board.devices.key.pressed()
    board.clock.sleep(0.3)
    assert not board.devices.key.pressed()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([0xAA, 0x55, 0x05, 0x18, 0xFF]), max_size=6), st.integers(1, 40))
def test_frames_are_found_after_noise_however_the_stream_is_cut(noise, size):
    stream, tail, frames = bytes(noise) + LEVEL + b"\xaa" + AT_500 + KEY, b"", []
    for at in range(0, len(stream), size):
        found, tail = stm32.split_frames(tail + stream[at : at + size])
        frames += found
    assert frames == [(7, LEVEL[4:-1]), (5, AT_500[4:-1]), (6, KEY[4:-1])]


def test_the_emulator_obeys_and_sends_the_vendors_bytes():
    bench = Bench()
    bench.emulation.battery.rest_volts, bench.emulation.battery.resistance = 11.1, 0
    bench.wire.press_key()
    reports = bench.raw(MOVE, 0.1)
    assert BATTERY in reports and KEY in reports and LEVEL[:4] in reports
    assert [bench.emulation.servos.goals[joint] for joint in (FIRST, SECOND)] == [500, 312]
    assert AT_500 in bench.raw(READ_POSITION)
    for request, holding in (LIMP, False), (HOLD[:-1] + b"\0", False), (HOLD, True):
        bench.raw(request)
        assert bench.emulation.servos.holding[FIRST] is holding
    bench.emulation.servos.dead.add(FIRST)
    assert NO_ANSWER in bench.raw(READ_POSITION)


def test_a_read_waits_behind_the_moves_that_the_board_relays():
    bench = Bench(reply_delay=0.0005)
    bench.devices.servos.move(ROBOT.pose("stand"), 0.04)
    (reading,) = bench.devices.servos.read([(FIRST, Quantity.ANGLE)], 0)
    assert reading.value == 0
    assert bench.clock.now() == pytest.approx(0.00063 + 0.0156 + 0.00122 + 0.0005, abs=0.0003)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("holding", [False, True])
def test_release_ends_limp_whichever_way_the_firmware_has_its_commands(swapped, holding):
    bench = Bench(torque_swapped=swapped)
    if holding:
        bench.devices.servos.move(ROBOT.pose("sit"), 0)
    for _ in range(2):
        bench.devices.servos.release()
        bench.devices.close()
        assert not any(bench.emulation.servos.holding)
    assert bench.emulation.joint_angles() == pytest.approx(ROBOT.pose("sit"), abs=0.003)


@pytest.mark.parametrize("si_units", [False, True])
@pytest.mark.parametrize(("interval", "rate_hz"), [(0.05, 25), (0.053, 30), (0.1, 25), (0.01, 25)])
def test_a_turn_integrates_to_its_angle_in_either_units_at_any_report_rate(si_units, interval, rate_hz):
    bench = Bench(si_units=si_units, imu_interval=interval)
    assert bench.collect(3, rate_hz).mean(axis=0) == pytest.approx([0, 0, 0, 0, 0, 9.81], abs=0.03)
    bench.emulation.hand.tilt((0, 0, 3), 4)
    assert bench.collect(5, rate_hz)[:, 2].sum() / bench.devices.imu.rate_hz == pytest.approx(3, rel=0.03)


def test_units_that_are_neither_are_refused_and_not_guessed():
    bench = Bench(si_units=True)
    bench.emulation.imu.sensitivity *= 0.5
    with pytest.raises(DeviceError, match=r"gravity as 4\.\d+, neither 1 g nor 9\.8"):
        bench.collect(1)
