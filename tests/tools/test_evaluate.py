"""Scores against hand-made walks, and the shipped policies through the real controller."""

import math
from dataclasses import replace

import numpy as np
import pytest

from hal import rotations
from hal.errors import SkitterError
from policies.metadata import Command
from policies.policy import load_policy
from sim_training.physics.table import Table
from tests.policy_files import write_policy
from tools.evaluation.courses import find_course
from tools.evaluation.measures import measure
from tools.evaluation.scorecard import evaluate, summarise
from tools.evaluation.trial import Conditions, Walk, run_trial

TRIPOD = load_policy("tripod")


def walk_of(x, y, yaw, seconds=10.0):
    """A level robot in its standing pose, among 2x4 joists that start 0.5 m along x."""
    trace = Table(len(x), 18)
    trace.position[:] = np.column_stack([x, y, np.full(len(x), 0.1505)])
    trace.orientation[:], trace.angle[:] = rotations.turn((0, 0, 1), yaw), TRIPOD.start_pose
    trace.joist_normal[:], trace.joist_first[:], trace.joist_spacing[:] = (1, 0), 0.5, 0.406
    trace.joist_height[:], trace.torque_share[:] = 0.089, 0.8
    return Walk(trace, seconds / len(x), [], None, 0)


def trial(policy, course, command=None, seconds=15, number=0, **conditions):
    policy = load_policy(policy)
    asked = Conditions(
        replace(find_course(course), seconds=seconds), command or policy.top_command, **conditions
    )
    return measure(run_trial(policy, asked, 0, number), policy, asked.command)


@pytest.mark.parametrize(("end", "joists"), [(0.749, 0), (0.751, 1), (1.155, 1), (1.157, 2), (-3, 0)])
def test_a_joist_counts_once_the_centre_is_a_quarter_metre_past_it(end, joists):
    walk = walk_of(np.linspace(0, end, 2000), np.zeros(2000), 0)
    assert measure(walk, TRIPOD, Command(0.1)).joists == joists


def test_the_measures_of_a_straight_walk_by_hand():
    along = np.linspace(0, 1, 2000)
    walk = walk_of(-0.5 * along, 3 * along, math.pi / 2)
    walk.trace.joist_normal[:] = 0, 1
    walk.trace.load_squared[:1000, 7], walk.trace.airborne[:100], walk.trace.trunk_force[:500] = 0.32, 1, 3
    walk.trace.foot_force[100:104, 2], walk.trace.foot_force[300:400, 1] = (30, 0, 40), (0, 0, 20)
    walk.trace.angle[:20, [0, 1, 2, 3, 4, 5]] = 0.8, 0, -0.79, -0.9, 0, -0.79
    got = measure(walk, TRIPOD, Command(0.3))
    assert (got.distance, got.drift, got.first_s) == pytest.approx((3, 0.5, 2.5), abs=0.01)
    assert got.velocity == pytest.approx((0.3, 0.05, 0), abs=1e-4)
    assert (got.load, got.airborne, got.body_contact, got.leg_contact) == pytest.approx(
        (0.5, 0.05, 0.25, 0.01)
    )
    assert got.foot_impulse == pytest.approx(50 * 0.02)
    assert (got.tilt, got.foot_lift) == pytest.approx((0, 0), abs=1e-3)


def test_a_circle_at_the_commanded_rates_has_no_drift():
    yaw = np.linspace(0, 5, 2000)
    got = measure(walk_of(0.4 * np.sin(yaw), 0.4 * (1 - np.cos(yaw)), yaw), TRIPOD, Command(0.2, 0, 0.5))
    assert got.velocity == pytest.approx((0.2, 0, 0.5), abs=1e-3)
    assert got.drift < 1e-3


def test_a_trial_that_crosses_nothing_counts_as_the_slowest():
    walks = [walk_of(np.linspace(0, end, 100), np.zeros(100), 0) for end in (0.1, 1.5, 3)]
    results = [measure(walk, TRIPOD, Command(0.1)) for walk in walks]
    card = summarise("", Conditions(find_course("joists-2x4"), Command(0.1)), results, results)
    assert (card.joists, card.worst) == (2, 0)
    assert card.first_s == pytest.approx(5, abs=0.11)


@pytest.mark.parametrize("engine", ["pybullet", "mujoco"])
def test_the_shipped_joist_policy_crosses_joists_unharmed(engine):
    got = trial("joists", "joists-2x4", engine=engine)
    assert got.joists >= 11
    assert (got.fall, got.clamps, got.leg_contact) == (None, 0, 0)


@pytest.mark.parametrize(
    "command", [(0.15, 0, 0), (-0.1, 0, 0), (0, 0.1, 0), (0, 0, 0.5), (0.1, -0.05, -0.3), (0, 0, 0)]
)
def test_the_tripod_goes_where_it_is_told(command):
    """Every sign, from the command through the drivers and the emulated chips to the physics."""
    got = trial("tripod", "flat", Command(*command), seconds=6, engine="lanes")
    assert got.velocity == pytest.approx(command, rel=0.2, abs=0.012)
    assert (got.fall, got.clamps) == (None, 0)


def test_a_seed_repeats_and_another_trial_differs():
    first, again, other = (trial("tripod", "flat", seconds=1, number=number) for number in (0, 0, 1))
    assert first == again != other


def test_a_payload_is_felt():
    light, heavy = (trial("tripod", "flat", seconds=1, engine="mujoco", payload=kg) for kg in (0, 1))
    assert heavy.load > 1.2 * light.load


def test_trials_judge_the_policy_that_was_loaded_though_its_file_has_changed(tmp_path):
    policy = load_policy(write_policy(tmp_path / "sound.onnx"))
    write_policy(policy.path, nan_after=10)
    conditions = Conditions(replace(find_course("flat"), seconds=1), policy.top_command, "mujoco")
    card = evaluate(policy, conditions, trials=1, seed=0)
    assert (card.policy, card.falls) == ("sound", 0)


def test_a_stop_by_the_watchdog_is_a_fall(tmp_path):
    got = trial(write_policy(tmp_path / "broken.onnx", nan_after=10), "flat", engine="lanes")
    assert "broken" in got.fall


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("stairs",), "unknown course"),
        (("flat", 0.4), "has no joists"),
        (("joists-2x4", 406), "in metres"),
        (("joists-2x4", None, 90), "in degrees"),
    ],
)
def test_a_bad_course_is_refused(arguments, cause):
    with pytest.raises(SkitterError, match=cause):
        find_course(*arguments)


@pytest.mark.parametrize("number", [4, 11])
def test_a_corner_leg_stands_quietly_on_a_grippy_floor_in_pybullet(number):
    """With friction near 1, these trials leave a foot at the edge of its friction cone as the robot rises."""
    standing = Conditions(replace(find_course("flat"), seconds=2), Command(), "pybullet")
    trace = run_trial(load_policy("attic"), standing, 0, number).trace
    assert trace.friction[0] > 0.95
    assert np.abs(trace.angle - trace.goal).max() < 0.05 and trace.speed.std() < 0.1
