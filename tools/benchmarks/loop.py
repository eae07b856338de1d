"""`skitter bench loop`: the real-time loop, walking on emulated devices, with a console and the recorder."""

import asyncio
import multiprocessing
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from controller.client import Client
from controller.config import Config
from controller.loop import Controller
from controller.recorder import RECORDER_THREAD, LogWriter
from controller.server import listen
from controller.status import State, Tick
from controller.wiring import connect
from hal.clock import RealClock
from hal.description import load_robot
from hal.errors import SkitterError
from hal.mock import emulate
from policies.policy import load_policy
from tools.benchmarks.terminal import UP, ConsoleTerminal
from tools.run import operate_until_signalled, run_punctually

KEY_REPEAT = 1 / 30
START_TIMEOUT = 30.0


class _Meter:
    """CPU time from one tick's end to the next, less the emulated chips', which a robot does not pay.

    `tick_cpu` is that of the loop's and the drivers' threads, and includes the console's requests.
    `process_cpu` adds the recorder's thread.
    """

    def __init__(self) -> None:
        self.tick_cpu: list[float] = []
        self.process_cpu: list[float] = []
        self.lateness: list[float] = []
        self._emulated = self._spent = self._recording = 0.0

    def exclude(self, port: object, *methods: str) -> None:
        for name in methods:
            setattr(port, name, self._timed(getattr(port, name)))

    def _timed(self, call: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            start = time.thread_time()
            try:
                return call(*arguments, **options)
            finally:
                self._emulated += time.thread_time() - start

        return timed

    def __call__(self, tick: Tick, /) -> None:
        before, self._spent = self._spent, time.process_time() - self._emulated
        [recorder] = (thread.ident for thread in threading.enumerate() if thread.name == RECORDER_THREAD)
        recorded, self._recording = (
            self._recording,
            time.clock_gettime(time.pthread_getcpuclockid(recorder or 0)),
        )
        if tick.state is State.WALKING:
            self.process_cpu.append(self._spent - before)
            self.tick_cpu.append(self._spent - before - (self._recording - recorded))
            self.lateness.append(tick.lateness)


def time_loop(source: str | None, seconds: float) -> dict[str, Any]:
    config = Config()
    policy = load_policy(source or load_robot(config.robot).settings.default_policy)
    robot, clock, meter = policy.robot, RealClock(), _Meter()
    emulation = emulate(robot, clock)
    meter.exclude(emulation.wire, "write", "read", "set_direction")
    meter.exclude(emulation.imu, "write", "read")
    with (
        tempfile.TemporaryDirectory() as folder,
        listen(Path(folder, "socket")) as listener,
        closing(connect(robot, config, clock, emulation)) as devices,
    ):
        controller = Controller(robot, devices, clock, policy, observers=[meter])
        writer = LogWriter(Path(folder), round(config.recorder.max_megabytes * 1e6), robot)
        bare = run_punctually(_walk(controller, listener, writer, seconds))
    if len(meter.tick_cpu) < seconds * policy.rate_hz / 2:
        raise SkitterError(
            f"the robot did not keep walking ({controller.status().last_stop}); is the CPU busy?"
        )
    cpu, lateness = np.array(meter.tick_cpu), np.array(meter.lateness)
    return {
        "policy": policy.name,
        "rate_hz": policy.rate_hz,
        "ticks": len(cpu),
        "missed_ticks": controller.status().missed_ticks,
        "cpu_share": float(np.median(cpu)) * policy.rate_hz,
        "cpu_ms": _spread(cpu),
        "process_cpu_ms": _spread(np.array(meter.process_cpu)),
        "lateness_ms": _spread(lateness),
        "bare_timer_lateness_ms": _spread(np.array(bare)),
        "lateness_ratio": float(np.median(lateness) / np.median(bare)),
        "peak_megabytes": _peak_megabytes(),
    }


def _peak_megabytes() -> float:
    """Not getrusage, whose figure includes that of the process that started this one."""
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6


def _spread(seconds: np.ndarray) -> dict[str, float]:
    return dict(
        zip(("median", "p99", "max"), np.percentile(seconds * 1000, (50, 99, 100)).tolist(), strict=True)
    )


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
        return "median {median:.2f}, 99th percentile {p99:.2f}, worst {max:.2f} ms".format(**result[key])

    return (
        f"{result['ticks']} ticks of {result['policy']} at {result['rate_hz']:g} Hz on emulated devices, "
        f"{result['missed_ticks']} missed\n"
        f"tick's CPU  {spread('cpu_ms')}; the median is {result['cpu_share']:.1%} of the period\n"
        f"all CPU     {spread('process_cpu_ms')}, with the recorder's thread\n"
        f"lateness    {spread('lateness_ms')}; {result['lateness_ratio']:.2f} of the timer's median\n"
        f"bare timer  {spread('bare_timer_lateness_ms')}\n"
        f"memory      {result['peak_megabytes']:.0f} MB at most"
    )
