"""Time, injected, so that one loop runs on the robot and in a simulation as fast as the CPU allows."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Monotonic seconds."""

    def sleep(self, seconds: float) -> None:
        """Block. For drivers, whose waits are finer than asyncio's timers. A negative time is no wait."""

    async def exchange[Result](self, work: Callable[[], Result], at: float | None = None) -> Result:
        """Run driver calls without blocking the loop, now or at a set time. Exchanges never overlap."""

    async def background[Result](self, work: Callable[[], Result]) -> Result:
        """Run slow work without blocking the loop or an exchange."""


class RealClock:
    """It keeps its own worker: an executor's locks and chained futures would add a sixth to a tick's CPU.

    The worker also does the waiting for a timed exchange, which spares the loop a wake-up.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], float | None, asyncio.Future]] = (
            queue.SimpleQueue()
        )
        threading.Thread(target=self._work, name="devices", daemon=True).start()

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            time.sleep(seconds)

    async def exchange[Result](self, work: Callable[[], Result], at: float | None = None) -> Result:
        future = asyncio.get_running_loop().create_future()
        self._jobs.put((work, at, future))
        return await future

    async def background[Result](self, work: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(work)

    def _work(self) -> None:
        while True:
            work, at, future = self._jobs.get()
            if at is not None and (wait := at - time.monotonic()) > 0:
                time.sleep(wait)
            try:
                settle, outcome = future.set_result, work()
            except Exception as error:
                settle, outcome = future.set_exception, error
            with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
                future.get_loop().call_soon_threadsafe(_unless_cancelled, future, settle, outcome)


def _unless_cancelled(future: asyncio.Future, settle: Callable[[Any], None], outcome: Any) -> None:
    if not future.cancelled():
        settle(outcome)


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

    async def exchange[Result](self, work: Callable[[], Result], at: float | None = None) -> Result:
        if at is not None:
            await self.sleep_until(at)
        return work()

    async def background[Result](self, work: Callable[[], Result]) -> Result:
        return work()
