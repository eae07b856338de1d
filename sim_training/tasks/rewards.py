"""Reward terms. Each is a rate, per second; a task weights them by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from sim_training.gaits.gait import Gait
from sim_training.physics.engine import GRAVITY
from sim_training.tasks.truth import Truth

_TOUCH = 1.0  # N
_FIRM_SUPPORT = 0.8  # of the weight
_SAFE_TILT = 0.35  # rad
_WARMING_TIME = 1.0  # s: a few strides
_STRIDE_TIME = 0.4  # s
_PACE_TIME = 1.2  # s: from one joist to the next
_CLOSE_ENOUGH = 0.1  # of the top speed; a smaller error costs its square
_BALANCE_TIME = 2.0  # s
_SWING_TIME = 0.2  # s: makes a speed comparable with an angle


class Recent:
    """What terms need of earlier ticks. All of it is zero at the start of an episode."""

    def __init__(self, count: int, gait: Gait) -> None:
        self.action = torch.zeros(count, gait.action_size)
        self.joint_speed, self.warmth = torch.zeros(2, gait.joints, count).mT
        self.foot_force, self.foot_position = torch.zeros(2, gait.joints // 3, 3, count).permute(0, 3, 1, 2)
        self.forward_speed = torch.zeros(count)
        self.velocity, self.pace_error = torch.zeros(2, 2, count).mT
        self.imbalance = torch.zeros(gait.joints, count).T
        """The left legs' mean angles less the right legs', and then the same for their speeds."""

    def remember(self, outcome: Outcome) -> None:
        table = outcome.truth.table
        self.action.copy_(outcome.action)
        self.joint_speed.copy_(table.speed)
        self.foot_force.copy_(table.foot_force)
        self.foot_position.copy_(table.foot_position)
        self.warmth.lerp_(table.load_squared, 1 / (outcome.gait.rate_hz * _WARMING_TIME))
        self.forward_speed.copy_(outcome.stride_speed)
        self.velocity.copy_(outcome.stride_velocity)
        self.pace_error.copy_(outcome.pace_error)
        sides = table.angle.T.chunk(2), (table.speed.T.abs() * _SWING_TIME).chunk(2)
        imbalance = torch.cat([left - right for left, right in sides]).T
        self.imbalance.lerp_(imbalance, 1 / (outcome.gait.rate_hz * _BALANCE_TIME))


@dataclass(frozen=True)
class Outcome:
    """What one tick's action led to."""

    gait: Gait
    truth: Truth
    travel: Tensor
    """The mean velocity over the tick, in the world frame."""
    command: Tensor
    action: Tensor
    recent: Recent

    @cached_property
    def velocity(self) -> Tensor:
        """Forward, leftward and upward of the heading."""
        return self.truth.along_heading(self.travel)

    @cached_property
    def body_velocity(self) -> Tensor:
        return self.truth.in_body_frame(self.travel)

    @cached_property
    def stride_speed(self) -> Tensor:
        """Along the body's x, with the surge of each step smoothed away."""
        return self.recent.forward_speed.lerp(
            self.body_velocity[:, 0], 1 / (self.gait.rate_hz * _STRIDE_TIME)
        )

    @cached_property
    def stride_velocity(self) -> Tensor:
        """Forward and leftward of the heading, smoothed alike."""
        return self.recent.velocity.lerp(self.velocity[:, :2], 1 / (self.gait.rate_hz * _STRIDE_TIME))

    @cached_property
    def miss(self) -> Tensor:
        """This tick's velocity less the commanded one."""
        return self.velocity[:, :2] - self.command[:, :2]

    @cached_property
    def pace_error(self) -> Tensor:
        return self.recent.pace_error.lerp(self.miss, 1 / (self.gait.rate_hz * _PACE_TIME))

    @cached_property
    def pace_cost(self) -> Tensor:
        return _share_of((self.pace_error + self.recent.pace_error) / 2, self)

    @cached_property
    def load_cost(self) -> Tensor:
        return hot_load(self) * (1 - self.truth.table.regulated) / self.haste.square()

    @cached_property
    def asked_speed(self) -> Tensor:
        return self.command[:, 0].hypot(self.command[:, 1])

    @cached_property
    def speed_as_asked(self) -> Tensor:
        """In the commanded direction."""
        return (self.velocity[:, :2] * self.command[:, :2]).sum(1) / self.asked_speed.clamp(min=1e-6)

    @cached_property
    def haste(self) -> Tensor:
        """The commanded speed over the top one, but at least a half."""
        return (self.asked_speed / self.gait.command_limits.vx[1]).clamp(min=0.5)


Term = Callable[[Outcome], Tensor]
TERMS: dict[str, Term] = {}


def term(function: Term) -> Term:
    TERMS[function.__name__] = function
    return function


@term
def alive(outcome: Outcome) -> Tensor:
    return outcome.action.new_ones(len(outcome.action))


@term
def fall(outcome: Outcome) -> Tensor:
    """Its weight is paid once, as the episode ends."""
    return outcome.truth.fallen * outcome.gait.rate_hz


@term
def progress(outcome: Outcome) -> Tensor:
    """Speed along the heading, up to the commanded one."""
    return outcome.velocity[:, 0].minimum(outcome.command[:, 0])


@term
def forward_speed(outcome: Outcome) -> Tensor:
    return outcome.velocity[:, 0]


@term
def sideways_speed(outcome: Outcome) -> Tensor:
    return (outcome.velocity[:, 1] - outcome.command[:, 1]).square()


@term
def body_forward_speed(outcome: Outcome) -> Tensor:
    """Speed along the body's own x, up to the commanded one either way."""
    return outcome.body_velocity[:, 0].clamp(-outcome.command[:, 0], outcome.command[:, 0])


@term
def body_sideways_speed(outcome: Outcome) -> Tensor:
    return outcome.body_velocity[:, 1].square()


@term
def overspeed(outcome: Outcome) -> Tensor:
    return (outcome.stride_speed - outcome.command[:, 0]).clamp(min=0)


@term
def speed_match(outcome: Outcome) -> Tensor:
    """A bell around the commanded speed, as high as the top command."""
    top = outcome.gait.command_limits.vx[1]
    return top * torch.exp(-(outcome.command[:, 0] - outcome.stride_speed).square() / top)


def _share_of(error: Tensor, outcome: Outcome) -> Tensor:
    """Each tick pays for its own part in a mean error, so credit comes at once and surges are free."""
    top = outcome.gait.command_limits.vx[1]
    size = (error.square().sum(1) + (_CLOSE_ENOUGH * top) ** 2).sqrt()
    return (outcome.miss * error).sum(1) / (size * outcome.haste * top)


@term
def velocity_error(outcome: Outcome) -> Tensor:
    """Over a stride, the size of the mean velocity's error, as a share of the commanded speed."""
    return _share_of(
        (outcome.stride_velocity + outcome.recent.velocity) / 2 - outcome.command[:, :2], outcome
    )


@term
def pace_error(outcome: Outcome) -> Tensor:
    """The same over a longer time, so that a robot may make up for what an obstacle cost it."""
    return outcome.pace_cost


@term
def sidestep_error(outcome: Outcome) -> Tensor:
    """`pace_error` again, for the sideways share of the command."""
    return outcome.pace_cost * outcome.command[:, 1].abs() / outcome.asked_speed.clamp(min=1e-6)


@term
def climb_error(outcome: Outcome) -> Tensor:
    """`pace_error` again, over joists that are taller than the robot stands."""
    return outcome.pace_cost * (outcome.truth.table.joist_height > outcome.gait.start_height)


@term
def floor_error(outcome: Outcome) -> Tensor:
    """`pace_error` again, where there are no joists to excuse it."""
    return outcome.pace_cost * (outcome.truth.table.joist_height == 0)


@term
def turning_away(outcome: Outcome) -> Tensor:
    """How fast the heading's error grows. Unlike the error, it still counts while the heading is dragged."""
    error, spin = outcome.truth.attitude[:, 2], outcome.truth.table.spin
    return error * ((spin * outcome.truth.up).sum(1) - outcome.command[:, 2])


@term
def heading_error(outcome: Outcome) -> Tensor:
    return outcome.truth.attitude[:, 2].square()


@term
def yaw_rate(outcome: Outcome) -> Tensor:
    return (outcome.truth.table.spin[:, 2] - outcome.command[:, 2]).square()


@term
def lopsided(outcome: Outcome) -> Tensor:
    """For a robot whose second half of the joints mirrors the first.

    A lopsided gait may go straight in training, but it veers on any other servos or floor.
    """
    return outcome.recent.imbalance.square().sum(1)


@term
def tilt(outcome: Outcome) -> Tensor:
    return 1 - outcome.truth.up[:, 2]


@term
def near_fall(outcome: Outcome) -> Tensor:
    """Tilt beyond what the ground explains. Falls themselves are too rare to learn much from."""
    return (outcome.truth.up[:, 2].clamp(-1, 1).acos() - _SAFE_TILT).clamp(min=0)


@term
def roll_and_pitch(outcome: Outcome) -> Tensor:
    return outcome.truth.attitude[:, :2].abs().sum(1)


@term
def roll_and_pitch_rate(outcome: Outcome) -> Tensor:
    return outcome.truth.table.spin[:, :2].abs().sum(1)


@term
def spin(outcome: Outcome) -> Tensor:
    return outcome.truth.table.spin.square().sum(1)


@term
def collision(outcome: Outcome) -> Tensor:
    """Anything but a leg's last link is touching."""
    table = outcome.truth.table
    return (table.trunk_force + table.limb_force > _TOUCH).float()


@term
def airborne(outcome: Outcome) -> Tensor:
    return outcome.truth.table.airborne


@term
def lightness(outcome: Outcome) -> Tensor:
    """How nearly weightless it is, charged up to four times over when the command is slow.

    A gait that only just keeps to the ground hops on quicker servos or a harder floor.
    """
    table = outcome.truth.table
    support = table.foot_force[..., 2].sum(1) + table.limb_force + table.trunk_force
    weight = (outcome.gait.robot.mass + table.payload) * GRAVITY
    return (1 - support / (_FIRM_SUPPORT * weight)).clamp(0, 1).square() / outcome.haste.square()


@term
def ground_impact(outcome: Outcome) -> Tensor:
    return (outcome.truth.table.foot_force - outcome.recent.foot_force).square().sum((1, 2))


@term
def foot_drag(outcome: Outcome) -> Tensor:
    """The speed of feet that are within two radii of the floor: low swings count as well as slips."""
    feet, radius = outcome.truth.table.foot_position, outcome.gait.robot.links[2].radius
    moved = (feet - outcome.recent.foot_position)[..., :2].square().sum(2).sqrt()
    lowness = (1 - (feet[..., 2] - radius) / (2 * radius)).clamp(0, 1)
    has_earlier = outcome.recent.foot_position[:, 0, 2] != 0
    return (moved * lowness).sum(1) * has_earlier * outcome.gait.rate_hz


@term
def load(outcome: Outcome) -> Tensor:
    """The heat that the servos make."""
    return outcome.truth.table.load_squared.sum(1)


@term
def hot_load(outcome: Outcome) -> Tensor:
    """Heat made in servos that are warm already. Unlike `load`, it moves work off the worst joint."""
    return (outcome.truth.table.load_squared * outcome.recent.warmth).sum(1)


@term
def needless_load(outcome: Outcome) -> Tensor:
    """`hot_load`, charged up to four times over when the command is slow.

    `regulated` servos go free: their model's torque chatters, whatever the gait.
    """
    return outcome.load_cost


@term
def slow_load(outcome: Outcome) -> Tensor:
    """`needless_load` again: all of it up to half the top speed, and none at the top speed."""
    return outcome.load_cost * (2 - 2 * outcome.haste).clamp(min=0)


@term
def needless_leap(outcome: Outcome) -> Tensor:
    """`airborne`, charged up to four times over when the command is slow."""
    return airborne(outcome) / outcome.haste.square()


@term
def torque(outcome: Outcome) -> Tensor:
    return outcome.truth.table.load_squared @ outcome.gait.stall_torque.square()


@term
def joint_acceleration(outcome: Outcome) -> Tensor:
    return ((outcome.truth.table.speed - outcome.recent.joint_speed) * outcome.gait.rate_hz).square().sum(1)


@term
def joint_limit(outcome: Outcome) -> Tensor:
    """How far the joints are past their limits."""
    angle = outcome.truth.table.angle
    return (angle - angle.clamp(outcome.gait.lower, outcome.gait.upper)).abs().sum(1)


@term
def action_rate(outcome: Outcome) -> Tensor:
    return (outcome.action - outcome.recent.action).square().sum(1)


@term
def action_size(outcome: Outcome) -> Tensor:
    return outcome.action.square().sum(1)
