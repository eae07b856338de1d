"""The Pi 4 board: LX-224 servos on one half-duplex wire, whose direction two GPIO pins switch."""

from hal import lx_protocol as lx
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Answer
from hal.lx_servos import EXCHANGE_TIME, LxServos, port_failed
from hal.ports import GpioPort, SerialPort

REPLY_TIMEOUT = EXCHANGE_TIME
"""Seconds from the start of a request."""
LATE_TURNAROUND = 0.0003
"""If we start to listen this much later than planned, a lost reply says nothing about the servo."""
SHORTEST_REPLY = 7

_ALL_LIMP = lx.packet(lx.BROADCAST, lx.Opcode.SET_TORQUE, b"\x00")


class LxBus(LxServos):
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
        super().__init__(robot, clock)
        self._serial, self._gpio = serial, gpio
        self._send_pin, self._listen_pin = send_pin, listen_pin
        self._turnaround = turnaround
        self._wire_free_at = clock.now()
        self._quiet = False  # Whether the last thing on the wire was a reply that we took.
        gpio.claim_output(listen_pin, False)
        gpio.claim_output(send_pin, True)

    def release(self) -> None:
        self._send(_ALL_LIMP)

    def _send_moves(self, servos: list[int], ticks: list[int], milliseconds: int) -> None:
        self._send(lx.move_packets(servos, ticks, milliseconds))

    def _send_id(self, old: int, new: int) -> None:
        self._send(lx.packet(old, lx.Opcode.SET_ID, bytes([new])))

    def _send(self, data: bytes) -> None:
        self._quiet = False
        try:
            self._serial.write(data)
        except OSError as error:
            raise port_failed(error) from None
        # Counted from the bytes, because waiting for the kernel to drain returns milliseconds late.
        self._wire_free_at = max(self._clock.now(), self._wire_free_at) + len(data) * lx.BYTE_TIME

    def _receive(self, timeout: float) -> bytes:
        try:
            return self._serial.read(timeout)
        except OSError as error:
            raise port_failed(error) from None

    def _ask(self, servo: int, opcode: lx.Opcode, deadline: float) -> int | Answer | None:
        clock, request = self._clock, lx.packet(servo, opcode)
        if not self._quiet:
            # A request queued behind moves would leave at a time that is known only to the UART's tolerance.
            clock.sleep(self._wire_free_at - clock.now())
            self._receive(0)  # A reply that came too late for an earlier request.
        self._send(request)
        give_up_at = clock.now() + REPLY_TIMEOUT
        listen_at = self._wire_free_at + self._turnaround
        clock.sleep(listen_at - clock.now())
        in_time = clock.now() - listen_at < LATE_TURNAROUND
        self._gpio.write((self._send_pin, self._listen_pin), (False, True))
        try:
            received = b""
            while (wait := give_up_at - clock.now()) > 0 and (more := self._receive(wait)):
                received += more
                if (value := lx.find_reply(received, servo, opcode)) is not None:
                    self._quiet = True
                    return value
        finally:
            self._gpio.write((self._listen_pin, self._send_pin), (False, True))
        if not in_time:
            return None
        return Answer.GARBLED if len(received.replace(request, b"")) >= SHORTEST_REPLY else Answer.SILENT
