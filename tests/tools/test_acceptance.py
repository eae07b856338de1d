import os
import pty
import select
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import pytest

from controller.config import Config
from hal.errors import SkitterError
from policies.policy import load_policy
from tests.bench import on_bench, robot_of
from tests.served import served
from tests.test_imports import HEAVY
from tests.tools.test_report import Page
from tools.rig.acceptance import AcceptanceTest
from tools.rig.bench import open_bench
from tools.rig.joint_checks import check_steps, foot_direction
from tools.rig.outcome import Outcome
from tools.rig.stand import StandBody

ROBOTS_INSTALL = [
    sys.executable,
    "-c",
    f"import sys; sys.modules.update(dict.fromkeys({sorted(HEAVY)})); from tools.cli import main; main()",
]


def accept(bench, tmp_path, watched=True):
    test = AcceptanceTest(load_policy(bench.robot.settings.default_policy, bench.robot), watched)
    test.run(nullcontext(bench), tmp_path / "report.html")
    assert not any(bench.owner.emulation.servos.holding)
    assert test.conclusion + "." in Page((tmp_path / "report.html").read_text()).texts
    return test


@pytest.mark.parametrize("board", ["pi4", "pi5", "esp32"])
def test_a_healthy_robot_passes_and_moves_only_after_a_yes(board, tmp_path):
    bench, emulation = on_bench(board)
    emulation.wire.loss = 0.005
    test = accept(bench, tmp_path)
    assert (test.conclusion, test.passed, bench.owner.heard_when_asked) == ("Passed", True, 0)
    assert {outcome.verdict for outcome in test.outcomes} == {"pass"}


def test_a_no_moves_nothing_and_leaves_a_holding_robot_holding(tmp_path):
    bench, emulation = on_bench("esp32")
    emulation.wire.boot()
    bench.clock.sleep(5)
    bench.owner.leave = "no"
    test = AcceptanceTest(load_policy("trot"))
    test.run(nullcontext(bench), tmp_path / "report.html")
    assert not test.passed and all(emulation.servos.holding) and 1 not in emulation.wire.requests


@pytest.mark.parametrize(
    ("board", "fault", "named"),
    [
        ("pi4", "missing:left_rear_tibia", "left_rear_tibia (id 3) does not answer"),
        ("pi5", "id:left_front_coxa,40", "left_front_coxa (id 7) does not answer"),
        ("pi4", "doubled:left_front_coxa,left_rear_tibia", "left_rear_tibia (id 3) answers garbled"),
        ("esp32", "doubled:left_front_thigh,left_rear_thigh", "left_rear_thigh (id 11) does not answer"),
        ("pi5", "reversed:left_front_coxa", "left_front_coxa turns the wrong way"),
        ("pi4", "reversed:left_middle_femur", "left_middle_femur reads -104 degrees, far outside"),
        ("esp32", "reversed:left_rear_abduction", "left_rear_abduction turns the wrong way"),
        (
            "esp32",
            "swapped:left_front_abduction,right_front_abduction",
            "left_front_abduction's id moves another",
        ),
        ("esp32", "horn:right_rear_thigh,14", "right_rear_thigh is off its zero"),
        ("esp32", "trim:right_rear_shank,40", "right_rear_shank is off its zero"),
        ("esp32", "scale:left_front_thigh,1.2", "left_front_thigh is off its zero or its scale"),
        ("esp32", "imu:0,0,90", "the IMU is turned by"),
        ("esp32", "imu:180,0,0", "the IMU reads a tilt of 1"),
    ],
)
def test_a_planted_fault_is_named(board, fault, named, tmp_path):
    test = accept(on_bench(board, fault)[0], tmp_path)
    assert not test.passed and named in " ".join([*test.problems, test.stopped or ""])
    if not fault.startswith("imu"):
        assert {outcome.title: outcome.verdict for outcome in test.outcomes}["Ranges"] == "not run"


def test_a_limp_joint_that_hangs_past_its_limit_is_no_fault():
    bench, emulation = on_bench("pi4")
    emulation.hand.place(16, bench.robot.lower[16] - 0.3)
    bench.may_move = True
    bench.switch_on([0])
    for _ in range(60):
        bench.tick()
    assert emulation.servos.holding == [True] + 17 * [False]


def test_the_key_on_the_board_stops_it(tmp_path):
    bench, emulation = on_bench("pi5")
    bench.owner.check = lambda: bench.clock.now() > 10 and emulation.wire.press_key()
    assert "the key on the board" in accept(bench, tmp_path, watched=False).stopped


def test_the_owner_is_told_the_ways_of_the_fact_sheets():
    spider, pupper = robot_of("pi4"), robot_of("esp32")
    assert foot_direction(spider, spider.pose("stand"), 3, 0.25) == "backward"
    assert foot_direction(spider, spider.pose("straight"), 4, 0.25) == "up"
    assert foot_direction(pupper, pupper.pose("stand"), 0, 0.25).startswith("to the robot's left")


def test_an_obstacle_in_a_joints_range_is_named(tmp_path):
    bench, emulation = on_bench("pi5")
    emulation.body.obstruct(7, lower=-0.3)
    [problem] = accept(bench, tmp_path, watched=False).problems
    assert problem.startswith("left_rear_femur stops at -17 degrees")


def test_with_physics_only_the_slow_servo_fails():
    body = StandBody(robot_of("pi5"))
    body.engine._rated_speed[5] /= 2.5
    (bench, _), found = on_bench("pi5", body=body), Outcome("steps")
    bench.may_move = True
    bench.switch_on()
    check_steps(bench, found)
    [problem] = found.problems
    assert problem.startswith("left_middle_tibia is slow")


@pytest.mark.parametrize("seconds", [5, 16, 22])
def test_a_stop_at_any_stage_leaves_it_limp_with_a_report(seconds, tmp_path):
    bench, emulation = on_bench("esp32")
    bench.owner.stop_at = seconds
    test = accept(bench, tmp_path, watched=False)
    assert test.conclusion == "Stopped early: interrupted" and emulation.servos.moves_heard
    assert bench.clock.now() < seconds + 0.5


def test_a_bug_leaves_it_limp_with_a_report(tmp_path):
    bench, emulation = on_bench("pi4")
    bench.respond = None
    with pytest.raises(TypeError):
        accept(bench, tmp_path, watched=False)
    assert not any(emulation.servos.holding) and "Reached, °" in (tmp_path / "report.html").read_text()


def test_the_first_move_starts_where_the_joint_is():
    bench, emulation = on_bench("pi5")
    emulation.hand.place(1, bench.robot.lower[1] - 0.3)
    bench.may_move = True
    bench.switch_on()
    bench.stand()
    assert np.abs(np.diff(bench.owner.seen, axis=0)).max() < 1.2 * bench.period


@pytest.mark.parametrize(("typed", "status"), [("yes\n", 0), ("", 1)])
def test_it_runs_on_the_robots_install_and_takes_silence_for_no(typed, status, tmp_path):
    options = ["--hal", "mock", "--robot", "minipupper2", "--out", tmp_path / "report.html"]
    done = subprocess.run(
        [*ROBOTS_INSTALL, "rig", "test", *options], input=typed, capture_output=True, text=True
    )
    assert done.returncode == status and ("Ranges" in done.stdout) == bool(typed)
    assert ("standard input is closed" in (tmp_path / "report.html").read_text()) != bool(typed)


@pytest.mark.parametrize("ending", ["ctrl-c", "hang-up"])
def test_a_served_robot_is_released_when_the_owner_goes(ending, tmp_path):
    with served("pi5") as rig:
        keyboard, screen = pty.openpty()
        options = ["--config", rig.config, "--out", tmp_path / "report.html", "--unwatched"]
        process = subprocess.Popen(
            [*ROBOTS_INSTALL, "rig", "test", *options], stdin=screen, stdout=screen, stderr=screen
        )
        os.close(screen)
        try:
            shown, give_up_at = b"", time.monotonic() + 90
            while b"[yes/no]" not in shown:
                assert select.select([keyboard], [], [], 90)[0], shown
                shown += os.read(keyboard, 1000)
            assert not rig.emulation.servos.moves_heard
            os.write(keyboard, b"yes\n")
            while not all(rig.emulation.servos.holding):
                assert time.monotonic() < give_up_at and process.poll() is None
                time.sleep(0.02)
            if ending == "hang-up":
                os.close(keyboard)
            process.send_signal(signal.SIGHUP if ending == "hang-up" else signal.SIGINT)
            assert process.wait(60) and not any(rig.emulation.servos.holding)
        finally:
            process.kill()
    reason = "the terminal is gone" if ending == "hang-up" else "interrupted"
    assert f"Stopped early: {reason}" in (tmp_path / "report.html").read_text()


def test_a_port_that_does_not_open_leaves_the_last_report_alone(tmp_path):
    (page := tmp_path / "report.html").write_text("Passed")
    config = Config(board="pi5", state_folder=tmp_path, ports={"serial": tmp_path / "absent"})
    with pytest.raises(SkitterError, match="absent"):
        AcceptanceTest(load_policy("tripod")).run(open_bench(config, "hardware", None), page)
    assert page.read_text() == "Passed"


def test_a_mini_pupper_is_measured_only_once_it_has_centred_itself():
    bench, emulation = on_bench("esp32")
    emulation.wire.boot()
    assert bench.measure() == pytest.approx(bench.robot.pose("neutral"), abs=0.006)
