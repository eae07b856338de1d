"""Chapter 3 of Kawawa-Beaudan (2022): straight ahead, with or without a gait prior, blind or perceiving."""

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from hal.description import Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.gait import Gait, Sensors
from sim_training.gaits.generator import GeneratorSettings, TrajectoryGenerator
from sim_training.gaits.parts import CLOCK_MIRROR, sine_and_cosine
from sim_training.symmetry import ANGULAR, Mirror, joined, reordered, swapped_halves


class CommandFreeSettings(Settings):
    rate_hz: PositiveFloat = 25
    pace: PositiveFloat = 0.4
    """m/s. Going faster earns nothing."""
    action_scale: PositiveFloat = 4
    """Units of action for each rad, or Hz."""
    max_offset: PositiveFloat = 2.094
    """rad. With no generator, how far an action may move a joint."""
    leg_pose: tuple[float, float, float] = (0.0, -0.15, 0.55)
    """With no generator, where zero action puts each leg."""
    generator: GeneratorSettings | None = None
    perceiving: bool = False


class CommandFreeGait(Gait):
    """Table 3.1's observations. Without `privileged`, those that a real robot lacks are zero."""

    attitude_scale: Tensor

    def __init__(self, robot: Robot, settings: CommandFreeSettings, privileged: bool) -> None:
        generator = settings.generator and TrajectoryGenerator(
            robot, settings.generator, 1 / settings.rate_hz
        )
        start_pose = generator.start_pose if generator else np.tile(settings.leg_pose, len(robot.legs))
        super().__init__(
            robot, settings.rate_hz, start_pose, CommandLimits(vx=(settings.pace, settings.pace))
        )
        self.generator, self._settings = generator, settings
        self.action_size = generator.action_size if generator else self.joints
        self.memory_size = 1 if generator else 0
        wanted = {"attitude": True, "joint_pos": privileged, "heights": settings.perceiving}
        self.inputs = tuple(name for name, reads in wanted.items() if reads)
        self.keep(attitude_scale=[4.0, 4.0, 2.0 * privileged])

    def clock(self, memory: Tensor) -> Tensor:
        return sine_and_cosine(memory) if self.generator else memory

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        # The factors bring each reading's usual size near 1.
        joints = (
            sensors["joint_pos"] - self.start_pose
            if "joint_pos" in self.inputs
            else torch.zeros_like(last_offset)
        )
        parts = [sensors["attitude"] * self.attitude_scale, joints * 3, last_offset * 2, self.clock(memory)]
        if self._settings.perceiving:
            parts.append((sensors["heights"] + self.start_height) * 5)
        return torch.cat(parts, dim=1)

    def mirrors(self) -> tuple[Mirror, Mirror]:
        joints = swapped_halves(self.joints)
        parts = [ANGULAR, joints, joints, *([CLOCK_MIRROR] if self.generator else [])]
        if self._settings.perceiving:
            parts.append(reordered(torch.arange(81).view(9, 9).fliplr().flatten()))
        return joined(*parts), self.generator.action_mirror if self.generator else joints

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        scaled, most = action / self._settings.action_scale, self._settings.max_offset
        if self.generator:
            return self.generator(scaled, memory)
        return self.start_pose + scaled.clamp(-most, most), memory
