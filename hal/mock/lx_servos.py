"""The firmware of a chain of LX-224 servos: what each does with the frames that it hears."""

import math
from collections import Counter

import numpy as np

from hal.description import Robot
from hal.mock.battery import EmulatedBattery
from hal.mock.chain import ServoChain
from hal.mock.world import World

EVERYONE = 254
CUT_OFF_CELSIUS = 85
MIN_VOLTS = 4.5
# Estimates: nobody has published these for the LX-224.
RESUME_CELSIUS = 80
AMBIENT_CELSIUS = 30.0
STALLED_RISE_CELSIUS = 150.0
THERMAL_TIME = 240.0
STALL_CURRENT = 2.0


class EmulatedServos(ServoChain):
    """Write to `celsius` to heat one."""

    def __init__(self, robot: Robot, world: World, battery: EmulatedBattery) -> None:
        count, tick = len(robot.servo_ids), math.radians(0.24)
        super().__init__(
            robot, world, battery, centre=[0.0] * count, radians_per_tick=tick, stall_current=STALL_CURRENT
        )
        self.celsius = np.full(count, AMBIENT_CELSIUS)
        self.commands: Counter[int] = Counter()
        """How many frames the chain has heard with each command number."""
        self.reads_show_trim = False
        """Whether a servo that has reached a goal reads that plus its trim. Nobody has published which."""
        self._overheated: set[int] = set()

    @property
    def holding(self) -> list[bool]:
        return [on and joint not in self._overheated for joint, on in enumerate(self._switched_on)]

    def hear(self, servo: int, command: int, data: bytes, time: float) -> list[tuple[int, bytes]]:
        """Obey a frame whose last byte arrived at `time`. Returns the id and data of each that replies."""
        self._world.advance(time)
        self.commands[command] += 1
        self.moves_heard += command == 1
        if self._battery.volts < MIN_VOLTS:
            return []
        everyone = servo == EVERYONE
        joints = sorted(set(range(len(self.ids))) - self.dead) if everyone else self.joints_with_id(servo)
        replies = [(self.ids[joint], self._obey(joint, command, data, time)) for joint in joints]
        return [(own, reply) for own, reply in replies if reply and (command == 14 or not everyone)]

    def _obey(self, joint: int, command: int, data: bytes, time: float) -> bytes | None:
        match command, len(data):
            case 1, 4:
                self._drive(joint, min(data[0] + 256 * data[1], 1000), (data[2] + 256 * data[3]) / 1000, time)
            case 13, 1:
                self.ids[joint] = data[0]
            case 14, 0:
                return bytes([self.ids[joint]])
            case 19, 0:
                return self.trims[joint].to_bytes(1, signed=True)
            case 31, 1 if data[0]:
                self._drive(joint, 500 + self._from_centre(joint), 0, time)
            case 31, 1:
                self._switch_off(joint)
            case 26, 0:
                return bytes([min(round(self.celsius[joint]), 255)])
            case 27, 0:
                return round(self._battery.volts * 1000).to_bytes(2, "little")
            case 28, 0:
                position = 500 + self._from_centre(joint) + self.reads_show_trim * self.trims[joint]
                return position.to_bytes(2, "little", signed=True)
            case 32, 0:
                return bytes([self.holding[joint]])
        return None

    def _drive(self, joint: int, goal: int, seconds: float, time: float) -> None:
        self.goals[joint], self._switched_on[joint] = goal, True
        if joint not in self._overheated:
            self._turn(joint, goal - 500, seconds, time)

    def _spend(self, effort: np.ndarray, seconds: float) -> None:
        super()._spend(effort, seconds)
        share = seconds / THERMAL_TIME
        self.celsius += share * (AMBIENT_CELSIUS + STALLED_RISE_CELSIUS * effort - self.celsius)
        if self._overheated or max(self.celsius.tolist()) > CUT_OFF_CELSIUS:
            self._protect()

    def _protect(self) -> None:
        for joint, celsius in enumerate(self.celsius):
            if celsius > CUT_OFF_CELSIUS and joint not in self._overheated:
                self._overheated.add(joint)
                self._world.body.release(joint)
            elif celsius < RESUME_CELSIUS and joint in self._overheated:
                self._overheated.remove(joint)
                if self._switched_on[joint] and (goal := self.goals[joint]) is not None:
                    self._drive(joint, goal, 0, self._world.time)
