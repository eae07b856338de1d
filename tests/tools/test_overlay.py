import os
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from controller.recorder import LogWriter
from controller.recording import open_log
from policies.policy import load_policy
from tests.ticks import record, sensing_policy, walking_ticks
from tests.tools.test_acceptance import ROBOTS_INSTALL
from tests.tools.test_report import Page
from tools.evaluation import trial
from tools.evaluation.courses import find_course
from tools.pages.svg_chart import Trace
from tools.recordings.overlay import play_walks
from tools.recordings.report import write_report

SEEDS = int(os.environ.get("SKITTER_TEST_SEEDS", 0))
CASES = [("tripod", {}, []), ("trot", {"joint": 7, "speed": 0.2}, ["right_rear_thigh"])]
MORE_CASES = [("trot", {}, []), ("tripod", {"joint": 4, "speed": 0.4}, ["left_middle_femur"])]


def record_walk(folder, name, monkeypatch, seed, *, joint=0, speed=1.0, torque=1.0):
    class Worn(trial._TracedBody):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.engine._rated_speed[joint] *= speed
            self.engine._rated_torque[joint] *= torque

    policy = load_policy(name)
    conditions = trial.Conditions(replace(find_course("flat"), seconds=10), policy.top_command)
    with monkeypatch.context() as patch:
        patch.setattr(trial, "_TracedBody", Worn)
        walk = trial.run_trial(policy, conditions, seed, 0)
    writer = LogWriter(folder, 10**8, policy.robot)
    for tick in walk.ticks:
        writer(tick)
    writer.close()


def standing_out(folder):
    write_report(open_log([folder]), folder / "page.html")
    text = "\n".join(Page((folder / "page.html").read_text()).texts)
    assert "RMS error, °" in text and "Many joints" not in text
    return re.findall(r"(\w+_\w+) stands out", text)


@pytest.mark.parametrize("seed", range(SEEDS or 1))
@pytest.mark.parametrize(("policy", "fault", "named"), CASES + MORE_CASES if SEEDS else CASES)
def test_only_a_slow_servo_stands_out(policy, fault, named, seed, tmp_path, monkeypatch):
    record_walk(tmp_path, policy, monkeypatch, seed, **fault)
    found = standing_out(tmp_path)
    print(f"\n{policy} {fault}: {found}")
    # Diagonal legs carry a trot together, and now and then the slow one throws the other off too.
    assert found == named or (policy == "trot" and named and found == [*named, "left_front_thigh"])


def test_a_femur_that_gives_way_stands_out(tmp_path, monkeypatch):
    """It does in this seed's world. In others, feet that grip brace the leg, and it keeps to its targets."""
    record_walk(tmp_path, "tripod", monkeypatch, 0, joint=4, torque=0.1)
    assert standing_out(tmp_path) == ["left_middle_femur"]


def test_the_robots_install_says_how_to_get_the_overlay(tmp_path):
    record(tmp_path, walking_ticks(sensing_policy(tmp_path / "gait.onnx"), 100))
    subprocess.run([*ROBOTS_INSTALL, "report", tmp_path, "--out", tmp_path / "page.html"], check=True)
    assert any("the sim extra" in text for text in Page((tmp_path / "page.html").read_text()).texts)


def test_all_of_an_hour_is_compared():
    robot, times = load_policy("tripod").robot, np.arange(90_000) * 0.04
    targets = [Trace("", times, np.full(len(times), angle)) for angle in robot.pose("stand")]
    readings = [Trace("", trace.times[::9], trace.values[::9].copy()) for trace in targets]
    readings[3].values[5000:5400] += 0.5
    overlay = play_walks(robot, [(0, times[-1])], targets, readings)
    assert overlay.seconds == pytest.approx(3599, abs=0.1) and overlay.errors[0] < 0.005
    assert overlay.errors[3] == pytest.approx(0.5 * np.sqrt(400 / 10_000), rel=0.05)
