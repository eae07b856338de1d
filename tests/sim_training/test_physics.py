"""`lanes` is held against MuJoCo, and all three engines against mechanics worked by hand."""

from contextlib import closing

import numpy as np
import pytest

from hal import kinematics, rotations
from hal.description import load_robot
from sim_training.physics import ENGINE_NAMES, joists, make_engine
from sim_training.worlds import JoistSpans, draw_joists, draw_world, training_spans

ROBOT = load_robot("spiderpi")
STAND, SIT = ROBOT.pose("stand"), ROBOT.pose("sit")
WEIGHT = (1.396 + 6 * 0.144) * 9.81
FEMURS = np.s_[1::3]
FIRST = np.arange(1)


def start(name, pose=STAND, joist=None, step_time=None, powered=True, yaw=0.0, robot=ROBOT, **figures):
    engine = make_engine(name, robot, 1, step_time)
    if joist:
        spans = JoistSpans(**{key: (value, value) for key, value in joist.items()})
        draw_joists(engine.table, FIRST, spans, np.random.default_rng(0))
    for key, value in figures.items():
        getattr(engine.table, key)[:] = value
    engine.reset(FIRST, pose, yaw, powered)
    return engine


def put(engine, **state):
    for key, value in state.items():
        getattr(engine.table, key)[:] = value
    engine.place(FIRST)
    return engine


def run(engine, seconds):
    engine.step(round(seconds / engine.step_time))
    return engine.table


def both(experiment):
    return experiment("lanes"), experiment("mujoco")


def tripod_walk(engine, seconds):
    for tick in range(round(seconds / 0.04)):
        phase = 2 * np.pi * 1.2 * tick * 0.04 + np.pi * np.array([0, 1, 0, 1, 0, 1])
        legs = [0.3 * np.cos(phase), 0.5 * np.maximum(np.sin(phase), 0) - 0.2, np.full(6, 0.6)]
        engine.move(np.column_stack(legs).ravel(), 0.01, 0.04)
        run(engine, 0.04)
    return engine.table


@pytest.mark.parametrize(
    "figures",
    [
        {"dry_friction": 0},
        {"dry_friction": 0, "payload": 0.3, "mass_shift": (0.02, -0.01, 0.01), "thigh_stretch": 1.2},
    ],
)
def test_free_flight_with_flailing_legs_matches_mujoco(figures):
    def fly(name):
        engine, rng = (
            put(start(name, **figures), position=(0, 0, 5), spin=(1, 2, -1)),
            np.random.default_rng(0),
        )
        for _ in range(12):
            engine.move(STAND + rng.normal(0, 0.2, 18), rng.uniform(0, 0.02, 18), 0.04)
            run(engine, 0.04)
        return engine.table

    ours, theirs = both(fly)
    assert np.abs(ours.angle - STAND).max() > 0.1
    np.testing.assert_allclose(ours.angle, theirs.angle, atol=1e-4)
    np.testing.assert_allclose(ours.position, theirs.position, atol=1e-4)
    np.testing.assert_allclose(ours.orientation, theirs.orientation, atol=1e-4)


def test_standing_sag_matches_mujoco():
    ours, theirs = both(lambda name: run(start(name, gain=8, dry_friction=0, friction=0.01), 3))
    assert theirs.angle[0, FEMURS].min() > 0.03
    np.testing.assert_allclose(ours.angle, theirs.angle, atol=3e-3)
    np.testing.assert_allclose(ours.load, theirs.load, atol=0.01)
    assert ours.position[0, 2] == pytest.approx(theirs.position[0, 2], abs=1.5e-3)


def test_a_drop_matches_mujoco():
    def drop(name):
        engine = put(start(name), position=(0, 0, 0.25))
        return np.array([run(engine, 0.02).position[0, 2] for _ in range(50)])

    ours, theirs = both(drop)
    assert theirs.min() < theirs[-1] - 0.003
    np.testing.assert_allclose(ours, theirs, atol=6e-3)


@pytest.mark.parametrize("damping", [0.1, 0.2])
def test_a_damped_contact_sinks_with_that_time_constant(damping):
    """Under stiff servos, it starts with its feet just touching, and ends a millimetre lower."""
    engine = start("lanes", damping=damping, gain=500, backlash=0, rotor_inertia=1e3)
    top = engine.table.position[0, 2]
    sunk = top - run(engine, damping + 0.01).position[0, 2]
    assert sunk == pytest.approx(0.001 * (1 - np.exp(-1)), rel=0.1)


def test_an_open_loop_tripod_walks_as_far_as_in_mujoco():
    ours, theirs = both(lambda name: tripod_walk(start(name), 10))
    assert theirs.position[0, 0] > 1.4
    assert ours.position[0, 0] == pytest.approx(theirs.position[0, 0], rel=0.06)
    assert ours.position[0, 1] == pytest.approx(theirs.position[0, 1], abs=0.1)


def test_a_smaller_step_gives_the_same_walk():
    coarse, fine = (tripod_walk(start("lanes", step_time=step), 5).position[0, 0] for step in (0.005, 0.001))
    assert coarse == pytest.approx(fine, rel=0.04)


@pytest.mark.parametrize("name", ENGINE_NAMES)
class TestEveryEngine:
    def test_the_feet_carry_the_weight(self, name):
        engine = start(name, payload=0.2)
        run(engine, 1)
        table = run(engine, 0.2)
        np.testing.assert_allclose(table.foot_force[0].sum(axis=0), (0, 0, WEIGHT + 0.2 * 9.81), atol=0.15)
        assert table.position[0, 2] == pytest.approx(0.025 + 0.1265, abs=0.004)
        assert table.trunk_force[0] == table.limb_force[0] == table.airborne[0] == 0

    def test_it_falls_freely_and_knows_that_it_is_airborne(self, name):
        table = run(put(start(name), position=(0, 0, 3)), 0.5)
        assert table.velocity[0, 2] == pytest.approx(-9.81 * 0.5, rel=2e-3)
        assert table.airborne[0] == 1

    @pytest.mark.parametrize("ground", ["floor", "joist", "rough"])
    def test_the_feet_feel_the_friction_that_stops_a_slide(self, name, ground):
        joist = {"first": 0.01, "spacing": 2, "width": 0.9, "height": 0.02} if ground == "joist" else None
        engine = start(name, joist=joist, friction=0.3, roughness=0.002 * (ground == "rough"))
        run(put(engine, position=(0, 0, 0.175)), 0.7)
        engine.push(FIRST, (0.4, 0.2, 0))
        table = run(engine, 0.5)
        momentum = table.foot_force[0].sum(axis=0)[:2] * 0.5
        np.testing.assert_allclose(
            momentum / ROBOT.mass, (-0.4, -0.2), atol=0.06 if name == "lanes" else 0.02
        )

    def test_it_is_airborne_for_as_long_as_a_drop_of_three_millimetres_lasts(self, name):
        engine = put(start(name), position=(0, 0, kinematics.body_height(ROBOT, STAND) + 0.003))
        assert run(engine, 0.06).airborne[0] * 0.06 == pytest.approx((2 * 0.003 / 9.81) ** 0.5, abs=0.006)

    @pytest.mark.parametrize("friction", [0.3, 0.6])
    def test_a_steady_pull_moves_it_only_past_the_friction_limit(self, name, friction):
        def moved_by(share_of_limit):
            engine = start(name, ROBOT.pose("stand_low"), friction=friction, gain=25)
            run(engine, 0.3)
            for step in range(200):
                engine.push(FIRST, (min(step / 50, 1) * share_of_limit * friction * 9.81 * 0.005, 0, 0))
                engine.step()
            return engine.table.position[0, 0]

        assert moved_by(0.7) < 0.03
        assert moved_by(1.2) > 0.15

    def test_limp_it_sinks_onto_its_belly(self, name):
        engine = start(name, ROBOT.pose("stand_low"), friction=0.3)
        engine.release()
        run(engine, 6)
        table = run(engine, 0.2)
        assert table.position[0, 2] == pytest.approx(0.0475, abs=0.003)
        assert table.trunk_force[0] > WEIGHT / 2
        assert not table.load.any()

    @pytest.mark.parametrize("angle", [0.0, 0.6, -1.0])
    def test_the_belly_rests_on_a_joist_at_any_angle(self, name, angle):
        """Three spacings on, to show that the joists go on."""
        joist = {"first": 0.5, "spacing": 0.7, "width": 0.08, "height": 0.14, "angle": angle}
        engine = start(name, SIT, joist)
        table = engine.table
        x, y = table.joist_normal[0] * (0.5 * np.cos(angle) + 3 * 0.7)
        run(put(engine, position=(x, y, 0.2)), 0.6)
        run(engine, 0.1)
        np.testing.assert_allclose(table.position[0], (x, y, 0.14 + 0.0475), atol=0.006)
        assert table.trunk_force[0] == pytest.approx(WEIGHT, rel=0.1)

    @pytest.mark.parametrize("link", range(3))
    def test_each_link_of_a_leg_hits_a_joist(self, name, link):
        """Legs straight out, dropped so that a thin joist along the body meets one link of the middle leg."""
        pose = np.tile([0, 0, -0.7854], 6)
        pose[[0, 6]], pose[[1, 7]] = (-0.7, 0.7), 1.5
        middle = kinematics.leg_points(ROBOT, pose)[1, link : link + 2, 1].mean()
        joist = {"first": middle, "spacing": 5, "width": 0.004, "height": 0.3}
        engine = put(start(name, pose, joist, yaw=-np.pi / 2), position=(0, 0, 0.345))
        table = run(engine, 0.07)
        on_foot = np.linalg.norm(table.foot_force[0, 1])
        assert (on_foot if link == 2 else table.limb_force[0]) > 0.2
        assert (table.limb_force[0] if link == 2 else on_foot) == 0

    def test_a_tall_joist_stops_a_shuffling_gait(self, name):
        table = tripod_walk(start(name, joist={"first": 0.45, "height": 0.184}), 4)
        assert 0.1 < table.position[0, 0] < 0.4

    def test_a_move_waits_for_its_delay_and_then_ramps(self, name):
        engine = put(start(name, delay=0.02, backlash=0, trim=0.01), position=(0, 0, 50))
        engine.move(0.4, delay=0.03, ramp=0.4, which=(0, 3))
        assert run(engine, 0.05).set_point[0, 3] == pytest.approx(0.01)
        assert run(engine, 0.2).set_point[0, 3] == pytest.approx(0.21, abs=1e-4)
        assert run(engine, 0.6).angle[0, 3] == pytest.approx(0.41, abs=0.004)

    @pytest.mark.parametrize("supply", [0.9, 1.1])
    def test_top_speed_follows_the_battery(self, name, supply):
        pose = np.tile([0, -0.75, 0.8], 6)
        engine = put(start(name, pose, supply=supply, dry_friction=0), position=(0, 0, 50))
        engine.move(1.8, 0, 0, (0, 4))
        assert run(engine, 0.3).speed[0, 4] == pytest.approx(5.236 * supply, rel=0.02)

    def test_a_joint_stops_near_its_limit(self, name):
        engine = put(start(name), position=(0, 0, 50))
        engine.move(2.0, 0, 0, (0, 3))
        assert run(engine, 1).angle[0, 3] == pytest.approx(0.55 + 0.05, abs=0.03)

    def test_it_locates_the_feet(self, name):
        """The vendor's pose has each foot's tip 120 mm out from its hip, and the trunk is turned left."""
        engine = start(name, yaw=np.pi / 2, gain=25)
        run(engine, 0.2)
        engine.locate_feet()
        np.testing.assert_allclose(engine.table.foot_position[0, 1], (-0.0915 - 0.120, 0, 0.012), atol=0.002)

    def test_a_target_that_is_not_a_number_marks_only_that_robot(self, name):
        with closing(make_engine(name, ROBOT, 3)) as engine:
            engine.reset(np.arange(3), STAND)
            engine.move(np.nan, 0, 0.04, (1, 5))
            engine.step(8)
            assert engine.diverged().tolist() == [False, True, False]
            engine.reset(np.array([1]), STAND)
            engine.step(8)
            assert not engine.diverged().any()


@pytest.mark.parametrize("name", ["lanes", "pybullet"])
@pytest.mark.parametrize("friction", [0.2, 0.4])
def test_a_shove_slides_it_as_far_as_coulomb_says(name, friction):
    """Not in MuJoCo, whose soft contacts make a fast slide skip along."""
    engine = start(name, ROBOT.pose("stand_low"), friction=friction, gain=25)
    run(engine, 0.5)
    engine.push(FIRST, (1.5, 0, 0))
    assert run(engine, 1.5).position[0, 0] == pytest.approx(1.5**2 / (2 * friction * 9.81), rel=0.05)


def test_dry_friction_slows_a_joint_as_in_mujoco():
    def swing(name):
        engine = put(start(name, np.tile([0, -0.75, 0.8], 6), dry_friction=0.3), position=(0, 0, 50))
        engine.move(1.8, 0, 0, (0, 4))
        return run(engine, 0.4).speed[0, 4]

    assert both(swing) == pytest.approx([5.236 * (1 - 0.3 / 1.961)] * 2, rel=0.01)


def test_a_new_ramp_may_start_at_the_measured_angle():
    def set_point_after_new_move(from_measured):
        engine = put(start("lanes", delay=0, ramp_from_measured=from_measured), position=(0, 0, 50))
        engine.table.set_point[0, 3] = engine.table.goal[0, 3] = 0.4
        engine.move(0.4, 0, 0.04, (0, 3))
        return run(engine, 0.01).set_point[0, 3]

    assert set_point_after_new_move(0) == pytest.approx(0.4)
    assert set_point_after_new_move(1) == pytest.approx(0.1)


def test_a_robot_is_not_affected_by_its_lane_or_its_neighbours():
    count, rng = 53, np.random.default_rng(0)
    crowd, ids = make_engine("lanes", ROBOT, count), np.arange(count)
    draw_world(crowd.table, ids, training_spans(ROBOT), rng)
    draw_joists(crowd.table, ids, JoistSpans(first=(0.3, 0.4), height=(0.01, 0.05), angle=(-0.5, 0.5)), rng)
    crowd.reset(ids, STAND)
    crowd.table.velocity[36] = np.nan
    alone = make_engine("lanes", ROBOT, 1)
    alone.table.values[:, 0] = crowd.table.values[:, 37]
    np.testing.assert_array_equal(tripod_walk(crowd, 2).position[37], tripod_walk(alone, 2).position[0])
    assert np.flatnonzero(crowd.diverged()).tolist() == [36]


def test_violent_actions_and_tumbles_stay_finite():
    count, rng = 256, np.random.default_rng(1)
    engine, ids = make_engine("lanes", ROBOT, count), np.arange(count)
    draw_world(engine.table, ids, training_spans(ROBOT), rng)
    draw_joists(engine.table, ids, JoistSpans(first=(-0.2, 0.4), height=(0.05, 0.2), angle=(-1, 1)), rng)
    engine.reset(ids, STAND)
    engine.table.position[:, 2], engine.table.spin[:] = 0.6, rng.normal(0, 20, (count, 3))
    for _ in range(100):
        engine.move(rng.uniform(ROBOT.lower, ROBOT.upper, (count, 18)), 0, 0)
        engine.step(8)
    assert not engine.diverged().any()
    assert engine.table.position[:, 2].min() > 0.03
    assert engine.table.position[:, 2].max() < 0.6


def test_ground_height_finds_turned_joists():
    table = start("lanes", joist={"first": 1.0, "spacing": 0.5, "angle": np.pi / 4}).table
    on, beside, before = (0, 1 + 0.5 * np.sqrt(2)), (1.03, 0), (1 - 0.5 * np.sqrt(2), 0)
    heights = joists.ground_height(table, np.array([[(1, 0), on, beside, before]]))
    np.testing.assert_allclose(heights, [[0.089, 0.089, 0, 0]])


def test_pybullet_reports_the_body_frame_and_not_the_centre_of_mass():
    turned = rotations.to_quaternion(rotations.from_euler(0.3, -0.2, 1))
    state = {"position": (1, 2, 3), "orientation": turned, "velocity": (0.1, 0.2, 0), "spin": (1, -2, 0.5)}
    ours, theirs = (
        run(put(start(name, mass_shift=(0.04, 0, 0.02)), **state), 0.1) for name in ("lanes", "pybullet")
    )
    for key in state:
        np.testing.assert_allclose(getattr(ours, key), getattr(theirs, key), atol=0.03)


@pytest.mark.parametrize("name", ENGINE_NAMES)
def test_a_robot_that_is_told_to_hold_its_pose_stays_put(name):
    pose = np.tile([0, -0.15, 0.55], 6)
    engine = start(name, pose, gain=17, friction=0.6, backlash=0, ramp_from_measured=1)
    engine.table.trim[:] = np.random.default_rng(0).uniform(-0.02, 0.02, 18)
    places = []
    for _ in range(100):
        engine.move(pose, 0.00087 * np.arange(18), 0.04)
        places.append(run(engine, 0.04).position[0, :2].copy())
    assert np.linalg.norm(places[-1] - places[25]) < 1e-3
