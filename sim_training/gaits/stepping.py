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
from sim_training.gaits.fitted_legs import FittedLegs
from sim_training.gaits.gait import Gait, Sensors
from sim_training.symmetry import ANGULAR, Mirror, joined, reordered, signed

_BACKWARD_SHARE, _SIDEWAYS_SHARE = 0.6, 0.4  # of the forward pace
_FULL_LIFT_SHARE = 0.12  # of the pace; slower than this the feet lift less, and at rest not at all
_ACTION_BOUND = 2.0
_SHAPE_REACH = (0.2, 0.3, 0.3)  # What a unit of action adds to the rhythm, the stride and the lift.
_RETRACTION = 0.15  # A swing begins and ends by moving backward, which clears steps and softens landings.
_FRAME = 6  # Attitude and gyro.
_STEERING = signed([1, -1, -1])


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


def alternate_legs(feet: np.ndarray) -> np.ndarray:
    """Which set, 0 or 1, each leg is in: every other one, going round the body."""
    x, y, _ = (feet - feet.mean(axis=0)).T
    return np.argsort(np.argsort(np.arctan2(y, x))) % 2


def opposite_legs(feet: np.ndarray) -> np.ndarray:
    """For each foot, the one that is nearest its mirror image."""
    centred = feet - feet.mean(axis=0)
    return np.linalg.norm(centred[:, None] * (1, -1, 1) - centred, axis=2).argmin(axis=1)


def resting_pose(robot: Robot, settings: SteppingSettings) -> np.ndarray:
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
        pose = resting_pose(robot.carrying(payload), settings)
        super().__init__(robot, settings.rate_hz, pose, limits)
        feet, legs = kinematics.leg_points(robot, pose)[:, 3], len(robot.legs)
        self._settings, self._opposite = settings, torch.from_numpy(opposite_legs(feet))
        self.action_size = len(_SHAPE_REACH) + self.joints
        self._sizes = [1, 3, self.action_size, _FRAME * (settings.history - 1)]
        self.memory_size = sum(self._sizes)

        stroke = np.array([pace, sideways, 0]) * settings.period * (1 - settings.swing_share) / 2
        room = stroke + settings.reach
        self._legs = FittedLegs(robot, pose, -room, room + np.array([0, 0, settings.lift]))
        to_ground = np.zeros((3, 2, legs))  # From a command to the ground's velocity under each foot.
        to_ground[0, 0] = to_ground[1, 1] = 1
        to_ground[2] = -feet[:, 1], feet[:, 0]
        lowest, highest = np.array([span for _, span in limits]).T
        self.keep(
            imu_scale=[5, 5, 4, *[1.5 * settings.period] * 3],
            lowest_command=lowest * (1, 1, 1.5),
            highest_command=highest * (1, 1, 1.5),
            heading_gain=[0, 0, settings.heading_gain],
            to_ground=to_ground.reshape(3, -1),
            lags=alternate_legs(feet) / 2,
            shape_reach=_SHAPE_REACH,
            quarter_turn=[0, math.pi / 2],
        )

    def clock(self, memory: Tensor) -> Tensor:
        return (memory[:, :1] * math.tau + self.quarter_turn).sin()

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        """They begin with the command to take up, steered back to the held heading while it moves."""
        attitude, command = sensors["attitude"], sensors["command"]
        steered = command - self.heading_gain * attitude * command.abs().sum(1, keepdim=True).sign()
        steered = steered.maximum(self.lowest_command).minimum(self.highest_command) / self.highest_command
        frame = torch.cat([attitude, sensors["gyro"]], dim=1) * self.imu_scale
        _, taken_up, filtered, past = memory.split(self._sizes, dim=1)
        return torch.cat([steered, frame, past, self.clock(memory), taken_up, filtered], dim=1)

    def mirrors(self) -> tuple[Mirror, Mirror]:
        """The mirror image of a step is the other set's, half a cycle later."""
        feet = reordered(self._opposite)
        action = joined(signed([1] * len(_SHAPE_REACH)), feet, Mirror(feet.order, -feet.signs), feet)
        imu = [ANGULAR] * 2 * self._settings.history
        return joined(_STEERING, *imu, signed([-1, -1]), _STEERING, action), action

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        settings, tick = self._settings, 1 / self.rate_hz
        cycle, command, filtered, _ = memory.split(self._sizes, dim=1)
        command = command + (features[:, :3] - command) * min(1.5 * tick / settings.period, 1.0)
        filtered = filtered + (action.clamp(-_ACTION_BOUND, _ACTION_BOUND) - filtered) * (
            1 - settings.action_filter
        )
        rhythm, stride, lift = (1 + filtered[:, :3] * self.shape_reach).split(1, dim=1)
        cycle = cycle + rhythm * (tick / settings.period)
        cycle = cycle - cycle.floor()

        ground = (command * self.highest_command) @ self.to_ground
        activity = (ground.abs().amax(1, keepdim=True) / (_FULL_LIFT_SHARE * settings.pace)).clamp(max=1)
        along, up = self._foot_curve(cycle + self.lags)
        along = along * (stride / rhythm * (settings.period * (1 - settings.swing_share) / 2))
        steps = torch.cat(
            [torch.cat([along, along], dim=1) * ground, up * (lift * activity * settings.lift)], 1
        )
        angles = self._legs(steps + filtered[:, 3:] * (activity * settings.reach))
        return angles, torch.cat([cycle, command, filtered, features[:, 3 : 3 + self._sizes[3]]], dim=1)

    def _foot_curve(self, cycle: Tensor) -> tuple[Tensor, Tensor]:
        """How far forward each foot is, in half strides, and how high, in lifts."""
        share = self._settings.swing_share
        cycle = cycle - cycle.floor()
        swung = (cycle * (math.pi / share)).clamp(max=math.pi)
        up, pushed = swung.sin(), (cycle - share).clamp(min=0) * (2 / (1 - share))
        return -swung.cos() * (1 + 2 * _RETRACTION * up) - pushed, up
