"""Time, injected, so that one loop runs on the robot and in a simulation as fast as the CPU allows."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

Result = TypeVar("Result")


class Clock(Protocol):
    def now(self) -> float:
        """Monotonic seconds."""

    def sleep(self, seconds: float) -> None:
        """Block. For drivers, whose waits are finer than asyncio's timers. A negative time is no wait."""

    async def sleep_until(self, deadline: float) -> None: ...

    async def exchange(self, work: Callable[[], Result]) -> Result:
        """Run driver calls without blocking the loop. Exchanges never overlap."""

    async def background(self, work: Callable[[], Result]) -> Result:
        """Run slow work without blocking the loop or an exchange."""


class RealClock:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="devices")

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            time.sleep(seconds)

    async def sleep_until(self, deadline: float) -> None:
        await asyncio.sleep(deadline - time.monotonic())

    async def exchange(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)

    async def background(self, work: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(work)


class VirtualClock:
    """Time passes only when something sleeps. No thread is started, so a run repeats exactly."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            self._now += seconds

    async def sleep_until(self, deadline: float) -> None:
        await asyncio.sleep(0)  # Other tasks get their turn between ticks, as they do in real time.
        self._now = max(self._now, deadline)

    async def exchange(self, work: Callable[[], Result]) -> Result:
        return work()

    async def background(self, work: Callable[[], Result]) -> Result:
        return work()
