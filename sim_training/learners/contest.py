"""Score many candidate policies in one batch, all in the same draw of worlds."""

from collections.abc import Callable

import torch
from torch import Tensor

from hal.errors import SkitterError
from sim_training.tasks.walking import WalkingEnv


class Contest:
    """Each candidate gets an equal share of the environment's robots, for one episode."""

    def __init__(self, env: WalkingEnv, candidates: int) -> None:
        if env.num_envs % candidates:
            raise SkitterError(f"env.robots must be a multiple of the {candidates} rollouts of an update")
        self.env, self._candidates = env, candidates
        self.steps = env.num_envs * env.max_episode_length
        env.has_critic = False

    @torch.no_grad()
    def run(self, act: Callable[[Tensor], Tensor]) -> tuple[Tensor, dict[str, float]]:
        """Each candidate's mean reward a second, and the first candidate's figures. A fall ends the earning.

        `act` turns (candidates, worlds, features) into (candidates, worlds, actions).
        """
        env, shape = self.env, (self._candidates, -1)
        env.restart_alike(self._candidates)
        earned, distance, fell = torch.zeros(3, env.num_envs)
        running = torch.ones(env.num_envs, dtype=torch.bool)
        for _ in range(env.max_episode_length):
            distance = torch.where(running, env.distance, distance)
            actions = act(env.get_observations()["actor"].unflatten(0, shape))
            _, rewards, done, extras = env.step(actions.flatten(0, 1))
            earned += rewards * running
            fell += running & done & ~extras["time_outs"]
            running &= ~done
        env.take_statistics()
        seconds = env.settings.episode_seconds
        reward, speed, failed = (
            torch.stack([earned / seconds, distance / seconds, fell]).unflatten(1, shape).mean(2)
        )
        figures = {"reward/total": reward, "episode/speed": speed, "episode/failed": failed}
        return reward, {name: float(values[0]) for name, values in figures.items()}
