"""Emulated servos behind a pseudo-terminal, which outlive the process that drives them.

Run as a program, this is the `skitter` command with the Pi's I2C, pins and power switch emulated.
The serial port is the real one, through pyserial.
"""

import os
import pty
import select
import threading
import time
import tty

from controller import wiring
from hal.clock import RealClock
from hal.description import load_robot
from hal.linux_ports import LinuxPorts, LinuxSerial
from hal.mock import emulate
from tools.cli import main

READ_REQUEST_SIZE = 6


class ServoChain:
    def __init__(self):
        self.emulation = emulate(load_robot("spiderpi"), RealClock())
        self.servos = self.emulation.servos
        self._master, self._slave = pty.openpty()
        tty.setraw(self._slave)
        self.port = os.ttyname(self._slave)
        self._closing = False
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self):
        self._closing = True
        self._thread.join()
        os.close(self._master)
        os.close(self._slave)

    def _serve(self):
        stream = b""
        while not self._closing:
            if select.select([self._master], [], [], 0.05)[0]:
                stream += os.read(self._master, 4096)
            while len(stream) > 3 and len(stream) >= (size := stream[3] + 3):
                (_, _, servo, _, command, *data, _), stream = stream[:size], stream[size:]
                for _, answer in self.servos.hear(servo, command, bytes(data), time.monotonic()):
                    fields = [servo, 3 + len(answer), command, *answer]
                    os.write(self._master, bytes([0x55, 0x55, *fields, ~sum(fields) & 0xFF]))


def emulate_the_rest_of_the_pi():
    pi, write = emulate(load_robot("spiderpi"), RealClock()), LinuxSerial.write

    def write_and_await_the_reply(self, data):
        # Real servos answer within a millisecond. On a busy machine, the test's thread may not.
        write(self, data)
        if len(data) == READ_REQUEST_SIZE:
            select.select([self._port], [], [], 10)

    LinuxSerial.write = write_and_await_the_reply
    LinuxPorts.i2c, LinuxPorts.gpio, wiring.PiHost = lambda _: pi.imu, lambda _: pi.pins, lambda: pi.host


if __name__ == "__main__":
    emulate_the_rest_of_the_pi()
    main()
