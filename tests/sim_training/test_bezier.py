"""The Bezier trot against hand-worked values, and its legs against the engines' forward kinematics."""

from contextlib import closing

import numpy as np
import pytest
import torch

from hal import kinematics
from hal.description import load_robot
from hal.errors import SkitterError
from sim_training.gaits.bezier import BezierGait, BezierSettings, FootCurve, TrotShape
from sim_training.gaits.linked_legs import LinkedLegs
from sim_training.physics import make_engine
from sim_training.physics.quiet_pybullet import pybullet

ROBOT = load_robot("minipupper2")
HIPS = np.array([(0.059, -0.0495, 0), (0.059, 0.0495, 0), (-0.059, -0.0495, 0), (-0.059, 0.0495, 0)])
# It covers 0.1 m/s, in a cycle of 40 ticks.
SHAPE = TrotShape(
    stride=0.04,
    period=0.8,
    swing_share=0.5,
    clearance=0.02,
    penetration=0.004,
    height=0.08,
    shift=0,
    spread=0,
    splay=0,
)


def angles_for(feet):
    return LinkedLegs(ROBOT)(*torch.tensor(feet, dtype=torch.float32).unbind(2)).numpy()


def walk(command, action=None, ticks=40, yaw=0.0, **settings):
    """Each tick's feet, from where they rest."""
    gait = BezierGait(
        ROBOT, BezierSettings(shape=SHAPE, pace=0.1, smoothing=0.001, **settings), action is not None
    )
    sensors = {"attitude": (0, 0, yaw), "gyro": (0, 0, 0), "accel": (0, 0, 9.81), "command": command}
    sensors = {name: torch.tensor([values], dtype=torch.float32) for name, values in sensors.items()}
    state, targets = torch.zeros(1, gait.state_size), []
    for _ in range(ticks):
        angles, state = gait.act(torch.tensor([action or []]), gait.observe(sensors, state), state)
        targets.append(angles[0].numpy())
    return kinematics.leg_points(ROBOT, np.array(targets))[:, :, 3] - (HIPS - (0, 0, 0.08))


def test_the_curve_has_the_values_of_rahmes_control_points():
    phases = torch.tensor([0, 0.25, 0.5, 1, 1.25, 1.5, 1.75, 2])
    along, up = FootCurve()(phases, torch.tensor(1.0), torch.tensor(0.1))
    np.testing.assert_allclose(along, [1, 0.5, 0, -1, -1.28968, -0.24170, 1.02201, 1], atol=2e-5)
    np.testing.assert_allclose(up, [0, -0.07071, -0.1, 0, 0.72412, 0.94316, 0.86026, 0], atol=2e-5)


def test_the_vendors_standing_feet_give_its_standing_ticks():
    feet = np.sign(HIPS) * (0.059, 0.05, 0) - (0, 0, 0.08)
    ticks = 512 + 175.07 * ROBOT.signs * (angles_for(feet[None])[0] - ROBOT.pose("neutral"))
    assert ticks.astype(int).tolist() == [513, 522, 531, 510, 501, 492, 510, 522, 531, 513, 501, 492]
    assert ROBOT.mass == pytest.approx(0.465)


def test_inverse_kinematics_puts_the_feet_where_the_engines_find_them():
    wanted = HIPS - (0, 0, 0.08) + np.random.default_rng(0).uniform(-0.015, 0.015, (8, 4, 3))
    engine, ids = make_engine("lanes", ROBOT, 8), np.arange(8)
    engine.reset(ids, ROBOT.pose("stand"))
    engine.table.angle[:], engine.table.position[:] = angles_for(wanted), (0, 0, 1)
    engine.step()
    np.testing.assert_allclose(engine.table.foot_position - (0, 0, 1), wanted, atol=1e-5)

    with closing(make_engine("pybullet", ROBOT, 1)) as engine:
        engine.reset(ids[:1], angles_for(wanted)[0])
        shanks = pybullet.getLinkStates(engine._body, engine._joints[2::3], 0, 1, engine._worlds[0])
        feet = [pybullet.multiplyTransforms(*link[4:], (0, 0, -0.06), (0, 0, 0, 1))[0] for link in shanks]
        np.testing.assert_allclose(feet - engine.table.position, wanted[0], atol=1e-5)


def test_a_foot_out_of_reach_gets_the_nearest_pose():
    angles = angles_for(np.array([HIPS - (0, 0, 0.5), HIPS + np.array([0, 0, 0.5])]))
    np.testing.assert_allclose(ROBOT.link_angles(angles)[:, 2], [-0.22, -2.22], atol=1e-3)


def test_diagonal_feet_move_together_and_each_is_lifted_once_by_the_clearance():
    right_front, left_front, right_rear, left_rear = walk((0.1, 0, 0), ticks=80)[40:].swapaxes(0, 1)
    np.testing.assert_allclose(left_front, right_rear, atol=1e-5)
    np.testing.assert_allclose(right_front, left_rear, atol=1e-5)
    np.testing.assert_allclose(right_front, np.roll(left_front, 20, axis=0), atol=1e-5)
    np.testing.assert_allclose(left_front[9], (0, 0, -0.004), atol=1e-5)
    assert left_front[:, 2].max() == pytest.approx(0.973 * 0.02, abs=1e-4)


@pytest.mark.parametrize(
    ("command", "yaw", "ground"),
    [
        ((0.1, 0, 0), 0, (0.1, 0)),
        ((-0.05, 0.04, 0), 0, (-0.05, 0.04)),
        ((0, 0, 0.5), 0, (-0.5 * 0.0495, 0.5 * 0.059)),
        ((0.05, 0, 0), 0.1, (0.05 + 0.3 * 0.0495, -0.3 * 0.059)),
    ],
)
def test_a_standing_foot_moves_against_the_command_and_steers_back_to_the_heading(command, yaw, ground):
    left_front = walk(command, yaw=yaw)[:, 1, :2]
    np.testing.assert_allclose((left_front[5] - left_front[15]) / 0.2, ground, atol=1e-4)


def test_it_is_still_at_a_zero_command_however_it_is_turned():
    np.testing.assert_allclose(walk((0, 0, 0), yaw=0.4), 0, atol=1e-6)


def test_all_fourteen_actions_act_and_reach_as_far_as_they_should():
    plain = walk((0.1, 0, 0), [0.0] * 14)
    offsets = np.linspace(-0.5, 0.5, 12)
    moved = walk((0.1, 0, 0), [0, 0, *offsets.tolist()]) - plain
    np.testing.assert_allclose(moved[5:], np.tile(0.015 * offsets.reshape(4, 3), (35, 1, 1)), atol=1e-5)
    heights = walk((0.1, 0, 0), [-1.0, 0.5] + [0] * 12)[:, 1, 2]
    assert (heights.max(), heights.min()) == pytest.approx((0.973 * 0.005, -0.009), abs=1e-4)


def test_the_filter_and_the_still_start_last_as_long_as_at_100_hz():
    push = [0.0, 0, 0, 0.5] + [0] * 10
    sideways = walk((0.1, 0, 0), push, action_filter=0.7)[:2, 0, 1]
    np.testing.assert_allclose(sideways, 0.0075 * (1 - 0.7 ** np.array([2, 4])), atol=1e-4)
    feet = walk((0.1, 0, 0), push, action_filter=0.7, still_steps=20)
    assert np.abs(feet[:10]).max() < 1e-6
    assert feet[11, 0, 1] == pytest.approx(0.0075, abs=1e-4)


def test_the_network_is_shown_the_thesiss_twelve_observations():
    gait = BezierGait(ROBOT, BezierSettings(shape=SHAPE))
    readings = torch.arange(1.0, 13).view(4, 1, 3) / 10
    state = torch.zeros(1, gait.state_size)
    state[0, 12] = 0.125
    shown = gait.observe(dict(zip(gait.inputs, readings, strict=True)), state)[0, : -gait.hidden_features]
    np.testing.assert_allclose(shown, [0.1, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.25, 0.25, 0.25, 1.25])


def test_wild_actions_never_meet_the_safety_clamp():
    torch.manual_seed(0)
    gait = BezierGait(ROBOT, BezierSettings(offset_reach=0.08))
    state, last = torch.zeros(64, gait.state_size), gait.start_pose.numpy()
    for _ in range(30):
        features = gait.observe({name: torch.randn(64, 3) for name in gait.inputs}, state)
        targets, state = gait.act(3 * torch.randn(64, 14), features, state)
        np.testing.assert_allclose(ROBOT.confine(targets.numpy()), targets, atol=1e-6)
        assert np.abs(targets.numpy() - last).max() <= 12 / 50 + 1e-6
        last = targets.numpy()


def test_it_refuses_a_robot_without_the_linkage():
    with pytest.raises(SkitterError, match="spiderpi has none"):
        BezierGait(load_robot("spiderpi"), BezierSettings())
