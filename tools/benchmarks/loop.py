"""`skitter bench loop`: the real-time loop, walking on emulated devices, with a console and the recorder."""

import asyncio
import multiprocessing
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from controller.client import Client
from controller.config import Config
from controller.loop import Controller
from controller.recorder import LogWriter
from controller.server import listen
from controller.status import State, Tick
from controller.wiring import connect
from hal.clock import Clock, RealClock, VirtualClock
from hal.description import load_robot
from hal.errors import SkitterError
from hal.mock import Emulation, emulate
from policies.policy import Policy, load_policy
from tools.benchmarks.measuring import peak_megabytes
from tools.benchmarks.terminal import UP, ConsoleTerminal
from tools.run import operate_until_signalled

KEY_REPEAT = 1 / 30
START_TIMEOUT = 30.0


class _Meter:
    """CPU time from one walking tick's end to the next.

    It leaves out the emulated chips, which a robot does not pay for, and the drivers' waits for the wire.
    """

    def __init__(self, emulation: Emulation, clock: Clock) -> None:
        self.cpu: list[float] = []
        self.lateness: list[float] = []
        self._left_out = self._spent = 0.0
        self._leaving_out = False
        for owner in (emulation.wire, emulation.imu, clock):
            for name in {"write", "read", "set_direction", "answer", "sleep"} & set(dir(owner)):
                setattr(owner, name, partial(self._leave_out, getattr(owner, name)))

    def _leave_out(self, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if self._leaving_out:
            return call(*arguments, **options)
        self._leaving_out, start = True, time.thread_time()
        try:
            return call(*arguments, **options)
        finally:
            self._left_out += time.thread_time() - start
            self._leaving_out = False

    def __call__(self, tick: Tick, /) -> None:
        before, self._spent = self._spent, time.process_time() - self._left_out
        if tick.state is State.WALKING:
            self.cpu.append(self._spent - before)
            self.lateness.append(tick.lateness)


@contextmanager
def _metered(policy: Policy, clock: Clock) -> Iterator[tuple[Controller, LogWriter, _Meter]]:
    config, robot = Config(), policy.robot
    emulation = emulate(robot, clock)
    meter = _Meter(emulation, clock)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(connect(robot, config, clock, emulation)) as devices,
    ):
        writer = LogWriter(Path(folder), round(config.recorder.max_megabytes * 1e6), robot)
        yield Controller(robot, devices, clock, policy, observers=[meter]), writer, meter


def time_loop(source: str | None, seconds: float) -> dict[str, Any]:
    policy = load_policy(source or load_robot(Config().robot).settings.default_policy)
    with (
        _metered(policy, RealClock()) as (controller, writer, meter),
        listen(writer.folder / "socket") as listener,
    ):
        bare = asyncio.run(_walk(controller, listener, writer, seconds))
    status = controller.status()
    if len(meter.cpu) < seconds * policy.rate_hz / 2:
        raise SkitterError(f"the robot did not keep walking ({status.last_stop}); is the CPU busy?")
    work = _work_alone(policy, len(meter.cpu))
    return {
        "policy": policy.name,
        "rate_hz": policy.rate_hz,
        "ticks": len(meter.cpu),
        "missed_ticks": status.missed_ticks,
        "cpu_ms": _spread(meter.cpu),
        "cpu_share": float(np.median(meter.cpu)) * policy.rate_hz,
        "work_ms": _spread(work),
        "work_share": float(np.median(work)) * policy.rate_hz,
        "lateness_ms": _spread(meter.lateness),
        "bare_timer_lateness_ms": _spread(bare),
        "lateness_ratio": float(np.median(meter.lateness) / np.median(bare)),
        "peak_megabytes": peak_megabytes(),
    }


def _work_alone(policy: Policy, ticks: int) -> list[float]:
    """The same ticks, recorded, back to back in virtual time: no sleeps, so no wake-ups or cold caches."""
    with _metered(policy, VirtualClock()) as (controller, writer, meter), closing(writer):

        def drive(tick: Tick) -> None:
            if len(meter.cpu) >= ticks or tick.state is State.FAULT:
                controller.shutdown()
            elif tick.state in (State.STANDING, State.WALKING):
                controller.drive(policy.top_command, "benchmark")

        controller.observers += [writer, drive]
        controller.stand()
        asyncio.run(controller.run())
    return meter.cpu


def _spread(seconds: list[float]) -> dict[str, float]:
    """The mean counts what the median leaves out: the recorder's batches and the clients' requests."""
    median, p99, worst = (1000 * np.percentile(seconds, (50, 99, 100))).tolist()
    return {"median": median, "mean": 1000 * float(np.mean(seconds)), "p99": p99, "max": worst}


async def _walk(
    controller: Controller, listener: socket.socket, writer: LogWriter, seconds: float
) -> list[float]:
    """The operator and the bare timer get a process each, so that neither weighs on the controller's."""
    loop, path = asyncio.get_running_loop(), Path(listener.getsockname())
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        await asyncio.gather(*(loop.run_in_executor(pool, time.sleep, 0.2) for _ in range(2)))
        running = asyncio.create_task(operate_until_signalled(controller, listener, writer))
        try:
            await loop.run_in_executor(pool, _stand, path)
            timer = loop.run_in_executor(pool, _bare_timer, 1 / controller.policy.rate_hz, seconds)
            await loop.run_in_executor(pool, _hold_the_up_key, path, seconds)
            return await timer
        finally:
            controller.shutdown()
            await running


def _stand(path: Path) -> None:
    with Client(path) as client:
        client.stand()


def _hold_the_up_key(path: Path, seconds: float) -> None:
    with closing(ConsoleTerminal(path)) as terminal:
        give_up = time.monotonic() + START_TIMEOUT
        while not terminal.answers and time.monotonic() < give_up:
            terminal.attend(KEY_REPEAT)
        for _ in range(round(seconds / KEY_REPEAT)):
            terminal.type(UP)
            terminal.attend(KEY_REPEAT)


def _bare_timer(period: float, seconds: float) -> list[float]:
    async def lateness() -> list[float]:
        start, late = time.monotonic(), []
        for tick in range(1, round(seconds / period) + 1):
            deadline = start + tick * period
            await asyncio.sleep(deadline - time.monotonic())
            late.append(time.monotonic() - deadline)
        return late

    return asyncio.run(lateness())


def describe(result: dict[str, Any]) -> str:
    def spread(key: str) -> str:
        form = "median {median:.2f}, mean {mean:.2f}, 99th percentile {p99:.2f}, worst {max:.2f} ms"
        return form.format(**result[key])

    return (
        f"{result['ticks']} ticks of {result['policy']} at {result['rate_hz']:g} Hz on emulated devices, "
        f"{result['missed_ticks']} missed\n"
        f"CPU         {spread('cpu_ms')}; {result['cpu_share']:.1%} of the period, in real time\n"
        f"work alone  {spread('work_ms')}; {result['work_share']:.1%} of the period, back to back\n"
        f"lateness    {spread('lateness_ms')}; {result['lateness_ratio']:.2f} of the timer's median\n"
        f"bare timer  {spread('bare_timer_lateness_ms')}\n"
        f"memory      {result['peak_megabytes']:.0f} MB at most"
    )
