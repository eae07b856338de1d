"""The synthetic control problem of Kawawa-Beaudan (2022), section 2.2: trace a random figure eight."""

import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from tensordict import TensorDict
from torch import Tensor

from hal.settings import Settings
from sim_training.learners.ppo import Ppo, PpoSettings
from sim_training.tasks.environment import Environment
from sim_training.tasks.task import Task

PLOT_FILE, RESULT_FILE = "figure-eight.png", "figure-eight.json"


class CurveSettings(Settings):
    points: PositiveInt = 256
    """How many are moved at once."""
    ticks_per_lap: PositiveInt = 50
    max_residual: PositiveFloat = 0.25
    """With the generator. Without it, an action is the position itself."""


def eight(time: Tensor, amplitudes: Tensor) -> Tensor:
    """Eqs. 2.2 and 2.3."""
    angle = 2 * torch.pi * time
    return amplitudes * torch.stack([angle.sin(), angle.sin() * angle.cos() / 2], dim=-1)


def random_curve(seed: int, ticks: int) -> Tensor:
    """An eight with lobes of unequal size, off centre and skewed, so that no constant amplitudes trace it."""
    rng, time = np.random.default_rng(seed), torch.arange(ticks) / ticks
    spans = (0.5, 1.0), (-0.15, 0.15), (-0.3, 0.3)
    amplitudes, centre, skew = (torch.tensor(rng.uniform(low, high, 2)).float() for low, high in spans)
    curve = eight(time, amplitudes)
    return centre + curve * (1 + skew * curve[:, :1])


class EightEnv(Environment):
    """A policy sees where the target was a tick ago, and any generator's phase, and says where it is now."""

    def __init__(self, settings: CurveSettings, seed: int, with_generator: bool) -> None:
        super().__init__(settings.points, 4 if with_generator else 2)
        self._settings, self._with_generator = settings, with_generator
        self.curve = random_curve(seed, settings.ticks_per_lap)
        self.ticks = torch.arange(settings.points) % settings.ticks_per_lap

    def observe(self, ticks: Tensor) -> TensorDict:
        angle = 2 * torch.pi * ticks[:, None] / len(self.curve)
        seen = torch.cat([self.curve[ticks - 1], *([angle.sin(), angle.cos()] * self._with_generator)], dim=1)
        return TensorDict({"actor": seen, "critic": seen}, [len(ticks)])

    def position(self, actions: Tensor, ticks: Tensor) -> Tensor:
        """Eqs. 2.6 and 2.7."""
        if not self._with_generator:
            return actions
        return eight(ticks / len(self.curve), actions[:, :2]) + self._settings.max_residual * actions[
            :, 2:
        ].clamp(-1, 1)

    def get_observations(self) -> TensorDict:
        return self.observe(self.ticks)

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict]:
        rewards = -(self.position(actions, self.ticks) - self.curve[self.ticks]).norm(dim=1)
        self.tally("reward/total", rewards.sum().item(), self.num_envs)
        self.ticks = (self.ticks + 1) % len(self.curve)
        return self.get_observations(), rewards, torch.zeros(self.num_envs, dtype=torch.bool), {}

    def state_dict(self) -> dict[str, Any]:
        return {"ticks": self.ticks}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.ticks = saved["ticks"]


class Comparison:
    """Trains a policy with the generator and one without, side by side."""

    def __init__(self, settings: CurveSettings, ppo: PpoSettings, seed: int) -> None:
        self._envs = {name: EightEnv(settings, seed, name == "generator") for name in ("generator", "plain")}
        self._learners = {name: Ppo(env, ppo) for name, env in self._envs.items()}
        self.steps_per_update = self._learners["plain"].steps_per_update

    def update(self, progress: float) -> dict[str, float]:
        figures = self._learners["generator"].update(progress)
        return figures | {
            f"plain/{key}": value for key, value in self._learners["plain"].update(progress).items()
        }

    @torch.no_grad()
    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        from matplotlib.figure import Figure  # Here, or every training run would wait for it.

        curve = self._envs["plain"].curve
        ticks, figure, errors = torch.arange(len(curve)), Figure((9, 3.6), layout="constrained"), {}
        for axes, (name, env) in zip(figure.subplots(1, 2), self._envs.items(), strict=True):
            traced = env.position(self._learners[name].actor(env.observe(ticks)), ticks)
            errors[name] = (traced - curve).norm(dim=1).mean().item()
            axes.plot(*curve[[*ticks, 0]].T, color="tab:red", label="ground truth")
            axes.plot(*traced[[*ticks, 0]].T, ".-", color="tab:blue", linewidth=0.8, label="policy")
            title = "With the generator" if name == "generator" else "With no generator"
            axes.set(title=f"{title}: mean error {errors[name]:.4f}", xlabel="x", ylabel="y")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
        figure.savefig(folder / PLOT_FILE, dpi=110)
        (folder / RESULT_FILE).write_text(json.dumps({"mean_error": errors, "training": training}))
        return [folder / PLOT_FILE, folder / RESULT_FILE]

    def state_dict(self) -> dict[str, Any]:
        return {name: learner.state_dict() for name, learner in self._learners.items()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, learner in self._learners.items():
            learner.load_state_dict(saved[name])


class FigureEight(Task):
    curve: CurveSettings = CurveSettings()
    # An action has no bearing on later rewards, so they are hardly counted.
    ppo: PpoSettings = PpoSettings(
        actor_layers=(64, 64),
        critic_layers=(64, 64),
        rollout_ticks=16,
        discount=0.01,
        initial_noise=0.5,
        entropy_weight=0,
    )

    def with_robots(self, count: int) -> Self:
        return self.changed({"curve.points": count})

    def make_env(self, engine: str, seed: int) -> EightEnv:
        return EightEnv(self.curve, seed, with_generator=True)

    def make_learner(self, engine: str, seed: int) -> Comparison:
        return Comparison(self.curve, self.ppo, seed)


FIGURE_EIGHT = FigureEight(course=None, default_steps=500_000)
