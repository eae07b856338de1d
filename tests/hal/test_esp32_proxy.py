"""The Mini Pupper's driver and its emulator, each against packets worked out from the vendor's sources."""

import math
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hal.clock import VirtualClock
from hal.description import load_robot
from hal.devices import DeviceError, Quantity
from hal.esp32_proxy import ProxyImu, ProxyLink, ProxyServos, set_packet
from hal.mock import emulate

ROBOT = load_robot("minipupper2")
STAND = bytes.fromhex(
    "26 01" + "01" * 12 + "01 02 0a 02 13 02 fe 01 f5 01 ec 01 fe 01 0a 02 13 02 01 02 f5 01 ec 01"
)
LIMP = bytes.fromhex("26 01" + "00" * 12 + "00 02" * 12)
CENTRED = bytes.fromhex("1a 02" + "00 02" * 12)
LEVEL_AND_TURNING = bytes.fromhex("1a 04" + "00" * 8 + "00 00 80 bf" + "00" * 8 + "00 00 20 41")
POWER = bytes.fromhex("0a 05 00 00 f0 40 00 00 00 3f")
# The vendor's standing pose has each foot half a millimetre outside its leg's plane.
VENDORS_STAND = ROBOT.pose("stand") + np.kron([-1, 1, -1, 1], [0.006, 0, 0])


class CannedProxy:
    def __init__(self):
        self.replies = {1: b"\x02\x01", 2: CENTRED, 4: LEVEL_AND_TURNING, 5: POWER, 6: POWER}
        self.goals, self.clock = [], VirtualClock()
        link = ProxyLink(self, self.clock)
        self.servos, self.imu = ProxyServos(ROBOT, link, self.clock), ProxyImu(link, self.clock)

    def exchange(self, request):
        if request[1] == 1:
            self.goals.append(request)
        else:
            assert len(request) == request[0] == 2
        return self.replies[request[1]]

    def read(self, quantity):
        return [reading.value for reading in self.servos.read([(j, quantity) for j in range(12)], math.inf)]


def test_standing_and_going_limp_are_the_vendors_bytes():
    proxy = CannedProxy()
    proxy.servos.move(VENDORS_STAND, 0.02)
    proxy.servos.release()
    assert proxy.goals == [STAND, LIMP]
    assert struct.unpack("<12H", STAND[14:]) == (513, 522, 531, 510, 501, 492, 510, 522, 531, 513, 501, 492)


def test_the_vendors_replies_are_read_in_si_units():
    proxy = CannedProxy()
    assert np.degrees(proxy.read(Quantity.ANGLE)) == pytest.approx([0, 45, -45] * 4, abs=1e-4)
    assert proxy.read(Quantity.VOLTS) == [7.5] * 12
    assert proxy.imu.read() == pytest.approx(np.array([[0, 0, math.radians(10), 0, 0, -9.80665]]))
    proxy.replies[3] = b"\x1a\x03" + struct.pack("<12h", 250, 250, *[0] * 10)
    assert proxy.read(Quantity.LOAD)[:3] == [-0.25, 0.25, 0]
    assert proxy.goals == []


def test_the_zeros_before_first_contact_are_not_readings():
    proxy = CannedProxy()
    proxy.replies |= {2: b"\x1a\x02" + bytes(24), 4: b"\x1a\x04" + bytes(24), 5: b"\x0a\x05" + bytes(8)}
    assert set(proxy.read(Quantity.ANGLE) + proxy.read(Quantity.VOLTS)) == {None}
    with pytest.raises(DeviceError, match="IMU does not answer"):
        proxy.imu.read()


@pytest.mark.parametrize("reply", [POWER, CENTRED[:-1], b"\x1a"])
def test_a_repeated_or_short_reply_is_not_taken_for_positions(reply):
    proxy = CannedProxy()
    proxy.replies[2] = reply
    with pytest.raises(DeviceError, match="answered request 2"):
        proxy.read(Quantity.ANGLE)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.none() | st.just(99) | st.integers(0, 1023), min_size=12, max_size=12))
def test_no_goals_make_the_flag_that_overwrites_the_calibration(ticks):
    packet = set_packet(ticks)
    assert len(packet) == 38 and list(packet[2:14]) == [tick is not None for tick in ticks]


def test_a_goal_outside_the_servos_range_is_never_sent():
    proxy = CannedProxy()
    with pytest.raises(ValueError, match="no servo can move"):
        proxy.servos.move(np.full(12, 4.0), 0.02)
    assert proxy.goals == []


def test_a_long_move_is_sent_in_even_steps_to_that_joint_alone():
    proxy = CannedProxy()
    proxy.servos.move(ROBOT.pose("neutral") + 100 / 175.07, 0.1, [1])
    for _ in range(7):
        proxy.clock.sleep(0.02)
        proxy.read(Quantity.ANGLE)
    assert [struct.unpack("<H", goal[16:18])[0] for goal in proxy.goals] == [532, 552, 572, 592, 612]
    assert {goal[2:14] for goal in proxy.goals} == {bytes([0, 1] + [0] * 10)}


def test_a_missed_tick_is_filled_so_that_no_turning_is_lost():
    proxy = CannedProxy()
    proxy.imu.read()
    proxy.clock.sleep(0.06)
    proxy.replies[4] = LEVEL_AND_TURNING[:-1] + b"\x42"
    assert len(proxy.imu.read()) == 12


@pytest.fixture
def emulated():
    clock = VirtualClock()
    emulation = emulate(ROBOT, clock)
    emulation.wait = lambda seconds: clock.sleep(seconds) or emulation.sync()
    return emulation


def test_the_emulator_obeys_the_vendors_bytes(emulated):
    assert emulated.wire.exchange(STAND) == b"\x02\x01"
    emulated.wait(0.03)
    assert emulated.joint_angles() == pytest.approx(VENDORS_STAND, abs=0.006)
    assert emulated.wire.exchange(b"\x02\x02") == b"\x1a\x02" + STAND[14:]
    emulated.wire.exchange(LIMP)
    emulated.wait(0.01)
    assert not any(emulated.servos.holding) and not emulated.wire.calibration_overwritten
    emulated.wire.exchange(STAND[:2] + b"\x63" + STAND[3:])
    assert emulated.wire.calibration_overwritten


def test_the_emulator_reports_in_the_vendors_units_and_repeats_itself_for_a_bad_request(emulated):
    emulated.imu.bias[:], emulated.imu.sensitivity = 0, np.eye(6)
    emulated.body.turn((0, 0, -math.radians(10)), 1)
    emulated.battery.rest_volts, emulated.battery.resistance = 7.5, 0
    assert emulated.wire.exchange(b"\x02\x05") == emulated.wire.exchange(b"\x02\x06") == POWER
    emulated.wait(0.1)
    sensed = struct.unpack("<6f", emulated.wire.exchange(b"\x02\x04")[2:])
    assert sensed == pytest.approx(struct.unpack("<6f", LEVEL_AND_TURNING[2:]), abs=0.2)


def test_the_emulator_boots_to_the_centre_and_ignores_goals_for_four_seconds(emulated):
    emulated.wire.boot()
    emulated.wait(0.1)
    emulated.wire.exchange(STAND)
    emulated.wait(3.8)
    assert emulated.servos.goals == [512] * 12 and all(emulated.servos.holding)
    emulated.wait(0.2)
    assert emulated.servos.goals[:3] == [513, 522, 531]
