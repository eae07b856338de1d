"""A lithium pack that drains, and sags under load. Apart from its capacity, its figures are estimates."""

import numpy as np

from hal.description import Battery

RESISTANCE = 0.06
COMPUTER_CURRENT = 0.5


class EmulatedBattery:
    """Set `rest_volts` to drain it, `resistance` to age it, or `capacity` to infinity for a bench supply."""

    def __init__(self, pack: Battery, random: np.random.Generator, amp_hours: float) -> None:
        self._pack = pack
        self.rest_volts = random.uniform(pack.rated, pack.full)
        self.resistance = RESISTANCE
        self.capacity = amp_hours * 3600
        """Coulombs between full and empty."""
        self.current = COMPUTER_CURRENT

    @property
    def volts(self) -> float:
        return max(self.rest_volts - self.resistance * self.current, 0.0)

    def draw(self, servo_current: float, seconds: float) -> None:
        self.current = COMPUTER_CURRENT + servo_current
        self.rest_volts -= (self._pack.full - self._pack.empty) * self.current * seconds / self.capacity
