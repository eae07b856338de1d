"""What the controller needs of a robot. A new robot or board implements these and nothing else."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np

from hal.errors import SkitterError


class DeviceError(SkitterError):
    """One exchange with a device failed. The next one may succeed."""


class Quantity(StrEnum):
    ANGLE = "angle"
    VOLTS = "volts"
    CELSIUS = "celsius"
    HOLDING = "holding"
    TRIM = "trim"
    """The angle that the servo has stored, and itself adds to every target."""
    LOAD = "load"
    """Its drive, as a signed share of the most that it has."""


class Answer(StrEnum):
    CLEAR = "clear"
    GARBLED = "garbled"
    """As when two servos share an id. A board with a microcontroller reports that as silence."""
    SILENT = "silent"


Query = tuple[int, Quantity]
"""A joint's index, and what to ask its servo."""


class Reading(NamedTuple):
    joint: int
    quantity: Quantity
    value: float | None
    """None when the servo did not answer."""


class Servos(Protocol):
    """Joints are in the description's order, and angles in radians. Each call may raise DeviceError."""

    quantities: frozenset[Quantity]
    """What `read` may be asked."""
    boots_holding: bool
    """Whether the robot switches its servos on by itself."""
    servos_measure_volts: bool
    """If not, the board does, and a voltage is no sign that a servo is there."""
    possible_ids: range
    centre: np.ndarray
    """Each joint's angle with its servo in the middle of its travel."""
    reach: float | np.ndarray
    """How far a joint can be sent from there, either way."""

    def move(self, targets: np.ndarray, duration: float, joints: Sequence[int] | None = None) -> None:
        """Send these joints, or all, to their targets in `duration` seconds. That switches them on."""

    def release(self) -> None:
        """Make every servo limp."""

    def read(self, queries: Iterable[Query], deadline: float) -> list[Reading]:
        """Ask the first query, then the others in order while an answer can be in by `deadline`.

        A query that goes unanswered through the host's own fault is left out.
        """

    def probe(self, servo: int) -> Answer:
        """Ask one id for its position, once, whether or not a joint has that id."""

    def lone_id(self) -> int | None:
        """The id of the only servo that is plugged in. None if there is none, or several."""

    def change_id(self, old: int, new: int) -> None:
        """Write a servo's flash, and check. Refused unless one servo has `old` and none has `new`."""


def ask(servos: Servos, joints: Iterable[int], quantity: Quantity, tries: int = 4) -> dict[int, float]:
    """The answers of those of these joints that give one, however long that takes."""
    values: dict[int, float] = {}
    wanted = list(joints)
    for _ in range(tries):
        with suppress(DeviceError):
            readings = servos.read([(joint, quantity) for joint in wanted if joint not in values], math.inf)
            values |= {joint: value for joint, _, value in readings if value is not None}
    return values


class Imu(Protocol):
    rate_hz: float
    longest_gap: float
    """Seconds for which a healthy one may give no sample."""

    def read(self) -> np.ndarray:
        """The samples since the last call, oldest first: (n, 6), gyro then accel, SI, in the chip's axes.

        After a DeviceError, the following calls set the chip up again if it needs that.
        """


class Key(Protocol):
    def pressed(self) -> bool: ...


class HostHealth(NamedTuple):
    undervoltage: bool = False
    celsius: float | None = None


class Host(Protocol):
    """The computer that the controller runs on."""

    def health(self) -> HostHealth: ...

    def power_off(self) -> None: ...


class SimulationSensor(Protocol):
    """The policy inputs that only a simulation can deliver every tick."""

    def joint_angles(self) -> np.ndarray: ...

    def heights(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Devices:
    servos: Servos
    imu: Imu
    key: Key
    host: Host
    close: Callable[[], None]
    """Gives the ports back. It writes nothing, so servos that are holding go on holding."""
    imu_to_body: np.ndarray | None = None
    """The rotation from the IMU's axes to the body's, or None while nobody has said how it is mounted."""
    simulation: SimulationSensor | None = None
    board: str = ""
    gyro_bias: np.ndarray | None = None
    """As it was calibrated, in the IMU's axes. It serves until the robot first rests."""
