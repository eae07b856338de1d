"""The Mini Pupper 2's servos, IMU and battery, through the socket of the vendor's esp32-proxy.

A packet is its length, an opcode and little-endian values. Replies come from a cache that has no
timestamp: zeros before the ESP32 is first heard, and the last values for ever if it falls silent.
"""

import math
import struct
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from hal.clock import Clock
from hal.description import Robot
from hal.devices import Answer, DeviceError, Quantity, Query, Reading
from hal.errors import SkitterError
from hal.ports import PacketPort
from hal.slow_imu import G_AND_DEGREES, EvenSamples

SERVOS = 12
SET, POSITIONS, LOADS, IMU, POWER, PRO_CURRENTS = range(1, 7)
CENTRE_TICK, MAX_TICK = 512, 1023
TICKS_PER_RADIAN = 550 / math.pi
"""The vendor's figure. The servo's own specification would make it 11.7% more."""
REACHABLE_TICKS = range(100, 924)
"""No leg can turn further. A servo that has never answered reads 0, plus its stored offset."""
FULL_LOAD = 1000
FROZEN_TIME = 0.2
"""The IMU's noise changes its reading 235 times a second, so it shows whether the cache is alive."""
IMU_RATE_HZ = 200.0
IMU_TO_BODY = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])

# The format `?` packs only 0 or 1, so no caller can send the flag 99, which overwrites the calibration.
_SET = struct.Struct(f"<BB{SERVOS}?{SERVOS}H")
_REPLIES = {
    SET: struct.Struct("<"),
    POSITIONS: struct.Struct(f"<{SERVOS}H"),
    LOADS: struct.Struct(f"<{SERVOS}h"),
    IMU: struct.Struct("<6f"),
    POWER: struct.Struct("<2f"),
}
_SOURCES = {Quantity.ANGLE: POSITIONS, Quantity.VOLTS: POWER, Quantity.LOAD: LOADS, Quantity.HOLDING: LOADS}


def set_packet(ticks: Sequence[int | None]) -> bytes:
    """Every servo's goal, in the order of ids. None is limp."""
    goals = [CENTRE_TICK if tick is None else tick for tick in ticks]
    if not 0 <= min(goals) <= max(goals) <= MAX_TICK:
        raise ValueError(f"no servo can move to ticks {goals}")
    return _SET.pack(_SET.size, SET, *(tick is not None for tick in ticks), *goals)


class ProxyLink:
    """It connects at the first request, and again after any failure."""

    def __init__(self, port: PacketPort, clock: Clock) -> None:
        self._port, self._clock = port, clock
        self._greeted = False
        self._goals: bytes | None = None
        self._goals_in_doubt = False
        self.imu_readings: deque[tuple[float, ...]] = deque(maxlen=16)
        self._imu: tuple[float, ...] = ()
        self._imu_changed_at = self._imu_read_at = clock.now()

    @property
    def frozen(self) -> bool:
        """Known only while the IMU is being polled. A failed IMU, which reads zero, tells nothing."""
        return any(self._imu) and self._imu_read_at - self._imu_changed_at >= FROZEN_TIME

    def poll_imu(self) -> None:
        values, self._imu_read_at = self.get(IMU), self._clock.now()
        if values != self._imu:
            self._imu, self._imu_changed_at = values, self._imu_read_at
        self.imu_readings.append(values)

    def poll_imu_until(self, deadline: float) -> None:
        """One sample a tick would catch the same moment of each step's jolt, and take it for a turn."""
        due_at = self._imu_read_at
        while (due_at := max(due_at + 1 / IMU_RATE_HZ, self._clock.now())) < deadline < math.inf:
            self._clock.sleep(due_at - self._clock.now())
            self.poll_imu()

    def get(self, opcode: int) -> tuple:
        self._greet()
        return self._request(bytes([2, opcode]))

    def set(self, packet: bytes) -> None:
        self._goals = packet
        self._greet()
        self._request(packet)
        self._goals_in_doubt = False

    def restore_goals(self) -> None:
        """A proxy that has restarted has switched every servo on, at its centre."""
        self._greet()
        if self._goals and self._goals_in_doubt:
            self.set(self._goals)

    def _greet(self) -> None:
        if self._greeted:
            return
        self._request(bytes([2, POWER]))  # An unknown request is answered with the reply before it.
        if self._exchange(bytes([2, PRO_CURRENTS]))[1:2] == bytes([PRO_CURRENTS]):
            raise DeviceError("this is a Mini Pupper 2 Pro, whose packets differ; skitter does not drive it")
        self._greeted = self._goals_in_doubt = True

    def _request(self, packet: bytes) -> tuple:
        reply, values = self._exchange(packet), _REPLIES[packet[1]]
        if len(reply) != 2 + values.size or reply[:2] != bytes([len(reply), packet[1]]):
            self._greeted = False
            raise DeviceError(f"esp32-proxy answered request {packet[1]} with '{reply[:2].hex(' ')}'")
        return values.unpack_from(reply, 2)

    def _exchange(self, packet: bytes) -> bytes:
        try:
            return self._port.exchange(packet)
        except OSError as error:
            self._greeted = False
            cause = error.strerror or error
            raise DeviceError(f"waiting for the servo port ({cause}); is esp32-proxy running?") from None


class ProxyServos:
    """Every write sets all twelve, so a servo that was never given a move goes limp with the first one.

    These servos head straight for a goal. A move that is to last longer than a tick is therefore sent
    in steps, by `move` and then by each `read`. That also spends what is left before its deadline on the IMU.
    """

    quantities = frozenset(_SOURCES)
    boots_holding = True
    servos_measure_volts = False
    possible_ids = range(1, SERVOS + 1)
    reach: float | np.ndarray = (REACHABLE_TICKS[-1] - CENTRE_TICK) / TICKS_PER_RADIAN

    def __init__(self, robot: Robot, link: ProxyLink, clock: Clock) -> None:
        self._link, self._clock = link, clock
        self._slots = [servo - 1 for servo in robot.servo_ids]
        self.centre, self._ticks_per_radian = robot.pose("neutral"), robot.signs * TICKS_PER_RADIAN
        self._period = 1 / max(robot.settings.rates_hz)
        self._sent: list[float | None] = [None] * SERVOS
        self._ramps: dict[int, tuple[float, float]] = {}  # By slot: the last tick, and when it is due.
        self._sent_at = -math.inf

    def move(self, targets: np.ndarray, duration: float, joints: Sequence[int] | None = None) -> None:
        ticks = (CENTRE_TICK + (targets - self.centre) * self._ticks_per_radian).tolist()
        goals = {self._slots[j]: ticks[j] for j in (range(SERVOS) if joints is None else joints)}
        if duration > self._period and (limp := [slot for slot in goals if self._sent[slot] is None]):
            positions = self._link.get(POSITIONS)
            for slot in limp:
                self._sent[slot] = positions[slot] if positions[slot] in REACHABLE_TICKS else None
        now = self._clock.now()
        self._ramps |= {slot: (tick, now + duration) for slot, tick in goals.items()}
        self._send_step(now)

    def release(self) -> None:
        self._sent, self._ramps = [None] * SERVOS, {}
        self._link.set(set_packet([None] * SERVOS))

    def read(self, queries: Iterable[Query], deadline: float) -> list[Reading]:
        if self._ramps and (now := self._clock.now()) - self._sent_at > self._period / 2:
            self._send_step(now)
        self._link.restore_goals()
        replies: dict[int, tuple] = {}
        readings = []
        for joint, quantity in queries:
            if (source := _SOURCES[quantity]) not in replies:
                replies[source] = self._link.get(source)
            value = None if self._link.frozen else self._to_si(joint, quantity, replies[source])
            readings.append(Reading(joint, quantity, value))
        self._link.poll_imu_until(deadline)
        return readings

    def probe(self, servo: int) -> Answer:
        heard = servo in self.possible_ids and self._link.get(POSITIONS)[servo - 1] in REACHABLE_TICKS
        return Answer.CLEAR if heard else Answer.SILENT

    def lone_id(self) -> int | None:
        heard = [servo for servo in self.possible_ids if self.probe(servo) is Answer.CLEAR]
        return heard[0] if len(heard) == 1 else None

    def change_id(self, old: int, new: int) -> None:
        raise SkitterError("esp32-proxy cannot change a servo's id; use the vendor's tools for that")

    def _send_step(self, now: float) -> None:
        for slot, (tick, due_at) in list(self._ramps.items()):
            sent, steps = self._sent[slot], (due_at - now) / self._period
            if sent is None or steps < 1 + 1e-6:
                self._sent[slot] = tick
                del self._ramps[slot]
            else:
                self._sent[slot] = sent + (tick - sent) / steps
        self._sent_at = now
        # Truncated, as the vendor's own driver does: its calibration was made that way.
        self._link.set(set_packet([None if tick is None else int(tick + 1e-6) for tick in self._sent]))

    def _to_si(self, joint: int, quantity: Quantity, reply: tuple) -> float | None:
        if quantity is Quantity.VOLTS:
            return reply[0] if 0 < reply[0] < math.inf else None
        if quantity is Quantity.HOLDING:
            # Torque cannot be read. But the servos are switched together, and only a driven one has a load.
            # A dead one keeps its last load, and a leg's three share a cable.
            return float(sum(map(bool, reply)) > 3)
        raw, scale = reply[self._slots[joint]], float(self._ticks_per_radian[joint])
        if quantity is Quantity.LOAD:
            return raw / math.copysign(FULL_LOAD, scale)
        return float(self.centre[joint]) + (raw - CENTRE_TICK) / scale if raw in REACHABLE_TICKS else None


class ProxyImu:
    rate_hz = IMU_RATE_HZ
    longest_gap = 0.0

    def __init__(self, link: ProxyLink, clock: Clock) -> None:
        self._link, self._clock = link, clock
        self._even = EvenSamples(self.rate_hz)
        self._last: tuple[float, ...] = ()
        self._last_at = clock.now() - 1 / self.rate_hz

    def read(self) -> np.ndarray:
        self._link.poll_imu()
        readings = [
            values for values in self._link.imu_readings if any(values) and math.isfinite(sum(values))
        ]
        self._link.imu_readings.clear()
        if not readings:
            raise DeviceError("the IMU does not answer: esp32-proxy has no reading from it")
        if self._link.frozen:
            raise DeviceError("esp32-proxy's data is frozen: it has lost the ESP32, or the ESP32 its IMU")
        if set(readings) == {self._last}:
            return np.empty((0, 6))
        now = self._clock.now()
        elapsed, self._last, self._last_at = now - self._last_at, readings[-1], now
        return self._even.spread(np.array(readings) * G_AND_DEGREES, elapsed)
