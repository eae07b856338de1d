"""PPO, from rsl-rl-lib."""

from typing import Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from torch import nn

from hal.settings import Settings
from sim_training.tasks.walking import WalkingEnv


class PpoSettings(Settings):
    actor_layers: tuple[PositiveInt, ...] = Field((128, 64, 32), min_length=1)
    critic_layers: tuple[PositiveInt, ...] = Field((128, 64, 32), min_length=1)
    rollout_ticks: PositiveInt = 24
    epochs: PositiveInt = 2
    minibatches: PositiveInt = 6
    discount: float = Field(0.98, gt=0, le=1)
    gae_lambda: float = Field(0.95, ge=0, le=1)
    entropy_weight: NonNegativeFloat = 0.003
    initial_noise: PositiveFloat = 0.75
    learning_rate: PositiveFloat = 1e-3
    """At the start; it then follows `target_kl`."""
    target_kl: PositiveFloat = 0.015


class PpoLearner:
    def __init__(self, env: WalkingEnv, settings: PpoSettings) -> None:
        self._env, self._ticks = env, settings.rollout_ticks
        self.steps_per_update = env.num_envs * settings.rollout_ticks
        observations, groups = env.get_observations(), {"actor": ["actor"], "critic": ["critic"]}
        noise = {"class_name": "GaussianDistribution", "init_std": settings.initial_noise, "std_type": "log"}
        actor = MLPModel(
            observations, groups, "actor", env.num_actions, settings.actor_layers, distribution_cfg=noise
        )
        critic = MLPModel(observations, groups, "critic", 1, settings.critic_layers)
        with torch.no_grad():
            actor.mlp[-1].weight *= 0.1  # Start from standing still.
        self._ppo = PPO(
            actor,
            critic,
            RolloutStorage(
                "rl", env.num_envs, settings.rollout_ticks, observations, [env.num_actions], "cpu"
            ),
            num_learning_epochs=settings.epochs,
            num_mini_batches=min(settings.minibatches, self.steps_per_update),
            gamma=settings.discount,
            lam=settings.gae_lambda,
            entropy_coef=settings.entropy_weight,
            learning_rate=settings.learning_rate,
            desired_kl=settings.target_kl,
            use_clipped_value_loss=False,
            # Emulated bf16 is several times slower than float32.
            use_mixed_precision=torch.cpu._is_avx512_bf16_supported(),
        )
        self._ppo.optimizer = torch.optim.Adam(
            self._ppo.optimizer.param_groups[0]["params"], settings.learning_rate, fused=True
        )

    def update(self) -> dict[str, float]:
        """Collect one rollout and learn from it. Returns figures for the curves."""
        ppo, observations = self._ppo, self._env.get_observations()
        with torch.no_grad():
            for _ in range(self._ticks):
                observations, rewards, dones, extras = self._env.step(ppo.act(observations))
                ppo.process_env_step(observations, rewards, dones, extras)
            ppo.compute_returns(observations)
        losses, statistics = ppo.update()
        return (
            {f"loss/{name}": value for name, value in losses.items()}
            | statistics
            | self._env.take_statistics()
        )

    def network(self) -> nn.Module:
        """The actor without its exploration noise: features in, actions out."""
        return self._ppo.get_policy().as_onnx()

    def state_dict(self) -> dict[str, Any]:
        return {"ppo": self._ppo.save(), "env": self._env.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._ppo.load(saved["ppo"], None, strict=True)
        self._env.load_state_dict(saved["env"])
