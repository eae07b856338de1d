"""An MPU-6050 on an I2C bus, register by register, with the errors that its datasheet allows."""

import errno
from collections.abc import Callable

import numpy as np

from hal.clock import Clock
from hal.mock.world import World

G = 9.80665
DEGREE = np.pi / 180
# Columns are in the FIFO's order: accel, then gyro.
MAX_BIAS = np.array([0.05 * G, 0.05 * G, 0.08 * G, *[20 * DEGREE] * 3])
NOISE_DENSITY = np.repeat([400e-6 * G, 0.005 * DEGREE], 3)
MAX_SCALE_ERROR = 0.03
MAX_CROSS_AXIS = 0.02
FILTER_HZ = (256, 188, 98, 42, 20, 10, 5, 256)
FILTER_DELAY = (0.00098, 0.0019, 0.0028, 0.0048, 0.0083, 0.0134, 0.0186, 0.00098)
GYRO_COUNTS_PER_DEGREE = (131, 65.5, 32.8, 16.4)
FIFO_SIZE = 1024
RESET_SECONDS = 0.1
NOISE_BLOCK = 4096


class ImuErrors:
    """How one chip misreads. Set `body_to_chip` to mount it another way, or `frozen` to stop its readings."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self.error_rate = 0.0
        self.frozen = False
        self.body_to_chip = np.eye(3)
        self.bias = random.uniform(-1, 1, 6) * MAX_BIAS
        self.sensitivity = (
            np.kron(np.eye(2), np.ones((3, 3))) * random.uniform(-1, 1, (6, 6)) * MAX_CROSS_AXIS
        )
        np.fill_diagonal(self.sensitivity, 1 + random.uniform(-1, 1, 6) * MAX_SCALE_ERROR)

    def _misread(self, rows: list[list[float]]) -> np.ndarray:
        in_chip_axes = np.array(rows).reshape(-1, 3).dot(self.body_to_chip.T).reshape(-1, 6)
        return in_chip_axes.dot(self.sensitivity.T) + self.bias

    def _breaks_off(self) -> bool:
        return self.error_rate > 0 and self._random.random() < self.error_rate


class EmulatedMpu6050(ImuErrors):
    """An I2cPort. Its FIFO, its power states and its range, rate and filter settings are emulated.

    The attributes and `brown_out` inject faults. `error_rate` is the chance that a transfer breaks off.
    """

    def __init__(self, world: World, clock: Clock, random: np.random.Generator, sync: Callable[[], None]):
        super().__init__(random)
        self._world, self._clock, self._sync = world, clock, sync
        self.bus_hz = 100_000  # The Pi's default.
        self.identity = 0x68
        self.resets = 0
        self._motion: list[list[float]] = []  # The body's steps that are not yet turned into samples.
        self._filtered: list[float] | None = None
        self._noise = np.empty((0, 6))
        self._samples_due = 0.0
        self._last_sample = bytes(12)
        self._busy_until = 0.0
        self._power_on()
        world.after_step.append(self._sense)

    def brown_out(self) -> None:
        self._sync()
        self._power_on()

    def write(self, address: int, register: int, value: int) -> None:
        self._begin(address)
        self._clock.sleep(3 * 9 / self.bus_hz)
        if self._breaks_off():
            raise no_acknowledge()
        if register == 0x6B and value & 0x80:
            self.resets += 1
            self._power_on()
            self._busy_until = self._clock.now() + RESET_SECONDS
        elif register == 0x6A and value & 0x04:
            self._fifo = b""
            self._registers[register] = value & ~0x04
        else:
            self._registers[register] = value
            self._apply_ranges()

    def read(self, address: int, register: int, count: int) -> bytes:
        self._begin(address)
        broken = self._breaks_off()
        if broken:
            count = int(self._random.integers(count))
        if register == 0x74:
            data, self._fifo = self._fifo[:count], self._fifo[count:]
            data = data.ljust(count, data[-1:] or b"\0")
        else:
            self._registers[0x3B:0x49] = self._last_sample[:6] + bytes(2) + self._last_sample[6:]
            self._registers[0x72:0x76] = [*divmod(len(self._fifo), 256), 0, self.identity]
            data = bytes(self._registers[register : register + count])
        self._clock.sleep((3 + count) * 9 / self.bus_hz)
        if broken:
            raise no_acknowledge()
        return data

    def _begin(self, address: int) -> None:
        self._sync()
        self._make_samples()
        if address != 0x68 or self._clock.now() < self._busy_until:
            raise no_acknowledge()

    def _power_on(self) -> None:
        self._registers = bytearray(128)
        self._registers[0x6B] = 0x40
        self._fifo = b""
        self._last_sample = bytes(12)
        self._apply_ranges()

    def _apply_ranges(self) -> None:
        accel = (16384 >> (self._registers[0x1C] >> 3 & 3)) / G
        gyro = GYRO_COUNTS_PER_DEGREE[self._registers[0x1B] >> 3 & 3] / DEGREE
        self._counts_per_unit = np.repeat([accel, gyro], 3)

    def _sense(self) -> None:
        gyro, accel = self._world.body.inertial()
        self._motion.append(accel.tolist() + gyro.tolist())
        if len(self._motion) > FIFO_SIZE:
            self._make_samples()

    def _make_samples(self) -> None:
        motion, self._motion = self._motion, []
        if not motion or self._registers[0x6B] & 0x40:
            return
        setting = self._registers[0x1A] & 7
        if rows := self._filter_and_pick(motion, setting):
            data = self._last_sample * len(rows) if self.frozen else self._digitise(rows, setting)
            self._last_sample = data[-12:]
            if self._registers[0x6A] & 0x40 and self._registers[0x23] == 0x78:
                self._fifo = (self._fifo + data)[-FIFO_SIZE:]

    def _filter_and_pick(self, motion: list[list[float]], setting: int) -> list[list[float]]:
        step = self._world.body.step_time
        rate = (8000 if setting in (0, 7) else 1000) / (1 + self._registers[0x19])
        # The body's mean over a step is half a step old. A first-order lag makes up the filter's delay.
        weight = step / max(step / 2 + FILTER_DELAY[setting], step)
        filtered, rows = self._filtered or motion[0], []
        for row in motion:
            filtered = [old + weight * (new - old) for old, new in zip(filtered, row, strict=True)]
            self._samples_due += rate * step
            while self._samples_due > 0.5:
                self._samples_due -= 1
                rows.append(filtered)
        self._filtered = filtered
        return rows

    def _digitise(self, rows: list[list[float]], setting: int) -> bytes:
        if len(self._noise) < len(rows):
            self._noise = self._random.standard_normal((NOISE_BLOCK + len(rows), 6)) * NOISE_DENSITY
        noise, self._noise = self._noise[: len(rows)], self._noise[len(rows) :]
        sensed = self._misread(rows) + noise * FILTER_HZ[setting] ** 0.5
        counts = np.minimum(np.maximum(np.rint(sensed * self._counts_per_unit), -32768), 32767)
        return counts.astype(">i2").tobytes()


def no_acknowledge() -> OSError:
    return OSError(errno.EREMOTEIO, "Remote I/O error")
