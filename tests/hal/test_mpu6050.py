import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hal.clock import VirtualClock
from hal.description import load_robot
from hal.devices import DeviceError
from hal.mock import emulate
from hal.mpu6050 import Mpu6050


class Bench:
    def __init__(self, seed=0):
        self.clock = VirtualClock()
        self.emulation = emulate(load_robot("spiderpi"), self.clock, seed=seed)
        self.chip = self.emulation.imu
        self.driver = Mpu6050(self.chip, self.clock)

    def perfect(self):
        self.chip.bias[:], self.chip.sensitivity = 0, np.eye(6)
        return self

    def collect(self, seconds):
        start, batches = self.clock.now(), []
        for tick in range(1, round(seconds * 25) + 1):
            self.clock.sleep(start + tick / 25 - self.clock.now())
            batches.append(self.driver.read())
        return np.concatenate(batches)


class CannedChip:
    """Registers that hold what they are given."""

    def __init__(self, fifo):
        self.fifo, self.writes = fifo, []

    def write(self, address, register, value):
        self.writes.append((address, register, value))

    def read(self, address, register, count):
        return {0x75: b"\x68", 0x72: struct.pack(">H", len(self.fifo)), 0x74: self.fifo[:count]}[register]


def read_canned(chip):
    clock = VirtualClock()
    driver = Mpu6050(chip, clock)
    for _ in range(2):
        assert len(driver.read()) == 0
        clock.sleep(0.11)
    return driver.read()


SETTLING = bytes(range(72))


def test_the_setup_and_the_scales_are_the_datasheets():
    chip = CannedChip(SETTLING + bytes.fromhex("0800 F800 0400 0148 FEB8 0000"))
    assert read_canned(chip)[0] == pytest.approx(
        [0.174533, -0.174533, 0, 9.80665, -9.80665, 4.903325], abs=1e-5
    )
    setup = [(0x6B, 0x80), (0x6B, 1), (0x1A, 3), (0x19, 4), (0x1B, 0x10), (0x1C, 0x18), (0x23, 0x78)]
    assert chip.writes == [(0x68, *write) for write in [*setup, (0x6A, 0x04), (0x6A, 0x40)]]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(*[st.integers(-32768, 32767)] * 6), max_size=12, unique=True), st.binary(max_size=11)
)
def test_any_fifo_content_gives_its_whole_samples_in_order(rows, unfinished):
    samples = read_canned(
        CannedChip(SETTLING + b"".join(struct.pack(">6h", *row) for row in rows) + unfinished)
    )
    counts = np.hstack([samples[:, 3:] / 9.80665 * 2048, np.degrees(samples[:, :3]) * 32.8])
    assert [tuple(row) for row in counts.round()] == rows


def test_the_emulated_chip_powers_on_asleep_and_wakes_in_its_default_ranges():
    bench = Bench().perfect()
    bench.clock.sleep(0.1)
    assert bench.chip.read(0x68, 0x6B, 1) == b"\x40"
    assert bench.chip.read(0x68, 0x3B, 14) == bytes(14)
    bench.chip.write(0x68, 0x6B, 0x01)
    bench.emulation.body.turn((0, 0, np.radians(100)), 1)
    bench.clock.sleep(0.1)
    _, _, up, _, _, _, yaw_rate = struct.unpack(">7h", bench.chip.read(0x68, 0x3B, 14))
    assert (up, yaw_rate) == pytest.approx((16384, 13100), rel=0.02)
    with pytest.raises(OSError, match="Remote I/O"):
        bench.chip.read(0x69, 0x75, 1)


def test_every_sample_arrives_with_the_datasheets_noise():
    bench = Bench().perfect()
    bench.collect(0.4)
    samples = bench.collect(10)
    assert len(samples) == pytest.approx(2000, abs=3)
    assert samples.mean(axis=0) == pytest.approx([0, 0, 0, 0, 0, 9.81], abs=0.003)
    # 0.005 deg/s and 400 ug for each root hertz, over 42 Hz.
    assert samples.std(axis=0) == pytest.approx([np.radians(0.0324)] * 3 + [0.0254] * 3, rel=0.1)


def test_biases_fill_the_datasheets_range():
    means = np.array([Bench(seed).collect(0.6).mean(axis=0) for seed in range(30)])
    assert 17 < np.degrees(np.abs(means[:, :3]).max()) < 20.1
    assert 0.4 < np.abs(means[:, 3:5]).max() < 0.05 * 9.81 + 0.02 * 9.81


def test_the_filter_delays_by_about_5_ms():
    bench = Bench().perfect()
    bench.collect(0.4)
    bench.emulation.sync()
    before = len(bench.chip._fifo) // 12 + len(bench.chip._motion)
    bench.emulation.body.turn((0, 0, 1), 1)
    rates = bench.collect(0.2)[before:, 2]
    assert (0.5 + (1 - rates).sum()) / 200 == pytest.approx(0.0048, abs=0.0003)


def test_an_overflowed_fifo_is_dropped_and_not_misread():
    bench = Bench().perfect()
    bench.collect(0.4)
    bench.clock.sleep(2)
    assert len(bench.driver.read()) == 0
    assert np.abs(bench.collect(1) - [0, 0, 0, 0, 0, 9.81]).max() < 0.15


def test_a_burst_that_breaks_off_never_shifts_the_axes():
    bench = Bench().perfect()
    bench.collect(0.4)
    bench.chip.error_rate, batches, errors = 0.2, [], 0
    for _ in range(200):
        try:
            batches.append(bench.collect(0.04))
        except DeviceError:
            errors += 1
    samples = np.concatenate(batches)
    assert errors > 50 and len(samples) > 500
    assert np.abs(samples - [0, 0, 0, 0, 0, 9.81]).max() < 0.15


def test_relatives_are_accepted_and_a_stranger_is_named():
    relative, stranger = Bench(), Bench()
    relative.chip.identity, stranger.chip.identity = 0x70, 0x12
    assert len(relative.collect(0.4))
    with pytest.raises(DeviceError, match="0x12"):
        stranger.collect(0.4)
