"""What a stress test changes in an otherwise standard trial."""

import math
from dataclasses import dataclass

from hal import rotations
from hal.mock import Emulation
from sim_training.physics.table import Table

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


@dataclass(frozen=True)
class Strain:
    """Zero or None leaves a figure as the trial drew it."""

    delay: float = 0.0
    """Seconds, added to every servo's own."""
    friction: float | None = None
    payload: float = 0.0
    """kg, added to the trial's."""
    battery: float | None = None
    """The pack's voltage at rest."""
    gain: float | None = None
    """N m per rad of error."""
    imu: float = 0.0
    """rad by which the IMU sits tilted, unknown to the controller."""

    def change_world(self, table: Table) -> None:
        table.delay[:] += self.delay
        table.payload[:] += self.payload
        for view, value in ((table.friction, self.friction), (table.gain, self.gain)):
            if value is not None:
                view[:] = value

    def tilt_imu(self, emulation: Emulation, trial_number: int) -> None:
        """However few the trials are, their tilts point all round the compass."""
        bearing = trial_number * _GOLDEN_ANGLE
        tilt = rotations.turn((math.sin(bearing), math.cos(bearing), 0), self.imu)
        emulation.imu.body_to_chip = emulation.imu.body_to_chip @ rotations.from_quaternion(tilt)

    def drain_battery(self, emulation: Emulation) -> None:
        """For the moment that the walk begins: the controller does not rise on a low pack."""
        if self.battery is not None:
            emulation.battery.rest_volts = self.battery
