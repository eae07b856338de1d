"""Who drives, and for how long their command holds."""

from controller.status import Refused
from policies.metadata import Command

COMMAND_LIFE = 0.5


class DrivingSeat:
    """One client at a time. A driver whom someone else stopped cannot restart just by carrying on."""

    def __init__(self) -> None:
        self.command = Command()
        self._driver: object = None
        self._occupied = False
        self._heard_at = 0.0
        self._overruled: str | None = None

    def check(self, client: object, now: float) -> None:
        """Refuse a client that may not drive now."""
        if self._occupied and not self.holds(client):
            raise Refused("another client is driving")
        if self._overruled and client == self._driver and not self.expired(now):
            self._heard_at = now
            raise Refused(f"{self._overruled}; pause for half a second before driving on")

    def take(self, command: Command, client: object, now: float) -> None:
        self.command, self._driver, self._heard_at = command, client, now
        self._occupied, self._overruled = True, None

    def vacate(self, overruled: str | None = None) -> None:
        """`overruled` is the reason, if the driver did not ask for this."""
        self.command, self._occupied, self._overruled = Command(), False, overruled

    def holds(self, client: object) -> bool:
        return self._occupied and client == self._driver

    def expired(self, now: float) -> bool:
        return now - self._heard_at >= COMMAND_LIFE
