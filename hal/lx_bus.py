"""LX-224 servos on one half-duplex wire, whose direction two GPIO pins switch."""

from collections.abc import Iterable, Sequence

import numpy as np

from hal import lx_protocol as lx
from hal.clock import Clock
from hal.description import Robot
from hal.devices import DeviceError, Quantity, Query, Reading
from hal.ports import GpioPort, SerialPort

REPLY_TIMEOUT = 0.005
"""Seconds from the start of a request. The vendor's firmware allows the same."""
LATE_TURNAROUND = 0.0003
"""If we start to listen this much later than planned, a lost reply says nothing about the servo."""

_OPCODES = {
    Quantity.ANGLE: lx.Opcode.READ_POSITION,
    Quantity.VOLTS: lx.Opcode.READ_VOLTAGE,
    Quantity.CELSIUS: lx.Opcode.READ_TEMPERATURE,
    Quantity.HOLDING: lx.Opcode.READ_TORQUE,
}
_ALL_LIMP = lx.packet(lx.BROADCAST, lx.Opcode.SET_TORQUE, b"\x00")


class LxBus:
    """`turnaround` is added to the wait between writing a request and listening, in seconds."""

    def __init__(
        self,
        robot: Robot,
        serial: SerialPort,
        gpio: GpioPort,
        clock: Clock,
        *,
        send_pin: int,
        listen_pin: int,
        turnaround: float = 0.0,
    ) -> None:
        self._serial, self._gpio, self._clock = serial, gpio, clock
        self._send_pin, self._listen_pin = send_pin, listen_pin
        self._turnaround = turnaround
        self._ids = robot.servo_ids
        self._bus_order = sorted(range(len(self._ids)), key=self._ids.__getitem__)
        self._ticks_per_radian = robot.signs * lx.TICKS_PER_RADIAN
        self._requests = {
            (joint, quantity): lx.packet(servo, opcode)
            for joint, servo in enumerate(self._ids)
            for quantity, opcode in _OPCODES.items()
        }
        self._wire_free_at = clock.now()
        gpio.claim_output(listen_pin, False)
        gpio.claim_output(send_pin, True)

    def move(self, targets: np.ndarray, duration: float, joints: Sequence[int] | None = None) -> None:
        order = self._bus_order if joints is None else [j for j in self._bus_order if j in joints]
        offsets = (targets * self._ticks_per_radian).tolist()
        ticks = [lx.CENTRE_TICK + round(offsets[joint]) for joint in order]
        self._send(lx.move_packets([self._ids[joint] for joint in order], ticks, round(duration * 1000)))

    def release(self) -> None:
        self._send(_ALL_LIMP)

    def read(self, queries: Iterable[Query], deadline: float) -> list[Reading]:
        readings = []
        for asked, (joint, quantity) in enumerate(queries):
            if asked and self._clock.now() + REPLY_TIMEOUT > deadline:
                break
            try:
                raw, listened_in_time = self._ask(joint, quantity)
            except OSError as error:
                raise _port_failed(error) from None
            if raw is not None:
                readings.append(Reading(joint, quantity, self._to_si(joint, quantity, raw)))
            elif listened_in_time:
                readings.append(Reading(joint, quantity, None))
        return readings

    def _send(self, data: bytes) -> None:
        try:
            self._serial.write(data)
        except OSError as error:
            raise _port_failed(error) from None
        # Counted from the bytes, because waiting for the kernel to drain returns milliseconds late.
        self._wire_free_at = max(self._clock.now(), self._wire_free_at) + len(data) * lx.BYTE_TIME

    def _ask(self, joint: int, quantity: Quantity) -> tuple[int | None, bool]:
        clock, request = self._clock, self._requests[joint, quantity]
        # A request queued behind moves would leave at a time that is known only to the UART's tolerance.
        clock.sleep(self._wire_free_at - clock.now())
        self._serial.read(0)  # A reply that came too late for an earlier request.
        self._send(request)
        give_up_at = clock.now() + REPLY_TIMEOUT
        listen_at = self._wire_free_at + self._turnaround
        clock.sleep(listen_at - clock.now())
        in_time = clock.now() - listen_at < LATE_TURNAROUND
        self._gpio.write((self._send_pin, self._listen_pin), (False, True))
        try:
            received, value = b"", None
            while value is None and (wait := give_up_at - clock.now()) > 0:
                if not (more := self._serial.read(wait)):
                    break
                received += more
                value = lx.find_reply(received, self._ids[joint], _OPCODES[quantity])
            return value, in_time
        finally:
            self._gpio.write((self._listen_pin, self._send_pin), (False, True))

    def _to_si(self, joint: int, quantity: Quantity, raw: int) -> float:
        if quantity is Quantity.ANGLE:
            return (raw - lx.CENTRE_TICK) / float(self._ticks_per_radian[joint])
        return raw / 1000 if quantity is Quantity.VOLTS else float(raw)


def _port_failed(error: OSError) -> DeviceError:
    return DeviceError(f"the servo port failed ({error.strerror or error})")
