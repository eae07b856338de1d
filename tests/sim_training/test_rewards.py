"""Each reward term against a value worked by hand."""

import math

import numpy as np
import pytest
import torch

from hal import rotations
from hal.description import load_robot
from sim_training.gaits.pmtg import PmtgGait, PmtgGaitSettings
from sim_training.physics.table import Table
from sim_training.tasks import rewards
from sim_training.tasks.command_free import TABLE_3_2
from sim_training.tasks.truth import TableTensors, Truth

ROBOT = load_robot("spiderpi")


def outcome(travel=(0.1, 0.3, 0.0)):
    """At 30 Hz, facing along y while it should be heading along x, and told to go at 0.4 m/s."""
    gait, table = PmtgGait(ROBOT, PmtgGaitSettings()), Table(1, 18)
    recent = rewards.Recent(1, gait)
    table.orientation[:], table.spin[:] = rotations.turn((0, 0, 1), math.pi / 2), (1, 2, 3)
    table.angle[0, 3], table.angle[0, 4] = 0.65, -0.8375
    table.speed[0, 0], recent.joint_speed[0, 0] = 1.5, 1.0
    table.load_squared[0, :2], recent.warmth[0, :2] = (0.25, 0.04), torch.tensor([0.2, 0.5])
    table.foot_force[0, 2], recent.foot_force[0, 2, 2] = (3, 0, 10), 6
    table.foot_position[0, :, 2] = recent.foot_position[0, :, 2] = 0.012
    table.foot_position[0, :3] = (0.003, 0.004, 0.012), (0.01, 0, 0.024), (0.05, 0, 0.04)
    table.limb_force[:], table.airborne[:] = 2, 0.25
    action = torch.zeros(1, 22)
    action[0, :2], recent.action[0, 0] = torch.tensor([2.0, -1.0]), 1.5
    recent.forward_speed[:] = 0.3
    truth = Truth(TableTensors(table), torch.zeros(1))
    return rewards.Outcome(gait, truth, torch.tensor([travel]), torch.tensor([[0.4, 0, 0]]), action, recent)


BY_HAND = {
    "alive": 1,
    "progress": 0.1,
    "sideways_speed": 0.09,
    "body_forward_speed": 0.3,
    "body_sideways_speed": 0.01,
    "overspeed": 0,
    "speed_match": 0.4 * math.exp(-0.01 / 0.4),
    "heading_error": (math.pi / 2) ** 2,
    "yaw_rate": 9,
    "lopsided": 0,
    "tilt": 0,
    "spin": 14,
    "collision": 1,
    "airborne": 0.25,
    "ground_impact": 3**2 + 4**2,
    "foot_drag": (0.005 + 0.01 / 2) * 30,
    "load": 0.29,
    "hot_load": 0.25 * 0.2 + 0.04 * 0.5,
    "torque": 0.29 * 1.961**2,
    "joint_acceleration": 15**2,
    "joint_limit": 0.1 + 0.05,
    "action_rate": 0.25 + 1,
    "action_size": 5,
    # Mid-tick, the stride's mean velocity is (0.1, 0.3) / 24, which is (-0.39583, 0.0125) off the command.
    "velocity_error": (0.3 * 0.39583 + 0.3 * 0.0125) / math.hypot(0.39583, 0.0125, 0.04) / 0.4,
    "pace_error": 0.18 / 72 / math.hypot(0.3 / 72, 0.3 / 72, 0.04) / 0.4,
    "turning_away": math.pi / 2 * 3,
    "needless_load": 0.25 * 0.2 + 0.04 * 0.5,
    "needless_leap": 0.25,
}


@pytest.mark.parametrize("name", BY_HAND)
def test_term(name):
    assert rewards.TERMS[name](outcome()).item() == pytest.approx(BY_HAND[name], rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("speed", [-0.9, 0.9])
def test_forward_speed_is_clipped_both_ways(speed):
    assert rewards.body_forward_speed(outcome((0, speed, 0))).item() == pytest.approx(0.4 * np.sign(speed))


def test_overspeed_is_of_the_smoothed_speed():
    assert rewards.overspeed(outcome((0, 2.7, 0))).item() == pytest.approx(0.3 + 2.4 / 12 - 0.4, rel=1e-4)


def test_lightness_grows_as_the_support_falls_under_four_fifths_of_the_weight():
    now = outcome()
    now.truth.table.payload[:] = 30 / 9.81 - ROBOT.mass
    assert rewards.lightness(now).item() == pytest.approx((1 - (10 + 2) / 24) ** 2, rel=1e-3)
    now.truth.table.trunk_force[:] = 13
    assert rewards.lightness(now).item() == 0


@pytest.mark.parametrize(("speed", "factor"), [(0.1, 4), (0.2, 4), (0.3, 0.5 / 0.75**2), (0.4, 0)])
def test_slow_load_fades_out_towards_the_top_speed(speed, factor):
    now = outcome()
    now.command[0, 0] = speed
    assert rewards.slow_load(now).item() == pytest.approx(factor * BY_HAND["hot_load"], rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(("height", "share"), [(0.089, 0), (0.184, 1)])
def test_only_a_joist_taller_than_the_robot_adds_a_climb_error(height, share):
    now = outcome()
    now.truth.table.joist_height[:] = height
    assert rewards.climb_error(now).item() == pytest.approx(share * BY_HAND["pace_error"], rel=1e-4)


@pytest.mark.parametrize(("height", "share"), [(0, 1), (0.05, 0)])
def test_only_a_floor_with_no_joists_adds_a_floor_error(height, share):
    now = outcome()
    now.truth.table.joist_height[:] = height
    assert rewards.floor_error(now).item() == pytest.approx(share * BY_HAND["pace_error"], rel=1e-4)


@pytest.mark.parametrize(("command", "share"), [((0.4, 0), 0), ((0.16, -0.12), 0.6), ((0, 0.2), 1)])
def test_the_sidestep_error_is_the_sideways_share_of_the_pace_error(command, share):
    now = outcome()
    now.command[0, :2] = torch.tensor(command)
    assert rewards.pace_error(now) > 0
    assert rewards.sidestep_error(now) / rewards.pace_error(now) == pytest.approx(share)


def test_lopsided_compares_each_joint_with_its_mirror_image_over_two_seconds():
    now = outcome()
    now.truth.table.angle[0, 12], now.truth.table.speed[0, 9] = 0.65, -0.5
    now.recent.remember(now)
    assert rewards.lopsided(now).item() == pytest.approx((0.8375**2 + 0.2**2) / 60**2, rel=1e-4)


def test_all_ten_terms_of_the_thesis_are_checked_here():
    assert len(TABLE_3_2.keys() & BY_HAND.keys()) == 10
