"""A steerable gait for any robot: two sets of feet step in turn, and a network corrects them.

With four legs it is a trot, and with six a tripod gait. The network works on the feet's places and not on
joints, so it does not matter how a robot's axes lie.
"""

import math

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from hal import kinematics
from hal.description import Payload, Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.feet import alternate_legs, command_to_ground, opposite_legs
from sim_training.gaits.fitted_legs import FittedLegs
from sim_training.gaits.gait import Gait, Sensors
from sim_training.gaits.parts import CLOCK_MIRROR, COMMAND_MIRROR, is_moving, lowest_and_highest, wrapped
from sim_training.symmetry import ANGULAR, Mirror, joined, reordered, signed

_BACKWARD_SHARE, _SIDEWAYS_SHARE = 0.6, 0.4  # of the forward pace
_FULL_LIFT_SHARE = 0.12  # of the pace; slower than this the feet lift less, and at rest not at all
_ACTION_BOUND = 2.0
_SHAPE_REACH = (0.2, 0.3, 0.3)  # What a unit of action adds to the rhythm, the stride and the lift.
_RETRACTION = 0.15  # A swing begins and ends by moving backward, which clears steps and softens landings.
_IMU_SIZE = 6  # Attitude and gyro.
_STEERING_ROOM = (1, 1, 1.5)  # Holding the heading may take a faster turn than the top command.


class SteppingSettings(Settings):
    """Metres and seconds. `tasks/walk.py` works them out from a robot's size and servos."""

    rate_hz: PositiveFloat
    pace: PositiveFloat
    """The top forward command."""
    turn_rate: PositiveFloat
    """The top yaw command."""
    period: PositiveFloat
    swing_share: float = Field(default=0.5, gt=0, lt=1)
    lift: PositiveFloat
    reach: PositiveFloat
    """How far a unit of action moves a foot."""
    splay: float = 0.0
    spread: float = 0.0
    rise: float = 0.0
    """How much further toward each end, outward and down the feet rest than in the `stand` pose."""
    heading_gain: NonNegativeFloat = 2.5
    """rad/s of correction for each rad off the held heading."""
    action_filter: float = Field(default=0.5, ge=0, lt=1)
    """The share of the old action that is kept in each tick."""
    history: PositiveInt = 3
    """Ticks of the IMU that the network sees at once."""


def _resting_pose(robot: Robot, settings: SteppingSettings) -> np.ndarray:
    """The `stand` pose, with the stance widened, and shifted so that the weight is over its middle."""
    stand = robot.pose("stand")
    feet = kinematics.leg_points(robot, stand)[:, 3]
    middle = feet.mean(axis=0)
    outward = (feet - middle) / np.abs(feet - middle).max(axis=0).clip(min=1e-9)
    shift = (kinematics.centre_of_mass(robot, stand) - middle) * (1, 1, 0)
    return kinematics.reach(
        robot, feet + shift + outward * (settings.splay, settings.spread, 0) - (0, 0, settings.rise), stand
    )


class SteppingGait(Gait):
    """Its memory: the share of the cycle, the smoothed command, the filtered action, and past IMU readings.

    An action is the rhythm, the stride and the lift, and then each foot's move along x, along y and along z.
    """

    inputs = ("attitude", "gyro", "command")
    imu_scale: Tensor
    lowest_command: Tensor
    highest_command: Tensor
    heading_gain: Tensor
    to_ground: Tensor
    lags: Tensor
    shape_reach: Tensor
    quarter_turn: Tensor

    def __init__(self, robot: Robot, settings: SteppingSettings, payload: Payload) -> None:
        pace, turn = settings.pace, settings.turn_rate
        backward, sideways = round(_BACKWARD_SHARE * pace, 2), round(_SIDEWAYS_SHARE * pace, 2)
        limits = CommandLimits(vx=(-backward, pace), vy=(-sideways, sideways), yaw_rate=(-turn, turn))
        pose = _resting_pose(robot.carrying(payload), settings)
        super().__init__(robot, settings.rate_hz, pose, limits)
        feet = kinematics.leg_points(robot, pose)[:, 3]
        self._settings, self._opposite = settings, torch.from_numpy(opposite_legs(feet))
        self.action_size = len(_SHAPE_REACH) + self.joints
        self._memory_sizes = [1, 3, self.action_size, _IMU_SIZE * (settings.history - 1)]
        self.memory_size = sum(self._memory_sizes)

        stroke = np.array([pace, sideways, 0]) * settings.period * (1 - settings.swing_share) / 2
        room = stroke + settings.reach
        self._legs = FittedLegs(robot, pose, -room, room + np.array([0, 0, settings.lift]))
        lowest, highest = lowest_and_highest(limits)
        self.keep(
            imu_scale=[5, 5, 4, *[1.5 * settings.period] * 3],
            lowest_command=lowest * _STEERING_ROOM,
            highest_command=highest * _STEERING_ROOM,
            heading_gain=[0, 0, settings.heading_gain],
            to_ground=command_to_ground(feet)[:, :2].reshape(3, -1),
            lags=alternate_legs(feet) / 2,
            shape_reach=_SHAPE_REACH,
            quarter_turn=[0, math.pi / 2],
        )

    def clock(self, memory: Tensor) -> Tensor:
        return (memory[:, :1] * math.tau + self.quarter_turn).sin()

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        """They begin with the command to take up, steered back to the held heading while it moves."""
        attitude, command = sensors["attitude"], sensors["command"]
        steered = command - self.heading_gain * attitude * is_moving(command)
        steered = steered.maximum(self.lowest_command).minimum(self.highest_command) / self.highest_command
        frame = torch.cat([attitude, sensors["gyro"]], dim=1) * self.imu_scale
        _, taken_up, filtered, past = memory.split(self._memory_sizes, dim=1)
        return torch.cat([steered, frame, past, self.clock(memory), taken_up, filtered], dim=1)

    def mirrors(self) -> tuple[Mirror, Mirror]:
        feet = reordered(self._opposite)
        action = joined(signed([1] * len(_SHAPE_REACH)), feet, Mirror(feet.order, -feet.signs), feet)
        imu = [ANGULAR] * 2 * self._settings.history
        return joined(COMMAND_MIRROR, *imu, CLOCK_MIRROR, COMMAND_MIRROR, action), action

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        settings, tick = self._settings, 1 / self.rate_hz
        cycle, command, filtered, _ = memory.split(self._memory_sizes, dim=1)
        command = command + (features[:, :3] - command) * min(1.5 * tick / settings.period, 1.0)
        action = action.clamp(-_ACTION_BOUND, _ACTION_BOUND)
        filtered = filtered + (action - filtered) * (1 - settings.action_filter)
        rhythm, stride, lift = (1 + filtered[:, :3] * self.shape_reach).split(1, dim=1)
        cycle = wrapped(cycle + rhythm * (tick / settings.period))

        ground = (command * self.highest_command) @ self.to_ground
        activity = (ground.abs().amax(1, keepdim=True) / (_FULL_LIFT_SHARE * settings.pace)).clamp(max=1)
        along, up = self._foot_curve(wrapped(cycle + self.lags))
        along = along * (stride / rhythm * (settings.period * (1 - settings.swing_share) / 2))
        steps = torch.cat(
            [torch.cat([along, along], dim=1) * ground, up * (lift * activity * settings.lift)], 1
        )
        angles = self._legs(steps + filtered[:, 3:] * (activity * settings.reach))
        past = features[:, 3 : 3 + self._memory_sizes[3]]
        return angles, torch.cat([cycle, command, filtered, past], dim=1)

    def _foot_curve(self, cycle: Tensor) -> tuple[Tensor, Tensor]:
        """How far forward each foot is, in half strides, and how high, in lifts."""
        share = self._settings.swing_share
        swung = (cycle * (math.pi / share)).clamp(max=math.pi)
        up, pushed = swung.sin(), (cycle - share).clamp(min=0) * (2 / (1 - share))
        return -swung.cos() * (1 + 2 * _RETRACTION * up) - pushed, up
