"""The steerable gait, its commands and its worlds."""

import numpy as np
import pytest
import torch

from hal import kinematics
from hal.description import load_robot
from hal.documents import read_toml
from hal.settings import override
from policies.names import SHIPPED_FOLDER
from sim_training.gaits.steered import SteeredGait, SteeredGaitSettings
from sim_training.physics import ENGINE_NAMES, make_engine
from sim_training.tasks.catalogue import TASKS

ROBOT = load_robot("spiderpi")
FEW = override(TASKS["attic"], ["env.robots=16"])


def feet_paths(signs, command):
    """Of an untrained network that is fed made-up readings, with `signs` on roll, pitch and yaw."""
    torch.manual_seed(0)
    learner = FEW.make_learner("lanes", 0)
    gait, readings = learner.env.gait, 0.2 * torch.randn(12, 2, 1, 3) * torch.tensor(signs)
    state, paths = torch.zeros(1, gait.state_size), []
    for attitude, gyro in readings:
        features = gait.observe(
            {"attitude": attitude, "gyro": gyro, "command": torch.tensor([command])}, state
        )
        with torch.no_grad():
            targets, state = gait.act(100 * learner.actor.mlp(features), features, state)
        paths.append(kinematics.leg_points(ROBOT, targets[0].numpy())[:, 3])
    return np.array(paths)


def test_going_backward_is_going_forward_end_for_end():
    forward = feet_paths((1, 1, 1), (0.3, 0.1, 0.4))
    backward = feet_paths((1, -1, -1), (-0.3, 0.1, -0.4))
    assert np.ptp(forward, axis=0).max() > 0.02
    np.testing.assert_allclose(backward[:, [2, 1, 0, 5, 4, 3]] * (-1, 1, 1), forward, atol=1e-4)


def test_targets_follow_the_filter_by_hand_and_hold_at_zero_command():
    gait = SteeredGait(ROBOT, SteeredGaitSettings(action_scale=0.5, pull=0.2, momentum=0.5))
    state, offsets = torch.zeros(1, gait.state_size), []
    for speed in (0.2, 0.2, 0.2, 0, 0):
        sensors = {
            "attitude": torch.zeros(1, 3),
            "gyro": torch.zeros(1, 3),
            "command": torch.tensor([[speed, 0, 0]]),
        }
        targets, state = gait.act(torch.ones(1, 19), gait.observe(sensors, state), state)
        offsets.append(float(targets[0, 1] - gait.start_pose[1]))
    assert offsets == pytest.approx([0.1, 0.23, 0.349, 0.349, 0.349], abs=1e-6)


def test_training_meets_every_kind_of_command_and_ground():
    tuned = FEW.changed(read_toml(SHIPPED_FOLDER / "spiderpi/attic-2.toml"))
    env = tuned.with_robots(1024).make_learner("lanes", 0).env
    env.curriculum.level[:] = 1
    env.restart()
    command, table = env.commander.command.numpy(), env.engine.table
    np.testing.assert_allclose([command.min(0), command.max(0)], [(-0.3, -0.2, -0.8), (0.5, 0.2, 0.8)])
    assert 0.02 < (command == 0).all(1).mean() < 0.1
    assert 0.025 < ((command != 0) == (False, True, False)).all(1).mean() < 0.07
    assert np.histogram(table.joist_height, [0, 0.01, 0.1, 0.15, 0.2])[0].min() > 100
    assert 0.1 < (table.roughness > 0).mean() < 0.2
    weak = (table.strength < 1).sum(1)
    assert weak.max() == 1 and 0.1 < weak.mean() < 0.2


def test_only_robots_with_regulated_servos_get_the_rigid_floor():
    calming = FEW.changed(read_toml(SHIPPED_FOLDER / "spiderpi/attic-3.toml"))
    table = calming.with_robots(256).make_env("lanes", 0).engine.table
    regulated = table.regulated == 1
    assert 0.3 < regulated.mean() < 0.5
    assert table.stiffness[~regulated].max() <= 3 < table.stiffness[regulated].min()
    assert ((table.damping > 0) == regulated).all()


def test_a_boost_multiplies_the_torque_and_gain_of_regulated_servos_alone():
    plain, boosted = (
        FEW.changed(changes).with_robots(64).make_env("lanes", 0).engine.table
        for changes in ({}, {"env.world.regulated_boost": [2, 2]})
    )
    assert 0 < plain.regulated.sum() < 64
    np.testing.assert_allclose(boosted.torque_share / plain.torque_share, 1 + plain.regulated)
    np.testing.assert_allclose(boosted.gain / plain.gain, 1 + plain.regulated)


@pytest.mark.parametrize("name", ENGINE_NAMES)
def test_only_a_weak_servo_gives_way(name):
    engine, pose = make_engine(name, ROBOT, 1), ROBOT.pose("stand")
    engine.table.strength[0, 4], engine.table.dry_friction[:] = 0.02, 0
    engine.reset(np.arange(1), pose)
    engine.step(100)
    loads = np.abs(engine.table.load[0, 1::3])
    engine.close()
    assert loads[1] <= 0.02 < 0.05 < np.delete(loads, 1).min()
