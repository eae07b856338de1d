"""Soft actor-critic with a learned temperature, from rsl-rl-lib."""

from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from rsl_rl.algorithms import SAC
from rsl_rl.models import MLPModel, QMLPModel
from rsl_rl.storage import ReplayBuffer
from tensordict import TensorDict
from torch import nn

from hal.errors import SkitterError
from hal.settings import Settings
from sim_training.devices import learns_in_bf16
from sim_training.export import export_policy
from sim_training.fine_tuning import Donor
from sim_training.learners.learner import POLICY_FILE
from sim_training.networks import FirstFeatures, Network
from sim_training.tasks.walking import WalkingEnv


class SacSettings(Settings):
    actor_layers: tuple[PositiveInt, ...] = Field(default=(64, 64), min_length=1)
    critic_layers: tuple[PositiveInt, ...] = Field(default=(128, 128), min_length=1)
    ticks: PositiveInt = 8
    gradient_steps: PositiveInt = 32
    """After every `ticks`."""
    actor_interval: PositiveInt = 2
    """Gradient steps of the critics for each of the actor."""
    batch: PositiveInt = 512
    buffer: PositiveInt = 1_000_000
    warm_up: PositiveInt = 20_000
    """Transitions to collect before learning, also after carrying on: no checkpoint holds the buffer."""
    discount: float = Field(default=0.96, gt=0, lt=1)
    return_ticks: PositiveInt = 3
    target_rate: float = Field(default=0.02, gt=0, le=1)
    actor_rate: PositiveFloat = 3e-4
    critic_rate: PositiveFloat = 1.5e-3
    temperature_rate: PositiveFloat = 3e-3
    """Learning rates. They fall to a tenth of these by the end of the budget."""
    head_start: NonNegativeInt = 300
    """Gradient steps that the critics take alone: an actor that follows untrained ones falls over."""
    initial_noise: PositiveFloat = 0.2
    initial_temperature: PositiveFloat = 0.004
    target_entropy: float = -0.4
    """For each action."""
    exploration: Literal["gaussian", "held"] = "held"
    """Noise is drawn anew for each tick, or held for a few. Servos smooth away most of the first kind."""
    reward_scale: PositiveFloat = 0.1
    """Brings returns to a size that the critics learn quickly. Curves show the rewards unscaled."""

    def for_tuning(self) -> SacSettings:
        gentler = {"head_start": max(self.head_start, 1500), "actor_rate": min(self.actor_rate, 2e-5)}
        return self.model_copy(update=gentler)


class Sac:
    """The actor sees what the gait shows it. The critics also see the true state."""

    def __init__(self, env: WalkingEnv, settings: SacSettings) -> None:
        if settings.buffer < settings.warm_up + env.num_envs * settings.return_ticks:
            raise SkitterError("sac.buffer is too small for sac.warm_up and env.robots")
        self.env, self._settings = env, settings
        self.steps_per_update = env.num_envs * settings.ticks
        self._shown = FirstFeatures(env.get_observations()["actor"].shape[1] - env.gait.hidden_features)
        groups, actions = {"actor": ["actor"], "critic": ["critic"]}, env.num_actions
        seen = self._visible(env.get_observations())
        noise = {"class_name": "SquashedGaussianDistribution", "init_std": settings.initial_noise}
        self._actor = MLPModel(
            seen, groups, "actor", actions, settings.actor_layers, "relu", True, None, noise
        )
        with torch.no_grad():
            self._actor.mlp.output_layer.weight *= 0.1  # Start near the open-loop gait.
            self._actor.mlp.output_layer.bias[:actions] = 0
        self._sac = SAC(
            self._actor,
            [QMLPModel(seen, groups, "critic", 1, actions, settings.critic_layers, "relu") for _ in range(2)],
            ReplayBuffer(env.num_envs, settings.buffer),
            num_updates=settings.gradient_steps,
            batch_size=settings.batch,
            num_return_steps=settings.return_ticks,
            gamma=settings.discount,
            tau=settings.target_rate,
            actor_update_interval=settings.actor_interval,
            num_warmup_transitions=settings.warm_up,
            init_alpha=settings.initial_temperature,
            target_entropy=settings.target_entropy * actions,
            critic_loss_type="mse",
            reward_normalization=False,
            exploration_type=settings.exploration,
            use_mixed_precision=learns_in_bf16(env.device),
        )
        self._sac._actor_loaded = True  # As in the thesis's code, the warm-up takes no random actions.
        self._sac.actor_optimizer = torch.optim.Adam(self._actor.parameters(), fused=True)
        self._sac.critic_optimizer = torch.optim.Adam(self._sac.critics.parameters(), fused=True)

    def update(self, progress: float) -> dict[str, float]:
        sac, settings, before = self._sac, self._settings, self._visible(self.env.get_observations())
        acting = sac.num_critic_updates >= settings.head_start
        for optimizer, rate in (
            (sac.critic_optimizer, settings.critic_rate),
            (sac.actor_optimizer, settings.actor_rate * acting),
            (sac.alpha_optimizer, settings.temperature_rate * acting),
        ):
            optimizer.param_groups[0]["lr"] = rate * (1 - 0.9 * progress)
        with torch.no_grad():
            for _ in range(settings.ticks):
                observations, rewards, dones, extras = self.env.step(sac.act(before))
                # A robot whose time is up has been reset already; a tick earlier is near enough to value it.
                extras, before = extras | {"final_obs": before}, self._visible(observations)
                sac.process_env_step(before, rewards * settings.reward_scale, dones, extras)
        losses, statistics = sac.update()
        figures = {f"loss/{name}": value for name, value in losses.items()}
        return figures | {"temperature": statistics["Model/alpha"]} | self.env.take_statistics()

    def start_from(self, donor: Donor) -> None:
        """The file's last layer still holds the spread that the actor explored with."""
        donor.load(self.env.gait, self._network())

    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        return [export_policy(self.env.gait, self._network(), folder / POLICY_FILE, training)]

    def state_dict(self) -> dict[str, Any]:
        return {"sac": self._sac.save(), "env": self.env.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._sac.load(saved["sac"], None, strict=True)
        self.env.load_state_dict(saved["env"])

    def _network(self) -> Network:
        actor = self._actor
        squash = actor.distribution.as_deterministic_output_module()
        return Network(nn.Sequential(self._shown, actor.obs_normalizer, actor.mlp, squash))

    def _visible(self, observations: TensorDict) -> TensorDict:
        groups = {"actor": self._shown(observations["actor"]), "critic": observations["critic"]}
        return TensorDict(groups, observations.batch_size)
