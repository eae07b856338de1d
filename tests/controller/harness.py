"""The real controller and drivers on emulated devices, stepped tick by tick in virtual time."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

from controller.config import Config
from controller.loop import Controller
from controller.status import State
from controller.wiring import connect
from hal.clock import VirtualClock
from hal.description import load_robot
from hal.mock import emulate

ROBOT = load_robot("spiderpi")
DRIVER = "driver"
EVERY_BOARD = ("pi4", "pi5", "esp32")


def joint(name):
    return ROBOT.joint_names.index(name)


class Harness:
    def __init__(self, policy, config=None, seed=0, dry_run=False, board=None, **device_changes):
        self.description = robot = policy.robot
        config = config or Config(robot=robot.name, board=board)
        self.clock = VirtualClock()
        self.emulation = emulate(robot, self.clock, seed=seed, board=config.board)
        self.body, self.servos, self.wire = self.emulation.body, self.emulation.servos, self.emulation.wire
        self.devices = replace(connect(robot, config, self.clock, self.emulation), **device_changes)
        self.board, self.names, self.rate_hz = self.emulation.board, robot.joint_names, policy.rate_hz
        self.ticks = []
        self.controller = Controller(
            robot, self.devices, self.clock, policy, config, observers=[self.ticks.append], dry_run=dry_run
        )
        self.command = None
        """While it is set, it is renewed before every tick of a walk."""
        self.task = None

    @property
    def status(self):
        return self.controller.status()

    @property
    def events(self):
        return [event for tick in self.ticks for event in tick.events]

    def ticks_in(self, seconds):
        return round(seconds * self.rate_hz)

    async def wait(self, seconds):
        await self.run(self.ticks_in(seconds))

    async def seconds_until(self, condition, limit=16):
        return await self.until(condition, self.ticks_in(limit)) / self.rate_hz

    async def run(self, ticks=1):
        for _ in range(ticks):
            if self.command is not None and self.status.state is State.WALKING:
                self.controller.drive(self.command, DRIVER)
            count = len(self.ticks)
            while len(self.ticks) == count:
                if self.task.done():
                    return self.task.result()
                await asyncio.sleep(0)

    async def until(self, condition, limit=400):
        """How many ticks pass before the condition holds. A State means that the status shows it."""
        for ticks in range(limit + 1):
            if self.status.state is condition if isinstance(condition, State) else condition():
                return ticks
            await self.run()
        raise AssertionError(f"still waiting after {limit} ticks: {self.status}")

    async def stand(self):
        self.controller.stand()
        await self.until(State.STANDING)

    async def walk(self, ticks=20):
        if self.status.state is not State.STANDING:
            await self.stand()
        self.command = self.controller.policy.top_command
        self.controller.drive(self.command, DRIVER)
        await self.run(ticks)


@asynccontextmanager
async def running(policy, *arguments, **options):
    harness = Harness(policy, *arguments, **options)
    harness.task = asyncio.create_task(harness.controller.run())
    try:
        yield harness
    finally:
        if not harness.task.done():
            harness.controller.estop()
            harness.controller.shutdown()
            await harness.task
