"""Calibration is judged by the emulated robot's true angles and attitude, which it never sees."""

import math
import os
import signal
from dataclasses import replace

import numpy as np
import pytest

from controller.release import release
from controller.wiring import connect
from hal import lx_protocol
from hal.calibration import CalibrationError
from hal.description import load_robot
from hal.errors import SkitterError
from hal.kinematics import leg_points
from hal.mock import emulate
from hal.mock.faults import plant
from policies.policy import load_policy
from tests.workshop import MISTAKES, Workshop
from tools.calibrate import command, powered
from tools.calibrate.poses import poses_of
from tools.calibrate.session import LOOK, Session
from tools.evaluation import trial
from tools.evaluation.courses import find_course
from tools.evaluation.measures import measure
from tools.rig.owner import terminal

FEMUR = "left_front_femur"


@pytest.mark.parametrize("board", ["pi4", "pi5", "esp32"])
def test_each_mistake_is_named_and_corrected(tmp_path, board):
    robot = "minipupper2" if board == "esp32" else "spiderpi"
    shop = Workshop(tmp_path, board, MISTAKES[robot])
    assert shop.worst_error() > 30
    shop.session.everything()

    (first, second), (backward,), (horn, _), (scaled, _), (trimmed, _), _ = (
        fault.partition(":")[2].split(",") for fault in MISTAKES[robot]
    )
    notes = dict(line.strip().split(": ", 1) for line in shop.said if line.startswith("  ") and ": " in line)
    assert f"swapped: it has {second}'s servo" in notes[first] and f"{first}'s servo" in notes[second]
    assert notes[backward] == "reversed" and "times as far" in notes[scaled]
    assert (
        notes[horn].startswith(("zero off by +14.", "zero off by +13.")) and "rotated by 90" in notes["IMU"]
    )
    odd = {name for name, note in notes.items() if note != "as designed"}
    assert odd == {first, second, backward, horn, scaled, trimmed, "IMU"}

    assert not any(shop.servos.holding) and not shop.session.draft.exists()
    assert shop.worst_error() < 1 and not shop.doctor()
    assert shop.connect().imu_to_body @ shop.emulation.imu.body_to_chip == pytest.approx(np.eye(3))
    assert shop.connect().gyro_bias == pytest.approx(shop.emulation.imu.bias[3:], abs=0.002)

    devices = shop.connect()
    devices.servos.move(shop.robot.pose("stand"), 0.02)
    shop.clock.sleep(0.2)
    assert release(shop.robot, devices, shop.clock).startswith("lowered the robot and released")
    assert shop.emulation.joint_angles() == pytest.approx(shop.robot.pose("sit"), abs=0.02)


def test_an_unsteady_hand_neither_scales_nor_reverses_a_healthy_robot(tmp_path):
    shop = Workshop(tmp_path, "pi5", slip=math.radians(1.2))
    shop.session.everything()
    assert shop.worst_error() < 0.3 and type(shop.connect().servos).__name__ == "Stm32Servos"


@pytest.mark.parametrize("reads_show_trim", [False, True])
@pytest.mark.parametrize("horn", [0, 19.2])
def test_a_trim_in_the_servo_is_applied_once_however_often_it_is_calibrated(tmp_path, reads_show_trim, horn):
    """80 ticks make up for that horn exactly, as the maker would have set them."""
    shop = Workshop(tmp_path, "pi4", ["trim:left_front_tibia,80", f"horn:left_front_tibia,{horn}"])
    shop.servos.reads_show_trim = reads_show_trim
    for _ in range(2):
        shop.session.parts(["left_front_tibia"], imu=False)
        assert shop.saved.joints["left_front_tibia"].offset_degrees == pytest.approx(horn - 19.2, abs=0.3)
        assert shop.saved.reads_include_trim == reads_show_trim and shop.worst_error() < 0.5
    assert set(shop.servos.commands) <= set(lx_protocol.Opcode) - {lx_protocol.Opcode.SET_ID}

    plant(shop.emulation, "trim:left_front_tibia,0")  # The vendor's tool is used afterwards.
    with pytest.raises(CalibrationError, match=r"another stored trim.*--joint left_front_tibia"):
        shop.connect()
    assert "another stored trim" in shop.doctor()["calibration"].detail


def test_joints_whose_trims_have_changed_are_measured_together(tmp_path):
    shop, joints = Workshop(tmp_path, "pi5"), [FEMUR, "right_rear_coxa"]
    shop.session.parts(joints, imu=False)
    for name in joints:
        plant(shop.emulation, f"trim:{name},40")
    shop.session.parts([FEMUR], imu=False)
    assert [shop.saved.joints[name].stored_trim_degrees for name in joints] == [9.6, 9.6]


def test_nothing_is_switched_on_before_the_owner_agrees_and_then_only_one_joint_a_little(tmp_path):
    shop = Workshop(tmp_path, "pi5", [f"reversed:{FEMUR}"])
    shop.owner.agrees = lambda question: False
    with pytest.raises(SkitterError, match="stays as it was"):
        shop.session.parts([FEMUR], imu=False)
    assert not shop.servos.moves_heard and not shop.session.path.exists()

    shop.owner.agrees = lambda question: True
    shop.session.parts([FEMUR], imu=False)
    assert [goal is not None for goal in shop.servos.goals] == [
        name == FEMUR for name in shop.robot.joint_names
    ]
    assert math.degrees(shop.emulation.joint_angles()[shop.joint(FEMUR)]) == pytest.approx(6, abs=0.5)


def test_redoing_a_swapped_joint_measures_its_partner_too_and_keeps_the_rest(tmp_path):
    shop = Workshop(tmp_path, "pi5", ["horn:right_rear_coxa,10"])
    shop.session.parts(["right_rear_coxa"], imu=True)
    before = shop.saved
    plant(shop.emulation, f"swapped:{FEMUR},right_middle_coxa")
    shop.session.parts([FEMUR], imu=False)
    changed = {name for name, joint in shop.saved.joints.items() if joint != before.joints[name]}
    assert changed == {FEMUR, "right_middle_coxa"} and shop.saved.imu == before.imu
    assert shop.worst_error() < 0.5
    assert (tmp_path / "calibration.previous.toml").read_text() == before.text()


@pytest.mark.parametrize("board", ["pi4", "pi5"])
def test_a_new_servo_with_a_doubled_id_gets_its_own(tmp_path, board):
    shop = Workshop(tmp_path, board, [f"horn:{FEMUR},10"])
    shop.session.parts([FEMUR], imu=False)
    plant(shop.emulation, f"id:{FEMUR},1")
    for refused, cause in (
        (shop.session.everything, "--new-servo"),
        (lambda: shop.session.new_servo(FEMUR), "unplug"),
    ):
        with pytest.raises(SkitterError, match=cause):
            refused()
    assert shop.servos.ids[shop.joint(FEMUR)] == 1

    shop.servos.dead = set(range(18)) - {shop.joint(FEMUR)}
    shop.session.new_servo(FEMUR)
    shop.servos.dead = set()
    assert tuple(shop.servos.ids) == shop.robot.servo_ids and FEMUR in shop.saved.unmeasured()
    shop.session.parts([FEMUR], imu=False)
    assert shop.worst_error() < 0.5


def test_a_stray_id_is_changed_without_unplugging_but_not_on_a_mini_pupper(tmp_path):
    shop = Workshop(tmp_path / "a", "pi5", [f"id:{FEMUR},40"])
    shop.session.new_servo(FEMUR)
    assert tuple(shop.servos.ids) == shop.robot.servo_ids
    with pytest.raises(SkitterError, match="vendor's tools"):
        Workshop(tmp_path / "b", "esp32").session.new_servo("left_rear_shank")


def test_an_interruption_keeps_the_old_file_and_every_finished_step(tmp_path):
    shop = Workshop(tmp_path, "esp32", ["horn:right_front_thigh,10"])
    shop.session.parts([], imu=True)
    old, sleep = shop.session.path.read_bytes(), shop.clock.sleep

    def interrupt_when(condition):
        def interrupted_sleep(seconds):
            if condition():
                shop.clock.sleep = sleep
                raise KeyboardInterrupt
            sleep(seconds)

        shop.clock.sleep = interrupted_sleep
        with pytest.raises(KeyboardInterrupt):
            shop.session.everything()
        sleep(0.1)
        shop.emulation.sync()
        assert shop.session.path.read_bytes() == old and not any(shop.servos.holding)

    interrupt_when(lambda: shop.said[-1].startswith("left_front_thigh: now"))
    interrupt_when(lambda: all(shop.servos.holding))
    shop.session.everything()
    assert sum(line.startswith("right_front_thigh: turn") for line in shop.said) == 1
    assert shop.worst_error() < 1


@pytest.mark.parametrize(("board", "seconds"), [("pi4", 0.1), ("pi5", 0.1), ("pi4", 3.0), ("pi5", 3.0)])
def test_a_key_on_the_board_makes_the_check_go_limp(tmp_path, board, seconds):
    """First while the legs move, and then while they hold the pose."""
    shop = Workshop(tmp_path, board)
    devices, sleep, due = shop.connect(), shop.clock.sleep, shop.clock.now() + seconds
    holding = []

    def sleep_then_press(time):
        sleep(time)
        if shop.clock.now() > due and not holding:
            holding.append(any(shop.servos.holding))
            if board == "pi4":
                shop.emulation.pins.key2 = True
            else:
                shop.emulation.wire.press_key()

    shop.clock.sleep = sleep_then_press
    with pytest.raises(SkitterError, match="key on the board"):
        powered.show_stand(shop.robot, devices, shop.clock)
    assert holding == [True] and shop.clock.now() < due + 0.2
    sleep(0.1)
    shop.emulation.sync()
    assert not any(shop.servos.holding)


def test_ctrl_c_after_ctrl_c_does_not_cut_the_release_short(tmp_path, monkeypatch):
    shop = Workshop(tmp_path, "pi4")
    devices = shop.connect()
    release = devices.servos.release

    def release_under_fire():
        signal.raise_signal(signal.SIGINT)
        release()

    monkeypatch.setattr(devices.servos, "release", release_under_fire)
    monkeypatch.setattr(
        Session, "everything", lambda _: powered.nudge(shop.robot, devices, shop.clock, FEMUR)
    )
    monkeypatch.setattr(command, "who_holds_port", lambda _: None)
    # `terminal` puts pytest's handlers back.
    with terminal(), pytest.raises(SkitterError, match="interrupted"):
        command.run_calibration(shop.config, "hardware", [], False, None)
    shop.clock.sleep(0.1)
    shop.emulation.sync()
    assert shop.servos.moves_heard and not any(shop.servos.holding)


def test_a_leg_that_looks_wrong_is_measured_again_and_nothing_is_saved_until_then(tmp_path):
    shop = Workshop(tmp_path, "esp32")
    shop.owner.agrees = lambda question: (
        question != LOOK and ("wrong" not in question or "left_rear" in question)
    )
    with pytest.raises(SkitterError, match="stays as it was"):
        shop.session.everything()
    assert not shop.session.path.exists()
    shop.owner.agrees, shop.said[:] = lambda question: True, []
    shop.session.everything()
    assert {line[:9] for line in shop.said if ": turn it" in line} == {"left_rear"}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (f"horn:{FEMUR},-25", "25 degrees off zero.*refit its horn"),
        (f"scale:{FEMUR},4", "no servo turned far enough"),
        ("missing:right_rear_coxa", "right_rear_coxa: id 10 does not answer"),
    ],
)
def test_what_a_file_cannot_correct_is_refused(tmp_path, fault, cause):
    shop = Workshop(tmp_path, "pi4", [fault])
    with pytest.raises(SkitterError, match=cause):
        shop.session.parts([FEMUR], imu=False)
    assert not shop.session.path.exists() and not shop.servos.moves_heard


def test_a_jammed_joint_fails_the_check(tmp_path):
    shop = Workshop(tmp_path, "pi4")
    shop.owner.agrees = lambda question: not shop.emulation.body.obstruct(shop.joint(FEMUR), upper=0)
    with pytest.raises(SkitterError, match=f"{FEMUR} stopped 6 degrees from its target"):
        shop.session.parts([FEMUR], imu=False)
    shop.emulation.sync()
    assert not shop.session.path.exists() and not any(shop.servos.holding)


@pytest.mark.parametrize("slip", ["half a pose", "two joints"])
def test_one_slip_of_the_hand_is_noticed_and_does_not_reach_the_file(tmp_path, slip):
    shop = Workshop(tmp_path, "pi5")
    do, requests = shop.owner.do, []

    def clumsily(request):
        requests.append(request)
        second_pose = len(requests) == 3
        do(replace(request, angle=0.6) if second_pose and slip == "half a pose" else request)
        if second_pose and slip == "two joints":
            shop.emulation.hand.place(shop.joint("left_front_tibia"), 0.0)

    shop.owner.do = clumsily
    shop.session.parts([FEMUR], imu=False)
    assert any("Once more" in line for line in shop.said) and shop.worst_error() < 0.3


@pytest.mark.parametrize("angles", ["0,0,90", "90,0,0", "0,0,45", "20,-30,200"])
def test_two_tilts_find_any_mounting(tmp_path, angles):
    shop = Workshop(tmp_path, "pi5", [f"imu:{angles}"], seed=3)
    shop.session.parts([], imu=True)
    error = shop.connect().imu_to_body @ shop.emulation.imu.body_to_chip
    assert error == pytest.approx(np.eye(3), abs=0.08 if "200" in angles else 0.04)
    assert not shop.servos.commands[1] and not shop.servos.commands[31]


@pytest.mark.parametrize(
    ("prompt", "mistake", "cause"),
    [
        ("Set the", lambda hand: hand.tilt((0, 0, 0.1), 1.2), "the robot moved"),
        ("Set the", lambda hand: hand.tilt((0, 0, 0.1), 2.2), "differs between the two rests"),
        ("Lift its own", None, "the two tilts disagree"),
    ],
)
def test_a_robot_that_moves_or_is_tilted_the_wrong_way_is_refused(tmp_path, prompt, mistake, cause):
    shop = Workshop(tmp_path, "pi4")
    do = shop.owner.do

    def wrongly(request):
        wrong = request.text.startswith(prompt)
        do(replace(request, lean=(-0.5, 0, 0)) if wrong and not mistake else request)
        if wrong and mistake:
            mistake(shop.emulation.hand)

    shop.owner.do = wrongly
    with pytest.raises(SkitterError, match=cause):
        shop.session.parts([], imu=True)
    assert not shop.session.path.exists()


@pytest.mark.parametrize("robot", ["spiderpi", "minipupper2"])
def test_the_words_for_each_pose_are_true_of_the_robots_geometry(robot):
    robot = load_robot(robot)
    for index, name in enumerate(robot.joint_names):
        out = 1 if name.startswith("left") else -1
        for pose in poses_of(name):
            angles = np.zeros(len(robot.joint_names))
            angles[index] = pose.angle
            _, hip, knee, foot = leg_points(robot, angles)[index // 3]
            thigh, shank = (part / np.linalg.norm(part) for part in (knee - hip, foot - knee))
            meanings = {
                "straight out to the side": (thigh, (0, out, 0)),
                "sideways and straight ahead": (thigh, (0.707, 0.707 * out, 0)),
                "sideways and straight back": (thigh, (-0.707, 0.707 * out, 0)),
                "forward by about 30": (thigh, (0.5, 0.866 * out, 0)),
                "straight above the hip": (thigh, (0, 0, 1)),
                "axles are level": (thigh[2], 0),
                "in line with the femur": (shank, thigh),
                "straight below the knee": (shank, (0, 0, -1)),
                "hangs straight down": (thigh, (0, 0, -1)),
                "outward by about 20": (thigh, (0, 0.342 * out, -0.94)),
                "straight below the hip": (thigh, (0, 0, -1)),
                "straight behind the hip": (thigh, (-1, 0, 0)),
                "straight ahead of the knee": (shank, (1, 0, 0)),
            }
            [(actual, meant)] = [pair for words, pair in meanings.items() if words in pose.words]
            assert actual == pytest.approx(meant, abs=0.002), (name, pose)
        assert robot.lower[index] <= pose.angle <= robot.upper[index]


@pytest.mark.parametrize(
    ("board", "policy", "course"), [("pi4", "joists", "joists-2x4"), ("esp32", "trot", "flat")]
)
def test_once_calibrated_it_walks_as_a_healthy_robot_does(tmp_path, monkeypatch, board, policy, course):
    """With SKITTER_TEST_TRIALS, whole trials, each calibrated by a hand that misses by up to 2 degrees."""
    trials = int(os.environ.get("SKITTER_TEST_TRIALS", 0))
    policy, course = load_policy(policy), find_course(course)
    course, faults = course if trials else replace(course, seconds=4), MISTAKES[policy.robot.name]
    conditions = trial.Conditions(course, policy.top_command, board=board)

    def score(number, faults, calibration):
        def faulty(*arguments):
            emulation = emulate(*arguments)
            for fault in faults:
                plant(emulation, fault)
            return emulation

        monkeypatch.setattr(trial, "emulate", faulty)
        monkeypatch.setattr(trial, "connect", lambda *arguments: connect(*arguments, calibration))
        result = measure(trial.run_trial(policy, conditions, 0, number), policy, conditions.command)
        return result.distance, result.joists, result.fall is not None

    scores = {"healthy": [], "faulty": [], "calibrated": []}
    for number in range(trials or 1):
        shop = Workshop(tmp_path / str(number), board, faults, math.radians(2 if trials else 0), number)
        shop.session.everything()
        scores["healthy"].append(score(number, (), None))
        scores["faulty"].append(score(number, faults, None))
        scores["calibrated"].append(score(number, faults, shop.saved))
    distances = {name: np.median(rows, axis=0)[0] for name, rows in scores.items()}
    for name, rows in scores.items():
        print(
            name, "median distance, joists:", np.median(rows, axis=0)[:2], "falls:", np.sum(rows, axis=0)[2]
        )
    assert distances["calibrated"] > 0.85 * distances["healthy"] > 2 * distances["faulty"]
