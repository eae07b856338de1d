"""The knee linkage, link masses and rough ground, in all three engines."""

from functools import partial

import numpy as np
import pytest

from hal import kinematics
from hal.description import load_robot
from policies.policy import load_policy
from sim_training.physics import ENGINE_NAMES, joists, make_engine, rough
from sim_training.physics.pybullet_bodies import FIELD_SKIN
from sim_training.physics.quiet_pybullet import pybullet
from tests.sim_training.test_physics import put, run
from tests.sim_training.test_physics import start as start_robot

ROBOT = load_robot("minipupper2")
STAND = ROBOT.pose("stand")
WEIGHT = 0.465 * 9.81
start = partial(start_robot, robot=ROBOT, pose=STAND)


def sole_gaps(engine):
    engine.locate_feet()
    feet = engine.table.foot_position
    return (feet[..., 2] - 0.0045 - joists.ground_height(engine.table, feet))[0]


def trot(engine, seconds):
    policy = load_policy("trot")
    state = policy.initial_state()
    for _ in range(round(seconds * policy.rate_hz)):
        targets, state = policy.step({"attitude": np.zeros(3), "command": policy.top_command}, state)
        engine.move(targets, 0.005, 0)
        run(engine, 0.02)
    return engine.table


def test_flailing_in_free_flight_matches_mujocos_tendons():
    def fly(name):
        rng = np.random.default_rng(0)
        engine = start(name, dry_friction=0, link_mass=rng.uniform(0.5, 3, 12))
        put(engine, position=(0, 0, 5), spin=(1, 2, -1))
        for _ in range(20):
            engine.move(STAND + rng.normal(0, 0.15, 12), 0, 0)
            run(engine, 0.02)
        return engine.table

    ours, theirs = fly("lanes"), fly("mujoco")
    assert np.abs(ours.angle - STAND).max() > 0.1
    np.testing.assert_allclose(ours.angle, theirs.angle, atol=3e-4)
    np.testing.assert_allclose(ours.orientation, theirs.orientation, atol=3e-4)


def test_a_trot_goes_as_far_in_every_engine_and_at_a_smaller_step():
    def distance(name, **figures):
        return trot(start(name, **figures), 3).position[0, 0]

    ours = distance("lanes")
    assert ours > 0.3
    assert distance("lanes", step_time=0.0005) == pytest.approx(ours, rel=0.05)
    assert distance("mujoco") == pytest.approx(ours, rel=0.1)
    like_its_motors = distance("lanes", regulated=1, rotor_inertia=5e-5, dry_friction=0)
    assert distance("pybullet") == pytest.approx(like_its_motors, rel=0.15)


@pytest.mark.parametrize(("name", "regulated"), [("lanes", 1), ("pybullet", 0)])
def test_a_regulated_servo_barely_sags_and_then_gives_way_at_its_stall_torque(name, regulated):
    """Standing, a shank's servo carries 0.043 N m. With a gain of 1 N m/rad a plain one would sag as much."""

    def sag(**figures):
        engine = start(name, regulated=regulated, gain=1, backlash=0, dry_friction=0, **figures)
        return np.abs(run(engine, 0.5).angle[0] - STAND).max()

    assert sag() < 0.015
    assert sag(torque_share=0.12) > 0.3


@pytest.mark.parametrize("name", ["lanes", "mujoco"])
def test_the_knee_stops_between_two_servos_that_are_each_within_their_span(name):
    engine = put(start(name), position=(0, 0, 50))
    engine.move([1.6, -1.6], 0, 0, (0, [1, 2]))
    _, thigh, shank = run(engine, 1).angle[0, :3]
    assert shank - thigh == pytest.approx(-2.22 - 0.05, abs=0.05)


@pytest.mark.parametrize("name", ENGINE_NAMES)
class TestEveryEngine:
    def test_heavier_links_weigh_on_the_feet(self, name):
        engine = start(name, link_mass=1.2)
        run(engine, 1)
        carried = run(engine, 0.2).foot_force[0, :, 2].sum()
        assert carried == pytest.approx(WEIGHT + 0.2 * 4 * 0.030 * 9.81, rel=0.01)

    def test_the_shank_keeps_its_direction_while_the_thigh_swings(self, name):
        engine = put(start(name, backlash=0, dry_friction=0), position=(0, 0, 50))
        engine.move(1.3, 0, 0, (0, 1))
        np.testing.assert_allclose(run(engine, 0.6).angle[0, 1:3], (1.3, -0.672), atol=0.005)

    def test_each_servo_carries_only_its_own_links_lever(self, name):
        """With a servo at the knee, the thigh's would carry nothing: the foot is straight under the hip."""
        engine = start(name, friction=0.001, dry_friction=0, gain=2.8, backlash=0)
        run(engine, 1)
        table = run(engine, 0.2)
        _, thigh, shank = table.angle[0].reshape(4, 3).mean(axis=0)
        levers = 0.05 * np.sin(thigh), 0.06 * np.sin(shank)
        torques = 0.226 * table.load[0].reshape(4, 3).mean(axis=0)[1:]
        np.testing.assert_allclose(torques, np.multiply(levers, -WEIGHT / 4), rtol=0.08)

    @pytest.mark.parametrize("seed", [1, 2, 3])
    def test_it_stands_on_the_rough_ground_that_the_table_describes(self, name, seed):
        engine = start(name, roughness=0.028, rough_seed=seed, friction=1.5)
        put(engine, position=(0.35 * seed, -0.2, 0.115))
        table = run(engine, 1)
        run(engine, 0.05)
        gaps, touching = sole_gaps(engine), table.foot_force[0, :, 2] > 0.2
        assert touching.sum() >= 2 and joists.ground_height(table, table.foot_position).max() > 0.004
        # Where two ramps cross, a mesh's triangles leave our saddle by some millimetres.
        assert np.abs(np.median(gaps[touching])) < 0.0025
        assert gaps.min() > -0.005 and gaps[touching].max() < 0.005


def test_in_pybullet_the_belly_comes_to_rest_on_rough_ground():
    for seed in range(3):
        engine = start("pybullet", pose=ROBOT.pose("sit"), roughness=0.028, rough_seed=seed)
        run(engine, 1)
        assert max(np.abs(run(engine, 0.01).spin).max() for _ in range(20)) < 0.02


def test_in_pybullet_a_foot_that_lands_deeper_than_its_radius_is_not_trapped():
    engine = put(start("pybullet", roughness=0.028, rough_seed=3), position=(0.6, 0, 0.2))
    put(engine, position=(0.6, 0, 0.2 - sole_gaps(engine).min() - 0.006))
    run(engine, 0.3)
    assert sole_gaps(engine).min() > -0.001


def test_a_reset_rests_the_lowest_foot_on_rough_ground():
    engine, ids = make_engine("lanes", ROBOT, 50), np.arange(50)
    table = engine.table
    table.roughness[:], table.rough_seed[:] = 0.028, ids
    engine.reset(ids, STAND)
    feet = table.position[:, None] + kinematics.leg_points(ROBOT, table.angle)[:, :, 3]
    gaps = feet[..., 2] - 0.0045 - joists.ground_height(table, feet)
    np.testing.assert_allclose(gaps.min(axis=1), 0, atol=1e-4)


def test_rough_ground_has_the_statistics_of_the_thesis_code():
    """Ray casts on that code's terrain: 0 to 28 mm, mean 9.5 mm, deviation 8 mm, about 24% level floor."""
    x, y = np.random.default_rng(0).uniform(-8, 8, (2, 50_000))
    heights = rough.surface(x, y, np.array([7]), 0.028)[0]
    assert heights.min() == 0 and 0.0275 < heights.max() <= 0.028001
    assert (heights.mean(), heights.std()) == pytest.approx((0.0095, 0.008), abs=5e-4)
    assert (heights == 0).mean() == pytest.approx(0.24, abs=0.02)
    assert abs(np.corrcoef(heights, rough.surface(x, y, np.array([8]), 0.028)[0])[0, 1]) < 0.06


def test_rays_in_pybullet_meet_the_same_rough_ground_and_slopes():
    engine = start("pybullet", roughness=0.028, rough_seed=5)
    x, y = np.random.default_rng(0).uniform(0.3, 8, (2, 500)) * [[1], [-1]]
    ends = (np.column_stack([x, y, 0 * x + z]) for z in (1, -1))
    hits = pybullet.rayTestBatch(*ends, physicsClientId=engine._worlds[0])
    height, slope_x, slope_y = rough.surface(x, y, np.array([5]), 0.028)
    normals = np.array([hit[4] for hit in hits])
    # Where two ramps cross, PyBullet has two triangles and we have a saddle.
    # Rays miss the skin, and so find the floor wherever the ground is lower than that.
    same = np.abs([hit[3][2] + FIELD_SKIN for hit in hits] - height) < 1e-4
    assert same[height > FIELD_SKIN].mean() > 0.7
    errors = np.abs(normals[:, :2] / normals[:, 2:] + np.column_stack([slope_x, slope_y]))[same]
    assert np.quantile(errors, 0.95) < 1e-3 and np.abs(slope_x).max() > 0.5
