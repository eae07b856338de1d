"""Gaits against hand-worked values and forward kinematics."""

import math

import numpy as np
import pytest
import torch

from hal import kinematics
from hal.description import load_robot
from sim_training.gaits.command_free import CommandFreeGait, CommandFreeSettings
from sim_training.gaits.feet import tripods
from sim_training.gaits.generator import GeneratorSettings, TrajectoryGenerator
from sim_training.gaits.pmtg import PmtgGait, PmtgGaitSettings
from sim_training.gaits.steered import SteeredGait, SteeredGaitSettings
from sim_training.gaits.tripod import TripodGait, TripodSettings
from sim_training.tasks.catalogue import TASKS

ROBOT = load_robot("spiderpi")
PLAIN = GeneratorSettings(
    offsets=[[0, 0.1, 0.5]] * 3, phases=[[0, -math.pi / 2, 0]] * 3, frequency=1, amplitudes=(0.4, 0.2, 0)
)


def test_act_keeps_to_the_angle_and_step_limits():
    gait, random = (
        SteeredGait(ROBOT, SteeredGaitSettings(pull=1, momentum=0)),
        torch.Generator().manual_seed(0),
    )
    state, last, sensors = (
        torch.zeros(64, gait.state_size),
        gait.start_pose,
        {"attitude": torch.zeros(64, 3), "gyro": torch.zeros(64, 3), "command": torch.ones(64, 3)},
    )
    pull = 20 * torch.randn(64, 19, generator=random)
    for _ in range(10):
        targets, state = gait.act(pull, gait.observe(sensors, state), state)
        assert (targets - last).abs().max() <= 8 / 25 + 1e-6
        last = targets
    np.testing.assert_allclose(targets.amax(0), ROBOT.upper, atol=1e-6)
    np.testing.assert_allclose(targets.amin(0), ROBOT.lower, atol=1e-6)


def test_inverse_kinematics_undoes_forward_kinematics():
    angles = ROBOT.pose("stand") + np.random.default_rng(0).uniform(-0.4, 0.4, (50, 18))
    feet = torch.tensor(kinematics.leg_points(ROBOT, angles)[:, :, 3], dtype=torch.float32)
    np.testing.assert_allclose(TripodGait(ROBOT, TripodSettings()).joint_angles(feet), angles, atol=1e-4)


def test_a_tripod_is_the_front_and_rear_of_one_side_and_the_middle_of_the_other():
    assert tripods(ROBOT).tolist() == [0, 1, 0, 1, 0, 1]


def test_the_generator_by_hand():
    modulation = torch.zeros(1, 22)
    modulation[0, :2], modulation[0, 4] = torch.tensor([0.25, 0.1]), 0.03
    angles, phase = TrajectoryGenerator(ROBOT, PLAIN, 1 / 30)(modulation, torch.tensor([[math.pi / 4]]))
    assert phase.item() == pytest.approx(math.pi / 3)  # 45 degrees + 360 * 1.25 / 30
    lift = 0.2 * math.sqrt(3) / 2
    np.testing.assert_allclose(
        angles[0, :6], (0.25 + 0.03, 0.1 + lift, 0.5, -0.25, 0.1 - lift, 0.5), atol=1e-6
    )


@pytest.mark.parametrize(("push", "frequency", "coxa"), [(100, 1.25, 2.094), (-100, 0, -2.094)])
def test_the_generator_clips_as_the_thesis_states(push, frequency, coxa):
    angles, phase = TrajectoryGenerator(ROBOT, PLAIN, 1 / 30)(
        torch.full((1, 22), float(push)), torch.zeros(1, 1)
    )
    assert phase.item() == pytest.approx(2 * math.pi * frequency / 30)
    assert angles[0, 0].item() == pytest.approx(coxa * math.cos(phase.item()) + math.copysign(0.1, push))


def test_pmtg_reads_table_2_1_and_holds_still_at_zero():
    gait = PmtgGait(ROBOT, PmtgGaitSettings())
    sensors = {name: torch.zeros(2, 3) for name in gait.inputs} | {
        "command": torch.tensor([[0.0, 0, 0], [0.01, 0, 0]])
    }
    state = torch.zeros(2, gait.state_size)
    features = gait.observe(sensors, state)
    targets, _ = gait.act(torch.ones(2, 22), features, state)
    assert features.shape[1] == 2 + 3 + 3 + 2 + 1
    assert [torch.equal(row, gait.start_pose) for row in targets] == [True, False]


@pytest.mark.parametrize(
    ("task", "features", "scale"),
    [("pf-ft-b", 39, 4), ("pf-rt-b", 39, 4), ("wp-ft-b", 41, 64), ("wp-rt-b", 41, 64), ("pf-rt-p", 120, 4)],
)
def test_table_3_1_and_the_action_scales(task, features, scale):
    gait = CommandFreeGait(ROBOT, TASKS[task].gait, privileged=True)
    sensors = {"attitude": torch.zeros(1, 3), "joint_pos": torch.zeros(1, 18), "heights": torch.zeros(1, 81)}
    seen, memory = gait.observe(sensors, torch.zeros(1, gait.state_size)), torch.zeros(1, gait.memory_size)
    action = torch.zeros(1, gait.action_size)
    still = gait.propose(action, seen, memory)[0]
    action[0, -1] = 1
    assert seen.shape[1] == features
    assert (gait.propose(action, seen, memory)[0] - still)[0, -1].item() == pytest.approx(1 / scale, rel=1e-4)


def test_a_student_sees_neither_joint_angles_nor_yaw():
    teacher, student = (
        CommandFreeGait(ROBOT, CommandFreeSettings(), privileged) for privileged in (True, False)
    )
    sensors, state = {"attitude": torch.ones(1, 3), "joint_pos": torch.ones(1, 18)}, torch.ones(1, 18)
    expected = teacher.observe(sensors, state)
    expected[:, 2:21] = 0
    assert student.inputs == ("attitude",)
    assert torch.equal(student.observe(sensors, state), expected)
