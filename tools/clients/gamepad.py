"""`skitter gamepad`: one more client, fed by Linux's joystick interface (/dev/input/js*)."""

import os
import select
import struct
import time
from collections.abc import Callable
from pathlib import Path

from controller.client import RENEWAL_INTERVAL, Client, RequestRefused
from hal.errors import SkitterError
from tools.clients.teleop import steer

EVENT = struct.Struct("IhBB")  # struct js_event: time, value, type, number
BUTTON, AXIS, INITIAL = 0x01, 0x02, 0x80
FULL_SCALE = 32767
# Only the left stick has the same numbers on every pad.
STICK_X, STICK_Y = 0, 1
STAND, ESTOP, SIT, HOLD_TO_DRIVE, HOLD_TO_SIDESTEP = 0, 1, 3, 4, 5
DEAD_ZONE = 0.15
MAX_SILENCE = 2.0
"""Seconds. A wireless pad that is out of range looks just like one that is held perfectly still."""


class Gamepad:
    def __init__(self, client: Client, say: Callable[[str], None]) -> None:
        self._client, self._say = client, say
        self._limits = client.status()["command_limits"]
        self._axes = {STICK_X: 0.0, STICK_Y: 0.0}
        self._held: set[int] = set()
        self._heard = self._next_renewal = float("-inf")
        self._driving = False

    def feed(self, value: int, kind: int, number: int, now: float) -> None:
        self._heard = now
        if kind & ~INITIAL == AXIS:
            share = -value / FULL_SCALE  # Up and left are negative on the pad, and positive on the robot.
            self._axes[number] = share if abs(share) > DEAD_ZONE else 0.0
        elif kind == BUTTON and value:  # One that was already down at the start asks for nothing.
            self._held.add(number)
            self._attempt(lambda: self._press(number))
        else:
            self._held.discard(number)

    def poll(self, now: float) -> None:
        self._attempt(lambda: self._drive(now))

    def _press(self, button: int) -> None:
        if button == STAND:
            self._client.stand(wait=False)
        elif button == SIT:
            self._held.discard(HOLD_TO_DRIVE)
            self._client.sit(wait=False)
        elif button == ESTOP:
            self._held.discard(HOLD_TO_DRIVE)
            self._client.estop("asked from the gamepad")
        elif button == HOLD_TO_DRIVE:
            self._limits = self._client.status()["command_limits"]

    def _drive(self, now: float) -> None:
        command = None
        if HOLD_TO_DRIVE in self._held and now - self._heard < MAX_SILENCE:
            forward, across = self._axes[STICK_Y], self._axes[STICK_X]
            left, turn = (across, 0.0) if HOLD_TO_SIDESTEP in self._held else (0.0, across)
            command = steer(self._limits, forward, left, turn)
        if command is None and self._driving:
            self._driving = False
            self._client.stop(wait=False)
        elif command is not None and now >= self._next_renewal:
            self._next_renewal = now + RENEWAL_INTERVAL
            self._limits = self._client.drive(*command)["command_limits"]
            self._driving = True

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except RequestRefused as refusal:
            self._held.discard(HOLD_TO_DRIVE)
            self._say(str(refusal))


def run_gamepad(device: Path, client: Client, say: Callable[[str], None]) -> None:
    """Until the pad is unplugged."""
    try:
        file = device.open("rb", buffering=0)
    except OSError as error:
        raise SkitterError(
            f"{device}: {error.strerror}; connect a pad, and be in the group 'input'"
        ) from None
    with file:
        gamepad = Gamepad(client, say)
        say("A stands, Y sits, B is the emergency stop. Hold LB and use the left stick; add RB to sidestep.")
        while True:
            if select.select([file], [], [], RENEWAL_INTERVAL / 2)[0]:
                try:
                    data = os.read(file.fileno(), 64 * EVENT.size)
                except OSError:
                    data = b""
                if not data or len(data) % EVENT.size:
                    raise SkitterError(f"{device}: the gamepad is gone, or this is not a joystick device")
                for _, value, kind, number in EVENT.iter_unpack(data):
                    gamepad.feed(value, kind, number, time.monotonic())
            gamepad.poll(time.monotonic())
