"""Spends the bus time that moves leave on reading servos in turn, and judges what comes back."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from controller.alarms import Action, Alarm
from controller.config import SafetyConfig
from hal.description import Robot
from hal.devices import Quantity, Query, Reading, Servos

BUS_MARGIN = 0.002
"""Seconds of each tick that reads leave free, for the observers and the clients."""
ANGLES_PER_TICK = 2
FOLLOW_UPS_PER_TICK = 2
SILENT_MISSES = 8
"""In a row. With one packet in twenty lost, that happens by chance once in some hundreds of hours."""
BUS_SILENT_TICKS = 12
PORT_FAILED_TICKS = 3
WARM_MARGIN = 5.0
COOL_MARGIN = 10.0
STALL_ERROR = 0.2
STALL_TRAVEL = 0.04
STALL_FORGIVENESS = 0.25
STEADY_TRAVEL = 0.03
LEFT_HOLDING = "the servos are holding a pose that skitter did not set; ask it to stand or to sit"
LEFT_HOLDING_READS = 10
"""In a row, so that a stale reading just after going limp does not count."""
POWER_ON_TIME = 4.0
"""Of a Mini Pupper. Legs that start near the centre move too slowly to see, so it is always waited out."""
CENTRING_TRAVEL, CENTRING_TIME = 0.02, 0.5
"""A drift this fast shows a later power-on."""


@dataclass(slots=True)
class _Servo:
    name: str
    angle: float | None = None
    steady: bool = False
    """Whether its last two angles agree."""
    celsius: float = -np.inf
    hot: bool = False
    misses: int = 0
    stuck_at: float = np.inf
    strain: float = 0.0
    """Seconds for which it has pushed without leaving `stuck_at`."""
    read_at: float = 0.0
    found_at: float | None = None
    """Where it was held by others, when it was last seen to move."""


class ServoMonitor:
    """A servo that looks wrong is asked again every tick, until it is cleared or found at fault."""

    def __init__(self, robot: Robot, limits: SafetyConfig, bus: Servos) -> None:
        self._limits = limits
        health = [quantity for quantity in (Quantity.VOLTS, Quantity.CELSIUS) if quantity in bus.quantities]
        self._health = [(joint, quantity) for joint in range(len(robot.joint_names)) for quantity in health]
        self._watching_torque = True
        self._holding_reads = 0
        self._boots_holding, self._centring_until = bus.boots_holding, -np.inf
        self._found_holding = False
        self.centring = False
        """Whether the robot's firmware may be moving the legs, as at power-on. Meanwhile it ignores goals."""
        self._shared_supply = not bus.servos_measure_volts
        self._servos = [_Servo(name) for name in robot.joint_names]
        self._angle_turn = self._health_turn = self._ticks = 0
        self._follow_ups: dict[int, Quantity] = {}  # The one that has waited longest is first.
        self._alarms: dict[tuple[int, str], Alarm] = {}
        self._unanswered_ticks = self._failed_ticks = 0
        self._port_error = ""

    @property
    def left_holding(self) -> bool:
        """Whether servos that we have not switched on are carrying the robot."""
        return self._holding_reads >= LEFT_HOLDING_READS

    @property
    def may_be_holding(self) -> bool:
        """As `left_holding`, but from the first reading on."""
        return self._holding_reads > 0

    def queries(self, all_angles: bool) -> list[Query]:
        """A short tick drops those at the end, so each kind takes its turn at the front."""
        count = len(self._servos)
        turns = range(self._angle_turn, self._angle_turn + (count if all_angles else ANGLES_PER_TICK))
        angles = [(turn % count, Quantity.ANGLE) for turn in turns]
        needed = [
            angles[0],
            self._health[self._health_turn],
            *islice(self._follow_ups.items(), FOLLOW_UPS_PER_TICK),
        ]
        if self._watching_torque:
            needed.append((angles[0][0], Quantity.HOLDING))
        self._ticks += 1
        front = self._ticks % len(needed)
        return list(dict.fromkeys(needed[front:] + needed[:front] + angles[1:]))

    def take(self, readings: list[Reading], targets: np.ndarray | None, now: float) -> None:
        """`targets` are what the servos are trying to reach: None if they are limp."""
        if self._watching_torque:
            for _, quantity, value in readings:
                if quantity is Quantity.HOLDING and value is not None:
                    self._holding_reads = self._holding_reads + 1 if value else 0
            readings = [reading for reading in readings if reading.quantity is not Quantity.HOLDING]
        self._watching_torque = targets is None
        self._holding_reads *= self._watching_torque
        answered = any(reading.value is not None for reading in readings)
        self._unanswered_ticks = 0 if answered else self._unanswered_ticks + 1
        self._failed_ticks = 0
        for joint, quantity, value in readings:
            if (joint, quantity) == self._health[self._health_turn]:
                self._health_turn = (self._health_turn + 1) % len(self._health)
            elif quantity is Quantity.ANGLE and joint == self._angle_turn:
                self._angle_turn = (joint + 1) % len(self._servos)
            if value is not None:
                self._take_answer(joint, quantity, value, None if targets is None else targets[joint], now)
            elif (
                self._unanswered_ticks <= FOLLOW_UPS_PER_TICK
            ):  # Otherwise the bus is to blame, not this servo.
                self._take_silence(joint, quantity)
        if self._boots_holding and self.left_holding and not self._found_holding:
            self._centring_until = now + POWER_ON_TIME
        self._found_holding = self._watching_torque and (self._found_holding or self.left_holding)
        self.centring = self.left_holding and now < self._centring_until

    def port_failed(self, reason: str) -> None:
        self._failed_ticks += 1
        self._port_error = reason

    def alarms(self) -> Iterator[Alarm]:
        if self._failed_ticks >= PORT_FAILED_TICKS:
            yield Alarm(Action.LIMP, "servo port", self._port_error)
        elif self._unanswered_ticks >= BUS_SILENT_TICKS:
            reason = "no servo answers; check the power switch, the cable, and 'board' in the config"
            yield Alarm(Action.SIT, "servo bus", reason)
        if self.left_holding:
            yield Alarm(Action.WARN, "left holding", LEFT_HOLDING)
        yield from self._alarms.values()

    def hottest(self) -> tuple[str, float] | tuple[None, None]:
        servo = max(self._servos, key=lambda servo: servo.celsius)
        return (servo.name, servo.celsius) if servo.celsius > -np.inf else (None, None)

    def forget_angles(self) -> None:
        for servo in self._servos:
            servo.angle, servo.steady = None, False

    def unsteady_joints(self) -> list[str]:
        """Those that have not read the same twice in a row since `forget_angles`; all, while centring."""
        return [servo.name for servo in self._servos if self.centring or not servo.steady]

    def angles(self) -> np.ndarray:
        return np.array([servo.angle for servo in self._servos], float)

    def _take_silence(self, joint: int, quantity: Quantity) -> None:
        servo = self._servos[joint]
        servo.misses += 1
        self._follow_ups.pop(joint, None)
        if servo.misses < SILENT_MISSES:
            self._follow_ups[joint] = quantity
        else:
            self._raise(joint, "silent", Action.SIT, f"{servo.name} does not answer; check its cable")

    def _take_answer(
        self, joint: int, quantity: Quantity, value: float, target: float | None, now: float
    ) -> None:
        servo = self._servos[joint]
        if quantity is Quantity.VOLTS and self._shared_supply:
            return
        servo.misses = 0
        self._follow_ups.pop(joint, None)
        self._alarms.pop((joint, "silent"), None)
        if quantity is Quantity.ANGLE:
            self._take_angle(joint, value, target, now)
        elif quantity is Quantity.CELSIUS:
            self._take_temperature(joint, value)
        if servo.celsius >= self._limits.servo_hot_celsius and not servo.hot:
            self._follow_ups[joint] = Quantity.CELSIUS
        elif servo.strain:
            self._follow_ups[joint] = Quantity.ANGLE

    def _take_angle(self, joint: int, angle: float, target: float | None, now: float) -> None:
        servo = self._servos[joint]
        servo.steady = servo.angle is not None and abs(angle - servo.angle) < STEADY_TRAVEL
        elapsed, servo.angle, servo.read_at = now - servo.read_at, angle, now
        if servo.found_at is None or not (self._boots_holding and self._holding_reads):
            servo.found_at = angle
        elif abs(angle - servo.found_at) > CENTRING_TRAVEL:
            servo.found_at, self._centring_until = angle, max(self._centring_until, now + CENTRING_TIME)
        if target is None or abs(angle - servo.stuck_at) > STALL_TRAVEL:
            servo.stuck_at, servo.strain = angle, 0.0
        elif abs(target - angle) > STALL_ERROR:
            # The first reading only starts the count: a gait may be at the same angle each time it is read.
            servo.strain += elapsed if servo.strain else 1e-9
        else:
            servo.strain = max(servo.strain - STALL_FORGIVENESS * elapsed, 0.0)
        if servo.strain >= self._limits.stall_seconds:
            self._raise(
                joint, "stalled", Action.SIT, f"{servo.name} is stalled: it does not follow its target"
            )
        else:
            self._alarms.pop((joint, "stalled"), None)

    def _take_temperature(self, joint: int, celsius: float) -> None:
        servo, limit = self._servos[joint], self._limits.servo_hot_celsius
        confirmed, servo.celsius = min(celsius, servo.celsius), celsius
        servo.hot = confirmed >= limit or (servo.hot and celsius > limit - COOL_MARGIN)
        if servo.hot:
            reason = f"{servo.name} is too hot ({celsius:.0f} C); let it cool to {limit - COOL_MARGIN:.0f} C"
            self._raise(joint, "heat", Action.SIT, reason)
        elif confirmed >= limit - WARM_MARGIN:
            self._raise(joint, "heat", Action.WARN, f"{servo.name} is getting hot ({celsius:.0f} C)")
        else:
            self._alarms.pop((joint, "heat"), None)

    def _raise(self, joint: int, trouble: str, action: Action, reason: str) -> None:
        self._alarms[joint, trouble] = Alarm(action, f"{self._servos[joint].name} {trouble}", reason)
