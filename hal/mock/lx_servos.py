"""The firmware of a chain of LX-224 servos: what each does with the frames that it hears."""

import math
from collections import Counter

import numpy as np

from hal.description import Robot
from hal.mock.battery import EmulatedBattery
from hal.mock.world import World

RADIANS_PER_TICK = math.radians(0.24)
EVERYONE = 254
CUT_OFF_CELSIUS = 85
MIN_VOLTS = 4.5
# Estimates: nobody has published these for the LX-224.
RESUME_CELSIUS = 80
AMBIENT_CELSIUS = 30.0
STALLED_RISE_CELSIUS = 150.0
THERMAL_TIME = 240.0
STALL_CURRENT = 2.0
STEPS_PER_UPDATE = 7
"""Heat and current are slow. An odd number keeps the samples from locking to the controller's tick."""


class EmulatedServos:
    """Indexed by joint. Add to `dead` to silence a servo, and write to `celsius` to heat one."""

    def __init__(self, robot: Robot, world: World, battery: EmulatedBattery) -> None:
        self._world, self._battery = world, battery
        self._joint_of = {servo: joint for joint, servo in enumerate(robot.servo_ids)}
        self._radians_per_tick = (robot.signs * RADIANS_PER_TICK).tolist()
        count = len(self._joint_of)
        self.dead: set[int] = set()
        self.celsius = np.full(count, AMBIENT_CELSIUS)
        self.goals: list[int | None] = [None] * count
        """Each servo's last target, in ticks."""
        self.commands: Counter[int] = Counter()
        """How many frames the chain has heard with each command number."""
        self._switched_on = [False] * count
        self._overheated: set[int] = set()
        self._steps = 0
        world.body.set_supply(battery.volts)
        world.after_step.append(self._update)

    @property
    def holding(self) -> list[bool]:
        return [on and joint not in self._overheated for joint, on in enumerate(self._switched_on)]

    @property
    def moves_heard(self) -> int:
        return self.commands[1]

    def hear(self, servo: int, command: int, data: bytes, time: float) -> bytes | None:
        """Obey a frame whose last byte arrived at `time`, and return the data of the reply, if any."""
        self._world.advance(time)
        self.commands[command] += 1
        if servo == EVERYONE:
            for joint in self._joint_of.values():
                self._obey(joint, command, data, time)
            return None
        return self._obey(self._joint_of[servo], command, data, time) if servo in self._joint_of else None

    def _obey(self, joint: int, command: int, data: bytes, time: float) -> bytes | None:
        if joint in self.dead or self._battery.volts < MIN_VOLTS:
            return None
        match command, len(data):
            case 1, 4:
                self._drive(joint, min(data[0] + 256 * data[1], 1000), (data[2] + 256 * data[3]) / 1000, time)
            case 31, 1 if data[0]:
                self._drive(joint, self._position(joint), 0, time)
            case 31, 1:
                if self._switched_on[joint]:
                    self._world.body.release(joint)
                self._switched_on[joint] = False
            case 26, 0:
                return bytes([min(round(self.celsius[joint]), 255)])
            case 27, 0:
                return round(self._battery.volts * 1000).to_bytes(2, "little")
            case 28, 0:
                return self._position(joint).to_bytes(2, "little", signed=True)
            case 32, 0:
                return bytes([self.holding[joint]])
        return None

    def _drive(self, joint: int, goal: int, seconds: float, time: float) -> None:
        self.goals[joint], self._switched_on[joint] = goal, True
        if joint not in self._overheated:
            angle = (goal - 500) * self._radians_per_tick[joint]
            self._world.body.move(joint, angle, seconds, max(time - self._world.time, 0.0))

    def _position(self, joint: int) -> int:
        return 500 + round(self._world.joint_angle(joint) / self._radians_per_tick[joint])

    def _update(self) -> None:
        self._steps += 1
        if self._steps % STEPS_PER_UPDATE:
            return
        body, seconds = self._world.body, STEPS_PER_UPDATE * self._world.body.step_time
        effort = np.square(body.joint_loads())
        share = seconds / THERMAL_TIME
        self.celsius += share * (AMBIENT_CELSIUS + STALLED_RISE_CELSIUS * effort - self.celsius)
        # The pack supplies the winding's current only for the driven share of each PWM cycle.
        self._battery.draw(STALL_CURRENT * sum(effort.tolist()), seconds)
        body.set_supply(self._battery.volts)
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
