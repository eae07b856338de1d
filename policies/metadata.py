"""The contract that a policy file carries in its `policy` metadata property."""

from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from hal.description import Description, Payload, Span

FORMAT = 1
METADATA_KEY = "policy"
OUTPUTS = ("joint_targets", "next_state")
MAX_HEADING_ERROR = 0.5
"""rad. The held heading stays this close to the robot's own, so that a stuck robot winds nothing up."""


def sensor_sizes(joints: int) -> dict[str, int]:
    """Every input that a policy may declare besides `state`."""
    return {"attitude": 3, "gyro": 3, "accel": 3, "command": 3, "joint_pos": joints, "heights": 81}


class Command(NamedTuple):
    """Forward and leftward speed in m/s, and yaw rate in rad/s."""

    vx: float = 0.0
    vy: float = 0.0
    yaw_rate: float = 0.0


class _Record(BaseModel):
    # Unknown keys pass: whoever writes a policy may add notes of their own.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class CommandLimits(_Record):
    """The commands that a policy follows. One that walks at its own pace has equal ends."""

    vx: Span
    vy: Span = (0.0, 0.0)
    yaw_rate: Span = (0.0, 0.0)


class CheckPair(_Record):
    inputs: dict[str, list[float]]
    outputs: dict[str, list[float]]


class Metadata(_Record):
    format: int
    robot: str
    joint_names: tuple[str, ...]
    rate_hz: PositiveFloat
    start_pose: tuple[float, ...]
    command_limits: CommandLimits
    description: Description | None = None
    """Of a robot that skitter does not ship."""
    payload: Payload = Payload()
    """What it was trained to carry."""
    training: dict[str, Any] = {}
    checks: list[CheckPair] = Field(min_length=1)
