"""The control loop: sense, judge, decide, write and tell, once a tick."""

import asyncio
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from controller.alarms import Action
from controller.config import Config
from controller.machine import StateMachine
from controller.motions import REPEATS
from controller.release import release
from controller.safety import SafetyLayer
from controller.scheduler import Scheduler
from controller.senses import Sensed, Senses
from controller.servo_monitor import BUS_MARGIN, POWER_ON_TIME
from controller.status import Observer, Refused, State, Status, Tick
from controller.watchdog import Watchdog
from hal.clock import Clock
from hal.description import Robot
from hal.devices import DeviceError, Devices, Quantity, Reading
from policies.metadata import Command
from policies.policy import Policy, load_policy

LATE_SHARE = 0.5
"""A tick that cannot start within this share of its period is skipped."""
DEFAULT_CONFIG = Config()


class Controller:
    """It starts limp. Call its requests on the loop's thread; each takes effect or raises Refused."""

    def __init__(
        self,
        robot: Robot,
        devices: Devices,
        clock: Clock,
        policy: Policy,
        config: Config = DEFAULT_CONFIG,
        *,
        observers: Iterable[Observer] = (),
        dry_run: bool = False,
    ) -> None:
        self.observers = list(observers)
        self._robot, self._clock, self._dry_run = robot, clock, dry_run
        self._scheduler = Scheduler(robot, policy, simulated=devices.simulation is not None)
        self._safety = SafetyLayer(robot, devices.servos, dry_run)
        self._senses = Senses(devices)
        self._watchdog = Watchdog(robot, config.safety, devices.servos)
        self._machine = StateMachine(
            robot, config.safety, self._safety, self._scheduler, self._senses, self._watchdog.servos
        )
        self._may_walk = devices.imu_to_body is not None or dry_run
        self._put_down = partial(release, robot, devices, clock)
        self._host = devices.host
        self._powering_off = False
        self._ticks = self._missed_ticks = 0
        self._lateness = 0.0

    @property
    def policy(self) -> Policy:
        return self._scheduler.policy

    @property
    def _left_holding(self) -> bool:
        return self._machine.state is State.LIMP and self._watchdog.servos.left_holding

    def stand(self) -> None:
        """Rise to the policy's start pose. A walking robot stops."""
        self._machine.stand()

    def drive(self, command: Command, client: object) -> None:
        """Start walking from standing, or renew the command, which lasts half a second."""
        if not self._may_walk:
            raise Refused("the IMU's mounting is unknown; measure it with skitter calibrate --imu")
        self._machine.drive(command, client, self._clock.now())

    def stop(self, client: object = None) -> None:
        """End the walk. If `client` is not the driver, the driver must pause before it drives again."""
        bystander = client is not None and not self._machine.seat.holds(client)
        self._machine.halt("another client asked to stop" if bystander else "asked to stop", bystander)

    def sit(self) -> None:
        """Lower the body until it rests, then go limp."""
        if self._left_holding and self._watchdog.servos.centring:
            raise Refused(
                f"the robot may still be centring its legs after power-on; try again in {POWER_ON_TIME:g} s"
            )
        if self._left_holding and (unsteady := self._watchdog.servos.unsteady_joints()):
            raise Refused(f"{unsteady[0]} gives no steady angle yet; try again, or go limp with estop")
        self._machine.sit("asked to sit")

    def estop(self, reason: str = "emergency stop") -> None:
        """Go limp at once, and latch."""
        self._machine.fail(Action.EMERGENCY_STOP, reason or "emergency stop")

    def reset(self) -> None:
        """Clear a fault whose cause is gone. The robot stays limp."""
        self._machine.reset()

    def disconnect(self, client: object) -> None:
        if self._machine.seat.holds(client):
            self._machine.halt("the driving client disconnected")

    def shutdown(self) -> None:
        """Sit down and go limp; then `run` returns."""
        self._machine.close()

    async def switch_policy(self, source: str | Path) -> None:
        """Load, check and warm a policy off the loop. A walk in progress blends into it."""
        self._machine.switch(await self._clock.background(partial(load_policy, source, self._robot)))

    def status(self) -> Status:
        machine, policy = self._machine, self.policy
        roll, pitch, yaw = self._senses.attitude.tolist()
        hottest_joint, hottest_celsius = self._watchdog.servos.hottest()
        reasons = dict.fromkeys(alarm.reason for alarm in machine.alarms if alarm.reason != machine.fault)
        return Status(
            state=machine.state,
            robot=self._robot.name,
            policy=policy.name,
            rate_hz=policy.rate_hz,
            command_limits=policy.command_limits,
            command=machine.seat.command,
            attitude=(roll, pitch, yaw),
            battery_volts=self._watchdog.battery.volts,
            hottest_joint=hottest_joint,
            hottest_celsius=hottest_celsius,
            fault=machine.fault,
            last_stop=machine.last_stop,
            warnings=(*reasons, *machine.blocked),
            ticks=self._ticks,
            missed_ticks=self._missed_ticks,
            lateness=self._lateness,
            clamps=self._safety.clamps,
            dry_run=self._dry_run,
        )

    async def run(self) -> None:
        """Tick until `shutdown` is complete. If it is cancelled or fails, it first puts the robot down."""
        try:
            await self._tick_until_closed()
        except Exception, asyncio.CancelledError:
            if self._machine.powered and not self._dry_run:
                await self._clock.exchange(self._put_down)
            raise
        if self._left_holding and not self._dry_run:  # Sitting needs every joint's angle, and this does not.
            await self._clock.exchange(self._put_down)

    async def _tick_until_closed(self) -> None:
        clock, machine = self._clock, self._machine
        deadline, last_ticks = clock.now(), REPEATS
        while last_ticks:
            deadline, missed, now, sensed = await clock.exchange(partial(self._sense, deadline), at=deadline)
            last_ticks = last_ticks - 1 if machine.closed else REPEATS
            await self._tick(sensed, now, deadline, missed)
            deadline += self._scheduler.period

    def _sense(self, deadline: float) -> tuple[float, int, float, Sensed]:
        """A tick's first exchange: the deadline that it keeps, the ticks skipped, its start, what it read."""
        clock, period = self._clock, self._scheduler.period
        missed = int((clock.now() - deadline) / period + 1 - LATE_SHARE)
        if missed:
            deadline += missed * period
            clock.sleep(deadline - clock.now())
        now = clock.now()
        return deadline, missed, now, self._senses.read(now, self.policy.inputs)

    async def _tick(self, sensed: Sensed, now: float, deadline: float, missed: int) -> None:
        clock, machine, senses, watchdog = self._clock, self._machine, self._senses, self._watchdog
        self._lateness = max(now - deadline, 0.0)
        self._missed_ticks += missed

        # No await from here to the servos' exchange, so no request can come between deciding and writing.
        period = self._scheduler.period
        senses.take(sensed)
        attitude = senses.attitude if machine.powered or senses.estimator.settled else None
        machine.answer(watchdog.check(sensed, attitude, not machine.powered, missed, now, period))
        inference, written = machine.step(now)
        state, command = machine.state, machine.seat.command
        pursued = None if self._dry_run else self._safety.targets
        queries = watchdog.servos.queries(machine.wants_angles)
        readings: list[Reading] = []
        try:
            readings = await clock.exchange(self._safety.exchange(queries, deadline + period - BUS_MARGIN))
            watchdog.take(readings, pursued, now)
        except DeviceError as error:
            watchdog.servos.port_failed(str(error))

        answers = [(joint, quantity, value) for joint, quantity, value in readings if value is not None]
        for joint, quantity, value in answers:
            if quantity is Quantity.ANGLE and pursued is not None:
                machine.observe(joint, value)
        if machine.alarms and machine.alarms[0].action is Action.POWER_OFF and not self._powering_off:
            await self._power_off()
        names = self._robot.joint_names
        tick = Tick(
            time=now,
            state=state,
            command=command,
            attitude=senses.attitude,
            gyro=senses.gyro,
            accel=senses.accel,
            inference=inference,
            written=None if self._dry_run else written,
            servo_readings=tuple(
                [(names[joint], quantity.value, value) for joint, quantity, value in answers]
            ),
            battery_volts=watchdog.battery.volts,
            lateness=self._lateness,
            events=tuple(machine.events),
        )
        machine.events.clear()
        self._ticks += 1
        for observer in self.observers:
            observer(tick)

    async def _power_off(self) -> None:
        self._powering_off = True
        try:
            await self._clock.background(self._host.power_off)
        except DeviceError as error:
            self._machine.events.append(f"warning: {error}")
