"""Tasks as Gymnasium vector environments, held to Gymnasium's own rules and wrappers."""

from contextlib import closing

import numpy as np
import pytest
import torch
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList, NormalizeObservation, RecordEpisodeStatistics

import skitter
from sim_training.tasks.catalogue import TASKS

ROBOTS = 4


def make(**changes):
    """Episodes of five ticks."""
    task = skitter.find_task("joists").changed({"env.episode_seconds": 0.2, **changes})
    return skitter.make_vec(task, ROBOTS)


def rollout(env, seed, steps=8, action=0.5):
    first, _ = env.reset(seed=seed)
    return [first, *(env.step(np.full(env.action_space.shape, action))[0] for _ in range(steps))]


@pytest.mark.parametrize("name", [name for name, task in TASKS.items() if task.default_steps])
def test_every_task_that_learns_keeps_to_its_spaces(name):
    with closing(skitter.make_vec(name, ROBOTS)) as env:
        assert isinstance(env, VectorEnv)
        assert env.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
        assert env.reset(seed=0)[0] in env.observation_space
        observations, rewards, terminated, truncated, _ = env.step(env.action_space.sample())
    assert observations in env.observation_space
    assert [(part.shape, part.dtype) for part in (rewards, terminated, truncated)] == [
        ((ROBOTS,), kind) for kind in (float, bool, bool)
    ]


def test_time_truncates_shows_the_last_observation_and_resets_on_the_next_step():
    short, long = make(), make(**{"env.episode_seconds": 10})
    for env in (short, long):
        env.reset(seed=1)
    lift = np.ones(short.action_space.shape)
    for tick in range(1, 6):
        last, _, terminated, truncated, _ = short.step(lift)
        unbroken = long.step(lift)[0]
        assert (terminated.any(), truncated.tolist()) == (False, [tick == 5] * ROBOTS)
    np.testing.assert_array_equal(last, unbroken)

    first, rewards, terminated, truncated, _ = short.step(lift * np.nan)
    assert not (rewards.any() or terminated.any() or truncated.any())
    assert (first == 0).sum(axis=1).min() >= 18 > (last == 0).sum(axis=1).max()  # No targets so far.


def test_a_failure_terminates_and_gymnasiums_wrappers_count_it_rightly():
    strict = make(**{"env.max_heading_error": 0.02, "env.episode_seconds": 0.4})
    env = DictInfoToList(NormalizeObservation(RecordEpisodeStatistics(strict)))
    env.reset(seed=0)
    env.action_space.seed(0)
    earned, failures = np.zeros(ROBOTS), 0
    for _ in range(40):
        _, rewards, terminated, truncated, infos = env.step(2 * env.action_space.sample())
        earned += rewards
        failures += terminated.sum()
        assert not (terminated & truncated).any()
        for robot in np.flatnonzero(terminated | truncated):
            assert infos[robot]["episode"]["r"] == pytest.approx(earned[robot])
            assert infos[robot]["episode"]["l"] == 10 or (
                terminated[robot] and infos[robot]["episode"]["l"] < 10
            )
            earned[robot] = 0
    assert failures > 4


def test_a_seed_repeats_whatever_else_draws_from_torch_and_leaves_torchs_stream_alone():
    env, stream = make(), torch.get_rng_state()
    first, following = rollout(env, 7), rollout(env, None)
    assert torch.equal(stream, torch.get_rng_state())
    torch.rand(3)
    np.testing.assert_array_equal(first, rollout(env, 7))
    np.testing.assert_array_equal(following, rollout(env, None))
    assert not np.array_equal(first, following)
    assert not np.array_equal(first, rollout(env, 8))


def test_mistakes_are_named():
    env = make()
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())
    env.reset()
    with pytest.raises(skitter.SkitterError, match=r"shape \(4, \d+\), not \(18,\)"):
        env.step(np.zeros(18))
    with pytest.raises(skitter.SkitterError, match="finite"):
        env.step(np.full(env.action_space.shape, np.nan))
    with pytest.raises(skitter.SkitterError, match="scripted"):
        skitter.make_vec("tripod")
