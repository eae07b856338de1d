import asyncio
import threading

import pytest

from hal.clock import RealClock, VirtualClock


async def test_a_blocked_exchange_leaves_the_loop_free_and_the_next_one_waits_its_turn():
    clock, gate, order = RealClock(), threading.Event(), []
    first = asyncio.create_task(clock.exchange(lambda: gate.wait() and order.append("first")))
    second = asyncio.create_task(clock.exchange(lambda: order.append("second") or 2))
    await asyncio.sleep(0)  # Both are now with the worker.
    assert await clock.background(lambda: 1) == 1
    assert order == []
    first.cancel()
    gate.set()
    assert await second == 2
    assert order == ["first", "second"]


@pytest.mark.parametrize("kind", [RealClock, VirtualClock])
async def test_an_error_in_an_exchange_reaches_the_caller_and_no_further(kind):
    clock = kind()
    with pytest.raises(ZeroDivisionError):
        await clock.exchange(lambda: 1 / 0)
    assert await clock.exchange(lambda: 3) == 3


@pytest.mark.parametrize("kind", [RealClock, VirtualClock])
async def test_a_timed_exchange_never_starts_early_and_one_that_is_overdue_still_runs(kind):
    clock = kind()
    due = clock.now() + 0.02
    assert await clock.exchange(clock.now, at=due) >= due
    assert await clock.exchange(clock.now, at=due - 1) >= due


async def test_virtual_time_runs_inline_and_never_backwards():
    clock = VirtualClock()
    await clock.sleep_until(3600)
    clock.sleep(-1)
    await clock.sleep_until(10)
    assert clock.now() == 3600
    assert await clock.exchange(threading.current_thread) is threading.current_thread()
