"""Reward terms. Each is a rate, per second; a task weights them by name."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from sim_training.tasks.truth import Truth

_TOUCH = 1.0  # N


@dataclass(frozen=True)
class Outcome:
    """What one tick's action led to."""

    truth: Truth
    velocity: Tensor
    """The mean over the tick: forward, leftward and upward of the heading."""
    command: Tensor
    action: Tensor
    last_action: Tensor
    warmth: Tensor
    """Each servo's mean squared load of late."""


Term = Callable[[Outcome], Tensor]


def alive(outcome: Outcome) -> Tensor:
    return outcome.action.new_ones(len(outcome.action))


def progress(outcome: Outcome) -> Tensor:
    """Forward speed, up to the commanded one."""
    return outcome.velocity[:, 0].minimum(outcome.command[:, 0])


def sideways_speed(outcome: Outcome) -> Tensor:
    return (outcome.velocity[:, 1] - outcome.command[:, 1]).square()


def heading_error(outcome: Outcome) -> Tensor:
    return outcome.truth.attitude[:, 2].square()


def tilt(outcome: Outcome) -> Tensor:
    return 1 - outcome.truth.up[:, 2]


def spin(outcome: Outcome) -> Tensor:
    return outcome.truth.table.spin.square().sum(1)


def collision(outcome: Outcome) -> Tensor:
    """Anything but a leg's last link is touching."""
    table = outcome.truth.table
    return (table.trunk_force + table.limb_force > _TOUCH).float()


def airborne(outcome: Outcome) -> Tensor:
    return outcome.truth.table.airborne


def load(outcome: Outcome) -> Tensor:
    """The heat that the servos make."""
    return outcome.truth.table.load_squared.sum(1)


def hot_load(outcome: Outcome) -> Tensor:
    """Heat made in servos that are warm already. Unlike `load`, it moves work off the worst joint."""
    return (outcome.truth.table.load_squared * outcome.warmth).sum(1)


def action_rate(outcome: Outcome) -> Tensor:
    return (outcome.action - outcome.last_action).square().sum(1)


def action_size(outcome: Outcome) -> Tensor:
    return outcome.action.square().sum(1)


TERMS: dict[str, Term] = {
    term.__name__: term
    for term in (
        alive,
        progress,
        sideways_speed,
        heading_error,
        tilt,
        spin,
        collision,
        airborne,
        load,
        hot_load,
        action_rate,
        action_size,
    )
}
