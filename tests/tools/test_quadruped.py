"""The Mini Pupper's shipped policies on the rough course, its picture, and its thesis's study."""

import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from hal import rotations
from hal.description import load_robot
from policies.metadata import Command
from policies.policy import load_policy
from sim_training.physics.table import Table
from tools.evaluation import courses, scorecard
from tools.evaluation.measures import measure
from tools.evaluation.scene import Scene
from tools.evaluation.trial import Conditions, Walk
from tools.reproduce import quadruped, study
from tools.simulation import PhysicsBody

ROBOT = load_robot("minipupper2")


def trial(name, course, seconds, command=None, engine="pybullet"):
    policy, shorter = load_policy(name), replace(courses.COURSES[course], seconds=seconds)
    return scorecard.measure_trial(
        policy.path, Conditions(shorter, command or policy.top_command, engine), 0, 0
    )


@pytest.mark.parametrize("name", ["sac-stable", "sac-fast", "ars-stable", "ars-fast"])
def test_a_shipped_policy_crosses_rough_ground_through_the_controller(name):
    result = trial(name, "rough", 3)
    assert (result.fall, result.clamps) == (None, 0)
    assert result.distance > 3 * 0.165


@pytest.mark.parametrize("command", [Command(0.1), Command(-0.07), Command(0, 0.06), Command(0, 0, -0.6)])
def test_the_trot_goes_where_it_is_told(command):
    result = trial("trot", "flat", 4, command, "lanes")
    assert (np.abs(np.subtract(result.velocity, command)) < (0.04, 0.04, 0.1)).all()


def test_each_rough_trial_has_its_own_ground_and_other_courses_have_none():
    first, second, flat = (
        PhysicsBody(ROBOT, "lanes", course, seed).table
        for course, seed in (("rough", 0), ("rough", 1), ("flat", 0))
    )
    assert first.rough_seed != second.rough_seed
    assert (first.roughness[0], flat.roughness[0]) == pytest.approx((0.028, 0))


def test_a_trials_reward_is_the_thesiss_summed_over_its_steps():
    """One second at 0.2 m/s is 100 steps of 2 mm."""
    trace, policy = Table(201, 12), load_policy("trot")
    trace.position[:, 0], trace.spin[:] = np.linspace(0, 0.2, 201), (-1, 2, 5)
    trace.orientation[:] = rotations.to_quaternion(rotations.from_euler(0.1, -0.2, 0))
    trace.angle[:], trace.torque_share[:], trace.joist_spacing[:] = ROBOT.pose("stand"), 1, 1
    result = measure(Walk(trace, 1 / 201, [], None, 0), policy, Command(0.2))
    assert quadruped.earned(result, "stable") == pytest.approx(
        100 * (500 * 0.002 - 2 * 0.3 - 0.03 * 3), rel=1e-4
    )


def test_a_picture_shows_the_rough_ground():
    def contrast_in_a_corner(course):
        table = PhysicsBody(ROBOT, "lanes", course).table
        with closing(Scene(ROBOT, table)) as scene:
            scene.show(table, cut=True)
            return np.ptp(np.asarray(scene.picture())[-80:, -150:, 0])

    assert contrast_in_a_corner("flat") == 0
    assert contrast_in_a_corner("rough") > 5


def test_the_report_has_every_figure_and_a_row_for_each_policy(tmp_path, monkeypatch):
    def evaluate_in_lanes(policy, conditions, trials, seed):
        quick = replace(conditions, engine="lanes", course=replace(conditions.course, seconds=0.3))
        results = [scorecard.measure_trial(policy.path, quick, 0, seed)]
        return scorecard.summarise(policy.name, conditions, results, results)

    monkeypatch.setattr(study, "evaluate_with_progress", evaluate_in_lanes)
    tiny = study.Study(
        tmp_path, budget=1e-4, trials=1, assignments=["env.robots=33", "env.episode_seconds=0.3"]
    )
    quadruped.reproduce(tiny, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r"<h2>Figure (\d\.\d)", page) == ["5.3", "5.4", "5.5", "5.6"]
    assert (page.count("<img"), page.count("<tr><td>gmbc-")) == (4, 6)
