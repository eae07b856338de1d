"""The Mini Pupper 2 below its socket: the vendor's proxy, the ESP32's firmware and twelve SCS0009 servos."""

import errno
import math
import struct

import numpy as np

from hal.clock import Clock
from hal.description import Robot
from hal.mock.battery import EmulatedBattery
from hal.mock.chain import ServoChain
from hal.mock.line import FaultyLine
from hal.mock.sampled_imu import PER_G_AND_DEGREE, SampledImu
from hal.mock.world import World

SERVO_CYCLE = 0.002
"""In each, the firmware sends every goal and reads one servo."""
IMU_CYCLE = 1 / 235
UART_SECONDS = 0.00043
START_SECONDS = 4.0
CUT_OFF_VOLTS = 4.0
SAVE_CALIBRATION = 99
# Estimates.
ROUND_TRIP = 0.0002
STALL_CURRENT = 1.0

Goals = list[int | None]
"""In the order of ids. None is limp."""


class EmulatedScsServos(ServoChain):
    """With the firmware that polls them. `trims` is its calibration, which the socket cannot read."""

    def __init__(self, robot: Robot, world: World, battery: EmulatedBattery) -> None:
        centre, tick = [0.0, math.pi / 4, -math.pi / 4] * 4, 1 / 175.07
        super().__init__(
            robot, world, battery, centre=centre, radians_per_tick=tick, stall_current=STALL_CURRENT
        )
        self.positions, self.loads = [0] * 12, [0] * 12
        """By id, as last read. A servo that does not answer keeps its last values."""
        self._wanted: Goals = [None] * 12
        self._starting_until = -math.inf
        self._polls = int(world.time / SERVO_CYCLE)
        world.after_step.append(self._cycle)

    def power_on(self) -> None:
        """For four seconds it ramps to the centre and ignores goals."""
        self._starting_until = self._world.time + START_SECONDS
        for joint in set(range(12)) - self.dead:
            self.goals[joint], self._switched_on[joint] = 512, True
            self._turn(joint, 0, START_SECONDS, self._world.time)

    def hear(self, goals: Goals, time: float) -> None:
        self.moves_heard += sum(goal is not None for goal in goals)
        self._wanted = goals
        self._send_goals((time // SERVO_CYCLE + 1) * SERVO_CYCLE)

    def _send_goals(self, time: float) -> None:
        if time < self._starting_until:
            return
        powered = self._battery.volts > CUT_OFF_VOLTS
        for joint, servo in enumerate(self.ids):
            if joint in self.dead or not 1 <= servo <= 12:
                continue
            if (goal := self._wanted[servo - 1]) is None or not powered:
                self._switch_off(joint)
            elif goal != self.goals[joint] or not self._switched_on[joint]:
                self.goals[joint], self._switched_on[joint] = goal, True
                self._turn(joint, min(goal, 1023) - 512, 0, time)

    def _cycle(self) -> None:
        now = self._world.time
        self._send_goals(now)
        loads = self._world.body.joint_loads()
        while self._polls < now / SERVO_CYCLE:
            self._polls += 1
            slot = self._polls % 12
            # Two servos with one id garble each other's replies.
            if len(joints := self.joints_with_id(slot + 1)) == 1 and self._battery.volts > CUT_OFF_VOLTS:
                (joint,) = joints
                self.positions[slot] = min(max(512 + self._from_centre(joint), 0), 1023)
                duty = loads[joint] * math.copysign(1000, self.radians_per_tick[joint])
                self.loads[slot] = min(max(round(duty), -1000), 1000) * self._switched_on[joint]


class EmulatedProxy(FaultyLine):
    """A PacketPort. It starts as `skitter release` leaves it, with every servo limp; `boot` starts it afresh.

    `unplugged` stops the proxy, `uart_dead` cuts it off from the ESP32, and `pro` makes it the Pro model's.
    A damaged packet on the UART fails its checksum, and so is one more lost.
    """

    def __init__(
        self,
        servos: EmulatedScsServos,
        imu: SampledImu,
        battery: EmulatedBattery,
        world: World,
        clock: Clock,
        random: np.random.Generator,
    ) -> None:
        super().__init__(random)
        self._servos, self._imu, self._battery, self._world, self._clock = servos, imu, battery, world, clock
        self.uart_dead = self.pro = False
        self.calibration_overwritten = False
        self.requests: set[int] = set()
        """Every opcode that it has been sent."""
        self._unsent: Goals | None = None
        self._cache = dict.fromkeys([2, 3, 4], bytes(24)) | {5: bytes(8)}
        self._sampled_at = -math.inf
        self._last_reply = b""
        self._hung_up = False
        world.after_step.append(self._push_goals)

    def boot(self) -> None:
        """The robot is switched on."""
        self.restart()
        self._servos.power_on()

    def restart(self) -> None:
        """The proxy starts again: it hangs up, and sets every goal to the centre with torque on."""
        self.settle(self._clock.now())
        self._unsent, self._hung_up = [512] * 12, True

    def exchange(self, request: bytes) -> bytes:
        if self.unplugged:
            raise OSError(errno.ECONNREFUSED, "Connection refused")
        connected, hung_up, self._hung_up = self._last_reply, self._hung_up, False
        if connected and hung_up:
            self._last_reply = b""
            raise OSError(errno.EPIPE, "Broken pipe")
        self._last_reply = self.answer(request, self._last_reply)
        self._clock.sleep(ROUND_TRIP)
        return self._last_reply

    def answer(self, request: bytes, last_reply: bytes) -> bytes:
        """A request that it does not know gets that connection's last reply again."""
        now = self._clock.now()
        self.settle(now)
        self.requests.update(request[1:2])
        if request[:2] == b"\x26\x01" and len(request) == 38 and not self.pro:
            self.calibration_overwritten |= request[2] == SAVE_CALIBRATION
            ticks = np.frombuffer(request, "<u2", offset=14).tolist()
            self._unsent = [tick if on else None for on, tick in zip(request[2:14], ticks, strict=True)]
            self._push_goals(now)
            return b"\x02\x01"
        if request == b"\x02\x06" and self.pro:
            return b"\x1a\x06" + bytes(24)
        if len(request) == request[0] == 2 and request[1] in self._cache:
            self._refresh(request[1], now)
            return bytes([2 + len(values := self._cache[request[1]]), request[1]]) + values
        return last_reply

    def settle(self, now: float) -> None:
        self._world.advance(now)

    def _uart_works(self) -> bool:
        return not (self.uart_dead or self.unplugged) and self._disturb(b"packet") == b"packet"

    def _push_goals(self, now: float | None = None) -> None:
        if self._unsent and self._uart_works():
            self._servos.hear(self._unsent, (now or self._world.time) + UART_SECONDS)
            self._unsent = None

    def _refresh(self, opcode: int, now: float) -> None:
        if not self._uart_works():
            return
        if opcode == 2:
            self._cache[2] = struct.pack("<12H", *self._servos.positions)
        elif opcode == 3:
            self._cache[3] = struct.pack("<12h", *self._servos.loads)
        elif opcode == 5:
            self._cache[5] = struct.pack("<ff", self._battery.volts, self._battery.current)
        elif now - self._sampled_at >= IMU_CYCLE:
            self._sampled_at, sample = now, self._imu.sample()
            self._cache[4] = bytes(24) if sample is None else struct.pack("<6f", *sample * PER_G_AND_DEGREE)
