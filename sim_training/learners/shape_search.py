"""Tune the open-loop trot by the cross-entropy method, so that learners have a fair baseline to beat."""

from pathlib import Path
from typing import Any

import torch
from pydantic import Field, PositiveFloat

from hal.description import Span
from hal.settings import Settings
from sim_training.gaits.bezier import BezierGait, BezierSettings, TrotShape
from sim_training.learners.contest import Contest
from sim_training.learners.scripted import Scripted


class ShapeBounds(Settings):
    """Equal ends hold a figure where it is."""

    stride: Span = (0.02, 0.1)
    period: Span = (0.24, 0.7)
    swing_share: Span = (0.3, 0.7)
    clearance: Span = (0.005, 0.05)
    penetration: Span = (0.0, 0.015)
    height: Span = (0.065, 0.1)
    shift: Span = (-0.025, 0.02)
    spread: Span = (-0.01, 0.035)
    splay: Span = (-0.01, 0.035)


class SearchSettings(Settings):
    bounds: ShapeBounds = ShapeBounds()
    candidates: int = Field(default=33, ge=8)
    first_spread: PositiveFloat = 0.15
    """Of each figure's bounds."""


class ShapeSearch:
    """It starts at the gait's own shape, and moves toward the best quarter of each update's candidates."""

    def __init__(self, contest: Contest, gait: BezierSettings, settings: SearchSettings) -> None:
        self._contest, self._gait, self._settings = contest, gait, settings
        self.steps_per_update = contest.steps
        self._bounds = torch.tensor([getattr(settings.bounds, name) for name in TrotShape.model_fields]).T
        self._mean = torch.tensor(list(dict(gait.shape).values()))
        self._spread = settings.first_spread * (self._bounds[1] - self._bounds[0])

    def update(self, progress: float) -> dict[str, float]:
        env, count = self._contest.env, self._settings.candidates
        shapes = (self._mean + self._spread * torch.randn(count, len(self._mean))).clamp(*self._bounds)
        shapes[0] = self._mean
        env.gait.shape = shapes.repeat_interleave(env.num_envs // count, dim=0)
        scores, figures = self._contest.run(lambda features: features[..., :0])
        best = shapes[scores.topk(count // 4).indices]
        self._spread = self._spread.lerp((best - self._mean).square().mean(0).sqrt(), 0.3)
        self._mean = self._mean.lerp(best.mean(0), 0.5)
        return figures | {f"shape/{name}": value for name, value in self.shape}

    @property
    def shape(self) -> TrotShape:
        values = (round(value, 4) for value in self._mean.tolist())
        return TrotShape(**dict(zip(TrotShape.model_fields, values, strict=True)))

    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        settings = self._gait.model_copy(update={"shape": self.shape})
        gait = BezierGait(self._contest.env.gait.robot, settings, modulated=False)
        return Scripted(gait).export(folder, training | {"shape": self.shape.model_dump()})

    def state_dict(self) -> dict[str, Any]:
        return {"mean": self._mean, "spread": self._spread, "env": self._contest.env.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._mean, self._spread = saved["mean"], saved["spread"]
        self._contest.env.load_state_dict(saved["env"])
