"""The Pi 5 board: an STM32 that relays packets to the servos, and reports its IMU and keys unasked."""

from collections import deque
from contextlib import suppress
from math import inf

import numpy as np

from hal import lx_protocol as lx
from hal import stm32_protocol as stm32
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Answer, DeviceError
from hal.lx_servos import EXCHANGE_TIME, LxServos, port_failed
from hal.ports import SerialPort
from hal.slow_imu import G_AND_DEGREES, EvenSamples
from hal.stm32_protocol import Function

SHORTEST_WAIT, LONGEST_WAIT = EXCHANGE_TIME + 0.001, 0.05
"""For a reply. The board answers even for an absent servo, so only a lost frame costs this long."""
MOVE_BYTES, SETTING_BYTES = 10, 7
"""What the board sends to each servo."""
KEY_TIME = 0.2
TIMED_BATCHES = 64
UNIT_REPORTS = 5
FROZEN_REPORTS = 4


class Stm32Link:
    """Sorts what the board sends. Whoever wants news calls `listen`."""

    def __init__(self, serial: SerialPort) -> None:
        self._serial = serial
        self._tail = b""
        self.heard = False
        self.key_touched = False
        self.imu_reports: deque[tuple[float, ...]] = deque(maxlen=256)
        self.replies: dict[tuple[int, int], bytes] = {}
        """Status and value, by servo id and request."""

    def send(self, data: bytes) -> None:
        try:
            self._serial.write(data)
        except OSError as error:
            raise port_failed(error) from None

    def listen(self, timeout: float = 0.0) -> None:
        try:
            received = self._serial.read(timeout)
        except OSError as error:
            raise port_failed(error) from None
        frames, self._tail = stm32.split_frames(self._tail + received)
        for function, data in frames:
            self.heard = True
            if function == Function.IMU and len(data) == stm32.IMU_REPORT.size:
                self.imu_reports.append(stm32.IMU_REPORT.unpack(data))
            elif function == Function.SERVO and len(data) >= 3:
                self.replies[data[0], data[1]] = data[2:]
            elif function == Function.KEY and len(data) == 2:
                self.key_touched = True


class Stm32Servos(LxServos):
    def __init__(self, robot: Robot, link: Stm32Link, clock: Clock) -> None:
        super().__init__(robot, clock)
        self._link = link
        self._board_free_at = clock.now()
        self._limp, self._hold = stm32.LIMP, stm32.HOLD
        self._witnesses = deque(self._ids)

    def release(self) -> None:
        """Which of two commands means limp is disputed, so one servo's torque is read back each time.

        The order turns too, so that every servo hears it even if the firmware's queue drops a burst's end.
        """
        self._set_torque(self._limp, *self._witnesses)
        witness = self._witnesses[0]
        self._witnesses.rotate()
        if self._ask(witness, lx.Opcode.READ_TORQUE, -inf) == 1:
            self._set_torque(self._hold, witness)
            if self._ask(witness, lx.Opcode.READ_TORQUE, -inf) == 0:
                self._limp, self._hold = self._hold, self._limp
            self._set_torque(self._limp, *self._witnesses)

    def _set_torque(self, command: int, *servos: int) -> None:
        frames = b"".join(stm32.servo_frame(command, servo) for servo in servos)
        self._send(frames, len(servos) * SETTING_BYTES)

    def _send_moves(self, servos: list[int], ticks: list[int], milliseconds: int) -> None:
        self._send(stm32.move_frame(servos, ticks, milliseconds), len(servos) * MOVE_BYTES)

    def _send_id(self, old: int, new: int) -> None:
        self._send(stm32.servo_frame(stm32.SET_ID, old, new), SETTING_BYTES)

    def _send(self, data: bytes, relayed_bytes: int) -> None:
        self._link.send(data)
        arrives_at = self._clock.now() + len(data) * stm32.BYTE_TIME
        self._board_free_at = max(arrives_at, self._board_free_at) + relayed_bytes * lx.BYTE_TIME

    def _ask(self, servo: int, opcode: lx.Opcode, deadline: float) -> int | Answer | None:
        clock, link, request = self._clock, self._link, stm32.READS[opcode]
        # The depth of the firmware's queue is unknown, so nothing is sent while it relays.
        clock.sleep(self._board_free_at - clock.now())
        link.listen()
        link.replies.clear()
        link.send(stm32.servo_frame(request, servo))
        give_up_at = clock.now() + min(max(deadline - clock.now(), SHORTEST_WAIT), LONGEST_WAIT)
        while (wait := give_up_at - clock.now()) > 1e-9:
            link.listen(wait)
            for (sender, subject), reply in link.replies.items():
                if subject == request and servo in (sender, lx.BROADCAST):
                    value = lx.REPLY_VALUES[opcode]
                    answered = reply[0] == 0 and len(reply) == 1 + value.size
                    return value.unpack(reply[1:])[0] if answered else Answer.SILENT
        return None


class Stm32Key:
    """The board reports events, not levels. Any event of either key counts as a short press."""

    def __init__(self, link: Stm32Link, clock: Clock) -> None:
        self._link, self._clock = link, clock
        self._pressed_until = -inf

    def pressed(self) -> bool:
        with suppress(DeviceError):  # The servos' exchange reports a failed port.
            self._link.listen()
        if self._link.key_touched:
            self._link.key_touched, self._pressed_until = False, self._clock.now() + KEY_TIME
        return self._clock.now() < self._pressed_until


class Stm32Imu:
    """Neither the reports' rate nor their units are published, so it measures both."""

    rate_hz = 100.0
    longest_gap = 0.13

    def __init__(self, link: Stm32Link, clock: Clock) -> None:
        self._link, self._clock = link, clock
        self._even = EvenSamples(self.rate_hz)
        self._latest: deque[tuple[float, ...]] = deque(maxlen=UNIT_REPORTS)
        self._batches: deque[tuple[float, int]] = deque(maxlen=TIMED_BATCHES)  # Time, and reports so far.
        self._to_si: np.ndarray | None = None

    def read(self) -> np.ndarray:
        self._link.listen()
        reports = list(self._link.imu_reports)
        self._link.imu_reports.clear()
        if not reports:
            return np.empty((0, 6))
        self._latest += reports
        interval = self._interval(len(reports))
        if not np.isfinite(reports).all():
            raise DeviceError("the IMU's readings are not numbers")
        if self._latest.count(reports[-1]) >= FROZEN_REPORTS:
            raise DeviceError("the IMU's readings are frozen")
        if len(self._latest) < UNIT_REPORTS:
            return np.empty((0, 6))
        if self._to_si is None:
            self._to_si = self._find_units()
        return self._even.spread(np.array(reports) * self._to_si, interval * len(reports))

    def _interval(self, count: int) -> float:
        """The mean time between reports. One arrival tells little, as it is seen only at the next tick."""
        now, batches = self._clock.now(), self._batches
        if batches and now - batches[-1][0] > 2 * self.longest_gap * count:
            batches.clear()
        batches.append((now, count + (batches[-1][1] if batches else 0)))
        (began, before), (_, total) = batches[0], batches[-1]
        return (now - began) / (total - before) if total > before else 1 / self.rate_hz

    def _find_units(self) -> np.ndarray:
        """One firmware sends g and deg/s, another m/s2 and rad/s. Gravity tells which."""
        sizes = np.linalg.norm(np.array(self._latest)[:, :3], axis=1)
        for scale in (G_AND_DEGREES, np.ones(6)):
            if np.allclose(sizes * scale[0], 9.81, rtol=0.25):
                return scale
        raise DeviceError(
            f"the IMU gives gravity as {sizes[-1]:.3g}, neither 1 g nor 9.8 m/s2; is it at rest?"
        )
