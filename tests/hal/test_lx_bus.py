"""The bus driver and its emulator, each against figures from the vendor's documents."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hal.boards import BOARDS
from hal.clock import VirtualClock
from hal.description import load_robot
from hal.devices import Quantity
from hal.mock import emulate

ROBOT = load_robot("spiderpi")
BYTE = 10 / 115200


class Bus:
    def __init__(self, board="pi4", fitted="pi4", turnaround=0.0):
        self.clock = VirtualClock()
        self.emulation = emulate(ROBOT, self.clock, board=fitted)
        self.wire, self.pins, self.chain = self.emulation.wire, self.emulation.pins, self.emulation.servos
        self.wire.reply_delay = 0.0005
        self.driver = (
            BOARDS[board].open(ROBOT, self.emulation, self.emulation.host, self.clock, turnaround).servos
        )

    def ask(self, joint=0, quantity=Quantity.ANGLE):
        return self.driver.read([(joint, quantity)], math.inf)[0].value

    def wait(self, seconds):
        self.clock.sleep(seconds)
        self.emulation.sync()

    def raw(self, request):
        """One exchange by hand, with no driver."""
        data = bytes.fromhex(request)
        self.wire.write(data)
        self.clock.sleep(len(data) * BYTE)
        self.pins.write([27, 4], [False, True])
        reply = self.wire.read(0.005)
        self.pins.write([4, 27], [False, True])
        return reply.hex(" ").upper()

    def goals_by_id(self):
        self.wait(0.02)
        return [goal for _, goal in sorted(zip(ROBOT.servo_ids, self.chain.goals, strict=True))]


@pytest.mark.parametrize(
    ("pose", "left", "right"),
    [
        ("stand", [500, 500, 312], [500, 500, 688]),
        ("stand_low", [500, 312, 200], [500, 688, 800]),
        ("stand_high", [500, 688, 575], [500, 312, 425]),
        ("straight", [500, 500, 688], [500, 500, 312]),
        ("sit", [500, 66, 145], [500, 934, 855]),
    ],
)
def test_poses_become_the_vendors_ticks(pose, left, right):
    bus = Bus()
    bus.driver.move(ROBOT.pose(pose), 0.04)
    assert bus.goals_by_id() == left * 3 + right * 3


@pytest.mark.parametrize(
    ("leg", "servo", "tick"),
    [
        *[("left_rear", 1, 400), ("left_middle", 4, 400), ("left_front", 7, 400)],
        *[("right_rear", 10, 600), ("right_middle", 13, 600), ("right_front", 16, 600)],
    ],
)
def test_a_foot_swings_forward_as_the_vendor_has_it(leg, servo, tick):
    bus, targets = Bus(), np.zeros(18)
    index = ROBOT.joint_names.index(f"{leg}_coxa")
    targets[index] = math.radians(-24)  # Positive is rearward.
    bus.driver.move(targets, 0)
    assert bus.goals_by_id() == [tick if number == servo else 500 for number in range(1, 19)]
    assert bus.ask(index) == pytest.approx(targets[index])
    assert bus.emulation.joint_angles() == pytest.approx(targets)


def test_the_driver_sends_the_example_bytes(monkeypatch):
    bus, sent, femur = Bus(), [], ROBOT.servo_ids.index(2)
    monkeypatch.setattr(bus.wire, "write", sent.append)
    bus.driver.move(np.zeros(18), 1.0, [ROBOT.servo_ids.index(1)])
    bus.driver.release()
    bus.ask(femur)
    assert sent == [
        bytes.fromhex(text) for text in ("555501 0701F401E80316", "5555FE041F00DE", "555502031CDE")
    ]


def test_the_emulator_gives_the_example_replies():
    bus = Bus()
    bus.emulation.battery.rest_volts, bus.emulation.battery.resistance = 11.1, 0
    bus.chain.celsius[:] = 40
    assert bus.raw("55 55 01 03 1B E0") == "55 55 01 05 1B 5C 2B 57"
    assert bus.raw("55 55 01 03 1A E1") == "55 55 01 04 1A 28 B8"
    for ticks, reply in [(496, "55 55 02 05 1C F0 01 EB"), (-2, "55 55 02 05 1C FE FF DF")]:
        bus.emulation.body.place(ROBOT.servo_ids.index(2), math.radians(0.24) * (500 - ticks))
        bus.wait(0.01)
        assert bus.raw("55 55 02 03 1C DE") == reply
    assert bus.raw("55 55 02 03 1C DF") == bus.raw("55 55 FE 03 1C E2") == bus.raw("55 55 13 03 1C CD") == ""


def test_a_move_switches_an_emulated_servo_on_and_a_broadcast_off():
    bus, first = Bus(), ROBOT.servo_ids.index(1)
    assert bus.ask(first, Quantity.HOLDING) == 0
    bus.raw("55 55 01 07 01 55 01 00 00 A0")
    assert bus.chain.goals[first] == 341
    assert bus.ask(first, Quantity.HOLDING) == 1
    assert sum(bus.chain.holding) == 1
    bus.raw("55 55 FE 04 1F 00 DE")
    assert bus.ask(first, Quantity.HOLDING) == 0


def test_an_overheated_servo_goes_limp_and_resumes_by_itself():
    bus = Bus()
    bus.driver.move(ROBOT.pose("stand"), 0)
    for celsius, holding in [(90, False), (70, True)]:
        bus.chain.celsius[3] = celsius
        bus.wait(0.1)
        assert bus.chain.holding[3] is holding


def test_moves_and_reads_take_their_wire_time():
    bus = Bus()
    bus.driver.move(ROBOT.pose("stand"), 0.04)
    bus.ask()
    assert bus.clock.now() == pytest.approx(0.015625 + 0.001215 + 0.0005, abs=1e-6)


def test_reads_keep_to_the_deadline_even_when_nothing_answers():
    bus = Bus()
    bus.chain.dead.update(range(18))
    readings = bus.driver.read([(index, Quantity.ANGLE) for index in range(18)], deadline=0.018)
    assert [reading.value for reading in readings] == [None] * 3
    assert bus.clock.now() <= 0.018


@pytest.mark.parametrize(
    ("turnaround", "heard", "answered"), [(-1e-4, 0, False), (4e-4, 1, True), (6e-4, 1, False)]
)
def test_an_early_turnaround_cuts_the_request_and_a_late_one_loses_the_reply(turnaround, heard, answered):
    bus = Bus(turnaround=turnaround)
    assert (bus.ask() is not None) is answered
    assert bus.chain.commands[28] == heard


def test_a_reply_lost_to_our_own_oversleeping_is_not_blamed_on_the_servo(monkeypatch):
    bus = Bus()
    sleep = bus.clock.sleep
    monkeypatch.setattr(bus.clock, "sleep", lambda seconds: sleep(seconds + 0.002))
    assert bus.driver.read([(0, Quantity.ANGLE)], math.inf) == []


@pytest.mark.parametrize("board", ["pi4", "pi4-old"])
@pytest.mark.parametrize("fitted", ["pi4", "pi4-old"])
def test_replies_need_the_right_revisions_listen_pin(board, fitted):
    assert (Bus(board, fitted).ask() is not None) is (board == fitted)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.lists(st.sampled_from([0x55, 0x55, 0x00, 0x03, 0x07, 0xFE]), max_size=30).map(bytes),
    st.integers(0, 180),
)
def test_the_emulators_parser_recovers_from_noise_however_bytes_are_split(noise, split):
    bus = Bus()
    moves = bytes.fromhex("55 55 12 07 01 20 03 28 00 9A") * 18
    for part in (noise, moves[:split], moves[split:]):
        bus.wire.write(part)
        bus.wait(0.003)
    assert bus.goals_by_id() == [None] * 17 + [800]
    assert bus.chain.moves_heard >= 17
