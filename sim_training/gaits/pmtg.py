"""Chapter 2 of Kawawa-Beaudan (2022): a policy that modulates a trajectory generator to follow a speed."""

import torch
from pydantic import PositiveFloat
from torch import Tensor

from hal.description import Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.gait import Gait, Sensors
from sim_training.gaits.generator import GeneratorSettings, TrajectoryGenerator
from sim_training.gaits.parts import CLOCK_MIRROR, sine_and_cosine
from sim_training.physics.engine import GRAVITY
from sim_training.symmetry import ANGULAR, LINEAR, Mirror, joined, signed


class PmtgGaitSettings(Settings):
    rate_hz: PositiveFloat = 30
    top_speed: PositiveFloat = 0.4
    action_scale: PositiveFloat = 4
    """Units of action for each Hz or rad."""
    generator: GeneratorSettings = GeneratorSettings()


class PmtgGait(Gait):
    """Its memory is the generator's phase."""

    inputs = ("attitude", "gyro", "accel", "command")
    memory_size = 1
    at_rest: Tensor

    def __init__(self, robot: Robot, settings: PmtgGaitSettings) -> None:
        generator = TrajectoryGenerator(robot, settings.generator, 1 / settings.rate_hz)
        super().__init__(
            robot, settings.rate_hz, generator.start_pose, CommandLimits(vx=(0, settings.top_speed))
        )
        self.generator, self._settings = generator, settings
        self.action_size = generator.action_size
        self.keep(at_rest=[0, 0, GRAVITY])

    def clock(self, memory: Tensor) -> Tensor:
        return sine_and_cosine(memory)

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        """Table 2.1, with each reading's usual size brought near 1. The command runs from -1 to 1."""
        readings = (
            sensors["attitude"][:, :2] * 4,
            sensors["gyro"] * 0.5,
            (sensors["accel"] - self.at_rest) * 0.05,
        )
        command = sensors["command"][:, :1] * (2 / self._settings.top_speed) - 1
        return torch.cat([*readings, self.clock(memory), command], dim=1)

    def mirrors(self) -> tuple[Mirror, Mirror]:
        features = joined(signed([-1, 1]), ANGULAR, LINEAR, CLOCK_MIRROR, signed([1]))
        return features, self.generator.action_mirror

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        angles, phase = self.generator(action / self._settings.action_scale, memory)
        # The reward is flat around the commanded speed, so no training would quite stop the creep at zero.
        moving = features[:, -1:] > -1
        return torch.where(moving, angles, self.start_pose), torch.where(moving, phase, memory)
