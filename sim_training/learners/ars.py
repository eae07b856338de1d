"""Augmented random search (Mania et al. 2018), for a linear policy."""

from pathlib import Path
from typing import Any, Self

import torch
from pydantic import PositiveFloat, PositiveInt, model_validator
from rsl_rl.modules import EmpiricalNormalization
from torch import Tensor, nn

from hal.settings import Settings
from sim_training.export import export_policy
from sim_training.fine_tuning import Donor
from sim_training.learners.contest import Contest
from sim_training.learners.learner import POLICY_FILE
from sim_training.networks import FirstFeatures, Network


class ArsSettings(Settings):
    directions: PositiveInt = 16
    best_directions: PositiveInt = 8
    noise: PositiveFloat = 0.05
    step: PositiveFloat = 0.03
    final_step_share: PositiveFloat = 0.2
    """The step falls to this share over the second half of the budget, so that the policy settles."""

    @model_validator(mode="after")
    def _enough_directions(self) -> Self:
        if self.best_directions > self.directions:
            raise ValueError("best_directions cannot be more than directions")
        return self

    def for_tuning(self) -> ArsSettings:
        return self.model_copy(update={"step": self.step * self.final_step_share, "final_step_share": 1.0})

    @property
    def candidates(self) -> int:
        """The policy as it is, then moved forward along each direction, then backward."""
        return 1 + 2 * self.directions


def ascent(directions: Tensor, forward: Tensor, backward: Tensor, best: int) -> Tensor:
    """The update for a step size of one, from the scores either way along each direction."""
    kept = torch.maximum(forward, backward).topk(best).indices
    spread = torch.cat([forward[kept], backward[kept]]).std(correction=0).clamp(min=1e-9)
    return torch.tensordot((forward - backward)[kept], directions[kept], dims=1) / (best * spread)


class Ars:
    def __init__(self, contest: Contest, settings: ArsSettings) -> None:
        self._contest, self._settings, self._gait = contest, settings, contest.env.gait
        self.steps_per_update = contest.steps
        self._inputs = contest.env.get_observations()["actor"].shape[1] - self._gait.hidden_features
        self._normaliser = EmpiricalNormalization(self._inputs)
        self._linear = nn.Linear(self._inputs, self._gait.action_size, bias=False).requires_grad_(False)
        self._linear.weight.zero_()
        self._layers = nn.Sequential(FirstFeatures(self._inputs), self._normaliser, self._linear, nn.Tanh())

    def update(self, progress: float) -> dict[str, float]:
        settings, weights = self._settings, self._linear.weight
        directions = torch.randn(settings.directions, *weights.shape)
        candidates = weights + settings.noise * torch.cat([0 * weights[None], directions, -directions])
        seen = []

        def act(features: Tensor) -> Tensor:
            seen.append(features := features[..., : self._inputs])
            return (self._normaliser(features) @ candidates.mT).tanh()

        scores, figures = self._contest.run(act)
        # The first rollouts saw raw readings, so they only teach the normaliser.
        if self._normaliser.count:
            step = settings.step * (1 - (1 - settings.final_step_share) * max(2 * progress - 1, 0))
            forward, backward = scores[1:].chunk(2)
            weights += step * ascent(directions, forward, backward, settings.best_directions)
        self._normaliser.update(torch.cat(seen).flatten(0, 1))
        return figures

    def start_from(self, donor: Donor) -> None:
        donor.load(self._gait, Network(self._layers))

    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        return [export_policy(self._gait, Network(self._layers), folder / POLICY_FILE, training)]

    def state_dict(self) -> dict[str, Any]:
        return {"policy": self._layers.state_dict(), "env": self._contest.env.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._layers.load_state_dict(saved["policy"])
        self._contest.env.load_state_dict(saved["env"])
