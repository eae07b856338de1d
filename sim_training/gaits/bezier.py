"""Gait modulation with Bezier curves (Rahme et al. 2020), for a quadruped with knee linkages.

A trot's feet follow closed curves. A network, if there is one, changes the curves' height and depth, and
adds an offset to each foot.
"""

import math

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from hal import kinematics
from hal.description import Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.gait import Gait, Sensors
from sim_training.gaits.linked_legs import LinkedLegs
from sim_training.gaits.parts import is_moving, lowest_and_highest, sine_and_cosine, wrapped
from sim_training.physics.engine import GRAVITY

THESIS_STEP = 0.01
"""Seconds. De Jong's filter, still start and reward weights are all given for each step of this length."""

_ALONG = (-1, -1.4, -1.5, -1.5, -1.5, 0, 0, 0, 1.5, 1.5, 1.4, 1)
_UP = (0, 0, 0.9, 0.9, 0.9, 0.9, 0.9, 1.1, 1.1, 1.1, 0, 0)
_SIDEWAYS_SHARE = 0.4  # of the forward pace
_TOP_YAW_RATE = 0.8
_FULL_LIFT_SPEED = 0.05  # m/s of foot speed; slower than this the feet lift less, and at rest not at all
_ACCEL_RANGE = 2 * GRAVITY


class FootCurve(nn.Module):
    """A phase runs from 0 to 1 in stance, and on to 2 in swing."""

    powers: Tensor
    points: Tensor

    def __init__(self) -> None:
        super().__init__()
        weights = torch.tensor([math.comb(len(_UP) - 1, k) for k in range(len(_UP))])
        self.register_buffer("powers", torch.arange(len(_UP), dtype=torch.float32))
        self.register_buffer("points", (torch.tensor([_ALONG, _UP]) * weights).T)

    def forward(self, phase: Tensor, clearance: Tensor, penetration: Tensor) -> tuple[Tensor, Tensor]:
        """How far forward the foot is, in half strides, and how high."""
        # Bernstein's terms by way of logarithms, which is several times quicker than `pow`.
        swung = (phase[..., None] - 1).clamp(1e-6, 1 - 1e-6)
        terms = (swung.log() * self.powers + (1 - swung).log() * (len(_UP) - 1 - self.powers)).clamp(min=-50)
        along, up = (terms.exp() @ self.points).unbind(-1)
        in_stance, pushed = phase < 1, 1 - 2 * phase
        depth = penetration * (pushed * (math.pi / 2)).cos()
        return torch.where(in_stance, pushed, along), torch.where(in_stance, -depth, up * clearance)


class TrotShape(Settings):
    """Metres and seconds. The defaults are near where a free `ShapeSearch` ends on rough ground."""

    stride: PositiveFloat = 0.036
    """How far a foot goes back in stance, at the top command."""
    period: PositiveFloat = 0.24
    swing_share: float = Field(default=0.59, gt=0, lt=1)
    clearance: NonNegativeFloat = 0.037
    penetration: NonNegativeFloat = 0.0005
    height: PositiveFloat = 0.085
    """From the hips down to the feet at rest."""
    shift: float = -0.008
    """Of the feet at rest, forward of the hips."""
    spread: float = 0.022
    """Of the feet at rest, outward."""
    splay: float = 0.02
    """Of the feet at rest: the front ones forward, and the rear ones back."""


class BezierSettings(Settings):
    rate_hz: PositiveFloat = 50
    shape: TrotShape = TrotShape()
    pace: PositiveFloat = 0.24
    """m/s: the top command. It should be near the speed that a full stride really gives."""
    smoothing: PositiveFloat = 0.15
    """The time constant with which it takes up a command, s."""
    heading_gain: NonNegativeFloat = 3.0
    """rad/s of correction for each rad off the held heading."""
    clearance_reach: NonNegativeFloat = 0.015
    penetration_reach: NonNegativeFloat = 0.01
    offset_reach: NonNegativeFloat = 0.015
    """m. How far a full action moves each of these either way."""
    action_filter: float = Field(default=0.0, ge=0, lt=1)
    """The share of the old action that is kept in each of the thesis's steps."""
    still_steps: int = Field(default=0, ge=0)
    """Of the thesis's steps, at the start. The feet stay at rest while the filter fills."""


class BezierGait(Gait):
    """Its memory: the share of the cycle, its age in ticks, the smoothed command and the filtered action.

    An action is clearance, penetration, and then x, y and z for each foot. A gait that is not `modulated`
    takes none, and follows any command; the others walk at their own pace, and turn.
    """

    shape: Tensor
    """`TrotShape`'s figures, as a row. `ShapeSearch` gives each robot its own."""
    under_hips: Tensor
    outward: Tensor
    lags: Tensor
    reach: Tensor
    lowest_command: Tensor
    highest_command: Tensor

    def __init__(self, robot: Robot, settings: BezierSettings, modulated: bool = True) -> None:
        shape, legs = settings.shape, LinkedLegs(robot)
        under_hips = kinematics.leg_points(robot, np.zeros(len(robot.links)))[:, 1]
        outward = np.sign(under_hips) * (1, 1, 0)
        rest = under_hips + outward * (shape.splay, shape.spread, 0) + (shape.shift, 0, -shape.height)
        start_pose = legs(*torch.tensor(rest.T[:, None], dtype=torch.float32))[0].numpy()
        pace, sideways = settings.pace, round(_SIDEWAYS_SHARE * settings.pace, 2) * (not modulated)
        limits = CommandLimits(
            vx=(pace if modulated else -pace / 2, pace),
            vy=(0 - sideways, sideways),  # Not -0.0, which statuses would show.
            yaw_rate=(-_TOP_YAW_RATE, _TOP_YAW_RATE),
        )
        super().__init__(robot, settings.rate_hz, start_pose, limits)
        self._settings, self._legs, self._curve = settings, legs, FootCurve()
        self.inputs = ("attitude", "gyro", "accel", "command") if modulated else ("attitude", "command")
        self.action_size = 2 + self.joints if modulated else 0
        self._memory_sizes = [1, 1, 3, self.action_size]
        self.memory_size = sum(self._memory_sizes)
        self.hidden_features = 3
        lowest, highest = lowest_and_highest(limits)
        self.keep(
            shape=[list(dict(shape).values())],
            under_hips=under_hips.T,
            outward=outward.T,
            # Diagonal legs move together, and the left front one leads.
            lags=(under_hips[:, 0] * under_hips[:, 1] < 0) / 2,
            reach=[
                settings.clearance_reach,
                settings.penetration_reach,
                *[settings.offset_reach] * self.joints,
            ],
            lowest_command=lowest,
            highest_command=highest,
        )

    def _phases(self, cycle: Tensor) -> Tensor:
        """Each leg's, from the (robots, 1) share of the cycle."""
        swing, cycle = self.shape[:, 2:3], wrapped(cycle + self.lags)
        return torch.where(cycle < 1 - swing, cycle / (1 - swing), 2 - (1 - cycle) / swing)

    def clock(self, memory: Tensor) -> Tensor:
        return sine_and_cosine(math.tau * memory[:, :1])

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        """The thesis's twelve observations, and then the command, steered back to the held heading."""
        attitude, command = sensors["attitude"], sensors["command"]
        moving = is_moving(command)
        turn = command[:, 2:] - self._settings.heading_gain * attitude[:, 2:] * moving
        command = command[:, :2].maximum(self.lowest_command[:2]).minimum(self.highest_command[:2])
        steering = [command, turn.clamp(-2 * _TOP_YAW_RATE, 2 * _TOP_YAW_RATE)]
        if not self.action_size:
            return torch.cat(steering, dim=1)
        imu = attitude[:, :2], sensors["gyro"], sensors["accel"].clamp(-_ACCEL_RANGE, _ACCEL_RANGE)
        return torch.cat([*imu, self._phases(memory[:, :1]), *steering], dim=1)

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        settings, tick = self._settings, 1 / self.rate_hz
        cycle, age, command, filtered = memory.split(self._memory_sizes, dim=1)
        stride, period, _, clearance, penetration, height, shift, spread, splay = self.shape.split(1, dim=1)
        still_ticks = round(settings.still_steps * THESIS_STEP / tick)
        walking = (age >= still_ticks).float()
        cycle = wrapped(cycle + walking * (tick / period))
        command = command + (features[:, -3:] - command) * (walking * min(tick / settings.smoothing, 1.0))

        # Stride, direction and yaw rate come down to the ground's velocity under each foot.
        x = self.under_hips[0] + self.outward[0] * splay + shift
        y = self.under_hips[1] + self.outward[1] * spread
        ground_x, ground_y = command[:, :1] - command[:, 2:] * y, command[:, 1:2] + command[:, 2:] * x
        activity = ((ground_x.abs() + ground_y.abs()).amax(1, keepdim=True) / _FULL_LIFT_SPEED).clamp(max=1)
        z = self.under_hips[2] - height
        if self.action_size:
            kept = settings.action_filter ** (tick / THESIS_STEP)
            filtered = kept * filtered + (1 - kept) * action.clamp(-1, 1)
            change = filtered * self.reach * activity
            clearance, penetration = clearance + change[:, :1], penetration + change[:, 1:2]
            x, y, z = x + change[:, 2::3], y + change[:, 3::3], z + change[:, 4::3]

        along, up = self._curve(self._phases(cycle), clearance.clamp(min=0), penetration.clamp(min=0))
        along = along * (stride / (2 * settings.pace))
        angles = self._legs(x + along * ground_x, y + along * ground_y, z + up * activity)
        return angles, torch.cat([cycle, (age + 1).clamp(max=still_ticks), command, filtered], dim=1)
