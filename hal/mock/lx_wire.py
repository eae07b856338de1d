"""The one-wire servo bus behind the Pi's UART: wire time, the direction buffers, and line faults."""

from collections import deque
from functools import reduce

import numpy as np

from hal.clock import Clock
from hal.mock.line import FaultyLine
from hal.mock.lx_servos import EmulatedServos

BYTE_SECONDS = 10 / 115200
REPLY_DELAY = (0.0003, 0.0015)
"""An estimate: the vendor says only that a servo answers at once."""
ROUNDING = 1e-9
MAX_LENGTH_FIELD = 7


class EmulatedWire(FaultyLine):
    """A SerialPort. Bytes take effect when their time on the wire is over, if the buffers let them pass.

    Set `self_turning` for a wire with no enable pins, as behind a USB adapter.
    """

    def __init__(self, servos: EmulatedServos, clock: Clock, random: np.random.Generator) -> None:
        super().__init__(random)
        self._servos, self._clock = servos, clock
        self.reply_delay = random.uniform(*REPLY_DELAY)
        self.echo = self.self_turning = False
        self.bytes_written = 0
        self._sending = self._listening = False
        self._listening_since = 0.0
        self._outgoing: deque[tuple[float, bytes]] = deque()  # Each with the time of its first bit.
        self._replies: list[tuple[float, bytes]] = []
        self._unparsed = b""
        self._received = b""

    def write(self, data: bytes) -> None:
        self._check_plug()
        self.settle(self._clock.now())
        self.bytes_written += len(data)
        start = max(self._clock.now(), _end(*self._outgoing[-1]) if self._outgoing else 0)
        self._outgoing.append((start, data))

    def read(self, timeout: float) -> bytes:
        self._check_plug()
        now = self._clock.now()
        self.settle(now)
        if not self._received and timeout > 0:
            arrivals = [_end(*reply) for reply in self._replies if self._listening]
            self._clock.sleep(min([now + timeout, *arrivals]) - self._clock.now())
            self.settle(self._clock.now())
        received, self._received = self._received, b""
        return received

    def due_at(self) -> float:
        """When the next packet will have crossed."""
        return min((_end(*packet) for packet in [*self._outgoing, *self._replies]), default=np.inf)

    def drain(self) -> None:
        if self._outgoing:
            self._clock.sleep(_end(*self._outgoing[-1]) - self._clock.now())
        self.settle(self._clock.now())

    def set_direction(self, sending: bool, listening: bool) -> None:
        now = self._clock.now()
        self.settle(now)
        if listening and not self._listening:
            self._listening_since = now
        self._sending, self._listening = sending, listening

    def settle(self, now: float) -> None:
        """Deliver every byte that has crossed the wire by `now`."""
        while self._outgoing:
            start, data = self._outgoing.popleft()
            done = _bytes_done(start, data, now)
            if done and (self._sending or self.self_turning) and not self.unplugged:
                self._reach_servos(start, data[:done])
            if done < len(data):
                self._outgoing.appendleft((start + done * BYTE_SECONDS, data[done:]))
                break
        if self._replies:
            self._reach_host(now)

    def _reach_servos(self, start: float, data: bytes) -> None:
        if self.echo:
            self._received += data
        for reply in self._replies:
            data = _collide(start, data, *reply)
        stream = self._unparsed + data
        origin = start - len(self._unparsed) * BYTE_SECONDS
        at = 0
        while len(stream) - at >= 4:
            length = stream[at + 3]
            if stream[at] != 0x55 or stream[at + 1] != 0x55 or not 3 <= length <= MAX_LENGTH_FIELD:
                at += 1
            elif (end := at + length + 3) <= len(stream):
                self._deliver(stream[at:end], origin + end * BYTE_SECONDS)
                at = end
            else:
                break
        self._unparsed = stream[at:]

    def _deliver(self, frame: bytes, time: float) -> None:
        if self.loss or self.corruption:
            frame = self._disturb(frame)
        if not frame.startswith(b"UU") or sum(frame[2:]) % 256 != 255:
            return
        command = frame[4]
        if answers := self._servos.hear(frame[2], command, frame[5:-1], time):
            replies = [_reply(servo, command, answer) for servo, answer in answers]
            if reply := self._disturb(reduce(_talk_over, replies)):
                self._replies.append((time + self.reply_delay, reply))

    def _reach_host(self, now: float) -> None:
        unfinished = []
        for start, reply in self._replies:
            done = _bytes_done(start, reply, now)
            if self.self_turning or (self._listening and not self._sending):
                begun_too_soon = _bytes_done(
                    start - BYTE_SECONDS + 2 * ROUNDING, reply, self._listening_since
                )
                self._received += reply[begun_too_soon:done]
            if done < len(reply):
                unfinished.append((start + done * BYTE_SECONDS, reply[done:]))
        self._replies = unfinished


def _reply(servo: int, command: int, data: bytes) -> bytes:
    fields = [servo, 3 + len(data), command, *data]
    return bytes([0x55, 0x55, *fields, 255 - sum(fields) % 256])


def _talk_over(first: bytes, second: bytes) -> bytes:
    """Two replies at once, the second a byte later. Either servo can pull the wire low."""
    return bytes(a & b for a, b in zip(first + b"\xff", b"\xff" + second, strict=False))


def _end(start: float, data: bytes) -> float:
    return start + len(data) * BYTE_SECONDS


def _bytes_done(start: float, data: bytes, now: float) -> int:
    return min(max(int((now + ROUNDING - start) / BYTE_SECONDS), 0), len(data))


def _collide(start: float, data: bytes, other_start: float, other: bytes) -> bytes:
    """`data`, with zeros where a servo was talking at the same time."""
    first = _bytes_done(start, data, other_start)
    last = _bytes_done(start, data, _end(other_start, other))
    return data[:first] + bytes(last - first) + data[last:]
