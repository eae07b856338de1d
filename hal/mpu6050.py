"""The MPU-6050, read through its FIFO so that the estimator gets every sample."""

import numpy as np

from hal.clock import Clock
from hal.devices import DeviceError
from hal.ports import I2cPort

ADDRESS = 0x68
SAMPLE_DIVIDER, FILTER, GYRO_RANGE, ACCEL_RANGE = 0x19, 0x1A, 0x1B, 0x1C
FIFO_SOURCES, USER_CONTROL, POWER = 0x23, 0x6A, 0x6B
FIFO_COUNT, FIFO_DATA, IDENTITY = 0x72, 0x74, 0x75
POWER_RESET, POWER_ASLEEP, POWER_GYRO_CLOCK = 0x80, 0x40, 0x01
FIFO_ENABLE, FIFO_RESET = 0x40, 0x04

KNOWN_IDENTITIES = (0x68, 0x70, 0x71, 0x73, 0x74, 0x98)
"""The MPU-6050, and the relatives that are sold under its name."""
SETUP = {
    POWER: POWER_GYRO_CLOCK,
    FILTER: 3,  # 42 Hz, on a base rate of 1 kHz
    SAMPLE_DIVIDER: 4,  # 200 Hz
    GYRO_RANGE: 0x10,  # 1000 deg/s
    ACCEL_RANGE: 0x18,  # 16 g: a clipped impact would bend the estimate of gravity
    FIFO_SOURCES: 0x78,  # accel, then gyro
}
SAMPLE_BYTES = 12
MAX_BACKLOG = 42 * SAMPLE_BYTES
"""Beyond this, the 512-byte FIFO of some relatives has overflowed and lost its alignment."""
RESET_TIME = 0.1
SETTLING_SAMPLES = 6  # The gyro needs 30 ms after waking.
FROZEN_SAMPLES = 4
"""A live chip's noise never repeats all six values this often."""

_COUNTS_TO_SI = np.zeros((6, 6))  # Also puts the gyro first.
_COUNTS_TO_SI[3:, :3] = np.eye(3) * np.radians(1) / 32.8
_COUNTS_TO_SI[:3, 3:] = np.eye(3) * 9.80665 / 2048
_NO_SAMPLES = np.empty((0, 6))


class Mpu6050:
    """It never waits for the chip: setting it up is spread over several calls of `read`."""

    rate_hz = 200.0
    longest_gap = 0.0

    def __init__(self, i2c: I2cPort, clock: Clock) -> None:
        self._i2c, self._clock = i2c, clock
        self._next_step = self._reset
        self._due_at = clock.now()
        self._unsettled = 0

    def read(self) -> np.ndarray:
        if self._clock.now() < self._due_at:
            return _NO_SAMPLES
        try:
            samples = self._next_step()
        except OSError as error:
            raise DeviceError(f"the IMU does not answer on I2C ({error.strerror or error})") from None
        return _NO_SAMPLES if samples is None else samples

    def _reset(self) -> np.ndarray | None:
        identity = self._i2c.read(ADDRESS, IDENTITY, 1)[0]
        if identity not in KNOWN_IDENTITIES:
            raise DeviceError(f"the IMU gives its identity as {identity:#04x}, which is not an MPU-6050's")
        self._i2c.write(ADDRESS, POWER, POWER_RESET)
        self._next_step, self._due_at = self._configure, self._clock.now() + RESET_TIME
        return None

    def _configure(self) -> np.ndarray | None:
        for register, value in SETUP.items():
            self._i2c.write(ADDRESS, register, value)
        self._unsettled = SETTLING_SAMPLES
        return self._restart_fifo()

    def _restart_fifo(self) -> np.ndarray | None:
        self._i2c.write(ADDRESS, USER_CONTROL, FIFO_RESET)
        self._i2c.write(ADDRESS, USER_CONTROL, FIFO_ENABLE)
        self._await_samples()
        return None

    def _await_samples(self) -> None:
        self._next_step, self._due_at = self._drain, self._clock.now() + 2 / self.rate_hz

    def _drain(self) -> np.ndarray | None:
        waiting = int.from_bytes(self._i2c.read(ADDRESS, FIFO_COUNT, 2), "big")
        if waiting > MAX_BACKLOG:
            return self._restart_fifo()
        if waiting < SAMPLE_BYTES:
            raise self._revive()
        self._next_step = self._restart_fifo  # A burst that breaks off leaves the FIFO out of step.
        data = self._i2c.read(ADDRESS, FIFO_DATA, waiting - waiting % SAMPLE_BYTES)
        self._await_samples()
        if data.endswith(data[-SAMPLE_BYTES:] * FROZEN_SAMPLES):
            self._next_step = self._reset
            raise DeviceError("the IMU's readings are frozen")
        counts = np.frombuffer(data, ">i2").reshape(-1, 6)
        skipped = min(self._unsettled, len(counts))
        self._unsettled -= skipped
        return counts[skipped:] @ _COUNTS_TO_SI

    def _revive(self) -> DeviceError:
        """Start on the cure for a chip that makes no samples, and say what ails it."""
        if self._i2c.read(ADDRESS, POWER, 1)[0] & POWER_ASLEEP:
            self._next_step = self._configure
            self._configure()
            return DeviceError("the IMU lost power and reset itself")
        self._next_step = self._reset
        return DeviceError("the IMU makes no samples")
