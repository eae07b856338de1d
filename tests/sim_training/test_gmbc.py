"""The quadruped thesis's tasks: rewards and updates by hand, shared worlds, and learning."""

import numpy as np
import pytest
import torch

from hal import rotations
from hal.errors import SkitterError
from hal.settings import override
from sim_training.learners.ars import ascent
from sim_training.tasks.catalogue import TASKS
from tests.sim_training.test_training import train, whole_state

FEW = ["env.robots=33", "env.episode_seconds=0.3"]


def make_env(task, robots):
    return override(TASKS[task], [f"env.robots={robots}"]).make_env("lanes", seed=0)


def gain(figures, name, count):
    values = [update[name] for update in figures]
    return np.mean(values[-count:]) - np.mean(values[:count])


@pytest.mark.parametrize(("gait", "weights"), [("stable", (500, 2, 0.03)), ("fast", (625, 0.5, 0.09))])
@pytest.mark.parametrize("learner", ["sac", "ars"])
def test_a_tick_earns_what_two_of_the_thesiss_steps_would(learner, gait, weights):
    env = make_env(f"gmbc-{learner}-{gait}", 1)
    table = env.engine.table

    def advance(steps):
        table.position[:, 0] += 0.004
        table.orientation[:] = rotations.to_quaternion(rotations.from_euler(0.1, -0.2, 0.3))
        table.spin[:] = -1, 2, 5

    env.engine.step = advance
    each_step = np.dot(weights, (0.002, -0.3, -3))
    assert env.step(torch.zeros(1, 14))[1].item() == pytest.approx(2 * each_step, rel=1e-4)


def test_the_ars_update_by_hand():
    """The best two directions score (4, 0) and (2, 6), whose deviation is the root of 5."""
    step = ascent(torch.eye(3), torch.tensor([4.0, 1, 2]), torch.tensor([0.0, 3, 6]), best=2)
    np.testing.assert_allclose(step, np.array([4, 0, -4]) / (2 * 5**0.5), rtol=1e-6)


def test_all_rollouts_share_a_draw_and_each_episode_draws_masses_friction_and_ground():
    env, draws = make_env("gmbc-ars-stable", 33 * 4), []
    for _ in range(2):
        env.restart_alike(33)
        table = env.engine.table
        rollouts = table.values.T.reshape(33, 4, -1)
        assert (rollouts == rollouts[0]).all()
        draws.append(np.c_[table.link_mass, table.payload, table.friction, table.rough_seed][:4])
    assert len(np.unique(draws)) == 2 * 4 * 15
    assert 0.8 <= table.link_mass.min() < 0.85 and 1.15 < table.link_mass.max() <= 1.2


def test_the_unrandomised_task_has_one_world_and_a_level_floor():
    table = make_env("gmbc-ars-unrandomised", 33).engine.table
    assert (table.values == table.values[:, :1]).all()
    assert not table.roughness.any()


def test_every_move_is_heard_before_the_next_replaces_it():
    env = make_env("gmbc-sac-fast", 512)
    env.episode_length_buf[:] = 0
    env.step(torch.ones(512, 14))
    np.testing.assert_array_equal(env.engine.table.goal, env.engine.table.next_goal)


def test_all_the_policies_share_one_stride_and_period():
    tasks = [task for name, task in TASKS.items() if name.startswith("gmbc")]
    ((stride, period),) = {(task.gait.shape.stride, task.gait.shape.period) for task in tasks}
    bounds = TASKS["gmbc-open-loop"].search.bounds
    assert (bounds.stride, bounds.period) == ((stride, stride), (period, period))


@pytest.mark.parametrize("task", ["gmbc-ars-fast", "gmbc-open-loop"])
def test_a_resumed_search_ends_exactly_as_an_unbroken_one(tmp_path, task):
    unbroken = whole_state(train(tmp_path / "unbroken", task, 4, settings=FEW)[0])
    train(tmp_path / "broken", task, 4, 2, FEW)
    assert torch.equal(whole_state(train(tmp_path / "broken", task, 4, settings=[])[0]), unbroken)


def test_robots_that_the_rollouts_cannot_share_are_refused(tmp_path):
    with pytest.raises(SkitterError, match="multiple of the 33 rollouts"):
        train(tmp_path, "gmbc-ars-fast", 1, settings=["env.robots=100"])


def test_ars_learns(tmp_path):
    settings = ["env.robots=66", "env.episode_seconds=0.8", "gait.still_steps=0"]
    figures = train(tmp_path, "gmbc-ars-unrandomised", 16, settings=settings)[1]
    assert gain(figures, "reward/total", 3) > 15


def test_the_search_lifts_feet_that_drag(tmp_path):
    settings = ["env.robots=132", "env.episode_seconds=1", "gait.shape.clearance=0.005"]
    run = train(tmp_path, "gmbc-open-loop", 8, settings=settings)[0]
    assert run.learner.shape.clearance > 0.012
    assert run.learner.shape.period == run.task.gait.shape.period


def test_the_normaliser_goes_on_learning_after_an_export(tmp_path):
    run = train(tmp_path, "gmbc-sac-fast", 1, settings=["env.robots=16", "sac.buffer=30000"])[0]
    run.export()
    run.learner.update(0.5)
    assert run.learner.state_dict()["sac"]["actor_state_dict"]["obs_normalizer.count"] == 2 * run.steps


def test_sac_learns_tunes_its_temperature_and_carries_on(tmp_path):
    """To save time it learns something easy: to hold still the feet that its noise shakes."""
    rewards = dict.fromkeys(TASKS["gmbc-sac-fast"].env.rewards, 0) | {"action_size": -300}
    sac = {"critic_layers": [64], "critic_rate": 0.01, "actor_rate": 0.001, "batch": 128, "ticks": 4}
    sac |= {"warm_up": 256, "buffer": 9000, "head_start": 192, "discount": 0.1, "return_ticks": 1}
    settings = [
        "env.robots=64",
        "sac.initial_noise=0.8",
        *(f"env.rewards.{name}={weight}" for name, weight in rewards.items()),
        *(f"sac.{name}={value}" for name, value in sac.items()),
    ]
    run, figures = train(tmp_path, "gmbc-sac-fast", 14, 13, settings)
    assert gain(figures, "reward/total", 2) > -0.5 * figures[0]["reward/total"] > 0
    temperatures = [update["temperature"] for update in figures]
    assert max(temperatures) > 1.03 * min(temperatures)
    resumed, (last,) = train(tmp_path, "gmbc-sac-fast", 14, settings=[])
    assert last["temperature"] == pytest.approx(figures[-1]["temperature"], rel=0.02)
    assert resumed.steps == run.steps + 64 * 4
