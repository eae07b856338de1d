"""Any task as a Gymnasium vector environment."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike
from torch import Tensor, nn

from hal.description import load_robot
from hal.errors import SkitterError
from sim_training.export import export_policy
from sim_training.networks import FirstFeatures, Network
from sim_training.tasks.catalogue import find_task
from sim_training.tasks.task import Task
from sim_training.tasks.walking import WalkingEnv


def make_vec(
    task: str | Task,
    num_envs: int = 1024,
    *,
    engine: str = "lanes",
    robot: str | None = None,
    action_limit: float = math.inf,
) -> TaskVectorEnv:
    """`action_limit` bounds the action space, for learners that need it bounded."""
    chosen = find_task(task) if isinstance(task, str) else task
    if robot:
        chosen = chosen.for_robot(load_robot(robot))
    return TaskVectorEnv(chosen.with_robots(num_envs), engine, action_limit)


class TaskVectorEnv(VectorEnv):
    """An observation is what the task's actor sees; `info["critic"]` is the true state."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012 - as Gymnasium declares it

    def __init__(self, task: Task, engine: str, action_limit: float) -> None:
        self._task, self._engine = task, engine
        self._noise = torch.Generator()
        with self._own_noise():
            self._env = env = task.make_env(engine, 0)
        hidden = env.gait.hidden_features if isinstance(env, WalkingEnv) else 0
        self._features = env.get_observations()["actor"].shape[1] - hidden
        self._ended: np.ndarray | None = None
        self.num_envs = env.num_envs
        self.single_observation_space = Box(-np.inf, np.inf, (self._features,))
        self.single_action_space = Box(-action_limit, action_limit, (env.num_actions,))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start every robot, and the curriculum, afresh. One seed serves them all."""
        if options:
            raise SkitterError(f"reset takes no options, not {', '.join(options)}: robots reset themselves")
        super().reset(seed=seed)
        world_seed, noise_seed = self.np_random.integers(2**63, size=2).tolist()
        self._noise.manual_seed(noise_seed)
        self._env.close()
        del self._env
        with self._own_noise():
            self._env = self._task.make_env(self._engine, world_seed)
        self._env.show_endings()
        self._ended = np.zeros(self.num_envs, bool)
        return self._observe()

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """The step after a robot's last ignores its action, and gives a new episode's first observation."""
        if self._ended is None:
            raise ResetNeeded("call reset before step")
        given = np.array(actions, np.float32)
        if given.shape != self.action_space.shape:
            raise SkitterError(f"actions must have the shape {self.action_space.shape}, not {given.shape}")
        given[self._ended] = 0
        if not np.isfinite(given).all():
            raise SkitterError("an action is not a finite number")
        with self._own_noise():
            _, rates, done, extras = self._env.step(torch.from_numpy(given))
        rewards, self._ended = np.where(self._ended, 0, rates.double().numpy()), done.numpy().copy()
        out_of_time = extras["time_outs"].numpy() if "time_outs" in extras else np.False_
        observations, info = self._observe()
        return observations, rewards, self._ended & ~out_of_time, self._ended & out_of_time, info

    def export(self, actor: nn.Module, path: str | Path) -> Path:
        """Write a policy file. `actor` turns a batch of observations into actions, and has no memory."""
        if not isinstance(self._env, WalkingEnv):
            raise SkitterError("this task has no robot to write a policy for")
        network = Network(nn.Sequential(FirstFeatures(self._features), actor))
        return export_policy(self._env.gait, network, Path(path), {})

    def close_extras(self, **options: Any) -> None:
        self._env.close()

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        seen = self._env.get_observations()
        info = {"critic": _own_copy(seen["critic"]), "_critic": np.ones(self.num_envs, bool)}
        return _own_copy(seen["actor"][:, : self._features]), info

    @contextmanager
    def _own_noise(self) -> Iterator[None]:
        """Tasks draw noise from torch's global stream, which the user's learner draws from too."""
        outside = torch.get_rng_state()
        torch.set_rng_state(self._noise.get_state())
        try:
            with torch.no_grad():
                yield
        finally:
            self._noise.set_state(torch.get_rng_state())
            torch.set_rng_state(outside)


def _own_copy(values: Tensor) -> np.ndarray:
    """A robot whose physics has diverged is truncated, and its last numbers must not poison a learner."""
    return np.ascontiguousarray(values.nan_to_num(0, 0, 0).numpy())
