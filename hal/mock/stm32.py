"""The Pi 5 board's firmware, after that of the vendor's sibling boards: one job at a time."""

import heapq
import math
import struct
from collections import deque

import numpy as np

from hal.clock import Clock
from hal.mock.battery import EmulatedBattery
from hal.mock.line import FaultyLine
from hal.mock.lx_servos import EmulatedServos
from hal.mock.lx_wire import BYTE_SECONDS, REPLY_DELAY
from hal.mock.sampled_imu import PER_G_AND_DEGREE, SampledImu
from hal.mock.world import World

HOST_BYTE_SECONDS = 1e-5
SERVO_TIMEOUT = 0.005
IMU_INTERVAL = (0.050, 0.053)
"""The firmware pauses 50 ms. The rest is our estimate of the time to read the chip."""
HOST_BUFFER = 4096
READS = {0x05: (28, 2), 0x07: (27, 2), 0x09: (26, 1), 0x0D: (32, 1), 0x12: (14, 1), 0x22: (19, 1)}
"""Each request's command on the servo wire, and the size of its value."""


class EmulatedStm32(FaultyLine):
    """A SerialPort. `torque_swapped`, `si_units`, `junk` and `imu_interval` make it another firmware."""

    def __init__(
        self,
        servos: EmulatedServos,
        imu: SampledImu,
        battery: EmulatedBattery,
        world: World,
        clock: Clock,
        random: np.random.Generator,
    ) -> None:
        super().__init__(random)
        self._servos, self._imu, self._battery, self._world, self._clock = servos, imu, battery, world, clock
        self.reply_delay = random.uniform(*REPLY_DELAY)
        self.imu_interval = random.uniform(*IMU_INTERVAL)
        self.torque_swapped = self.si_units = False
        self.queue_depth = math.inf
        """Requests beyond this many are dropped."""
        self.junk = b""
        """Sent after every frame."""
        self._unparsed = self._received = b""
        self._host_free_at = self._bus_free_at = 0.0
        self._requests: deque[tuple[float, bytes]] = deque()
        self._packets: deque[tuple[int, int, bytes, int | None]] = (
            deque()
        )  # With the request that wants a reply.
        self._outgoing: list[tuple[float, bytes]] = []
        self._imu_due_at = self._battery_due_at = world.time + random.uniform(0, self.imu_interval)
        world.after_step.append(self._report)

    def write(self, data: bytes) -> None:
        self._check_plug()
        start = max(self._clock.now(), self._host_free_at)
        self._host_free_at = start + len(data) * HOST_BYTE_SECONDS
        stream = self._unparsed + data
        while len(stream) >= 4:
            if stream[:2] != b"\xaa\x55":
                stream = stream[1:]
            elif len(stream) < (size := stream[3] + 5):
                break
            else:
                frame, stream = self._disturb(stream[:size]), stream[size:]
                if (
                    frame[:3] == b"\xaa\x55\x05"
                    and not _crc(frame[2:])
                    and len(self._requests) < self.queue_depth
                ):
                    self._requests.append((self._host_free_at - len(stream) * HOST_BYTE_SECONDS, frame[4:-1]))
        self._unparsed = stream

    def read(self, timeout: float) -> bytes:
        self._check_plug()
        give_up_at = self._clock.now() + timeout
        self.settle(self._clock.now())
        while not self._received and (now := self._clock.now()) < give_up_at:
            self._clock.sleep(min(give_up_at, self.due_at()) - now + 1e-9)
            self.settle(self._clock.now())
        received, self._received = self._received, b""
        return received

    def press_key(self, key: int = 1) -> None:
        self._tell(self._clock.now(), 6, bytes([key, 0x01]))

    def due_at(self) -> float:
        """When it next has something to do."""
        sends_at = self._outgoing[0][0] if self._outgoing else np.inf
        return min(self._job_due_at(), sends_at, self._world.time + self._world.body.step_time)

    def drain(self) -> None:
        while self._requests or self._packets:
            self._clock.sleep(self._job_due_at() - self._clock.now() + 1e-9)
            self.settle(self._clock.now())

    def settle(self, now: float) -> None:
        while (time := self._job_due_at()) <= now:
            self._bus_free_at = time
            if self._packets:
                self._relay(*self._packets.popleft())
            else:
                self._take_request(self._requests.popleft()[1])
        self._world.advance(now)
        while self._outgoing and self._outgoing[0][0] <= now:
            frame = heapq.heappop(self._outgoing)[1]
            if not self.unplugged and len(self._received) < HOST_BUFFER:
                self._received += frame

    def _job_due_at(self) -> float:
        if self._packets:
            return self._bus_free_at + (6 + len(self._packets[0][2])) * BYTE_SECONDS
        return max(self._requests[0][0], self._bus_free_at) if self._requests else np.inf

    def _take_request(self, data: bytes) -> None:
        match list(data):
            case [0x01, _, _, count, *moves] if len(moves) == 3 * count:
                for at in range(4, len(data), 3):
                    self._packets.append((data[at], 1, data[at + 1 : at + 3] + data[1:3], None))
            case [0x0B | 0x0C as request, servo]:
                self._packets.append((servo, 31, bytes([(request == 0x0C) != self.torque_swapped]), None))
            case [0x10, servo, new]:
                self._packets.append((servo, 13, bytes([new]), None))
            case [request, servo] if request in READS:
                self._packets.append((servo, READS[request][0], b"", request))

    def _relay(self, servo: int, command: int, data: bytes, request: int | None) -> None:
        lost = self.loss and self._random.random() < self.loss
        replies = [] if lost else self._servos.hear(servo, command, data, self._bus_free_at)
        if request is None:
            return
        size = READS[request][1]
        wait = self.reply_delay + (6 + size) * BYTE_SECONDS
        # Two servos that reply at once fail the checksum, which the firmware reports as no answer.
        answered = len(replies) == 1 and wait < SERVO_TIMEOUT
        self._bus_free_at += wait if answered else SERVO_TIMEOUT
        outcome = b"\x00" + replies[0][1] if answered else b"\xff" + bytes(size)
        self._tell(self._bus_free_at, 5, bytes([servo, request]) + outcome)

    def _report(self) -> None:
        now = self._world.time
        if now >= self._imu_due_at:
            self._imu_due_at += self.imu_interval
            if (sample := self._imu.sample()) is not None:
                self._tell(
                    now, 7, struct.pack("<6f", *(sample if self.si_units else sample * PER_G_AND_DEGREE))
                )
        if now >= self._battery_due_at:
            self._battery_due_at += 1
            self._tell(now, 0, struct.pack("<BH", 4, round(self._battery.volts * 1000)))

    def _tell(self, time: float, function: int, data: bytes) -> None:
        body = bytes([function, len(data), *data])
        frame = self._disturb(bytes([0xAA, 0x55, *body, _crc(body)])) + self.junk
        heapq.heappush(self._outgoing, (time + len(frame) * HOST_BYTE_SECONDS, frame))


def _crc(data: bytes) -> int:
    """Division by x^8 + x^5 + x^4 + 1, lowest bit first. Zero for data that ends with its own."""
    remainder = int.from_bytes(data, "little")
    for _ in range(8 * len(data)):
        remainder = (remainder ^ 0x119 if remainder & 1 else remainder) >> 1
    return remainder
