"""LX-224 servos, whichever board carries their packets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from math import inf

import numpy as np

from hal import lx_protocol as lx
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Answer, DeviceError, Quantity, Query, Reading
from hal.errors import SkitterError

EXCHANGE_TIME = 0.005
"""The most that one read takes of the servos' wire. The vendor's firmware allows the same."""
TRIES = 4
FLASH_TIME = 0.05

_OPCODES = {
    Quantity.ANGLE: lx.Opcode.READ_POSITION,
    Quantity.VOLTS: lx.Opcode.READ_VOLTAGE,
    Quantity.CELSIUS: lx.Opcode.READ_TEMPERATURE,
    Quantity.HOLDING: lx.Opcode.READ_TORQUE,
    Quantity.TRIM: lx.Opcode.READ_TRIM,
}


class LxServos(ABC):
    """A board supplies the packets; ticks, turns and ids are handled here."""

    quantities = frozenset(_OPCODES)
    boots_holding = False
    servos_measure_volts = True
    possible_ids = range(lx.BROADCAST)
    reach: float | np.ndarray = lx.CENTRE_TICK / lx.TICKS_PER_RADIAN

    def __init__(self, robot: Robot, clock: Clock) -> None:
        self._clock = clock
        self._ids = robot.servo_ids
        self.centre = np.zeros(len(self._ids))
        self._bus_order = sorted(range(len(self._ids)), key=self._ids.__getitem__)
        self._ids_in_order = sorted(self._ids)
        self._ticks_per_radian = robot.signs * lx.TICKS_PER_RADIAN

    def move(self, targets: np.ndarray, duration: float, joints: Sequence[int] | None = None) -> None:
        order = self._bus_order if joints is None else [j for j in self._bus_order if j in joints]
        servos = self._ids_in_order if joints is None else [self._ids[joint] for joint in order]
        offsets = (targets * self._ticks_per_radian).tolist()
        ticks = [lx.CENTRE_TICK + round(offsets[joint]) for joint in order]
        self._send_moves(servos, ticks, round(duration * 1000))

    def read(self, queries: Iterable[Query], deadline: float) -> list[Reading]:
        readings = []
        for asked, (joint, quantity) in enumerate(queries):
            if asked and self._clock.now() + EXCHANGE_TIME > deadline:
                break
            raw = self._ask(self._ids[joint], _OPCODES[quantity], deadline)
            if isinstance(raw, int):
                readings.append(Reading(joint, quantity, self._to_si(joint, quantity, raw)))
            elif raw is not None:
                readings.append(Reading(joint, quantity, None))
        return readings

    def probe(self, servo: int) -> Answer:
        raw = self._ask(servo, lx.Opcode.READ_POSITION, inf)
        return Answer.CLEAR if isinstance(raw, int) else raw or Answer.SILENT

    def lone_id(self) -> int | None:
        replies = (self._ask(lx.BROADCAST, lx.Opcode.READ_ID, inf) for _ in range(TRIES))
        return next((servo for servo in replies if isinstance(servo, int)), None)

    def change_id(self, old: int, new: int) -> None:
        if old not in self.possible_ids or new not in self.possible_ids:
            raise SkitterError(f"servo ids go from 0 to {self.possible_ids[-1]}")
        if self._answers(new) != {Answer.SILENT}:
            raise SkitterError(f"id {new} is taken; unplug the servo that has it")
        answers = self._answers(old)
        if Answer.CLEAR not in answers or Answer.GARBLED in answers:
            raise SkitterError(f"no single servo answers to id {old}; unplug all but the one to change")
        self._send_id(old, new)
        self._clock.sleep(FLASH_TIME)
        if Answer.CLEAR not in self._answers(new):
            raise DeviceError(f"servo {old} did not take the id {new}; try again")

    @abstractmethod
    def release(self) -> None: ...

    @abstractmethod
    def _send_moves(self, servos: list[int], ticks: list[int], milliseconds: int) -> None: ...

    @abstractmethod
    def _send_id(self, old: int, new: int) -> None: ...

    @abstractmethod
    def _ask(self, servo: int, opcode: lx.Opcode, deadline: float) -> int | Answer | None:
        """The value, or how the servo failed to give it, or None if the failure says nothing about it."""

    def _answers(self, servo: int) -> set[Answer]:
        return {self.probe(servo) for _ in range(TRIES)}

    def _to_si(self, joint: int, quantity: Quantity, raw: int) -> float:
        if quantity is Quantity.ANGLE:
            return (raw - lx.CENTRE_TICK) / float(self._ticks_per_radian[joint])
        if quantity is Quantity.TRIM:
            return raw / float(self._ticks_per_radian[joint])
        return raw / 1000 if quantity is Quantity.VOLTS else float(raw)


def port_failed(error: OSError) -> DeviceError:
    return DeviceError(f"the servo port failed ({error.strerror or error})")
