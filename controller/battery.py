"""The pack's state, from the supply voltage that the servos or their board report."""

from collections import deque

from controller.alarms import Action, Alarm
from hal.description import Battery

WINDOW = 2.0
"""Seconds. Load only ever pulls the voltage down, so the highest in this time is nearest the truth."""
MIN_READINGS = 5
REST_TIME = 5.0
"""A pack has this long to recover from its load before it is called empty."""
HYSTERESIS = 0.02
NO_PACK_SHARE = 2 / 3
"""Of `empty`. Anything lower is not a battery: the Pi is probably on a supply of its own."""
USB_VOLTS = 5.5
"""Nor is this, which a Mini Pupper on its USB-C lead may read."""


def no_pack_volts(pack: Battery) -> float:
    return max(NO_PACK_SHARE * pack.empty, USB_VOLTS)


class BatteryMonitor:
    def __init__(self, pack: Battery) -> None:
        self._pack = pack
        self._readings: deque[tuple[float, float]] = deque()
        self._rested = 0.0
        self._low = False
        self.volts: float | None = None

    def take(self, volts: float, now: float) -> None:
        self._readings.append((volts, now))
        self.volts = max(self._readings)[0]

    def check(self, limp: bool, now: float, period: float) -> Alarm | None:
        self._rested = self._rested + period if limp else 0.0
        while self._readings and self._readings[0][1] < now - WINDOW:
            self._readings.popleft()
        if not self._readings:
            self.volts = None
        volts, pack = self.volts, self._pack
        if volts is None or len(self._readings) < MIN_READINGS:
            return None
        self._low = volts < pack.low * (1 + HYSTERESIS * self._low)
        if not self._low:
            return None
        if volts < no_pack_volts(pack):
            return Alarm(
                Action.SIT, "battery", f"the servos get only {volts:.1f} V; is the battery switched on?"
            )
        if volts < pack.empty and self._rested >= REST_TIME:
            return Alarm(Action.POWER_OFF, "battery", f"the battery is empty ({volts:.1f} V); shutting down")
        action = Action.SIT if limp or volts < pack.empty else Action.WARN
        return Alarm(action, "battery", f"the battery is low ({volts:.1f} V); charge it")
