"""Whether a policy asks for more than an owner's servos give."""

import numpy as np

from hal.description import ServoFigures
from policies.metadata import sensor_sizes
from policies.policy import Policy

SECONDS = 6
FASTEST_SHARE = 0.1
DELAY_SLACK = 0.005


def demand_warnings(policy: Policy, servos: ServoFigures) -> list[str]:
    """Asking for more speed than there is does no harm to a policy that was trained on such servos."""
    robot, warnings = policy.robot, []
    trained = _trained_on(policy)
    share, delay = sum(servos.speed_share) / 2, sum(servos.delay) / 2
    given = share * np.array([link.top_speed for link in robot.links])
    asked = asked_speeds(policy)
    joint = int(np.argmax(asked / given))
    if asked[joint] > given[joint] and share < trained.speed_share[0]:
        warnings.append(
            f"{policy.name} asks {robot.joint_names[joint]} for {asked[joint]:.1f} rad/s, "
            f"and these servos give {given[joint]:.1f} at {robot.settings.battery.rated:g} V"
        )
    if delay > trained.delay[1] + DELAY_SLACK:
        warnings.append(
            f"{policy.name} was made for servos that are up to {1000 * trained.delay[1]:.0f} ms late, "
            f"and these are {1000 * delay:.0f} ms late"
        )
    return [f"Warning: {warning}." for warning in warnings]


def asked_speeds(policy: Policy) -> np.ndarray:
    """What each joint's target exceeds in its fastest ticks, at the top command, on a still body."""
    sensors = {name: np.zeros(size) for name, size in sensor_sizes(len(policy.start_pose)).items()}
    sensors |= {"accel": np.array([0, 0, 9.81]), "command": np.array(policy.top_command)}
    path, state = [policy.start_pose], policy.initial_state()
    for _ in range(round(SECONDS * policy.rate_hz)):
        targets, state = policy.step(sensors | {"joint_pos": path[-1]}, state)
        path.append(targets)
    return np.quantile(np.abs(np.diff(path, axis=0)) * policy.rate_hz, 1 - FASTEST_SHARE, axis=0)


def _trained_on(policy: Policy) -> ServoFigures:
    try:
        return ServoFigures(**policy.metadata.training["settings"]["env"]["world"]["servo"])
    except KeyError, TypeError, ValueError:  # A scripted gait, or somebody else's file.
        return policy.robot.settings.servo
