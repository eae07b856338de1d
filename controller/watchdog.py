"""Turns what is sensed into alarms. An alarm lasts as long as its cause; the state machine latches."""

import math
from collections.abc import Iterator

import numpy as np

from controller.alarms import Action, Alarm, Persistence
from controller.battery import BatteryMonitor
from controller.config import SafetyConfig
from controller.estimator import tilt
from controller.senses import Sensed
from controller.servo_monitor import ServoMonitor
from hal.description import Robot
from hal.devices import HostHealth, Quantity, Reading, Servos

IMU_COAST_TIME = 0.4
"""Long enough to reset the chip and set it up again."""
TILT_TIME = 1.0
MISSED_TIME = 0.3
UNDERVOLTAGE_TIME = 5.0
HOST_WARM_CELSIUS = 80.0
"""A Pi starts to throttle here."""
HOST_HOT_CELSIUS = 85.0


class Watchdog:
    def __init__(self, robot: Robot, limits: SafetyConfig, bus: Servos) -> None:
        self.servos = ServoMonitor(robot, limits, bus)
        self.battery = BatteryMonitor(robot.settings.battery)
        self._limits = limits
        self._blind = Persistence(IMU_COAST_TIME, forgiveness=0.5)
        self._tilted = Persistence(TILT_TIME, forgiveness=4)
        self._behind = Persistence(MISSED_TIME, forgiveness=0.25)
        self._undervoltage = Persistence(UNDERVOLTAGE_TIME)
        self._imu_error: str | None = None

    def take(self, readings: list[Reading], targets: np.ndarray | None, now: float) -> None:
        self.servos.take(readings, targets, now)
        for _, quantity, value in readings:
            if quantity is Quantity.VOLTS and value is not None:
                self.battery.take(value, now)

    def check(
        self, sensed: Sensed, attitude: np.ndarray | None, limp: bool, missed: int, now: float, period: float
    ) -> list[Alarm]:
        """All that is wrong now, the worst first. `missed` ticks were skipped just before this one."""
        alarms = [
            *self._check_imu(sensed, period),
            *(() if attitude is None else self._check_tilt(attitude, period)),
            *self.servos.alarms(),
            *self._check_host(sensed.host, missed, period),
        ]
        if battery := self.battery.check(limp, now, period):
            alarms.append(battery)
        if sensed.key_pressed:
            alarms.append(
                Alarm(Action.EMERGENCY_STOP, "key", "emergency stop: the key on the board is pressed")
            )
        return sorted(alarms, key=lambda alarm: -alarm.action)

    def _check_imu(self, sensed: Sensed, period: float) -> Iterator[Alarm]:
        self._imu_error = sensed.imu_error or self._imu_error
        if self._blind.update(sensed.blind, period):
            yield Alarm(Action.SIT, "imu", self._imu_error or "the IMU gives no samples")
        elif sensed.samples is not None:
            self._imu_error = None

    def _check_tilt(self, attitude: np.ndarray, period: float) -> Iterator[Alarm]:
        degrees = math.degrees(tilt(attitude))
        leaning = self._tilted.update(degrees > self._limits.tilt_degrees, period)
        if degrees > self._limits.fall_degrees:
            yield Alarm(Action.LIMP, "tilt", f"the robot has fallen: it is tilted {degrees:.0f} degrees")
        elif leaning:
            yield Alarm(Action.STAND, "tilt", f"the robot is tilted {degrees:.0f} degrees, too steep to walk")

    def _check_host(self, health: HostHealth, missed: int, period: float) -> Iterator[Alarm]:
        if missed:
            self._behind.update(True, missed * period)
        if self._behind.tripped:
            yield Alarm(
                Action.STAND, "timing", "the control loop is missing its deadlines; is the Pi overloaded?"
            )
        self._behind.update(False, period)
        if self._undervoltage.update(health.undervoltage, period):
            yield Alarm(Action.SIT, "pi supply", "the Pi's supply voltage stays too low")
        elif health.undervoltage:
            yield Alarm(Action.WARN, "pi supply", "the Pi's supply voltage dipped")
        if health.celsius is not None and health.celsius >= HOST_WARM_CELSIUS:
            action = Action.SIT if health.celsius >= HOST_HOT_CELSIUS else Action.WARN
            yield Alarm(action, "pi heat", f"the Pi is hot ({health.celsius:.0f} C)")
