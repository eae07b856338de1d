"""The walking environment: randomisation, resets, sensors and the curriculum."""

import numpy as np
import pytest
import torch

from hal import rotations
from hal.description import load_robot
from hal.settings import override
from sim_training.gaits.command_free import CommandFreeGait, CommandFreeSettings
from sim_training.physics import ENGINE_NAMES, joists
from sim_training.physics.table import Table
from sim_training.tasks.catalogue import TASKS
from sim_training.tasks.curriculum import CurriculumSettings, JoistCurriculum
from sim_training.tasks.truth import TableTensors, Truth
from sim_training.tasks.walking import WalkingEnv

ROBOT = load_robot("spiderpi")
CLOSE_JOISTS = [
    "curriculum.joists={first=[0.22,0.25], spacing=[0.2,0.22], height=[0.03,0.04]}",
    "push_interval=0.5",
]
SETTINGS = override(TASKS["joists"].env, ["robots=16", "world.link_mass=[0.8, 1.2]", *CLOSE_JOISTS])
ROUGH = override(SETTINGS, ["world.roughness=[0.01, 0.02]"])


def make_env(settings=SETTINGS, engine="lanes"):
    """Its gait reads every sensor there is."""
    torch.manual_seed(0)
    gait = CommandFreeGait(ROBOT, CommandFreeSettings(perceiving=True), privileged=True)
    gait.inputs += ("gyro", "accel")
    plain = gait.features
    gait.features = lambda sensors, *rest: torch.cat(
        [plain(sensors, *rest), sensors["gyro"], sensors["accel"]], 1
    )
    return WalkingEnv(gait, settings, engine, seed=0)


def rollout(settings, engine="lanes", ticks=12):
    """All that the actor saw."""
    env, actions = make_env(settings, engine), torch.Generator().manual_seed(1)
    env.episode_length_buf[:] = 0
    return torch.stack(
        [env.step(torch.randn(env.num_envs, 18, generator=actions))[0]["actor"] for _ in range(ticks)]
    )


def figures_under(key, value):
    if isinstance(value, dict):
        return [pair for name, part in value.items() for pair in figures_under(f"{key}.{name}", part)]
    return [] if value is None else [(key, value)]


def randomisation_settings(*keys):
    dump = SETTINGS.model_dump(mode="json")
    dump |= {f"curriculum.{key}": dump["curriculum"][key] for key in ("joists", "height_share")}
    return [pair for key in keys for pair in figures_under(key, dump[key])]


def changed(key, value):
    """A span shrinks to its top end, and a single figure halves."""
    return f"{key}={[value[1]] * 2 if isinstance(value, list) else value / 2}"


@pytest.fixture(scope="module")
def usual():
    return rollout(SETTINGS)


def test_the_same_seed_gives_the_same_rollout(usual):
    assert torch.equal(rollout(SETTINGS), usual)


@pytest.mark.parametrize(
    ("key", "value"),
    randomisation_settings(
        "world",
        "sensors",
        "write_delay",
        "push_speed",
        "push_interval",
        "curriculum.joists",
        "curriculum.height_share",
    ),
)
def test_each_randomisation_setting_changes_what_the_actor_sees(key, value, usual):
    assert (rollout(override(SETTINGS, [changed(key, value)])) - usual).abs().max() > 1e-3


@pytest.mark.parametrize(
    ("engine", "unmodelled"),
    [
        ("mujoco", {"world.stiffness"}),
        ("pybullet", {"world.stiffness", "world.servo.rotor_inertia", "world.servo.dry_friction"}),
    ],
)
def test_the_other_engines_feel_every_figure_that_they_model(engine, unmodelled):
    few = override(SETTINGS, ["robots=3"])
    usual = rollout(few, engine, 4)
    ignored = {
        key
        for key, value in randomisation_settings("world")
        if torch.equal(rollout(override(few, [changed(key, value)]), engine, 4), usual)
    }
    assert ignored == unmodelled


@pytest.mark.parametrize("engine", ENGINE_NAMES)
def test_a_diverged_robot_is_reset_and_counted_and_never_reaches_the_learner(engine):
    env = make_env(override(ROUGH, ["robots=3"]), engine)
    env.episode_length_buf[:] = 0
    env.engine.push(np.array([1]), (np.nan, 0, 0))
    observations, rewards, dones, extras = env.step(torch.zeros(3, 18))
    assert dones.tolist() == extras["time_outs"].tolist() == [False, True, False]
    assert rewards[1] == 0
    for _ in range(3):
        assert all(tensor.isfinite().all() for tensor in (*observations.values(), rewards))
        observations, rewards, dones, _ = env.step(torch.zeros(3, 18))
    figures = env.take_statistics()
    assert figures["episode/diverged"] == 1
    assert np.isfinite(list(figures.values())).all()


def test_a_fall_or_a_turn_ends_an_episode_and_is_no_time_out():
    env = make_env(override(SETTINGS, ["robots=4"]))
    env.episode_length_buf[:] = torch.tensor([0, 0, 0, env.max_episode_length - 1])
    env.engine.table.position[:, 2] = 1
    env.engine.table.orientation[:3] = [
        rotations.turn(*t) for t in [((1, 0, 0), 1.1), ((0, 0, 1), 1.1), ((0, 1, 0), 0.9)]
    ]
    _, _, dones, extras = env.step(torch.zeros(4, 18))
    assert dones.tolist() == [True, True, False, True]
    assert extras["time_outs"].tolist() == [False, False, False, True]


def test_each_episode_starts_at_rest_in_a_new_world_and_leaves_the_others_alone():
    env = make_env(override(SETTINGS, ["episode_seconds=0.8"]))
    table, frictions = env.engine.table, []
    for _ in range(5 * env.max_episode_length):
        before = table.friction.copy()
        done = env.step(torch.randn(16, 18))[2].numpy()
        np.testing.assert_array_equal(table.friction[~done], before[~done])
        assert not table.speed[done].any() and not env.state[done].any()
        assert table.speed[~done].any(axis=1).all()
        frictions += list(table.friction[done])
    assert len(set(frictions)) == len(frictions) >= 5 * 16


def test_each_servo_hears_its_move_when_the_bus_has_carried_it():
    env = make_env(override(SETTINGS, ["write_delay=[0.002,0.002]", "world.servo.delay=[0,0]"]))
    env.engine.step = lambda steps: None
    env.step(torch.zeros(16, 18))
    waits = dict(zip(ROBOT.joint_names, env.engine.table.wait[0], strict=True))
    assert waits["left_rear_coxa"] == pytest.approx(0.002 + 0.00087, abs=1e-5)
    assert waits["right_front_tibia"] == pytest.approx(0.002 + 0.0156, abs=1e-4)


def test_truth_agrees_with_rotation_matrices_and_with_the_simulated_sensor():
    table = make_env(ROUGH).engine.table
    rotation = rotations.from_euler(0.3, -0.4, 0.9)
    table.orientation[:], table.position[:] = rotations.to_quaternion(rotation), (0.5, 0.1, 0.2)
    truth = Truth(TableTensors(table), torch.full((16,), 0.2))
    np.testing.assert_allclose(truth.attitude[0], (0.3, -0.4, 0.7), atol=1e-5)
    np.testing.assert_allclose(
        truth.in_body_frame(torch.tensor([[1.0, 2, 3]] * 16))[0], (1, 2, 3) @ rotation, atol=1e-5
    )
    points = (0.5, 0.1) + joists.HEIGHT_GRID @ rotations.from_euler(0, 0, 0.9)[:2, :2].T
    expected = joists.ground_height(table, np.tile(points, (16, 1, 1))) - 0.2
    assert expected.max() > -0.2
    np.testing.assert_allclose(truth.heights(), expected, atol=1e-6)


def test_the_curriculum_rises_falls_and_keeps_easy_levels_in_the_mix():
    curriculum = JoistCurriculum(CurriculumSettings(), 5)
    curriculum.level[:] = torch.tensor([0.05, 0.05, 0.02, 0.125, 0.05])
    curriculum.restock(Table(5, 18), np.random.default_rng(0))
    curriculum.grade(torch.arange(5) < 4, torch.tensor([0.6, 0.1, 0.0, 0.6, 0.6]))
    np.testing.assert_allclose(curriculum.level[:3], (0.065, 0.035, 0.02), atol=1e-6)
    assert 0.07 <= curriculum.level[3] <= 0.12
    assert curriculum.level[4] == 0.05


def test_a_servo_that_hears_its_moves_a_tick_late_still_moves():
    """At 30 Hz the last servo on the bus can wait longer than a tick."""
    task = override(TASKS["pmtg"], ["env.robots=16", "env.write_delay=[0.019, 0.019]"])
    env = task.make_learner("lanes", 0).env
    goals = []
    for _ in range(10):
        env.step(torch.zeros(16, 22))
        goals.append(env.engine.table.set_point.copy())
    assert np.ptp(goals, axis=0).min() > 0.01
