"""Everything but the servos that is read at the start of a tick."""

from typing import NamedTuple

import numpy as np

from controller.estimator import AttitudeEstimator
from hal.devices import DeviceError, Devices, HostHealth

HOST_INTERVAL = 1.0
SIMULATED_INPUTS = ("joint_pos", "heights")


class Sensed(NamedTuple):
    samples: np.ndarray | None
    blind: bool
    """Whether the IMU has been without a sample for longer than is normal."""
    imu_error: str | None
    key_pressed: bool
    host: HostHealth
    simulated: dict[str, np.ndarray]


class Senses:
    """The newest picture of the body. When the IMU gives nothing, the last one stands: the policy coasts."""

    def __init__(self, devices: Devices) -> None:
        self._imu, self._key, self._host = devices.imu, devices.key, devices.host
        self._simulation = devices.simulation
        imu_to_body = np.eye(3) if devices.imu_to_body is None else devices.imu_to_body
        self._body_axes = np.kron(np.eye(2), imu_to_body.T)  # For the gyro and the accelerometer at once.
        self._host_health, self._host_due_at = HostHealth(), -np.inf
        self._sample_due_at: float | None = None
        self.estimator = AttitudeEstimator(devices.imu.rate_hz)
        if devices.gyro_bias is not None:
            self.estimator.gyro_bias = imu_to_body @ devices.gyro_bias
        self.attitude, self.gyro, self.accel = np.zeros(3), np.zeros(3), np.array([0, 0, 9.81])
        self.simulated: dict[str, np.ndarray] = {}

    def read(self, now: float, inputs: tuple[str, ...]) -> Sensed:
        """The part that talks to devices, and so runs as an exchange."""
        if now >= self._host_due_at:
            self._host_due_at = now + HOST_INTERVAL
            try:
                self._host_health = self._host.health()
            except DeviceError:
                self._host_health = HostHealth()
        pressed = self._key.pressed()
        try:
            samples, error = self._imu.read(), None
        except DeviceError as failure:
            samples, error = None, str(failure)
        pressed = pressed and self._key.pressed()  # Twice, so that a spike on the pin is not a press.
        simulated = {}
        if self._simulation and "joint_pos" in inputs:
            simulated["joint_pos"] = self._simulation.joint_angles().copy()
        if self._simulation and "heights" in inputs:
            simulated["heights"] = self._simulation.heights().copy()
        if samples is not None and not len(samples):
            samples = None
        if samples is not None or self._sample_due_at is None:
            self._sample_due_at = now + self._imu.longest_gap
        blind = samples is None and now >= self._sample_due_at
        return Sensed(samples, blind, error, pressed, self._host_health, simulated)

    def take(self, sensed: Sensed) -> None:
        self.simulated = sensed.simulated
        if sensed.samples is not None:
            samples = sensed.samples.dot(self._body_axes)
            gyro, accel = samples[:, :3], samples[:, 3:]
            self.attitude = self.estimator.update_many(gyro, accel)
            self.gyro, self.accel = gyro[-1] - self.estimator.gyro_bias, accel[-1]
