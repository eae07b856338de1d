"""What the watchdog can find wrong, and what is done about it."""

from enum import IntEnum
from typing import NamedTuple


class Action(IntEnum):
    """In rising order of severity. From SIT on, the fault latches."""

    WARN = 0
    STAND = 1
    SIT = 2
    """Sit down, then go limp."""
    LIMP = 3
    """Go limp at once."""
    EMERGENCY_STOP = 4
    """As LIMP, and it latches on a robot that is limp already."""
    POWER_OFF = 5


class Alarm(NamedTuple):
    action: Action
    subject: str
    """The same for as long as the same trouble lasts, while the figures in the reason change."""
    reason: str


class Persistence:
    """Tells lasting trouble from a glitch. Trouble that comes and goes adds up too.

    It trips when the bad time, less `forgiveness` times the good time, reaches `seconds`, and stays
    tripped until that has drained away.
    """

    def __init__(self, seconds: float, forgiveness: float = 1.0) -> None:
        self._limit, self._forgiveness = seconds - 1e-9, forgiveness
        self._level = 0.0
        self.tripped = False

    def update(self, bad: bool, period: float) -> bool:
        if bad:
            self._level = min(self._level + period, self._limit)
            self.tripped = self.tripped or self._level >= self._limit
        elif self._level:
            self._level = max(self._level - self._forgiveness * period, 0.0)
            self.tripped = self.tripped and self._level > 0
        return self.tripped
