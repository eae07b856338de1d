"""The trajectory generator of Kawawa-Beaudan (2022), eqs. 2.8 to 2.12: a tripod of sinusoids to modulate."""

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from hal.description import Robot
from hal.settings import Settings
from sim_training.gaits.feet import tripods
from sim_training.gaits.parts import WithConstants
from sim_training.symmetry import joined, signed, swapped_halves

_PARAMETERS = 4
"""The frequency and three amplitudes. A residual for each joint follows them in an action."""

_Leg = tuple[float, float, float]
_Side = tuple[_Leg, _Leg, _Leg]


class GeneratorSettings(Settings):
    offsets: _Side = ((0.25, 0.6, 0.65), (0.05, 0.05, 0.05), (0.05, 0.4, 0.8))
    phases: _Side = ((-0.55, -1.95, -0.35), (0.3, -2.1, 1.65), (0.6, -2.3, 3.55))
    """Both in rad, for each joint of the front, middle and rear legs. The two sides mirror each other."""
    frequency: float = 0.95
    amplitudes: _Leg = (0.6, 0.35, 0.5)
    """With `frequency`, what zero action gives."""
    max_frequency: PositiveFloat = 1.25
    max_amplitude: PositiveFloat = 2.094
    max_residual: PositiveFloat = 0.1


class TrajectoryGenerator(WithConstants):
    centre: Tensor
    phases: Tensor
    nominal: Tensor
    lowest: Tensor
    highest: Tensor

    def __init__(self, robot: Robot, settings: GeneratorSettings, tick: float) -> None:
        super().__init__()
        joints, self._legs, self._tick = len(robot.links), len(robot.legs), tick
        self.action_size = _PARAMETERS + joints
        self.action_mirror = joined(signed([1] * _PARAMETERS), swapped_halves(joints))
        self.start_pose = np.tile(np.ravel(settings.offsets), 2)
        highest = np.r_[
            settings.max_frequency, [settings.max_amplitude] * 3, [settings.max_residual] * joints
        ]
        self.keep(
            centre=self.start_pose,
            phases=np.tile(np.ravel(settings.phases), 2) + np.pi * tripods(robot).repeat(3),
            nominal=np.r_[settings.frequency, settings.amplitudes, np.zeros(joints)],
            lowest=np.r_[0, -highest[1:]],
            highest=highest,
        )

    def forward(self, modulation: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        """Joint angles and the next phase. `modulation` is in Hz and rad."""
        chosen = (self.nominal + modulation).maximum(self.lowest).minimum(self.highest)
        frequency, amplitudes, residuals = chosen[:, :1], chosen[:, 1:_PARAMETERS], chosen[:, _PARAMETERS:]
        phase = phase + 2 * torch.pi * self._tick * frequency
        phase = torch.where(phase < 2 * torch.pi, phase, phase - 2 * torch.pi)
        return self.centre + amplitudes.repeat(1, self._legs) * (phase + self.phases).cos() + residuals, phase
