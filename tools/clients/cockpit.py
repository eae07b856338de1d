"""What the console's keys and commands do, apart from how they are drawn."""

import shlex
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from controller.client import Client, StatusDict, Unreachable, plan_walk
from hal.errors import SkitterError
from tools.clients.teleop import LinkProof, Speeds, Throttle, steer

COMMANDS = {
    "stand": "rise, and stand still",
    "walk": "SECONDS [VX [VY [YAW_RATE]]]: walk for a time",
    "stop": "stop walking, and stand still",
    "sit": "lower the body, then go limp",
    "estop": "emergency stop; it latches",
    "reset": "clear a fault",
    "policy": "NAME or FILE: switch policy",
    "help": "list the commands",
    "quit": "leave; the controller goes on",
}
SAFE_WHEN_LATE = {"stop", "estop", "help", "quit"}
SPEED_SHARES = (0.25, 0.5, 0.75, 1.0)
REQUEST_INTERVAL = 0.2
"""Between status requests, or renewals of an unchanged command. Each wakes the controller."""
LATE = "the link is stalled or too slow, so late input is ignored"


class Cockpit:
    def __init__(self, client: Client, now: Callable[[], float] = time.monotonic) -> None:
        self.link = LinkProof()
        self.status: StatusDict | None = client.status()
        """None while the controller cannot be reached."""
        self.messages: deque[str] = deque(maxlen=len(COMMANDS))
        self.speed_share = 0.5
        self.finished = False
        self._client, self._now = client, now
        self._throttle = Throttle()
        self._driving: Speeds | None = None
        self._asked = float("-inf")

    def poll(self) -> None:
        """Renew or end the drive command, and keep the status fresh. Call it every 0.1 s or sooner."""
        now = self._now()
        if self._throttle.command(now) and not self.link.is_live(now):
            self._throttle.release()
            self.say(LATE)
        with self._reporting():
            if command := self._throttle.command(now):
                if command != self._driving or now - self._asked >= REQUEST_INTERVAL:
                    self.status, self._asked = self._client.drive(*command), now
                    self._driving = command
            elif self._driving:
                self._halt()
            elif now - self._asked >= REQUEST_INTERVAL:
                self._asked = now
                self.status = self._client.status()

    def press(self, forward: int = 0, left: int = 0, turn: int = 0) -> None:
        now, share = self._now(), self.speed_share
        if not self.link.is_live(now):
            self.say(LATE)
        elif self.status is not None:
            command = steer(self.status["command_limits"], share * forward, share * left, share * turn)
            if command is None:
                self._throttle.release()
                self.say(f"the policy {self.status['policy']} cannot go that way")
            else:
                self._throttle.press(command, now)

    def change_speed(self, steps: int) -> None:
        if self.link.is_live(self._now()):
            index = SPEED_SHARES.index(self.speed_share) + steps
            self.speed_share = SPEED_SHARES[min(max(index, 0), len(SPEED_SHARES) - 1)]

    def stop_key(self) -> None:
        with self._reporting():
            self._halt()

    def execute(self, line: str) -> None:
        with self._reporting():
            if not (words := _split(line)):
                return
            if words[0] not in COMMANDS:
                raise SkitterError(f"unknown command {words[0]!r}; type help")
            if words[0] not in SAFE_WHEN_LATE and not self.link.is_live(self._now()):
                raise SkitterError(LATE)
            self.messages.clear()
            self._obey(words)

    def say(self, message: str) -> None:
        if not self.messages or self.messages[-1] != message:
            self.messages.append(message)

    def _obey(self, words: list[str]) -> None:
        match words:
            case ["stand"]:
                self.status = self._client.stand(wait=False)
            case ["walk", *numbers] if 1 <= len(numbers) <= 4:
                self._walk(numbers)
            case ["stop", *_]:
                self._halt()
            case ["sit"]:
                self._throttle.release()
                self.status = self._client.sit(wait=False)
            case ["estop", *_]:
                self._throttle.release()
                self.status = self._client.estop("asked at the console")
            case ["reset"]:
                self.status = self._client.reset()
            case ["policy", source]:
                threading.Thread(target=self._switch_policy, args=(source,), daemon=True).start()
            case ["help", *_]:
                self.messages.extend(f"{name:<7} {purpose}" for name, purpose in COMMANDS.items())
            case ["quit", *_]:
                self.finished = True
            case _:
                raise SkitterError(f"usage: {words[0]} ({COMMANDS[words[0]]})")

    def _walk(self, words: list[str]) -> None:
        try:
            seconds, *speeds = map(float, words)
        except ValueError:
            raise SkitterError(f"walk takes numbers: {COMMANDS['walk']}") from None
        command = plan_walk(self._client.status()["command_limits"], seconds, *speeds)
        self._throttle.hold(command, self._now() + seconds)

    def _halt(self) -> None:
        self._throttle.release()
        self._driving = None
        self.status = self._client.stop(wait=False)

    def _switch_policy(self, source: str) -> None:
        """On a thread and a connection of its own, so that the stop key works while a policy loads."""
        try:
            with Client(self._client.path) as client:
                self.say(f"the policy is now {client.switch_policy(source)['policy']}")
        except SkitterError as error:
            self.say(str(error))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Show a failure, and let go: what was refused is not tried again unless the user asks again."""
        try:
            yield
        except SkitterError as error:
            self._throttle.release()
            if isinstance(error, Unreachable):
                self.status, self._driving = None, None
            self.say(str(error))


def _split(line: str) -> list[str]:
    """A policy's path needs no quotes, since Tab completes it without any."""
    match line.strip().split(maxsplit=1):
        case ["policy", source] if source[0] not in "'\"":
            return ["policy", source]
    try:
        return shlex.split(line)
    except ValueError as error:
        raise SkitterError(f"{line}: {error}") from None
