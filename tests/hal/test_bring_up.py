"""Finding the board and the servos, changing an id, and the faults that can be planted to test those."""

import math

import numpy as np
import pytest

from controller.config import Config
from controller.wiring import connect
from hal.boards import BOARDS, choose_board, find_board
from hal.clock import VirtualClock
from hal.description import load_robot
from hal.devices import Answer, Quantity
from hal.errors import SkitterError
from hal.mock import emulate
from hal.mock.faults import plant

EVERY_BOARD = pytest.mark.parametrize("board", BOARDS)
LX_BOARDS = pytest.mark.parametrize("board", ["pi4", "pi5"])


class Bench:
    def __init__(self, board, *faults):
        """In a fault, {1} is the name of joint 1."""
        self.robot, self.clock = load_robot(BOARDS[board].robot), VirtualClock()
        self.emulation = emulate(self.robot, self.clock, board=board)
        for fault in faults:
            plant(self.emulation, fault.format(*self.robot.joint_names))
        self.devices = connect(self.robot, Config(robot=self.robot.name), self.clock, self.emulation)
        self.servos, self.ids = self.devices.servos, self.robot.servo_ids
        self.clock.sleep(0.05)

    def read(self, joint, quantity=Quantity.ANGLE):
        self.clock.sleep(0.05)
        return self.servos.read([(joint, quantity)], math.inf)[0].value

    def scan(self):
        return {servo: self.servos.probe(servo) for servo in self.servos.possible_ids[:30]}

    def find_board(self):
        return find_board(self.robot, self.emulation, self.clock)


@EVERY_BOARD
def test_the_fitted_board_is_found_by_reading_alone(board):
    bench = Bench(board, "missing:{0}")
    assert bench.find_board() == board
    assert bench.clock.now() < 0.7
    assert bench.emulation.servos.moves_heard == 0 and not any(bench.emulation.servos.holding)
    assert set(getattr(bench.emulation.servos, "commands", ())) <= {28}


def test_a_listen_pin_that_was_left_high_does_not_pass_for_the_other_revision():
    bench = Bench("pi4-old")
    bench.emulation.pins.claim_output(17, True)
    assert bench.find_board() == "pi4-old"


def test_without_servos_only_the_pi_5_board_can_be_found():
    for board in ("pi5", "pi4"):
        bench = Bench(board)
        bench.emulation.servos.dead.update(range(18))
        if board == "pi5":
            assert bench.find_board() == "pi5"
    with pytest.raises(SkitterError, match=r"no board answers \(pi5, pi4, pi4-old\); check the power"):
        bench.find_board()


def test_a_board_that_does_not_fit_the_robot_is_refused():
    assert (choose_board("spiderpi", None), choose_board("minipupper2", None)) == ("pi4", "esp32")
    with pytest.raises(SkitterError, match="'pi5' does not fit the minipupper2; choose from esp32"):
        emulate(load_robot("minipupper2"), VirtualClock(), board="pi5")
    with pytest.raises(ValueError, match="'esp32' does not fit the spiderpi"):
        Config(board="esp32")


@pytest.mark.parametrize(("fitted", "configured"), [("pi4", "pi5"), ("pi5", "pi4")])
def test_the_other_boards_driver_moves_nothing_and_hears_nothing(fitted, configured):
    bench = Bench(fitted)
    servos = connect(bench.robot, Config(board=configured), bench.clock, bench.emulation).servos
    servos.move(bench.robot.pose("stand"), 0)
    assert servos.probe(1) is Answer.SILENT and bench.emulation.servos.moves_heard == 0


@EVERY_BOARD
def test_a_scan_shows_a_missing_servo_and_a_doubled_id(board):
    bench = Bench(board, "missing:{0}", "doubled:{1},{2}")
    answers, ids = bench.scan(), bench.ids
    assert {servo for servo, answer in answers.items() if answer is Answer.CLEAR} == set(ids[3:])
    assert answers[ids[0]] is answers[ids[1]] is Answer.SILENT
    assert answers[ids[2]] is (Answer.GARBLED if board.startswith("pi4") else Answer.SILENT)


@LX_BOARDS
def test_a_replacement_servo_is_given_its_id(board):
    bench = Bench(board, "id:{0},1")
    chain = bench.emulation.servos
    assert bench.servos.lone_id() is None
    with pytest.raises(SkitterError, match="no single servo answers to id 1"):
        bench.servos.change_id(1, 7)
    with pytest.raises(SkitterError, match="id 8 is taken"):
        bench.servos.change_id(1, 8)
    with pytest.raises(SkitterError, match="from 0 to 253"):
        bench.servos.change_id(254, 7)
    assert chain.commands[13] == 0
    chain.dead.update(range(1, 18))
    assert bench.servos.lone_id() == 1
    bench.servos.change_id(1, 7)
    assert tuple(chain.ids) == bench.ids and chain.commands[13] == 1 and chain.moves_heard == 0


def test_the_proxy_says_that_it_cannot_change_an_id_or_read_a_trim():
    servos = Bench("esp32").servos
    assert Quantity.TRIM not in servos.quantities
    with pytest.raises(SkitterError, match="cannot change a servo's id"):
        servos.change_id(1, 2)


@LX_BOARDS
def test_a_stored_trim_is_read_as_the_angle_that_the_servo_adds(board):
    bench = Bench(board, "trim:{1},-10")
    bench.servos.move(bench.robot.pose("stand"), 0)
    assert math.degrees(bench.read(1, Quantity.TRIM)) == pytest.approx(2.4)  # This servo's sign is -1.
    assert math.degrees(bench.emulation.joint_angles()[1]) == pytest.approx(2.4)
    assert bench.read(1) == bench.read(0, Quantity.TRIM) == 0


@EVERY_BOARD
def test_planted_faults_show_when_a_limp_joint_is_moved_by_hand(board):
    faults = "swapped:{1},{4}", "reversed:{3}", "horn:{6},10", "scale:{9},2"
    bench, joints = Bench(board, *faults), (1, 4, 3, 6, 9)
    before = np.array([bench.read(joint) for joint in joints])
    for joint in (1, 3, 6, 9):
        bench.emulation.hand.place(joint, bench.robot.pose("sit")[joint] - 0.2)
    moved = [bench.read(joint) for joint in joints] - before
    assert np.abs(moved[:2]) == pytest.approx([0, 0.2], abs=0.01)
    assert moved[2:] == pytest.approx([0.2, -0.2, -0.1], abs=0.01)
    assert before[3] == pytest.approx(-math.radians(10), abs=0.006)


@EVERY_BOARD
def test_a_rotated_imu_takes_a_lifted_front_for_a_roll(board):
    bench = Bench(board, "imu:0,0,90")
    bench.emulation.hand.tilt((0, -0.5, 0), 0.5)
    samples = np.concatenate([bench.clock.sleep(0.04) or bench.devices.imu.read() for _ in range(25)])
    up = bench.devices.imu_to_body @ samples[-1, 3:] / 9.81
    assert up == pytest.approx([0, -math.sin(0.5), math.cos(0.5)], abs=0.12)


def test_a_hand_cannot_force_a_joint_that_is_holding():
    bench = Bench("pi4")
    bench.servos.move(bench.robot.pose("sit"), 0)
    bench.clock.sleep(0.02)
    with pytest.raises(SkitterError, match="is holding"):
        bench.emulation.hand.place(0, 0.1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("bent:{0}", "is no fault"),
        ("reversed:knee", "no joint is called"),
        ("horn:{0},nan", "must be a number"),
    ],
)
def test_a_fault_that_makes_no_sense_is_named(fault, cause):
    with pytest.raises(SkitterError, match=cause):
        Bench("pi4", fault)
