"""A recording of any length, without waiting that long."""

import asyncio
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from controller.config import Config
from controller.loop import Controller
from controller.recorder import LogWriter
from controller.status import State, Tick
from controller.wiring import connect
from hal.clock import VirtualClock
from hal.mock import emulate
from policies.policy import Policy, load_policy
from tools.benchmarks.measuring import Row, repeat


def record(folder: Path, minutes: int) -> Row:
    """The real recorder writes one minute of rising and walking again and again. Returns what that cost."""
    policy = load_policy("joists")
    ticks = _one_minute(policy)

    def write() -> None:
        with closing(LogWriter(folder, round(Config().recorder.max_megabytes * 1e6), policy.robot)) as writer:
            for minute in range(minutes):
                for tick in ticks:
                    writer(replace(tick, time=tick.time + 60 * minute))

    _, seconds, cpu_seconds = repeat(write, 0)
    return {"seconds": seconds, "cpu_seconds": cpu_seconds}


def _one_minute(policy: Policy) -> list[Tick]:
    robot, clock = policy.robot, VirtualClock()
    ticks: list[Tick] = []
    with closing(connect(robot, Config(), clock, emulate(robot, clock))) as devices:
        controller = Controller(robot, devices, clock, policy)

        def drive(tick: Tick) -> None:
            if ticks and tick.time - ticks[0].time > 60 - 0.5 / policy.rate_hz:
                controller.shutdown()
                return
            ticks.append(tick)
            if tick.state in (State.STANDING, State.WALKING):
                controller.drive(policy.top_command, "benchmark")

        controller.observers.append(drive)
        controller.stand()
        asyncio.run(controller.run())
    return ticks
