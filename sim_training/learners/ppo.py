"""PPO, from rsl-rl-lib."""

from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel, RNNModel

from hal.settings import Settings
from sim_training.devices import learns_in_bf16, placement
from sim_training.export import export_policy
from sim_training.fine_tuning import Donor
from sim_training.learners.lean import Activation, LeanGaussian, LeanStorage, with_activation
from sim_training.learners.learner import POLICY_FILE
from sim_training.networks import LstmNetwork, Network
from sim_training.symmetry import make_symmetric, retie
from sim_training.tasks.environment import Environment
from sim_training.tasks.walking import WalkingEnv

_RELEASE_RATE = 2e-5


class PpoSettings(Settings):
    lstm_size: NonNegativeInt = 0
    """Of an encoder in front of the actor; zero for none."""
    actor_layers: tuple[PositiveInt, ...] = Field(default=(128, 64, 32), min_length=1)
    critic_layers: tuple[PositiveInt, ...] = Field(default=(128, 64, 32), min_length=1)
    activation: Activation = "elu"
    symmetric: bool = False
    """Whether the actor treats left and right alike."""
    rollout_ticks: PositiveInt = 24
    epochs: PositiveInt = 2
    minibatches: PositiveInt = 6
    discount: float = Field(default=0.98, gt=0, le=1)
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    reward_baseline: float = 0.0
    reward_scale: PositiveFloat = 1.0
    """The critic learns rewards less the baseline, times this, so that returns vary by about 1."""
    entropy_weight: NonNegativeFloat = 0.003
    initial_noise: PositiveFloat = 0.75
    optimiser: Literal["adam", "soap"] = "adam"
    """SOAP is Adam along the gradients' principal axes. It learns more from each step."""
    learning_rate: PositiveFloat = 1e-3
    """At the start; it then follows `target_kl`."""
    target_kl: PositiveFloat = 0.015
    cooling: float = Field(default=0.0, ge=0, le=1)
    """The share of the budget, at its end, over which `target_kl` and `entropy_weight` fall to a tenth."""
    head_start: NonNegativeInt = 0
    """Updates in which only the critic learns. An untrained one would lead a trained actor astray."""

    def for_tuning(self) -> PpoSettings:
        if self.head_start:
            return self
        gentler = {"head_start": 16, "initial_noise": self.initial_noise / 2}
        return self.model_copy(update=gentler)


def make_actor(env: Environment, settings: PpoSettings, group: str = "actor") -> MLPModel:
    """A network that reads the environment's observations of that name."""
    noise = {"class_name": LeanGaussian, "init_std": settings.initial_noise, "std_type": "log"}
    shape = env.get_observations(), {"actor": [group]}, "actor", env.num_actions, settings.actor_layers
    if settings.lstm_size:
        actor = RNNModel(*shape, distribution_cfg=noise, rnn_hidden_dim=settings.lstm_size)
    else:
        actor = MLPModel(*shape, distribution_cfg=noise)
    with_activation(actor, settings.activation)
    if settings.symmetric:
        make_symmetric([*([actor.rnn.rnn] if actor.is_recurrent else []), *actor.mlp], *env.mirrors())
    return actor


def network_of(actor: MLPModel) -> Network:
    return LstmNetwork(actor.rnn.rnn, actor.mlp) if actor.is_recurrent else Network(actor.mlp)


class Ppo:
    """On any environment that has the observations `actor` and `critic`."""

    def __init__(self, env: Environment, settings: PpoSettings) -> None:
        self._env, self._settings, self._updates = env, settings, 0
        self.steps_per_update = env.num_envs * settings.rollout_ticks
        observations = env.get_observations()
        self.actor = make_actor(env, settings)
        with torch.no_grad():
            self.actor.mlp[-1].weight *= 0.1  # Start near zero action.
        critic = MLPModel(observations, {"critic": ["critic"]}, "critic", 1, settings.critic_layers)
        self._ppo = PPO(
            self.actor,
            with_activation(critic, settings.activation),
            LeanStorage(
                "rl", env.num_envs, settings.rollout_ticks, observations, [env.num_actions], env.device
            ),
            num_learning_epochs=settings.epochs,
            num_mini_batches=min(settings.minibatches, env.num_envs),
            gamma=settings.discount,
            lam=settings.gae_lambda,
            entropy_coef=settings.entropy_weight,
            learning_rate=settings.learning_rate,
            desired_kl=settings.target_kl,
            use_clipped_value_loss=False,
            use_mixed_precision=learns_in_bf16(env.device),
            **placement(env.device),
        )
        if self._ppo.is_multi_gpu:
            self._ppo.broadcast_parameters()
        self._ppo.optimizer = self._make_optimiser(self._ppo.optimizer.param_groups[0]["params"])

    def _make_optimiser(self, parameters: list[torch.Tensor]) -> torch.optim.Optimizer:
        rate = self._settings.learning_rate
        if self._settings.optimiser == "adam":
            return torch.optim.Adam(parameters, rate, fused=True)
        from pytorch_optimizer import SOAP

        soap = SOAP(parameters, rate, betas=(0.9, 0.99), weight_decay=0, precondition_frequency=24)
        soap.register_step_post_hook(lambda *_: retie(self.actor))
        return soap

    def update(self, progress: float) -> dict[str, float]:
        ppo, settings, observations = self._ppo, self._settings, self._env.get_observations()
        if settings.cooling:
            warmth = min(0.1 + 0.9 * (1 - progress) / settings.cooling, 1)
            ppo.desired_kl, ppo.entropy_coef = settings.target_kl * warmth, settings.entropy_weight * warmth
        with torch.no_grad():
            for _ in range(settings.rollout_ticks):
                observations, rewards, dones, extras = self._env.step(ppo.act(observations))
                rewards = (rewards - settings.reward_baseline) * settings.reward_scale
                ppo.process_env_step(observations, rewards, dones, extras)
            ppo.compute_returns(observations)
        if settings.head_start:
            self._hold_actor(self._updates - settings.head_start)
        self._updates += 1
        losses, statistics = ppo.update()
        if ppo.is_multi_gpu and settings.optimiser == "soap":
            ppo.broadcast_parameters()  # Unlike processors round its axes differently.
        figures = {f"loss/{name}": value for name, value in losses.items()} | statistics
        return figures | self._env.take_statistics()

    def _hold_actor(self, updates_since_release: int) -> None:
        """Adam's first steps are as long as the rate, so the actor sets off at a low one."""
        self.actor.requires_grad_(updates_since_release >= 0)
        self._ppo.schedule = "adaptive" if updates_since_release >= 0 else "fixed"
        if not updates_since_release:
            self._ppo.learning_rate = _RELEASE_RATE

    def state_dict(self) -> dict[str, Any]:
        return {
            "ppo": self._ppo.save(),
            "updates": self._updates,
            "memory": self.actor.get_hidden_state(),
            "env": self._env.state_dict(),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._ppo.load(saved["ppo"], None, strict=True)
        self._updates = saved.get("updates", 0)
        self.actor.reset(hidden_state=saved["memory"])
        self._env.load_state_dict(saved["env"])


class WalkingPpo(Ppo):
    scales = True

    def __init__(self, env: WalkingEnv, settings: PpoSettings) -> None:
        super().__init__(env, settings)
        self.env = env

    def start_from(self, donor: Donor) -> None:
        donor.load(self.env.gait, network_of(self.actor))
        self.env.skip_easy_levels()

    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        # Fine-tuning picks up from this much exploration.
        training = training | {"noise": round(self.actor.distribution.log_std_param.exp().mean().item(), 4)}
        return [export_policy(self.env.gait, network_of(self.actor), folder / POLICY_FILE, training)]
